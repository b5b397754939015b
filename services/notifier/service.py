"""Turn public events into notices in their merchants' outboxes, and keep a courier for each.

An offset is committed once its notice is durable, so no endpoint can hold a partition back.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

from pageline.batches.model import Batch
from pageline.errors import OutageError
from pageline.jobs.events import DeadLetter, ReadyEvent
from pageline.outages import outlast
from pageline.runtime import Runtime, together
from pageline.services.notifier.courier import Courier
from pageline.services.notifier.notices import Event, notice_of
from pageline.stream import topics
from pageline.stream.cluster import Cluster, Record, broker_call, close, time_of
from pageline.stream.codec import decode_all
from pageline.stream.groups import Membership
from pageline.webhooks.endpoints import FOLLOWED, webhooks

_KINDS: dict[str, type[Event]] = {
    topics.READY: ReadyEvent,
    topics.DEAD_LETTER: DeadLetter,
    topics.BATCHES: Batch,
}
_LOOK_SECONDS = 1
_WRITES_AT_ONCE = 16


async def run(runtime: Runtime) -> None:
    runtime.announce_ready()
    await together(runtime.stop.wait(), _serve(runtime))


async def _serve(runtime: Runtime) -> None:
    while True:
        # While no webhook is set, this service joins no group and reads no event.
        if webhooks(runtime):
            await Notifier(runtime).run()
        await asyncio.sleep(_LOOK_SECONDS)


class _ByRange(Cluster):
    """Gives one process the same partitions of every topic, and so all of a merchant's events."""

    async def consumer(self, group: str | None = None, **options: Any) -> AIOKafkaConsumer:
        strategy = [RangePartitionAssignor]
        return await super().consumer(group, partition_assignment_strategy=strategy, **options)


class Notifier:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._member = Membership(_ByRange(runtime.settings, "notifier"), "notifier")
        self._couriers: dict[str, Courier] = {}
        self._running: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Returns when the last webhook has been removed."""
        self._consumer = await self._member.join(FOLLOWED)
        try:
            async with asyncio.TaskGroup() as self._tasks:
                while self._couriers or webhooks(self._runtime):
                    await self._take(await self._member.poll(1000 * _LOOK_SECONDS))
        finally:
            await close(self._consumer)

    async def _take(self, batches: Mapping[TopicPartition, Sequence[Record]]) -> None:
        if batches:  # A webhook that was set before these events must be known.
            await outlast(self._runtime.config.follower.catch_up)
        self._match_couriers(
            {place.partition for place in (*batches, *self._consumer.assignment())}
        )
        for place, records in batches.items():
            for start in range(0, len(records), _WRITES_AT_ONCE):
                await self._accept(place.topic, records[start : start + _WRITES_AT_ONCE])
        self._skip_unwanted(batches)
        if held := self._consumer.assignment() & batches.keys():
            with suppress(OutageError):  # the next commit covers this one
                async with broker_call(5):
                    await self._consumer.commit({one: batches[one][-1].offset + 1 for one in held})

    async def _accept(self, topic: str, records: Sequence[Record]) -> None:
        writes = []
        for record, event in decode_all(records, _KINDS[topic]):
            courier = self._couriers.get(event.merchant or "")
            wanted = courier and record.offset >= courier.webhook.starts[topic]
            if courier and wanted and (notice := notice_of(event, self._runtime.vault.derive_id)):
                writes.append(outlast(partial(courier.accept, notice, time_of(record))))
        await asyncio.gather(*writes)

    def _match_couriers(self, partitions: set[int]) -> None:
        wanted = {
            merchant: webhook
            for merchant, webhook in webhooks(self._runtime).items()
            if self._partition(merchant) in partitions
            and not self._runtime.config.is_revoked(merchant)
        }
        for merchant, courier in list(self._couriers.items()):
            if (
                merchant not in wanted
                or wanted[merchant].endpoint_id != courier.webhook.endpoint_id
            ):
                del self._couriers[merchant]
                self._tasks.create_task(_dismiss(courier, self._running.pop(merchant)))
        for merchant in wanted.keys() - self._couriers.keys():
            courier = self._couriers[merchant] = Courier(self._runtime, wanted[merchant])
            self._running[merchant] = self._tasks.create_task(courier.run())

    def _skip_unwanted(self, batches: Mapping[TopicPartition, Sequence[Record]]) -> None:
        """Fetch no partition without a webhook, and nothing from before its oldest one."""
        starts: dict[TopicPartition, int] = {}
        # A revoked merchant's count too: its events must pass now, not wait for a restoration.
        for merchant, webhook in webhooks(self._runtime).items():
            for topic, start in webhook.starts.items():
                place = TopicPartition(topic, self._partition(merchant))
                starts[place] = min(start, starts.get(place, start))
        for place in self._consumer.assignment():
            (self._consumer.resume if place in starts else self._consumer.pause)(place)
            if place in batches and batches[place][-1].offset + 1 < starts.get(place, 0):
                self._consumer.seek(place, starts[place])

    def _partition(self, merchant: str) -> int:
        return topics.merchant_partition(merchant, self._runtime.settings.partitions)


async def _dismiss(courier: Courier, running: asyncio.Task[None]) -> None:
    running.cancel()
    await asyncio.wait([running])
    await outlast(courier.clear)
