"""A live copy of the config topic."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar, cast

from pageline.merchants.model import ConfigEntry, Control, Entry, Hold, Merchant, Mode, Token
from pageline.stream import topics
from pageline.stream.cluster import Cluster, Record
from pageline.stream.codec import decode_all
from pageline.stream.follower import Follower
from pageline.stream.sender import Sender

E = TypeVar("E", bound=Entry)


class Config:
    def __init__(self, cluster: Cluster, sender: Sender) -> None:
        self._sender = sender
        self._entries: dict[str, Entry] = {}
        self._by_kind: defaultdict[type, dict[str, Any]] = defaultdict(dict)
        self.follower = Follower(cluster, topics.CONFIG, {0: 0}, self._take)

    def _take(self, partition: int, records: Sequence[Record], position: int) -> None:
        for _, entry in decode_all(records, ConfigEntry):
            self._entries[entry.body.key] = entry.body
            self._by_kind[type(entry.body)][entry.body.key] = entry.body

    def entries(self, kind: type[E]) -> list[E]:
        return list(self._by_kind[kind].values())

    def control(self, target: str | int) -> Control | None:
        entry = self._entries.get(f"control/{target}")
        return entry if isinstance(entry, Control) else None

    def mode(self, target: str | int) -> Mode:
        """Of a stage, or of a partition."""
        control = self.control(target)
        return control.mode if control else Mode.RUNNING

    def is_held(self, merchant: str, job_id: str | None) -> bool:
        holds = (self._entries.get(Hold(merchant, target).key) for target in (None, job_id))
        return any(isinstance(hold, Hold) and hold.held for hold in holds)

    async def merchant(self, name: str) -> Merchant | None:
        entry = await self._find(Merchant(name).key)
        return entry if isinstance(entry, Merchant) else None

    def is_revoked(self, merchant: str) -> bool:
        entry = self._entries.get(f"merchant/{merchant}")
        return isinstance(entry, Merchant) and entry.revoked

    async def token(self, sha256: str) -> Token | None:
        """None unless it works now."""
        entry = await self._find(Token(sha256, ()).key)
        works = (
            isinstance(entry, Token) and entry.live and not self.is_revoked(entry.merchant or "")
        )
        return cast(Token, entry) if works else None

    async def _find(self, key: str) -> Entry | None:
        if key not in self._entries:
            # Another replica may have added it a moment ago.
            await self.follower.catch_up()
        return self._entries.get(key)

    async def write(self, *entries: Entry) -> None:
        """Returns once the entries are durable, and this copy has them."""
        await self._sender.send([ConfigEntry(entry) for entry in entries])
        await self.follower.catch_up()
