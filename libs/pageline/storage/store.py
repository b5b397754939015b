"""What every object store promises, and the keys that it accepts.

No error here quotes a key: upstream systems choose the names in the inbox.
"""

import errno
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from typing import BinaryIO, Protocol

from pageline.errors import OutageError

CHUNK_BYTES = 1024 * 1024
PATIENCE_SECONDS = 30.0
# S3 allows 1,024 bytes, and the store's own prefix counts towards them.
MAX_KEY_LENGTH = 768
_SEGMENT = re.compile(r"[A-Za-z0-9._-]{1,255}")


class MissingObjectError(Exception):
    """The store answered, and it holds no object at that key."""


class StoreFullError(OutageError):
    """The disk or the quota is used up. Reads and deletions still work."""


class AccessDeniedError(OutageError):
    """The store answered, and does not let this process touch the object."""


class UnfitStoreError(OutageError):
    """The store says that it cannot write an object only if it is absent."""


@dataclass(frozen=True, slots=True)
class ObjectInfo:
    key: str
    size: int
    modified: datetime


class ObjectStore(Protocol):
    """Objects whose first write stands. Any call raises OutageError if the store is away."""

    async def create(self, key: str, body: bytes | BinaryIO) -> bool:
        """Store `body` unless the key is taken. Either way the object is durable on return.

        A file must be seekable, and is stored from its first byte. False means "adopt what is
        stored", which after a lost reply may be this call's own body.
        """

    async def replace(self, key: str, old: bytes, new: bytes) -> bool:
        """Swap a small object atomically and durably, if it is there and holds `old`.

        After False, read it again. MinIO ignores the condition once the object is missing, so
        there a deletion during this call can be undone: look for its tombstone afterwards.
        """

    async def get(self, key: str) -> bytes:
        """The whole object, or MissingObjectError."""

    def read(self, key: str, offset: int = 0) -> AsyncGenerator[bytes, None]:
        """The object in chunks, from an offset within it. Errors come from iterating."""

    async def size(self, key: str) -> int | None:
        """The object's length, or None if it is missing."""

    async def delete(self, key: str) -> None:
        """Remove the object durably, if it is there."""

    def list(self, prefix: str) -> AsyncGenerator[ObjectInfo, None]:
        """Every object below `prefix`, which ends in "/", in the order of their keys."""

    async def delete_prefix(self, prefix: str) -> int:
        """Remove every object below `prefix`, which ends in "/", and count them."""


def is_key(key: str) -> bool:
    return len(key) <= MAX_KEY_LENGTH and all(
        _SEGMENT.fullmatch(segment) and segment not in (".", "..") for segment in key.split("/")
    )


def split_key(key: str) -> list[str]:
    if not is_key(key):
        raise ValueError(
            f"A key is at most {MAX_KEY_LENGTH} characters: segments of 1 to 255 from "
            "A-Z a-z 0-9 . _ - joined by '/', none of them '.' or '..'."
        )
    return key.split("/")


def split_prefix(prefix: str) -> list[str]:
    if not prefix.endswith("/"):
        raise ValueError("A prefix ends in '/'.")
    return split_key(prefix[:-1])


def seconds_to_write(size: int) -> float:
    """A store that takes less than a mebibyte a second counts as unavailable."""
    return PATIENCE_SECONDS + size / CHUNK_BYTES


async def join_chunks(chunks: AsyncIterator[bytes]) -> bytes:
    # Unlike bytes.join, this holds one copy and has no long last step on the event loop.
    whole = BytesIO()
    async for chunk in chunks:
        whole.write(chunk)
    return whole.getvalue()


@contextmanager
def disk_faults_as_outages() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise OutageError("The disk did not answer in time.") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StoreFullError("The disk is full.") from None
        code = errno.errorcode.get(error.errno or 0, "no code")
        denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
        raise (AccessDeniedError if denied else OutageError)(
            f"A storage folder is unavailable ({code})."
        ) from None
