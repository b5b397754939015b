"""The way in over HTTP."""

import secrets
from dataclasses import replace
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Header, Query, Request, Response

from pageline.api.jobs import Submission
from pageline.errors import Reason, RejectError
from pageline.jobs.events import Outcome
from pageline.jobs.identifiers import OPAQUE_ID, SHA256, check_identifier
from pageline.jobs.model import Lane, Referral
from pageline.observe import metrics
from pageline.services.intake.admission import takes_upload
from pageline.services.intake.api.bodies import FILE_BODY, file_chunks
from pageline.services.intake.api.context import Actor, Context, Service, Submitter
from pageline.services.intake.api.status import job_status
from pageline.services.intake.claims import Claims
from pageline.services.intake.receiving import Offer, check_metadata, check_referral, receive

_SHA256 = Query(description="Refuse a file with another digest.")

router = APIRouter(tags=["jobs"])


async def _offer(
    merchant: Submitter,
    actor: Actor,
    lane: Lane = Lane.INTERACTIVE,
    x_correlation_id: Annotated[str | None, Header()] = None,
    pageline_metadata: Annotated[str, Header(description="A JSON object of strings.")] = "{}",
) -> Offer:
    offered_by = secrets.token_hex(16)
    correlation_id = x_correlation_id or offered_by
    check_identifier("X-Correlation-ID", correlation_id, OPAQUE_ID)
    return Offer(merchant, lane, correlation_id, offered_by, actor, _metadata(pageline_metadata))


_Offer = Annotated[Offer, Depends(_offer)]


@router.post("/v1/jobs", status_code=202, openapi_extra=FILE_BODY)
async def submit_job(
    service: Service,
    offer: _Offer,
    request: Request,
    response: Response,
    sha256: Annotated[str | None, _SHA256] = None,
    idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
) -> Submission:
    """Take in one document. The answer comes once it is durable. A repeat gets the first job."""
    return await _take_in(service, offer, request, response, sha256, idempotency_key)


@router.post("/v1/referrals", status_code=202, openapi_extra=FILE_BODY)
async def submit_referral(
    service: Service,
    offer: _Offer,
    request: Request,
    response: Response,
    referral_id: str,
    period: Annotated[str, Query(description="YYYY-MM")],
    sha256: Annotated[str, _SHA256],
    correction: Annotated[bool, Query(description="Replace one that is archived.")] = False,
    batch_id: Annotated[str | None, Query(description="Count a refusal in this batch.")] = None,
) -> Submission:
    """Take in one referral: a PDF, an image or a JSON record. A repeat gets the first job."""
    referral = check_referral(Referral(referral_id, period))
    offer = replace(offer, referral=referral, correction=correction)
    try:
        return await _take_in(service, offer, request, response, sha256)
    except RejectError as error:
        if batch_id and SHA256.fullmatch(sha256):
            job_id = service.admissions.job_id(offer.merchant.name, sha256, referral)
            await service.batches.refuse(
                offer.merchant.name, batch_id, job_id, sha256, error.reason
            )
        raise


async def _take_in(
    service: Context,
    offer: Offer,
    request: Request,
    response: Response,
    sha256: str | None,
    idempotency_key: str | None = None,
) -> Submission:
    if sha256 is not None:
        check_identifier("sha256", sha256, SHA256)
        await _pass_gate(service, offer, sha256.lower())
    limit = offer.size_limit(service.runtime.settings)
    with service.spool.counting(offer.merchant.name) as count:
        async with (
            file_chunks(request, limit, count) as chunks,
            receive(chunks, limit, sha256, offer) as got,
        ):
            if sha256 is None:
                await _pass_gate(service, offer, got.source.sha256)
            if idempotency_key:
                await _claim(service, offer.merchant.name, idempotency_key, got.source.sha256)
            job, duplicate = await service.admissions.admit(offer, got)
    response.headers["Location"] = f"/v1/jobs/{job.job_id}"
    metrics.SUBMISSIONS.labels("http", Outcome.DUPLICATE if duplicate else Outcome.ACCEPTED).inc()
    return Submission(**vars(job_status(job)), duplicate=duplicate)


async def _pass_gate(service: Context, offer: Offer, sha256: str) -> None:
    merchant = offer.merchant.name
    if service.gate.puts_off(merchant, offer.lane):
        job_id = service.admissions.job_id(merchant, sha256, offer.referral)
        job = await service.jobs.find(merchant, job_id)
        if job is None or takes_upload(job, offer, sha256):
            raise service.gate.refusal(job_id)


async def _claim(service: Context, merchant: str, key: str, sha256: str) -> None:
    claim_id = service.runtime.vault.derive_id("idempotency", merchant, key)
    job_id = service.admissions.job_id(merchant, sha256).encode()
    if await Claims(service.runtime).claim(merchant, claim_id, job_id) != job_id:
        raise RejectError(Reason.CONFLICT, "This Idempotency-Key was used for another file.")


def _metadata(header: str) -> dict[str, str]:
    try:
        metadata = msgspec.json.decode(header.encode("latin-1"), type=dict[str, str])
    except (msgspec.DecodeError, UnicodeError):
        detail = "Pageline-Metadata must be a JSON object of strings."
        raise RejectError(Reason.INVALID_METADATA, detail) from None
    check_metadata(metadata)
    return metadata
