"""A stream of any length, encrypted under the master key in numbered pieces."""

import io
import os
from typing import Any, BinaryIO

from pageline.errors import ReviewError, SetupError
from pageline.storage.sealing import (
    KEY_BYTES,
    names_other_master,
    seal,
    unseal,
    unwrap_key,
    wrap_key,
)

_MAGIC = b"pageline backup 1\n"
_PLACE = "backup"
_PIECE_BYTES = 1024 * 1024
_LENGTH_BYTES = 4


class SealingWriter(io.RawIOBase):
    def __init__(self, file: BinaryIO, master: bytes) -> None:
        self._file = file
        self._key = os.urandom(KEY_BYTES)
        self._pieces = 0
        file.write(_MAGIC)
        self._put(wrap_key(master, _PLACE, self._key))

    def write(self, data: Any) -> int:
        for start in range(0, len(data), _PIECE_BYTES):
            self._seal(bytes(data[start : start + _PIECE_BYTES]))
        return len(data)

    def finish(self) -> None:
        """An empty piece marks the end, so that a file that was cut short is known."""
        self._seal(b"")

    def _seal(self, piece: bytes) -> None:
        self._put(seal(self._key, f"{_PLACE}/{self._pieces}", piece))
        self._pieces += 1

    def _put(self, sealed: bytes) -> None:
        self._file.write(len(sealed).to_bytes(_LENGTH_BYTES) + sealed)


class UnsealingReader(io.RawIOBase):
    """Gives only authentic bytes, and raises SetupError at the first that are not."""

    def __init__(self, file: BinaryIO, master: bytes) -> None:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise SetupError("This is not a file that `pageline backup` wrote.")
        self._file = file
        self._pieces = 0
        self._piece = io.BytesIO()
        self._ended = False
        wrapped = self._take()
        if names_other_master(master, wrapped):
            raise SetupError("This is not the master key that the backup was made with.")
        try:
            self._key = unwrap_key(master, _PLACE, wrapped)
        except ReviewError:
            raise _damaged() from None

    def readinto(self, buffer: Any) -> int:
        while not (count := self._piece.readinto(buffer)) and not self._ended:
            self._next_piece()
        return count

    def finish(self) -> None:
        """Check the rest of the file."""
        while not self._ended:
            self._next_piece()
        if self._file.read(1):
            raise _damaged()

    def _next_piece(self) -> None:
        try:
            piece = unseal(self._key, f"{_PLACE}/{self._pieces}", self._take())
        except ReviewError:
            raise _damaged() from None
        self._piece, self._ended = io.BytesIO(piece), not piece
        self._pieces += 1

    def _take(self) -> bytes:
        length = int.from_bytes(self._file.read(_LENGTH_BYTES))
        if not 0 < length <= 2 * _PIECE_BYTES or len(sealed := self._file.read(length)) < length:
            raise _damaged()
        return sealed


def _damaged() -> SetupError:
    return SetupError("The backup is damaged or cut short. Use another copy.")
