"""Fold facts into job state, and decide what runs next."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial

from aiokafka import TopicPartition

from pageline.errors import OutageError
from pageline.jobs.facts import NOT_REPLAYED, Fact, Withdrawn
from pageline.jobs.model import now
from pageline.observe.tracing import processing
from pageline.outages import outlast
from pageline.runtime import Runtime, together
from pageline.services.ledger.breaker import watch_for_spikes
from pageline.services.ledger.conditions import Conditions
from pageline.services.ledger.memory import LEDGER_LAYOUT
from pageline.services.ledger.partition import LedgerPartition
from pageline.services.ledger.retention import Retention
from pageline.stream import topics
from pageline.stream.backlog import Backlog
from pageline.stream.cluster import Record, close
from pageline.stream.codec import decode_all
from pageline.stream.groups import Membership
from pageline.stream.job_index import JobIndex, open_index

_TICK_SECONDS = 0.5
# A partition that cannot be taken over must not slow the others.
_RETRY_SECONDS = 3
# A longer gap between ticks means that the ledger itself stood still, which is an outage too.
_LONGEST_TICK_SECONDS = 2

log = logging.getLogger(__name__)


async def run(runtime: Runtime) -> None:
    # Before any partition is owned, so that no commit waits for a schema registry.
    register = partial(runtime.cluster.registry.ids, topics.PUBLIC_OUTPUTS)
    await together(outlast(register), runtime.stop.wait())
    if runtime.stop.is_set():
        return
    with open_index(runtime.folder, runtime.cluster_id, LEDGER_LAYOUT) as index:
        conditions = Conditions(runtime)
        ledger = Ledger(runtime, index, conditions)
        # Intake gives the same ages. With both, they keep rising whichever of the two is dead.
        backlog = Backlog(runtime.cluster, index, ledger.owned_partitions)
        await together(
            ledger.run(),
            conditions.watch(ledger.has_active_jobs),
            watch_for_spikes(runtime),
            backlog.export(),
            backlog.watch_topics(),
        )


class Ledger:
    def __init__(self, runtime: Runtime, index: JobIndex, conditions: Conditions) -> None:
        self._runtime = runtime
        self._index = index
        self._conditions = conditions
        self._member = Membership(runtime.cluster, "ledger", runtime.announce_ready)
        self._retention = Retention(runtime.config, runtime.settings.partitions)
        self._assigned: set[TopicPartition] = set()
        self._owned: dict[TopicPartition, LedgerPartition] = {}
        self._not_before: dict[TopicPartition, float] = {}
        self._last_tick = time.monotonic()

    def has_active_jobs(self) -> bool:
        return any(partition.book.has_active_jobs for partition in self._owned.values())

    def owned_partitions(self) -> set[int]:
        return {place.partition for place in self._owned}

    async def run(self) -> None:
        self._consumer = await self._member.join([topics.FACTS])
        try:
            while not self._runtime.stop.is_set():
                await self._round()
        finally:
            await self._let_go(*self._owned)
            await close(self._consumer)

    async def _round(self) -> None:
        batches = await self._member.poll(timeout_ms=int(1000 * _TICK_SECONDS))
        if (assigned := self._member.new_assignment()) is not None:
            # Even a partition that came back may have had another owner in between.
            await self._let_go(*self._owned)
            self._assigned = set(assigned)
        if not self._member.stable:
            return
        elapsed_ms = self._tick()
        await asyncio.gather(
            *(self._serve(place, batches.get(place, []), elapsed_ms) for place in self._assigned)
        )

    def _tick(self) -> int | None:
        """The time since the last tick, or None if no tick is due."""
        gap = time.monotonic() - self._last_tick
        if gap < _TICK_SECONDS:
            return None
        self._last_tick += gap
        return int(1000 * min(gap, _LONGEST_TICK_SECONDS))

    async def _serve(
        self, place: TopicPartition, records: Sequence[Record], elapsed_ms: int | None
    ) -> None:
        try:
            if partition := self._owned.get(place):
                await self._fold(partition, records, elapsed_ms)
                if not self._runtime.settings.pause_retention:
                    await self._retention.expire(partition)
                if not partition.lingers:
                    await partition.commit()
            elif time.monotonic() >= self._not_before.get(place, 0):
                await self._take_over(place)
        except OutageError as error:
            log.warning("partition_lost", extra={"partition": place[1], "detail": str(error)})
            await self._let_go(place)

    async def _fold(
        self, partition: LedgerPartition, records: Sequence[Record], elapsed_ms: int | None
    ) -> None:
        facts = list(decode_all(records, Fact))
        if any(isinstance(fact.body, Withdrawn) for _, fact in facts):
            await self._runtime.config.follower.catch_up()  # for a hold that was just placed
        moment = now()
        partition.book.mode = self._conditions.mode(partition.number)
        for record, fact in facts:
            if not (isinstance(fact.body, NOT_REPLAYED) and topics.is_replayed(record)):
                with processing(record):
                    partition.book.fold(fact, moment)
        if records:
            partition.next_offset = records[-1].offset + 1
        if elapsed_ms is not None:
            partition.book.tick(moment, elapsed_ms * self._conditions.can_work(partition.number))
        partition.book.release(self._conditions.window, moment)

    async def _take_over(self, place: TopicPartition) -> None:
        try:
            partition = await LedgerPartition.take_over(self._runtime, self._index, place.partition)
        except OutageError:
            self._not_before[place] = time.monotonic() + _RETRY_SECONDS
            raise
        self._owned[place] = partition
        if place in self._consumer.assignment():
            self._consumer.seek(place, partition.next_offset)

    async def _let_go(self, *places: TopicPartition) -> None:
        owned = [self._owned.pop(place) for place in places if place in self._owned]
        await asyncio.gather(*(partition.close() for partition in owned))
