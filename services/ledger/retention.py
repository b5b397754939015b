"""Find the jobs whose merchant's retention has run out."""

import time
from collections.abc import Iterator

from pageline.jobs.model import Job, now
from pageline.merchants.config import Config
from pageline.merchants.model import Hold, Merchant
from pageline.services.ledger.partition import LedgerPartition
from pageline.stream.topics import merchant_partition

_LOOK_SECONDS = 2
_DAY_SECONDS = 24 * 60 * 60


class Retention:
    def __init__(self, config: Config, partitions: int) -> None:
        self._config = config
        self._partitions = partitions
        self._next_look: dict[int, float] = {}

    async def expire(self, partition: LedgerPartition) -> None:
        if time.monotonic() < self._next_look.get(partition.number, 0):
            return
        self._next_look[partition.number] = time.monotonic() + _LOOK_SECONDS
        if any(self._due(partition)):
            # A hold or a longer retention may have been set a moment ago.
            await self._config.follower.catch_up()
            for job in list(self._due(partition)):
                partition.book.expire(job, now())

    def _due(self, partition: LedgerPartition) -> Iterator[Job]:
        for merchant in self._config.entries(Merchant):
            name, days = merchant.name, merchant.retention_days
            here = days and merchant_partition(name, self._partitions) == partition.number
            if days and here and not self._config.is_held(name, None):
                holds = self._config.entries(Hold)
                held = [one.job_id or "" for one in holds if one.held and one.merchant == name]
                yield from partition.memory.ended_before(
                    name, time.time() - days * _DAY_SECONDS, held
                )
