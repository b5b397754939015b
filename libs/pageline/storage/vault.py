"""Encrypted objects: a master key wraps one key per box, and deleting that key ends the box."""

import base64
import hashlib
import hmac
import os
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import BinaryIO, Self, cast

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pageline.errors import ReviewError, SetupError
from pageline.settings import Settings
from pageline.storage.body import as_body
from pageline.storage.sealing import (
    KEY_BYTES,
    SEGMENT_BYTES,
    SealedBody,
    Unsealer,
    names_other_master,
    seal,
    unwrap_key,
    wrap_key,
)
from pageline.storage.store import (
    CHUNK_BYTES,
    MissingObjectError,
    ObjectStore,
    disk_faults_as_outages,
    join_chunks,
    split_prefix,
)

ID_KEY = "system/id-key"
KEY_NAME = "key"


@dataclass(frozen=True, slots=True)
class Digest:
    """Of the plaintext."""

    sha256: str
    size: int


class Box:
    """The objects below one prefix. It holds their key, so keep it for one piece of work only.

    Reads raise MissingObjectError, or ReviewError for an object that is not as it was written.
    """

    def __init__(self, store: ObjectStore, prefix: str, key: bytes) -> None:
        self._store = store
        self._prefix = prefix
        self._key = key

    def at(self, prefix: str) -> "Box":
        """Objects elsewhere, which end with this box's key too."""
        return Box(self._store, prefix, self._key)

    async def put(self, name: str, body: bytes | BinaryIO) -> bool:
        """As ObjectStore.create: False if the name was taken, and the first write stands."""
        place = self._place(name)
        if isinstance(body, bytes) and len(body) <= CHUNK_BYTES:
            return await self._store.create(place, seal(self._key, place, body))
        with disk_faults_as_outages():
            sealed = SealedBody(self._key, place, as_body(body))
        return await self._store.create(place, cast(BinaryIO, sealed))

    async def overwrite(self, name: str, body: bytes) -> None:
        """For a small note with one writer, of which only the latest matters."""
        place = self._place(name)
        sealed = seal(self._key, place, body)
        try:
            await self._store.replace(place, await self._store.get(place), sealed)
        except MissingObjectError:
            await self._store.create(place, sealed)

    async def get(self, name: str) -> bytes:
        return await join_chunks(self.read(name))

    async def read(self, name: str, start: int = 0) -> AsyncGenerator[bytes, None]:
        """Each chunk is authentic, but damage further on is found only when it is reached."""
        place = self._place(name)
        unsealer, offset, skip = Unsealer(self._key, place), 0, start % SEGMENT_BYTES
        if start >= SEGMENT_BYTES:
            async with aclosing(self._store.read(place)) as chunks:
                beginning = b""
                while len(beginning) < SEGMENT_BYTES and (chunk := await anext(chunks, b"")):
                    beginning += chunk
            offset = unsealer.jump(beginning, start)
        async with aclosing(self._store.read(place, offset)) as chunks:
            async for chunk in chunks:
                if plain := unsealer.feed(chunk):
                    yield plain[skip:]
                    skip = 0
        if plain := unsealer.finish()[skip:]:
            yield plain

    async def exists(self, name: str) -> bool:
        return await self._store.size(self._place(name)) is not None

    async def download(self, name: str, into: BinaryIO) -> Digest:
        """Replace the content of `into`, so that a second try after an outage starts clean."""
        with disk_faults_as_outages():
            into.seek(0)
            into.truncate()
            digest = await self._digest(name, into)
            into.flush()
        return digest

    async def digest(self, name: str) -> Digest:
        return await self._digest(name, None)

    async def _digest(self, name: str, copy: BinaryIO | None) -> Digest:
        sha256, size = hashlib.sha256(), 0
        async with aclosing(self.read(name)) as chunks:
            async for chunk in chunks:
                sha256.update(chunk)
                size += len(chunk)
                if copy is not None:
                    copy.write(chunk)
        return Digest(sha256.hexdigest(), size)

    def _place(self, name: str) -> str:
        if name == KEY_NAME:
            raise ValueError(f"A box keeps its own key under the name '{KEY_NAME}'.")
        return self._prefix + name


