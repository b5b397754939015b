"""The one writer of a partition's state: a book, and the transactions that make it durable."""

from collections.abc import Sequence
from typing import Self

from aiokafka import AIOKafkaProducer, TopicPartition

from pageline.jobs.model import Job
from pageline.services.ledger.book import Book
from pageline.services.ledger.counting import count_committed
from pageline.services.ledger.policy import Policy
from pageline.stream import topics
from pageline.stream.cluster import Cluster, broker_call, close
from pageline.stream.follower import offset_range, read_range
from pageline.stream.job_index import JobIndex
from pageline.stream.sender import produce, to_wire

GROUP = topics.group_id("ledger")


class LedgerPartition:
    def __init__(
        self, cluster: Cluster, index: JobIndex, number: int, producer: AIOKafkaProducer, at: int
    ) -> None:
        self._settings = cluster.settings
        self._index = index
        self.number = number
        self._producer = producer
        self._committed = self.next_offset = at
        self.book = Book(index.open_jobs(number), index.get, Policy.of(cluster.settings))

    @classmethod
    async def take_over(cls, cluster: Cluster, index: JobIndex, number: int) -> Self:
        # First, because it fences every earlier owner and settles its last transaction. Only
        # then are the state and the offset final.
        producer = await cluster.producer(f"{GROUP}.{number}")
        try:
            await _restore(cluster, index, number)
            facts = TopicPartition(topics.FACTS, number)
            async with cluster.admin() as admin, broker_call():
                offsets = await admin.list_consumer_group_offsets(GROUP, partitions=[facts])
            return cls(cluster, index, number, producer, max(offsets[facts].offset, 0))
        except BaseException:
            await close(producer)
            raise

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
        async with broker_call():
            await self._producer.begin_transaction()
            offsets = await produce(self._producer, records)
            await self._producer.send_offsets_to_transaction(
                {TopicPartition(topics.FACTS, self.number): self.next_offset}, GROUP
            )
            await self._producer.commit_transaction()
        self._committed = self.next_offset
        count_committed(messages)
        written: Sequence[tuple[Job, bytes, int]] = [
            (message, record.value, offset)
            for message, record, offset in zip(messages, records, offsets, strict=True)
            if isinstance(message, Job)
        ]
        if written:
            jobs = ((job, record) for job, record, _ in written)
            self._index.store(self.number, jobs, written[-1][2] + 1)

    async def close(self) -> None:
        await close(self._producer)


async def _restore(cluster: Cluster, index: JobIndex, number: int) -> None:
    async with cluster.reader() as reader:
        available = await offset_range(reader, topics.JOB_STATE, number)
        unread = range(index.resume_from(number, available), available.stop)
        async for records in read_range(reader, topics.JOB_STATE, number, unread):
            if records:
                index.take(number, records, records[-1].offset + 1)
