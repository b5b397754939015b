"""The checks and the durable steps that both ways in share."""

import hashlib
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

import msgspec

from pageline.documents import sniff
from pageline.documents.recipes import choose_recipe
from pageline.errors import Reason, RejectError
from pageline.jobs.events import Receipt
from pageline.jobs.facts import Accepted, Fact
from pageline.jobs.model import Lane, Source, now
from pageline.merchants.model import Merchant
from pageline.observe import tracing
from pageline.runtime import Runtime
from pageline.storage import layout
from pageline.storage.store import (
    CHUNK_BYTES,
    MissingObjectError,
    StoreFullError,
    disk_faults_as_outages,
)
from pageline.stream.job_index import JobIndex

MAX_METADATA_BYTES = 8 * 1024
_FIRST_UPLOAD = 1


@dataclass(frozen=True)
class Offer:
    """What comes with a file."""

    merchant: Merchant
    lane: Lane
    correlation_id: str
    offered_by: str
    """The same whenever this very offer is made again, to tell it from a duplicate."""
    metadata: Mapping[str, str]
    offered_at: datetime | None = None


@dataclass(frozen=True)
class Received:
    file: BinaryIO
    source: Source


class Admission(msgspec.Struct, frozen=True):
    """Stored beside the source. It answers for the job until the ledger has written its state."""

    fact: Fact
    offered_by: str
    metadata: dict[str, str]


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise RejectError(Reason.TOO_LARGE, f"The limit is {limit} bytes.")


def check_metadata(metadata: Mapping[str, str]) -> None:
    if len(msgspec.json.encode(metadata)) > MAX_METADATA_BYTES:
        raise RejectError(Reason.INVALID_METADATA, f"The limit is {MAX_METADATA_BYTES} bytes.")


@asynccontextmanager
async def receive(
    chunks: AsyncIterator[bytes], limit: int, expected_sha256: str | None
) -> AsyncIterator[Received]:
    """Count, hash and check a file as it streams into a temporary file that has no name."""
    with SpooledTemporaryFile(CHUNK_BYTES) as file:
        digest, size = hashlib.sha256(), 0
        async for chunk in chunks:
            size += len(chunk)
            check_size(size, limit)
            digest.update(chunk)
            with disk_faults_as_outages():
                file.write(chunk)
        if size and expected_sha256 and expected_sha256.lower() != digest.hexdigest():
            raise RejectError(Reason.CHECKSUM_MISMATCH, "The file's SHA-256 is another.")
        with disk_faults_as_outages():
            file.seek(0)
        media_type = sniff.media_type(file.read(sniff.HEAD_BYTES))
        yield Received(cast(BinaryIO, file), Source(digest.hexdigest(), size, media_type))


class Admissions:
    def __init__(self, runtime: Runtime, index: JobIndex) -> None:
        self._runtime = runtime
        self._index = index

    def job_id(self, merchant: str, sha256: str) -> str:
        return self._runtime.vault.derive_id("scan", merchant, sha256)

    async def admit(self, offer: Offer, received: Received) -> Admission:
        """Returns once the source and its fact are durable. A repeat gets the first admission."""
        merchant = offer.merchant.name
        job_id = self.job_id(merchant, received.source.sha256)
        tracing.label(merchant=merchant, job_id=job_id)
        admission = await self.find(merchant, job_id) or await self._store(offer, received, job_id)
        await self.announce(admission)
        return admission

    async def announce(self, admission: Admission) -> None:
        """Whoever stored the admission may have died before telling the ledger."""
        if not self._index.get(admission.fact.merchant, admission.fact.job_id):
            await self._runtime.sender.send([admission.fact])

    async def find(self, merchant: str, job_id: str) -> Admission | None:
        try:
            box = await self._runtime.vault.open_box(layout.box(merchant, job_id, _FIRST_UPLOAD))
            return msgspec.json.decode(await box.get(layout.ADMISSION), type=Admission)
        except MissingObjectError:
            return None

    async def _store(self, offer: Offer, received: Received, job_id: str) -> Admission:
        merchant = offer.merchant
        self._check_room(received.source.size)
        box = await self._runtime.vault.create_box(layout.box(merchant.name, job_id, _FIRST_UPLOAD))
        await box.put(layout.SOURCE, received.file)
        recipe = choose_recipe(merchant.languages, merchant.engine)
        accepted = Accepted(
            _FIRST_UPLOAD,
            offer.lane,
            received.source,
            recipe,
            offer.correlation_id,
            offer.offered_at,
            tracing.current_traceparent(),
        )
        fact = Fact(merchant.name, job_id, 0, now(), accepted)
        admission = Admission(fact, offer.offered_by, dict(offer.metadata))
        if await box.put(layout.ADMISSION, msgspec.json.encode(admission)):
            return admission
        return msgspec.json.decode(await box.get(layout.ADMISSION), type=Admission)

    def _check_room(self, size: int) -> None:
        """Refuse new work while there is still room for the accepted work to finish."""
        settings = self._runtime.settings
        stores = [] if "://" in str(settings.store) else [Path(str(settings.store)).expanduser()]
        with disk_faults_as_outages():
            free = min(shutil.disk_usage(folder).free for folder in (self._runtime.folder, *stores))
        if free - size < settings.min_free_bytes:
            raise StoreFullError("The disk is nearly full.")

    async def claim(self, merchant: str, claim_id: str, answer: bytes) -> bytes:
        """Record `answer` unless there is one already. Returns the one that stands."""
        key = layout.claim(merchant, claim_id)
        store = self._runtime.store
        return answer if await store.create(key, answer) else await store.get(key)

    def event_claim_id(self, merchant: str, event_id: str) -> str:
        return self._runtime.vault.derive_id("event", merchant, event_id)

    async def answer_to(self, merchant: str, event_id: str) -> Receipt | None:
        key = layout.claim(merchant, f"{self.event_claim_id(merchant, event_id)}-answer")
        try:
            return msgspec.json.decode(await self._runtime.store.get(key), type=Receipt)
        except MissingObjectError:
            return None

    async def record_answer(self, merchant: str, event_id: str, receipt: Receipt) -> Receipt:
        """Returns the answer that stands."""
        claim_id = f"{self.event_claim_id(merchant, event_id)}-answer"
        stored = await self.claim(merchant, claim_id, msgspec.json.encode(receipt))
        return msgspec.json.decode(stored, type=Receipt)
