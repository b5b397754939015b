"""The way in over Kafka: each intake event gets one outcome, recorded under its own id."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from weakref import WeakValueDictionary

from msgspec.structs import astuple, replace

from pageline.errors import JobError, Reason, RejectError
from pageline.jobs.events import IntakeEvent, Outcome, Position, Receipt
from pageline.jobs.facts import Answered, Fact
from pageline.jobs.identifiers import INBOX_KEY, MERCHANT, OPAQUE_ID, SHA256, check_identifier
from pageline.jobs.model import Stage, now
from pageline.merchants.model import Merchant, Mode
from pageline.observe import metrics
from pageline.runtime import Runtime
from pageline.services.intake.admission import Admissions, Admitted
from pageline.services.intake.claims import Claims
from pageline.services.intake.receiving import (
    Offer,
    check_metadata,
    check_referral,
    check_size,
    receive,
)
from pageline.storage.connect import PROBE_KEY
from pageline.storage.store import AccessDeniedError, MissingObjectError, ObjectStore
from pageline.stream.cluster import Record, time_of
from pageline.stream.codec import UndecodableError
from pageline.stream.topics import INTAKE, Message, is_replayed

log = logging.getLogger(__name__)


class IntakeEvents:
    def __init__(self, runtime: Runtime, admissions: Admissions) -> None:
        self._runtime = runtime
        self._admissions = admissions
        self._in_hand: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def paused(self) -> bool:
        return self._runtime.config.mode(Stage.INTAKE) is Mode.PAUSED

    async def handle(self, record: Record) -> Sequence[Message]:
        try:
            event = await self._decode(record)
        except UndecodableError:
            return _refuse(record, None, Reason.MALFORMED_EVENT)
        try:
            receipt = await self._answer(record, event)
        except JobError as error:
            return _refuse(record, event, error.reason)
        return _tell_ledger(receipt, repeated=receipt.position != _position(record))

    async def give_up(self, record: Record) -> Sequence[Message]:
        event = None
        with suppress(UndecodableError):
            event = await self._decode(record)
        return _refuse(record, event, Reason.CRASHED)

    async def _decode(self, record: Record) -> IntakeEvent:
        registry = self._runtime.cluster.registry
        return await registry.decode(record.value, record.headers, IntakeEvent)

    async def _answer(self, record: Record, event: IntakeEvent) -> Receipt:
        check_identifier("event_id", event.event_id, OPAQUE_ID)
        check_identifier("merchant", event.merchant, MERCHANT)
        claims, ids = Claims(self._runtime), (event.merchant, event.event_id)
        claim_id = claims.event_claim_id(*ids)
        referral = astuple(event.referral) if event.referral else ()
        request = self._runtime.vault.derive_id(
            "request", event.object_key, event.sha256.lower(), *referral
        )
        async with self._in_hand.setdefault(claim_id, asyncio.Lock()):
            # Before anything is taken in, so that an event refused for its id makes no job.
            if await claims.claim(event.merchant, claim_id, request.encode()) != request.encode():
                raise RejectError(Reason.CONFLICT)
            receipt = await claims.answer_to(*ids) or await claims.record_answer(
                *ids, await self._decide(record, event, claim_id)
            )
        # Not for a later repeat: by then the name may be in use again.
        if receipt.outcome is not Outcome.REFUSED and receipt.position == _position(record):
            try:
                await self._runtime.store.delete(event.object_key)
            except AccessDeniedError:
                log.warning("inbox_object_not_removed", extra={"merchant": event.merchant})
        return receipt

    async def _decide(self, record: Record, event: IntakeEvent, claim_id: str) -> Receipt:
        try:
            merchant = await self._check(event)
            correlation_id = event.correlation_id or event.event_id
            offer = Offer(
                merchant,
                event.lane,
                correlation_id,
                claim_id,
                INTAKE,
                event.metadata,
                time_of(record),
                event.referral,
                event.correction,
            )
            job, duplicate = await self._take_in(event, offer)
        except RejectError as error:
            return _refusal(record, event, error.reason)
        outcome = Outcome.DUPLICATE if duplicate else Outcome.ACCEPTED
        return replace(_refusal(record, event, None), outcome=outcome, job_id=job.job_id)

    async def _check(self, event: IntakeEvent) -> Merchant:
        check_identifier("correlation_id", event.correlation_id or event.event_id, OPAQUE_ID)
        check_identifier("sha256", event.sha256, SHA256)
        check_metadata(event.metadata)
        if event.referral:
            check_referral(event.referral)
        merchant = await self._runtime.config.merchant(event.merchant)
        if merchant is None:
            raise RejectError(Reason.UNKNOWN_MERCHANT)
        if merchant.revoked:
            raise RejectError(Reason.MERCHANT_REVOKED)
        if not event.object_key.startswith(f"inbox/{event.merchant}/"):
            raise RejectError(Reason.FOREIGN_OBJECT)
        check_identifier("object_key", event.object_key, INBOX_KEY)
        return merchant

    async def _take_in(self, event: IntakeEvent, offer: Offer) -> Admitted:
        store, limit = self._runtime.store, offer.size_limit(self._runtime.settings)
        try:
            async with (
                aclosing(_inbox_chunks(store, event.object_key, limit)) as chunks,
                receive(chunks, limit, event.sha256, offer) as received,
            ):
                return await self._admissions.admit(offer, received)
        except MissingObjectError:
            # An earlier event may have taken this object in, and removed it from the inbox.
            if admitted := await self._admissions.admit_again(offer, event.sha256.lower()):
                return admitted
            raise RejectError(Reason.OBJECT_MISSING) from None


async def _inbox_chunks(store: ObjectStore, key: str, limit: int) -> AsyncGenerator[bytes, None]:
    try:
        check_size(await store.size(key) or 0, limit)
        async with aclosing(store.read(key)) as chunks:
            async for chunk in chunks:
                yield chunk
    except AccessDeniedError:
        # If the store itself is shut to us, this raises, and the event waits for it.
        await store.get(PROBE_KEY)
        raise RejectError(Reason.OBJECT_UNREADABLE) from None


def _position(record: Record) -> Position:
    return Position(record.topic, record.partition, record.offset)


def _refusal(record: Record, event: IntakeEvent | None, reason: Reason | None) -> Receipt:
    receipt = Receipt(Outcome.REFUSED, _position(record), now(), reason=reason)
    if event is None:
        return receipt
    return replace(
        receipt,
        event_id=_if_well_formed(event.event_id, OPAQUE_ID),
        merchant=_if_well_formed(event.merchant, MERCHANT),
        correlation_id=_if_well_formed(event.correlation_id or event.event_id, OPAQUE_ID),
    )


def _if_well_formed(value: str, form: re.Pattern[str]) -> str | None:
    """Anything else might be content, which must not be repeated on a topic."""
    return value if form.fullmatch(value) else None


def _refuse(record: Record, event: IntakeEvent | None, reason: Reason) -> list[Message]:
    """For an event that has no id of its own to record the answer under."""
    return _tell_ledger(_refusal(record, event, reason), repeated=is_replayed(record))


def _tell_ledger(receipt: Receipt, *, repeated: bool) -> list[Message]:
    if not repeated:
        metrics.SUBMISSIONS.labels("event", receipt.outcome).inc()
    answered = Answered(receipt, repeated)
    return [Fact(receipt.merchant or "", receipt.job_id or "", 0, now(), answered)]
