"""A local SQLite copy of the job-state topic. It is only a cache."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pageline.jobs.model import Job
from pageline.stream.cluster import Record
from pageline.stream.codec import decode, decode_all

_LAYOUT = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS jobs (
    merchant TEXT NOT NULL,
    job_id TEXT NOT NULL,
    partition INTEGER NOT NULL,
    open INTEGER NOT NULL,
    accepted_at REAL NOT NULL,
    record BLOB NOT NULL,
    UNIQUE (job_id, merchant)
);
CREATE INDEX IF NOT EXISTS open_jobs ON jobs (partition, accepted_at) WHERE open;
CREATE TABLE IF NOT EXISTS positions (partition INTEGER PRIMARY KEY, next INTEGER NOT NULL);
"""
_LAYOUT_VERSION = 1


class JobIndex:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, merchant: str, job_id: str) -> Job | None:
        query = "SELECT record FROM jobs WHERE job_id = ? AND merchant = ?"
        row = self._database.execute(query, (job_id, merchant)).fetchone()
        return decode(row[0], Job) if row else None

    def open_jobs(self, partition: int) -> Iterator[Job]:
        """Oldest first."""
        query = "SELECT record FROM jobs WHERE open AND partition = ? ORDER BY accepted_at"
        return (decode(record, Job) for (record,) in self._database.execute(query, (partition,)))

    def resume_from(self, partition: int, available: range) -> int:
        """The offset to read on from. A copy that is ahead of the topic is not of this topic."""
        query = "SELECT next FROM positions WHERE partition = ?"
        (position,) = self._database.execute(query, (partition,)).fetchone() or (0,)
        if position > available.stop:
            with self._database:
                self._database.execute("DELETE FROM jobs WHERE partition = ?", (partition,))
                self._database.execute("DELETE FROM positions WHERE partition = ?", (partition,))
            return available.start
        return max(int(position), available.start)

    def take(self, partition: int, records: Iterable[Record], position: int) -> list[Job]:
        """Keep the jobs in these records of the topic, and return them."""
        jobs = [(job, record.value or b"") for record, job in decode_all(records, Job)]
        self.store(partition, jobs, position)
        return [job for job, _ in jobs]

    def store(self, partition: int, jobs: Iterable[tuple[Job, bytes]], position: int) -> None:
        """Keep these jobs, each with its record, and the offset after them, all or nothing."""
        rows = (
            (*job.key, partition, job.open, job.accepted_at.timestamp(), record)
            for job, record in jobs
        )
        with self._database:
            self._database.executemany("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._database.execute("REPLACE INTO positions VALUES (?, ?)", (partition, position))


@contextmanager
def open_index(folder: Path, cluster_id: str) -> Iterator[JobIndex]:
    path = folder / f"jobs-{_LAYOUT_VERSION}-{cluster_id}.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(_LAYOUT)
        yield JobIndex(database)
