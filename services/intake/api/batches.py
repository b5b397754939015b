"""A merchant's batches."""

from collections import Counter
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from msgspec.structs import asdict

from pageline.api.batches import BatchRequest, BatchStatus, SealedBatch, Straggler
from pageline.batches.model import MAX_MEMBERS, Batch, Counts
from pageline.jobs.identifiers import PERIOD, check_identifier
from pageline.services.intake.api.bodies import json_body, whole_body
from pageline.services.intake.api.context import Actor, Context, Reader, Service, Submitter
from pageline.services.intake.batches.closing import OUTCOMES
from pageline.services.intake.batches.standing import UPLOAD, Standing

_MAX_BODY_BYTES = 400 * MAX_MEMBERS
_STRAGGLERS = 100

router = APIRouter(prefix="/v1/batches", tags=["batches"])


@router.post("", status_code=201, openapi_extra=json_body(BatchRequest))
async def seal_batch(
    service: Service, merchant: Submitter, actor: Actor, request: Request, response: Response
) -> SealedBatch:
    """Fix a batch's members. The same members give the same batch, with what is left to send."""
    try:
        wanted = msgspec.json.decode(await whole_body(request, _MAX_BODY_BYTES), type=BatchRequest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        place = str(error).partition(" - at ")[2] or "its JSON"
        raise HTTPException(400, f"The body is not a batch. See {place}.") from None
    check_identifier("period", wanted.period, PERIOD)
    rows = {member.row for member in wanted.members if 0 <= member.row < 2**31}
    if not 1 <= len(wanted.members) == len(rows) <= MAX_MEMBERS:
        raise HTTPException(400, f"A batch has 1 to {MAX_MEMBERS} members, each with its own row.")
    batch = await service.batches.seal(merchant.name, wanted, actor)
    await service.jobs.catch_up()
    standings = await _standings(service, batch)
    response.headers["Location"] = f"/v1/batches/{batch.batch_id}"
    to_upload = [one.seat.row for one in standings if one.waiting_for == UPLOAD]
    return SealedBatch(**vars(_status(service, batch, standings)), to_upload=to_upload)


@router.get("")
async def list_own_batches(
    service: Service,
    own: Reader,
    merchant: str | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> list[BatchStatus]:
    """The open ones first, then the newest."""
    if merchant not in (None, own.name):
        raise HTTPException(404, "There is no such merchant.")
    return await newest_batches(service, own.name, limit)


async def _own_batch(service: Service, merchant: Reader, batch_id: str) -> Batch:
    if batch := await service.batches.find(merchant.name, batch_id):
        return batch
    raise HTTPException(404, "There is no such batch.")


OwnBatch = Annotated[Batch, Depends(_own_batch)]


@router.get("/{batch_id}")
async def get_batch(service: Service, batch: OwnBatch) -> BatchStatus:
    return await batch_status(service, batch)


@router.get("/{batch_id}/proof")
async def get_proof(service: Service, batch: OwnBatch) -> Response:
    """The signed closing, and every member's outcome."""
    return await batch_proof(service, batch)


async def newest_batches(service: Context, merchant: str | None, limit: int) -> list[BatchStatus]:
    await service.batches.followers[0].catch_up()
    batches = [one for one in service.batches.known.values() if merchant in (None, one.merchant)]
    batches.sort(key=lambda one: (one.state == "open", one.sealed_at), reverse=True)
    return [await batch_status(service, batch) for batch in batches[:limit]]


async def batch_status(service: Context, batch: Batch) -> BatchStatus:
    return _status(service, batch, await _standings(service, batch))


async def batch_proof(service: Context, batch: Batch) -> Response:
    if batch.state == "open":
        await service.batches.followers[0].catch_up()
        batch = service.batches.known.get((batch.merchant, batch.batch_id), batch)
    if batch.state == "open":
        raise HTTPException(409, "The batch is still open. Its status says why.")
    outcomes = msgspec.Raw(await (await service.batches.box(batch)).get(OUTCOMES))
    proof = msgspec.json.encode({"batch": batch, "outcomes": outcomes})
    return Response(proof, media_type="application/json")


async def _standings(service: Context, batch: Batch) -> list[Standing]:
    return await service.batches.standings(batch) if batch.state == "open" else []


def _status(service: Context, batch: Batch, standings: list[Standing]) -> BatchStatus:
    counts = asdict(batch.counts or Counts.of(one.ending for one in standings))
    waiting = [one for one in standings if one.waiting_for]
    # Members that are under way say more than the many that have not been sent yet.
    waiting.sort(key=lambda one: one.waiting_for == UPLOAD)
    return BatchStatus(
        batch_id=batch.batch_id,
        merchant=batch.merchant,
        period=batch.period,
        state="closed" if batch.closed_at else "open",
        expected=batch.expected,
        **counts,
        pending=batch.expected - sum(counts.values()),
        sealed_at=batch.sealed_at,
        closed_at=batch.closed_at,
        waiting_for=[] if batch.closed_at else _why_open(service, batch, standings),
        stragglers=[
            Straggler(one.seat.row, one.seat.referral_id, one.seat.job_id, one.waiting_for or "")
            for one in waiting[:_STRAGGLERS]
        ],
    )


def _why_open(service: Context, batch: Batch, standings: list[Standing]) -> list[str]:
    waits = Counter(one.waiting_for for one in standings if one.waiting_for)
    if waits:
        return [f"{count} waiting for {what}" for what, count in waits.most_common()]
    if reports := service.batches.undeleted_scratch(standings):
        return [f"temporary files in {one.holder} are not yet deleted" for one in reports]
    if rows := service.closer.damaged.get((batch.merchant, batch.batch_id)):
        return [f"the archive of row {row} does not read back" for row in rows[:_STRAGGLERS]]
    return ["the archives are being read back"]