class Vault:
    def __init__(self, store: ObjectStore, masters: Sequence[bytes], id_key: bytes) -> None:
        """The first master key wraps new keys. Any of them opens one."""
        self._store = store
        self._masters = masters
        self._id_key = id_key
        # No id has this message: each of theirs starts with a length.
        seed = hmac.digest(id_key, b"signing key", "sha256")
        self.signing_key = Ed25519PrivateKey.from_private_bytes(seed)

    @classmethod
    async def open(cls, store: ObjectStore, settings: Settings) -> Self:
        masters = _master_keys(settings)
        try:
            wrapped = await store.get(ID_KEY)
        except MissingObjectError:
            wrapped = await _create_key(store, masters[0], ID_KEY)
        if all(names_other_master(master, wrapped) for master in masters):
            raise SetupError(
                "PAGELINE_MASTER_KEY is not the key that this store was made with or rotated to. "
                "Until a rotation has finished, keep the earlier one in PAGELINE_OLD_MASTER_KEYS."
            )
        try:
            return cls(store, masters, _unwrap(masters, ID_KEY, wrapped))
        except ReviewError:
            raise SetupError(f"The store's {ID_KEY} is damaged. Restore it.") from None

    def derive_id(self, *parts: str) -> str:
        """The same id for the same parts, on every replica, for the life of the store."""
        encoded = (part.encode("utf-8", "surrogatepass") for part in parts)
        message = b"".join(len(part).to_bytes(8, "big") + part for part in encoded)
        return hmac.digest(self._id_key, message, "sha256")[:16].hex()

    async def create_box(self, prefix: str) -> Box:
        """Only intake calls this. A worker that did could revive a deleted job."""
        place = _key_place(prefix)
        wrapped = await _create_key(self._store, self._masters[0], place)
        return Box(self._store, prefix, _unwrap(self._masters, place, wrapped))

    async def open_box(self, prefix: str) -> Box:
        """Reads the key every time, and raises MissingObjectError once it has been deleted."""
        place = _key_place(prefix)
        wrapped = await self._store.get(place)
        return Box(self._store, prefix, _unwrap(self._masters, place, wrapped))

    def rewrapped(self, place: str, wrapped: bytes) -> bytes | None:
        """The same key under the current master key, or None if it is there already."""
        key, current = _unwrap(self._masters, place, wrapped), self._masters[0]
        return wrap_key(current, place, key) if names_other_master(current, wrapped) else None


def _unwrap(masters: Sequence[bytes], place: str, wrapped: bytes) -> bytes:
    named = (master for master in masters if not names_other_master(master, wrapped))
    return unwrap_key(next(named, masters[0]), place, wrapped)


def _key_place(prefix: str) -> str:
    split_prefix(prefix)
    return prefix + KEY_NAME


async def _create_key(store: ObjectStore, master: bytes, place: str) -> bytes:
    wrapped = wrap_key(master, place, os.urandom(KEY_BYTES))
    return wrapped if await store.create(place, wrapped) else await store.get(place)


def _master_keys(settings: Settings) -> list[bytes]:
    # A data folder's master.key has a second line while it is being rotated.
    lines = settings.master_key.get_secret_value().split() if settings.master_key else []
    return [_parse("MASTER_KEY", line) for line in lines or [""]] + [
        _parse("OLD_MASTER_KEYS", old.get_secret_value()) for old in settings.old_master_keys
    ]


def _parse(setting: str, text: str) -> bytes:
    if not re.fullmatch(r"[A-Za-z0-9_-]{43}=?", text):
        raise SetupError(
            f"Set PAGELINE_{setting} to 32 random bytes in URL-safe base64. For a new store, "
            "make one with: openssl rand -base64 32 | tr '+/' '-_'"
        )
    return base64.urlsafe_b64decode(text[:43] + "=")
