"""Reading topics outside any consumer group: a known range, or for ever."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Self

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from pageline.errors import OutageError
from pageline.outages import outlast
from pageline.stream.cluster import DEADLINE_SECONDS, Cluster, Record, broker_call, close

Sink = Callable[[int, Sequence[Record], int], None]
"""Takes a partition, its next records, and the offset to go on from."""

_LONGEST_FETCH_MS = 10_000
_MARKER_MS = 3000
"""An aborted transaction gives no record, so its offsets are passed only this often."""

log = logging.getLogger(__name__)


async def offset_range(reader: AIOKafkaConsumer, topic: str, partition: int) -> range:
    """The offsets that a read_committed reader can see now."""
    place = TopicPartition(topic, partition)
    async with broker_call():
        first = (await reader.beginning_offsets([place]))[place]
        return range(first, (await reader.end_offsets([place]))[place])


async def offset_at(reader: AIOKafkaConsumer, topic: str, partition: int, at: datetime) -> int:
    """The first offset at or after that time."""
    place = TopicPartition(topic, partition)
    async with broker_call():
        found = (await reader.offsets_for_times({place: max(0, int(1000 * at.timestamp()))}))[place]
    return int(found.offset) if found else (await offset_range(reader, topic, partition)).stop


async def read_range(
    reader: AIOKafkaConsumer, topic: str, partition: int, offsets: range
) -> AsyncGenerator[list[Record], None]:
    """Yield the committed records at these offsets, in batches."""
    if not offsets:
        return
    place = TopicPartition(topic, partition)
    reader.assign([place])
    reader.seek(place, offsets.start)
    position = offsets.start
    while position < offsets.stop:
        before, records = position, []
        async with broker_call():
            # Transaction markers move the position without giving a record.
            while position == before:
                records = (await reader.getmany(timeout_ms=20)).get(place, [])
                position = await reader.position(place)
        yield [record for record in records if record.offset < offsets.stop]


class Follower:
    """Feeds a topic to a sink. Entering returns once the sink has caught up."""

    def __init__(self, cluster: Cluster, topic: str, starts: Mapping[int, int], sink: Sink) -> None:
        self._cluster = cluster
        self._sink = sink
        self._positions = {TopicPartition(topic, number): at for number, at in starts.items()}
        self._moved = asyncio.Condition()

    async def __aenter__(self) -> Self:
        # A fetch waits on its connection, so questions about offsets need another.
        self._asker = await self._cluster.consumer()
        self._consumer = await self._cluster.consumer(fetch_max_wait_ms=_LONGEST_FETCH_MS)
        self._consumer.assign(list(self._positions))
        for place, position in self._positions.items():
            self._consumer.seek(place, position)
        self.task = asyncio.create_task(self._follow())
        try:
            await self.catch_up(seconds=None)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.task.cancel()
        await asyncio.gather(close(self._consumer), close(self._asker))

    async def catch_up(self, seconds: float | None = DEADLINE_SECONDS) -> None:
        """Returns once the sink has all that was committed before the call."""
        async with broker_call():
            ends = await self._asker.end_offsets(list(self._positions))

        async def reach_ends() -> None:
            async with self._moved:
                await self._moved.wait_for(
                    lambda: all(self._positions[place] >= end for place, end in ends.items())
                )

        reached = asyncio.create_task(reach_ends())
        try:
            done, _ = await asyncio.wait(
                [reached, self.task], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            reached.cancel()
        if not done:
            raise OutageError("Kafka is not delivering records.")
        done.pop().result()

    async def _follow(self) -> None:
        while True:
            try:
                batches = await self._consumer.getmany(timeout_ms=_MARKER_MS)
            except KafkaError as error:
                log.warning("fetch_failed", extra={"error": type(error).__name__})
                await asyncio.sleep(1)
                continue
            for place, before in self._positions.items():
                position = await self._consumer.position(place)
                if position != before:
                    await outlast(partial(self._feed, place, batches.get(place, []), position))
                    self._positions[place] = position
            async with self._moved:
                self._moved.notify_all()

    async def _feed(self, place: TopicPartition, records: Sequence[Record], position: int) -> None:
        self._sink(place.partition, records, position)
