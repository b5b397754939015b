"""The one writer of a partition's state: a book, and the transactions that make it durable."""

import time
from typing import Self

from aiokafka import AIOKafkaProducer, TopicPartition

from pageline.errors import OutageError
from pageline.jobs.model import Job
from pageline.runtime import Runtime
from pageline.services.ledger.book import Book
from pageline.services.ledger.counting import count_committed
from pageline.services.ledger.memory import IndexMemory
from pageline.services.ledger.policy import Policy
from pageline.stream import topics
from pageline.stream.cluster import Cluster, broker_call, close
from pageline.stream.job_index import JobIndex
from pageline.stream.sender import produce, to_wire

GROUP = topics.group_id("ledger")
_LINGER_SECONDS = 1


class LedgerPartition:
    def __init__(
        self, runtime: Runtime, index: JobIndex, number: int, producer: AIOKafkaProducer, at: int
    ) -> None:
        self._settings = runtime.settings
        self._registry = runtime.cluster.registry
        self.number = number
        self.memory = IndexMemory(index, number)
        self._producer = producer
        self._committed = self.next_offset = at
        self._committed_at = 0.0
        policy, key = Policy.of(runtime.settings), runtime.vault.signing_key
        self.book = Book(index.open_jobs(number), self.memory, policy, key, runtime.config)

    @classmethod
    async def take_over(cls, runtime: Runtime, index: JobIndex, number: int) -> Self:
        cluster = runtime.cluster
        # First, because it fences every earlier owner and settles its last transaction. Only
        # then are the state and the offset final.
        producer = await cluster.producer(f"{GROUP}.{number}")
        try:
            await _refuse_hanging_transaction(cluster, number)
            await IndexMemory(index, number).restore(cluster)
            facts = TopicPartition(topics.FACTS, number)
            async with cluster.admin() as admin, broker_call():
                offsets = await admin.list_consumer_group_offsets(GROUP, partitions=[facts])
            return cls(runtime, index, number, producer, max(offsets[facts].offset, 0))
        except BaseException:
            await close(producer)
            raise

    @property
    def lingers(self) -> bool:
        """Fewer and larger transactions leave more CPU for the work itself."""
        return time.monotonic() - self._committed_at < _LINGER_SECONDS and self.book.can_wait

    async def commit(self) -> None:
        """Write the book's messages and the consumed offset, all or nothing.

        After OutageError nobody knows which it was. Close this partition and take it over again.
        """
        messages = self.book.take_messages()
        if not messages and self.next_offset == self._committed:
            return
        parents = {job.job_id: job.traceparent for job in messages if isinstance(job, Job)}
        records = [
            to_wire(message, self._settings)._replace(
                traceparent=parents.get(getattr(message, "job_id", ""))
            )
            for message in messages
        ]
        schema_ids = await self._registry.ids(topics.PUBLIC_OUTPUTS)
        async with broker_call():
            await self._producer.begin_transaction()
            offsets = await produce(self._producer, records, schema_ids)
            await self._producer.send_offsets_to_transaction(
                {TopicPartition(topics.FACTS, self.number): self.next_offset}, GROUP
            )
            await self._producer.commit_transaction()
        self._committed, self._committed_at = self.next_offset, time.monotonic()
        count_committed(messages)
        self.memory.keep(zip(messages, records, offsets, strict=True))

    async def close(self) -> None:
        await close(self._producer)


async def _refuse_hanging_transaction(cluster: Cluster, number: int) -> None:
    """Our next commit would also commit its records, after we had written them a second time."""
    places = [TopicPartition(topic, number) for topic in (*topics.PUBLIC_OUTPUTS, topics.BATCHES)]
    async with (
        cluster.reader() as committed,
        cluster.reader(isolation_level="read_uncommitted") as raw,
        broker_call(),
    ):
        settled, written = await committed.end_offsets(places), await raw.end_offsets(places)
    if hanging := [place.topic for place in places if settled[place] != written[place]]:
        raise OutageError(f"A transaction hangs in {', '.join(hanging)}.")
