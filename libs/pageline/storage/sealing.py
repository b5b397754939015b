"""The stored formats of objects and wrapped keys. Every later release must open them.

    object       "PLO" 0x01 | salt (32) | segment...
    segment      AES-256-GCM of 65,536 bytes, or of the last 0 to 65,536 | tag (16)
    wrapped key  "PLK" 0x01 | master key id (8) | the key, as an object under the master key

The subkey comes from the salt and the object's place, so a moved object does not open. A nonce
is the segment's number and a flag on the last one, so neither does a reordered or cut one.
"""

import errno
import os
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from pageline.errors import Reason, ReviewError
from pageline.storage.body import Body, as_body

KEY_BYTES = 32
SEGMENT_BYTES = 64 * 1024

_OBJECT_MAGIC = b"PLO\x01"
_KEY_MAGIC = b"PLK\x01"
_SALT_BYTES = 32
_TAG_BYTES = 16
_HEADER_BYTES = len(_OBJECT_MAGIC) + _SALT_BYTES
_SEALED_SEGMENT_BYTES = SEGMENT_BYTES + _TAG_BYTES


class SealedBody(Body):
    """The sealed form of a body, computed as it is read."""

    def __init__(self, key: bytes, place: str, plain: Body) -> None:
        self._plain = plain
        self._header = _OBJECT_MAGIC + os.urandom(_SALT_BYTES)
        self._cipher = _cipher(key, place, self._header)
        self._segments = max(1, -(-plain.size // SEGMENT_BYTES))
        self._tags: dict[int, bytes] = {}
        self.size = _HEADER_BYTES + plain.size + self._segments * _TAG_BYTES

    def read_at(self, offset: int, count: int) -> bytes:
        first = max(offset - _HEADER_BYTES, 0) // _SEALED_SEGMENT_BYTES
        last = (offset + count - 1 - _HEADER_BYTES) // _SEALED_SEGMENT_BYTES
        sealed = b"".join([self._header, *map(self._segment, range(first, last + 1))])
        start = offset - first * _SEALED_SEGMENT_BYTES
        return sealed[start : start + count]

    def _segment(self, index: int) -> bytes:
        start = index * SEGMENT_BYTES
        plain = self._plain.read_at(start, min(SEGMENT_BYTES, self._plain.size - start))
        sealed = self._cipher.encrypt(_nonce(index, index == self._segments - 1), plain, None)
        # A store may read twice. Two texts under one nonce must never leave this process.
        if self._tags.setdefault(index, sealed[-_TAG_BYTES:]) != sealed[-_TAG_BYTES:]:
            raise OSError(errno.EIO, "The file changed while it was being stored.")
        return sealed


class Unsealer:
    """Opens an object as it arrives. It is known to be whole only once `finish` returns."""

    def __init__(self, key: bytes, place: str) -> None:
        self._key = key
        self._place = place
        self._cipher: AESGCM | None = None
        self._pending = bytearray()
        self._index = 0

    def feed(self, sealed: bytes) -> bytes:
        self._pending += sealed
        if self._cipher is None and len(self._pending) >= _HEADER_BYTES:
            if not self._pending.startswith(_OBJECT_MAGIC):
                raise ReviewError(Reason.OBJECT_DAMAGED, "not in a format that this release reads")
            self._cipher = _cipher(self._key, self._place, self._take(_HEADER_BYTES))
        plain = []
        while len(self._pending) > _SEALED_SEGMENT_BYTES:
            plain.append(self._open_segment(last=False))
        return b"".join(plain)

    def jump(self, beginning: bytes, offset: int) -> int:
        """Take the header, and go to the segment of a plain offset. Returns its sealed offset."""
        self.feed(beginning[:_HEADER_BYTES])
        self._index = offset // SEGMENT_BYTES
        return _HEADER_BYTES + self._index * _SEALED_SEGMENT_BYTES

    def finish(self) -> bytes:
        return self._open_segment(last=True)

    def _open_segment(self, last: bool) -> bytes:
        if self._cipher is None:
            raise ReviewError(Reason.OBJECT_DAMAGED, "the header is cut short")
        sealed = self._take(_SEALED_SEGMENT_BYTES)
        try:
            plain = self._cipher.decrypt(_nonce(self._index, last), sealed, None)
        except InvalidTag:
            raise ReviewError(Reason.OBJECT_DAMAGED, f"at segment {self._index}") from None
        self._index += 1
        return plain

    def _take(self, count: int) -> bytes:
        taken = bytes(self._pending[:count])
        del self._pending[:count]
        return taken


def seal(key: bytes, place: str, plain: bytes) -> bytes:
    return SealedBody(key, place, as_body(plain)).read()


def unseal(key: bytes, place: str, sealed: bytes) -> bytes:
    unsealer = Unsealer(key, place)
    return unsealer.feed(sealed) + unsealer.finish()


def wrap_key(master: bytes, place: str, key: bytes) -> bytes:
    return _key_header(master) + seal(master, place, key)


def names_other_master(master: bytes, wrapped: bytes) -> bool:
    header = _key_header(master)
    return (
        wrapped.startswith(_KEY_MAGIC)
        and len(wrapped) > len(header)
        and not wrapped.startswith(header)
    )


def unwrap_key(master: bytes, place: str, wrapped: bytes) -> bytes:
    header = _key_header(master)
    if not wrapped.startswith(header):
        raise ReviewError(Reason.OBJECT_DAMAGED, "the key does not name this master key")
    return unseal(master, place, wrapped[len(header) :])


@cache
def _key_header(master: bytes) -> bytes:
    return _KEY_MAGIC + HKDF(SHA256(), 8, salt=None, info=_KEY_MAGIC).derive(master)


def _cipher(key: bytes, place: str, header: bytes) -> AESGCM:
    magic, salt = header[:-_SALT_BYTES], header[-_SALT_BYTES:]
    return AESGCM(HKDF(SHA256(), KEY_BYTES, salt=salt, info=magic + place.encode()).derive(key))


def _nonce(index: int, last: bool) -> bytes:
    return index.to_bytes(11, "big") + bytes([last])
