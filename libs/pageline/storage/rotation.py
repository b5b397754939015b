"""Move every wrapped key under the current master key. No document is read or written."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field

from pageline.errors import ReviewError, SetupError
from pageline.settings import Settings
from pageline.storage import layout
from pageline.storage.store import MissingObjectError, ObjectStore
from pageline.storage.vault import ID_KEY, KEY_NAME, Vault

_AT_ONCE = 16
_MOST_WALKS = 5


@dataclass
class Outcome:
    rewrapped: int = 0
    unreadable: list[str] = field(default_factory=list)
    """Keys that are damaged, or under a master key that the settings lack."""
    finished: bool = False
    """No key needs an old master key."""


async def open_existing(store: ObjectStore, settings: Settings) -> Vault:
    """A mistyped store would be a new one, and its rotation a success."""
    if await store.size(ID_KEY) is None:
        raise SetupError("This store holds no keys. Check PAGELINE_STORE.")
    return await Vault.open(store, settings)


class Rotation:
    def __init__(self, store: ObjectStore, vault: Vault) -> None:
        self._store = store
        self._vault = vault
        self._outcome = Outcome()

    async def run(self) -> Outcome:
        """Walk the store until a whole walk finds nothing under an old master key."""
        outcome = self._outcome
        for _ in range(_MOST_WALKS):
            before = outcome.rewrapped
            async for places in self._places():
                await asyncio.gather(*map(self._move, places))
            if outcome.unreadable:
                break
            if outcome.rewrapped == before:
                # Last, so that no service starts without the old master key while it is needed.
                await self._move(ID_KEY)
                outcome.finished = not outcome.unreadable
                break
        return outcome

    async def _places(self) -> AsyncIterator[list[str]]:
        places = []
        for root in layout.BOX_ROOTS:
            async for found in self._store.list(root):
                if found.key.endswith(f"/{KEY_NAME}"):
                    places.append(found.key)
                if len(places) == _AT_ONCE:
                    yield places
                    places = []
        yield places

    async def _move(self, place: str) -> None:
        try:
            with suppress(MissingObjectError):
                await self._rewrap(place)
            readable = True
        except ReviewError:
            readable = False
        # Some S3 servers ignore If-Match on a missing object. This also mends what an interrupted
        # run left on one of them.
        upload_id = self._vault.derive_id("upload", place.removesuffix(KEY_NAME))
        if await self._store.size(layout.tombstone(upload_id)) is not None:
            await self._store.delete(place)
        elif not readable:
            self._outcome.unreadable.append(place)

    async def _rewrap(self, place: str) -> None:
        while new := self._vault.rewrapped(place, old := await self._store.get(place)):
            if await self._store.replace(place, old, new):
                self._outcome.rewrapped += 1
                return
