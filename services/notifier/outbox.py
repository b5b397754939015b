"""The notices that one endpoint is owed, as objects whose names sort by when they are due.

So a backlog takes no memory, holds back no offset, and survives a restart.
"""

from contextlib import aclosing
from datetime import UTC, datetime

import msgspec

from pageline.services.notifier.notices import Notice
from pageline.storage.store import ObjectStore
from pageline.storage.vault import Box

DUE = "due/"


class Outbox:
    def __init__(self, store: ObjectStore, box: Box, prefix: str) -> None:
        self.box = box
        self._store = store
        self._prefix = prefix

    async def add(self, notice: Notice, due: datetime) -> None:
        # The folder store lists a whole folder at a time, so each holds only ten seconds.
        ms = f"{int(due.timestamp() * 1000):013}"
        name = f"{DUE}{ms[:6]}/{ms[6:9]}/{ms}-{notice.attempts}-{notice.webhook_id}"
        await self.box.put(name, msgspec.json.encode(notice))

    async def first(self, count: int) -> list[tuple[datetime, str]]:
        """When each of the earliest notices is due, and its name."""
        earliest: list[tuple[datetime, str]] = []
        async with aclosing(self._store.list(self._prefix + DUE)) as listed:
            while len(earliest) < count and (found := await anext(listed, None)):
                if (ms := found.key.rpartition("/")[2][:13]).isdigit():
                    due = datetime.fromtimestamp(int(ms) / 1000, UTC)
                    earliest.append((due, found.key.removeprefix(self._prefix)))
        return earliest

    async def read(self, name: str) -> Notice:
        return msgspec.json.decode(await self.box.get(name), type=Notice)

    async def remove(self, name: str) -> None:
        await self._store.delete(self._prefix + name)
