"""The bytes to be stored, as a file that is read by offset.

A write that timed out may still be reading in its thread when the caller tries again with the
same file. If the two shared a file position, each could store an object with pieces missing.
"""

import errno
import io
import os
import threading
from collections.abc import Iterator
from typing import BinaryIO
from weakref import WeakKeyDictionary

from pageline.storage.store import CHUNK_BYTES

_file_locks: WeakKeyDictionary[BinaryIO, threading.Lock] = WeakKeyDictionary()


class Body(io.RawIOBase):
    """A subclass gives `size` and `read_at`. The file methods are for HTTP clients."""

    size: int
    _position = 0

    def read_at(self, offset: int, count: int) -> bytes:
        """Exactly `count` bytes, which lie within `size`. May block."""
        raise NotImplementedError

    def chunks(self) -> Iterator[bytes]:
        for offset in range(0, self.size, CHUNK_BYTES):
            yield self.read_at(offset, min(CHUNK_BYTES, self.size - offset))

    def read(self, size: int | None = -1, /) -> bytes:
        left = max(self.size - self._position, 0)
        count = left if size is None or size < 0 else min(size, left)
        data = self.read_at(self._position, count) if count else b""
        self._position += count
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class FileBody(Body):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._lock = _file_locks.setdefault(file, threading.Lock())
        with self._lock:
            self.size = file.seek(0, os.SEEK_END)

    def read_at(self, offset: int, count: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            data = self._file.read(count)
        if len(data) != count:
            raise OSError(errno.EIO, "The file shrank while it was being stored.")
        return data


def as_body(body: bytes | BinaryIO | Body) -> Body:
    if isinstance(body, Body):
        return body
    return FileBody(io.BytesIO(body) if isinstance(body, bytes) else body)
