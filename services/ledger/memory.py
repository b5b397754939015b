"""What the ledger has committed, as its book looks it up."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import msgspec

from pageline.audit.model import AuditRecord
from pageline.batches.model import Batch
from pageline.jobs.model import Job
from pageline.stream import topics
from pageline.stream.cluster import Cluster
from pageline.stream.codec import M, decode
from pageline.stream.follower import offset_range, read_range
from pageline.stream.job_index import JobIndex
from pageline.stream.sender import Wire

_HAS_BYTES = "state IN ('ready', 'rejected', 'failed')"
LEDGER_LAYOUT = f"""
CREATE INDEX IF NOT EXISTS archives ON jobs (archived_sha256) WHERE archived_sha256 IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_end ON jobs (merchant, changed_at) WHERE {_HAS_BYTES};
"""
_BY_KEY = (topics.AUDIT, topics.BATCHES)


class Memory(Protocol):
    def job(self, merchant: str, job_id: str) -> Job | None: ...

    def archived_as(self, merchant: str, sha256: str) -> str | None:
        """The referral whose archive was made from these bytes."""

    def last_audit_record(self, merchant: str) -> AuditRecord | None: ...

    def batch(self, merchant: str, batch_id: str) -> Batch | None: ...


class IndexMemory:
    def __init__(self, index: JobIndex, partition: int) -> None:
        self._index = index
        self._partition = partition
        self.job = index.get

    def archived_as(self, merchant: str, sha256: str) -> str | None:
        query = (
            "SELECT job_id FROM jobs INDEXED BY archives WHERE archived_sha256 = ? AND merchant = ?"
        )
        return next((job_id for (job_id,) in self._index.query(query, sha256, merchant)), None)

    def last_audit_record(self, merchant: str) -> AuditRecord | None:
        return self._latest(topics.AUDIT, merchant, AuditRecord)

    def batch(self, merchant: str, batch_id: str) -> Batch | None:
        return self._latest(topics.BATCHES, f"{merchant}/{batch_id}", Batch)

    def ended_before(self, merchant: str, moment: float, but: list[str]) -> Iterator[Job]:
        """Some of the jobs that still have bytes, oldest first."""
        return self._index.select(
            f"merchant = ? AND changed_at < ? AND {_HAS_BYTES} "
            "AND job_id NOT IN (SELECT value FROM json_each(?)) ORDER BY changed_at LIMIT 200",
            *(merchant, moment, msgspec.json.encode(but).decode()),
        )

    async def restore(self, cluster: Cluster) -> None:
        index, number = self._index, self._partition
        async with cluster.reader() as reader:
            for topic in (topics.JOB_STATE, *_BY_KEY):
                available = await offset_range(reader, topic, number)
                unread = range(index.resume_from(number, available, topic), available.stop)
                async for records in read_range(reader, topic, number, unread):
                    if records and topic in _BY_KEY:
                        latest = {record.key: record.value for record in records}
                        self._keep_latest(topic, latest, records[-1].offset + 1)
                    elif records:
                        index.take(number, records, records[-1].offset + 1)

    def keep(self, written: Iterable[tuple[object, Wire, int]]) -> None:
        """Take in a committed transaction: each message, its record and its offset."""
        written = list(written)
        ends = {record.topic: offset + 1 for _, record, offset in written}
        if end := ends.get(topics.JOB_STATE):
            jobs = ((job, record.value) for job, record, _ in written if isinstance(job, Job))
            self._index.store(self._partition, jobs, end)
        for topic in ends.keys() & _BY_KEY:
            records = (record for _, record, _ in written if record.topic == topic)
            self._keep_latest(topic, {one.key: one.value for one in records}, ends[topic])

    def _keep_latest(self, topic: str, latest: dict[bytes | None, bytes | None], end: int) -> None:
        with self._index.writing(topic, self._partition, end):
            for key, value in latest.items():
                row = topic, key, self._partition, value
                self._index.query("REPLACE INTO latest VALUES (?, ?, ?, ?)", *row)

    def _latest(self, topic: str, key: str, kind: type[M]) -> M | None:
        query = "SELECT record FROM latest WHERE topic = ? AND key = ?"
        rows = self._index.query(query, topic, key.encode())
        return decode(rows[0][0], kind) if rows else None
