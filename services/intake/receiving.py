"""The checks on a file as it arrives, which both ways in share."""

import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

import msgspec

from pageline.documents import sniff
from pageline.errors import OutageError, Reason, RejectError
from pageline.jobs.identifiers import OPAQUE_ID, PERIOD, check_identifier
from pageline.jobs.model import RECORD, Lane, Referral, Source
from pageline.merchants.model import Merchant
from pageline.settings import Settings
from pageline.storage.store import CHUNK_BYTES, disk_faults_as_outages

MAX_METADATA_BYTES = 8 * 1024
# A byte order mark, white space, and the zero bytes of UTF-16.
_BEFORE_JSON = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"


@dataclass(frozen=True)
class Offer:
    """What comes with a file."""

    merchant: Merchant
    lane: Lane
    correlation_id: str
    offered_by: str
    """The same whenever this very offer is made again, to tell it from a duplicate."""
    actor: str
    metadata: Mapping[str, str]
    offered_at: datetime | None = None
    referral: Referral | None = None
    correction: bool = False

    def size_limit(self, settings: Settings) -> int:
        return settings.max_referral_bytes if self.referral else settings.max_upload_bytes


@dataclass(frozen=True)
class Received:
    file: BinaryIO
    source: Source


def check_referral(referral: Referral) -> Referral:
    check_identifier("referral_id", referral.referral_id, OPAQUE_ID)
    check_identifier("period", referral.period, PERIOD)
    return referral


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise RejectError(Reason.TOO_LARGE, f"The limit is {limit} bytes.")


def check_metadata(metadata: Mapping[str, str]) -> None:
    if len(msgspec.json.encode(metadata)) > MAX_METADATA_BYTES:
        raise RejectError(Reason.INVALID_METADATA, f"The limit is {MAX_METADATA_BYTES} bytes.")


class Spool:
    """Counts the bytes of each merchant's uploads that are still arriving."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._held: Counter[str] = Counter()

    @contextmanager
    def counting(self, merchant: str) -> Iterator[Callable[[int], None]]:
        own = 0

        def add(size: int) -> None:
            nonlocal own
            if own < self._held[merchant] > self._cap - size:
                raise OutageError("This merchant has too many bytes arriving at once.")
            own += size
            self._held[merchant] += size

        try:
            yield add
        finally:
            self._held -= Counter({merchant: own})


@asynccontextmanager
async def receive(
    chunks: AsyncIterator[bytes], limit: int, expected_sha256: str | None, offer: Offer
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
        head = file.read(sniff.HEAD_BYTES)
        is_record = offer.referral and head.lstrip(_BEFORE_JSON).startswith((b"{", b"["))
        media_type = RECORD if is_record else sniff.media_type(head)
        yield Received(cast(BinaryIO, file), Source(digest.hexdigest(), size, media_type))
