"""What is waiting, and since when. It is read from times, so ages rise when nothing flows."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import aclosing, suppress
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from pageline.errors import OutageError
from pageline.jobs.events import IntakeEvent
from pageline.jobs.facts import Accepted, Fact
from pageline.jobs.model import Lane, Stage
from pageline.observe import metrics
from pageline.stream import topics
from pageline.stream.cluster import Cluster, Record, broker_call
from pageline.stream.codec import UndecodableError, decode
from pageline.stream.follower import read_range
from pageline.stream.job_index import JobIndex
from pageline.stream.registry import Registry

_LOOK_SECONDS = 3
_SAMPLE_RECORDS = 500
_JOBS = """
SELECT lane, stage, partition, min(opened_at), count(*), sum(pages_left), troubled
FROM jobs INDEXED BY backlog WHERE open AND NOT ended GROUP BY partition, lane, stage, troubled
"""


class Queue(NamedTuple):
    lane: Lane
    stage: Stage
    partition: int
    since: float
    jobs: int
    pages: int
    retrying: bool = False

    @property
    def age(self) -> float:
        return max(0, time.time() - self.since)


class Backlog:
    def __init__(
        self, cluster: Cluster, index: JobIndex, owned: Callable[[], Collection[int]]
    ) -> None:
        """`owned` gives the partitions for which the index is up to date."""
        self._cluster = cluster
        self._index = index
        self._owned = owned
        self._unread: list[Queue] = []
        self._ends: dict[TopicPartition, int] = {}
        self._read_to: dict[str, dict[TopicPartition, int]] = {}
        self._shown: set[tuple[Lane, Stage, int]] = set()
        self.queues: list[Queue] = []

    def refresh(self) -> list[Queue]:
        owned = self._owned()
        rows = (row for row in self._index.query(_JOBS) if row[2] in owned)
        jobs = (Queue(Lane(lane), Stage(stage), *rest) for lane, stage, *rest in rows)
        self.queues = [*jobs, *self._unread]
        return self.queues

    async def export(self) -> None:
        """Keep the gauges up to date. This needs no broker."""
        for lane in Lane:
            threshold = self._cluster.settings.oldest_seconds(lane)
            metrics.OLDEST_JOB_THRESHOLD.labels(lane).set(threshold)
            self._shown.add((lane, Stage.PREPROCESSING, 0))
        while True:
            places: dict[tuple[Lane, Stage, int], list[Queue]] = {one: [] for one in self._shown}
            for queue in self.refresh():
                places.setdefault(queue[:3], []).append(queue)
            for place, queues in places.items():
                age = max((queue.age for queue in queues), default=0)
                metrics.OLDEST_JOB_AGE.labels(*place).set(age)
                metrics.BACKLOG_JOBS.labels(*place).set(sum(queue.jobs for queue in queues))
                metrics.BACKLOG_PAGES.labels(*place).set(sum(queue.pages for queue in queues))
            self._shown = set(places)
            await asyncio.sleep(1)

    async def watch_topics(self) -> None:
        """Find the work that the index cannot know of: records that nobody has read yet."""
        while True:
            with suppress(OutageError):
                async with self._cluster.admin() as admin, self._cluster.reader() as reader:
                    async with broker_call():
                        described = await admin.describe_topics([topics.INTAKE, topics.FACTS])
                    counts = {one["topic"]: len(one["partitions"]) for one in described}
                    while True:
                        self._unread = [
                            queue
                            for topic, count in counts.items()
                            async for queue in self._look(admin, reader, topic, count)
                        ]
                        await asyncio.sleep(_LOOK_SECONDS)
            await asyncio.sleep(_LOOK_SECONDS)

    async def _look(
        self, admin: AIOKafkaAdminClient, reader: AIOKafkaConsumer, topic: str, count: int
    ) -> AsyncIterator[Queue]:
        places = [TopicPartition(topic, number) for number in range(count)]
        group = topics.group_id("intake" if topic == topics.INTAKE else "ledger")
        async with broker_call():
            ends = await reader.end_offsets(places)
            if ends == self._read_to.get(topic):
                return
            commits = await admin.list_consumer_group_offsets(group, partitions=places)
        self._read_to[topic] = {place: max(commit.offset, 0) for place, commit in commits.items()}
        for place in places:
            # Only what was there at the last look. The rest is simply on its way.
            offsets = range(self._read_to[topic].get(place, 0), self._ends.get(place, 0))
            async with aclosing(read_range(reader, topic, place.partition, offsets)) as batches:
                async for records in batches:
                    for queue in _queues(
                        records[:_SAMPLE_RECORDS], len(offsets), self._cluster.registry
                    ):
                        yield queue
                    if records:
                        break
        self._ends |= ends


def _queues(sample: list[Record], unread: int, registry: Registry) -> Iterator[Queue]:
    """The counts are scaled up from the oldest records."""
    lanes = [_lane(record, registry) for record in sample]
    for lane in set(Lane).intersection(lanes):
        first = sample[lanes.index(lane)]
        jobs = round(lanes.count(lane) * unread / len(sample))
        yield Queue(lane, Stage.INTAKE, first.partition, first.timestamp / 1000, jobs, jobs)


def _lane(record: Record, registry: Registry) -> Lane | None:
    with suppress(UndecodableError):
        if record.topic == topics.INTAKE:
            try:
                return registry.decode_known(record.value, record.headers, IntakeEvent).lane
            except OutageError:  # It waits for the registry, and must still count as waiting.
                return Lane.BATCH
        if isinstance(body := decode(record.value, Fact).body, Accepted):
            return body.lane
    return None
