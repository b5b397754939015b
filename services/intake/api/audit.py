"""The audit trail, for its merchant and for operators. It holds no content."""

from collections import deque
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from msgspec.structs import replace

from pageline.api.audit import AuditFilter
from pageline.audit.chain import FIRST_PREVIOUS
from pageline.audit.model import OPERATORS, AuditRecord, Head
from pageline.audit.signing import public_pem, sign
from pageline.jobs.model import now
from pageline.merchants.model import Scope
from pageline.runtime import Runtime
from pageline.services.intake.api.context import Caller, Service, merchant_of
from pageline.services.intake.api.lines import STREAMED, as_lines
from pageline.services.intake.operations.search import in_utc
from pageline.stream import topics
from pageline.stream.cluster import Record
from pageline.stream.codec import decode_all
from pageline.stream.follower import offset_range, read_range

router = APIRouter(prefix="/v1", tags=["audit"])


@router.get("/public-key", response_class=Response)
async def get_public_key(service: Service, _: Caller) -> Response:
    """The Ed25519 key that checks proofs and audit chains. It never changes."""
    pem = public_pem(service.runtime.vault.signing_key)
    return Response(pem, media_type="application/x-pem-file")


@router.get("/audit", **STREAMED)
async def export_audit(
    service: Service,
    token: Caller,
    wanted: Annotated[AuditFilter, Depends()],
    merchant: str | None = None,
    newest: Annotated[int | None, Query(ge=1, le=1000, description="Only so many.")] = None,
) -> StreamingResponse:
    """One chain, oldest first. With no filter, its signed head follows the records."""
    if Scope.OPERATE in token.scopes:
        chain = merchant or OPERATORS
        exists = chain == OPERATORS or bool(await service.runtime.config.merchant(chain))
    else:
        chain = (await merchant_of(service, token, Scope.READ)).name
        exists = merchant in (None, chain)
    if not exists:
        raise HTTPException(404, "There is no such merchant.")
    if newest:
        return as_lines(_newest(service.runtime, chain, wanted, newest))
    return as_lines(_export(service.runtime, chain, wanted))


async def _export(runtime: Runtime, chain: str, wanted: AuditFilter) -> AsyncIterator[object]:
    partition = topics.merchant_partition(chain, runtime.settings.partitions)
    head = Head(chain, 0, FIRST_PREVIOUS, now())
    async with runtime.cluster.reader() as reader:
        offsets = await offset_range(reader, topics.AUDIT, partition)
        async for records in read_range(reader, topics.AUDIT, partition, offsets):
            if found := _matching(records, chain, wanted):
                head = replace(head, head=found[-1].sequence, hash=found[-1].hash)
            yield found
    if wanted == AuditFilter():
        yield replace(head, signature=sign(runtime.vault.signing_key, head))


async def _newest(
    runtime: Runtime, chain: str, wanted: AuditFilter, count: int
) -> AsyncIterator[object]:
    """Reads back from the end in growing steps, so a long trail costs no more than a short one."""
    partition = topics.merchant_partition(chain, runtime.settings.partitions)
    found: list[AuditRecord] = []
    async with runtime.cluster.reader() as reader:
        unread, step = await offset_range(reader, topics.AUDIT, partition), 2 * count
        while unread and len(found) < count:
            earlier: deque[AuditRecord] = deque(maxlen=count - len(found))
            async for records in read_range(reader, topics.AUDIT, partition, unread[-step:]):
                earlier += _matching(records, chain, wanted)
                yield []  # So that a reader who has gone is noticed.
            found, unread, step = [*earlier, *found], unread[:-step], 4 * step
    yield found


def _matching(records: list[Record], chain: str, wanted: AuditFilter) -> list[AuditRecord]:
    # Avro keeps a string's bytes as they are, so most records need no decoding.
    key, needle = chain.encode(), (wanted.job_id or wanted.batch_id or wanted.action or "").encode()
    likely = (one for one in records if one.key == key and needle in (one.value or b""))
    return [one for _, one in decode_all(likely, AuditRecord) if _fits(one, wanted)]


def _fits(record: AuditRecord, wanted: AuditFilter) -> bool:
    return (
        wanted.job_id in (None, record.job_id)
        and wanted.batch_id in (None, record.batch_id)
        and wanted.action in (None, record.action)
        and wanted.actor in (None, record.actor)
        and (wanted.since is None or record.at >= in_utc(wanted.since))
        and (wanted.until is None or record.at < in_utc(wanted.until))
    )
