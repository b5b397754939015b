"""The way in over HTTP."""

import secrets
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from pageline.api.jobs import Submission
from pageline.errors import Reason, RejectError
from pageline.jobs.events import Outcome
from pageline.jobs.identifiers import OPAQUE_ID, SHA256, check_identifier
from pageline.jobs.model import Lane
from pageline.observe import metrics
from pageline.services.intake.admission import Offer, check_metadata, check_size, receive
from pageline.services.intake.api.context import Context, Service, Submitter
from pageline.services.intake.api.status import job_status
from pageline.storage.store import CHUNK_BYTES, disk_faults_as_outages

_MULTIPART_FRAMING_BYTES = 64 * 1024
_FILE = {"type": "string", "format": "binary"}
_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _FILE},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        },
    },
}

router = APIRouter(tags=["jobs"])


@router.post("/v1/jobs", status_code=202, openapi_extra={"requestBody": _BODY})
async def submit_job(
    service: Service,
    merchant: Submitter,
    request: Request,
    response: Response,
    lane: Lane = Lane.INTERACTIVE,
    sha256: Annotated[str | None, Query(description="Refuse a file with another digest.")] = None,
    idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
    x_correlation_id: Annotated[str | None, Header()] = None,
    pageline_metadata: Annotated[str, Header(description="A JSON object of strings.")] = "{}",
) -> Submission:
    """Take in one document. The answer comes once it is durable. A repeat gets the first job."""
    offered_by = secrets.token_hex(16)
    correlation_id = x_correlation_id or offered_by
    check_identifier("X-Correlation-ID", correlation_id, OPAQUE_ID)
    if sha256 is not None:
        check_identifier("sha256", sha256, SHA256)
    offer = Offer(merchant, lane, correlation_id, offered_by, _metadata(pageline_metadata))
    limit = service.runtime.settings.max_upload_bytes
    if sha256:
        await _pass_gate(service, offer, sha256.lower())
    async with _file_chunks(request, limit) as chunks, receive(chunks, limit, sha256) as received:
        if not sha256:
            await _pass_gate(service, offer, received.source.sha256)
        if idempotency_key:
            await _claim(service, merchant.name, idempotency_key, received.source.sha256)
        admission = await service.admissions.admit(offer, received)
    status = job_status(service.jobs.latest(admission))
    response.headers["Location"] = f"/v1/jobs/{status.job_id}"
    duplicate = admission.offered_by != offered_by
    metrics.SUBMISSIONS.labels("http", Outcome.DUPLICATE if duplicate else Outcome.ACCEPTED).inc()
    return Submission(**vars(status), duplicate=duplicate)


async def _pass_gate(service: Context, offer: Offer, sha256: str) -> None:
    merchant = offer.merchant.name
    if service.gate.puts_off(merchant, offer.lane):
        job_id = service.admissions.job_id(merchant, sha256)
        if not await service.jobs.find(merchant, job_id):
            raise service.gate.refusal(job_id)


async def _claim(service: Context, merchant: str, key: str, sha256: str) -> None:
    claim_id = service.runtime.vault.derive_id("idempotency", merchant, key)
    job_id = service.admissions.job_id(merchant, sha256).encode()
    if await service.admissions.claim(merchant, claim_id, job_id) != job_id:
        raise RejectError(Reason.CONFLICT, "This Idempotency-Key was used for another file.")


def _metadata(header: str) -> dict[str, str]:
    try:
        metadata = msgspec.json.decode(header.encode("latin-1"), type=dict[str, str])
    except (msgspec.DecodeError, UnicodeError):
        detail = "Pageline-Metadata must be a JSON object of strings."
        raise RejectError(Reason.INVALID_METADATA, detail) from None
    check_metadata(metadata)
    return metadata


@asynccontextmanager
async def _file_chunks(request: Request, limit: int) -> AsyncIterator[AsyncIterator[bytes]]:
    """The body, or the one file of a multipart body."""
    declared = int(request.headers.get("content-length", 0))
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        check_size(declared, limit)
        yield request.stream()
        return
    check_size(declared - _MULTIPART_FRAMING_BYTES, limit)
    parser = MultiPartParser(request.headers, _counted(request, limit), max_files=1, max_fields=16)
    one_file = HTTPException(400, "A multipart body must be well formed and hold exactly one file.")
    try:
        with disk_faults_as_outages():
            form = await parser.parse()
    except (MultiPartException, FormParserError):
        raise one_file from None
    try:
        file = next((part for _, part in form.multi_items() if isinstance(part, UploadFile)), None)
        if file is None:
            raise one_file
        if form.keys() & {"lane", "sha256", "metadata"}:
            detail = "Give lane and sha256 in the query, and metadata in Pageline-Metadata."
            raise HTTPException(400, detail)
        yield _chunks(file)
    finally:
        await form.close()


async def _counted(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        check_size(size - _MULTIPART_FRAMING_BYTES, limit)
        yield chunk


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(CHUNK_BYTES):
        yield chunk
