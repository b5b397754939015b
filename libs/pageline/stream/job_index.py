"""A local SQLite copy of job state, and of other topics' latest records. It is only a cache."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pageline.jobs.model import FailureClass, Job
from pageline.storage.store import StoreFullError
from pageline.stream.cluster import Record
from pageline.stream.codec import decode, decode_all
from pageline.stream.topics import JOB_STATE

_LAYOUT = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS jobs (
    merchant TEXT NOT NULL,
    job_id TEXT NOT NULL,
    partition INTEGER NOT NULL,
    open INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    leased INTEGER NOT NULL,
    state TEXT NOT NULL,
    lane TEXT NOT NULL,
    recipe TEXT NOT NULL,
    accepted_at REAL NOT NULL,
    opened_at REAL NOT NULL,
    pages_left INTEGER NOT NULL,
    troubled INTEGER NOT NULL,
    stage TEXT,  -- where it waits, or where it failed
    reason TEXT,
    dead_at REAL,  -- set while it is a dead letter
    in_review INTEGER NOT NULL,
    changed_at REAL NOT NULL,
    sha256 TEXT NOT NULL,
    archived_sha256 TEXT,  -- the source of a referral's archive
    record BLOB NOT NULL,
    UNIQUE (job_id, merchant)
);
CREATE INDEX IF NOT EXISTS open_jobs ON jobs (partition, opened_at) WHERE open;
CREATE INDEX IF NOT EXISTS backlog
    ON jobs (partition, lane, stage, troubled, opened_at, pages_left, open, ended) WHERE open;
CREATE INDEX IF NOT EXISTS leased_jobs ON jobs (partition) WHERE leased;
CREATE TABLE IF NOT EXISTS latest (topic, key, partition, record, PRIMARY KEY (topic, key));
CREATE TABLE IF NOT EXISTS positions (topic, partition, next, PRIMARY KEY (topic, partition));
"""
_LAYOUT_VERSION = 1
_WRITE_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR")


class JobIndex:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, merchant: str, job_id: str) -> Job | None:
        return next(self.select("job_id = ? AND merchant = ?", job_id, merchant), None)

    def open_jobs(self, partition: int) -> Iterator[Job]:
        """Oldest first."""
        return self.select("open AND partition = ? ORDER BY opened_at", partition)

    def select(self, where: str, *values: object) -> Iterator[Job]:
        rows = self.query(f"SELECT record FROM jobs WHERE {where}", *values)
        return (decode(record, Job) for (record,) in rows)

    def query(self, sql: str, *values: object) -> Sequence[Any]:
        return self._database.execute(sql, values).fetchall()

    def resume_from(self, partition: int, available: range, topic: str = JOB_STATE) -> int:
        """The offset to read on from. A copy that is ahead of the topic is not of this topic."""
        place = "topic = ? AND partition = ?"
        rows = self.query(f"SELECT next FROM positions WHERE {place}", topic, partition)
        position = int(rows[0][0]) if rows else 0
        if position > available.stop:
            with self.writing(topic, partition, available.start):
                if topic == JOB_STATE:
                    self.query("DELETE FROM jobs WHERE partition = ?", partition)
                else:
                    self.query(f"DELETE FROM latest WHERE {place}", topic, partition)
            return available.start
        return max(position, available.start)

    def take(self, partition: int, records: Iterable[Record], position: int) -> list[Job]:
        """Keep the jobs in these records of the topic, and return them."""
        latest = {record.key: record for record in records}
        jobs = [(job, record.value or b"") for record, job in decode_all(latest.values(), Job)]
        self.store(partition, jobs, position)
        return [job for job, _ in jobs]

    def store(self, partition: int, jobs: Iterable[tuple[Job, bytes]], position: int) -> None:
        """Keep these jobs, each with its record, and the offset after them, all or nothing."""
        with self.writing(JOB_STATE, partition, position):
            for job, record in jobs:
                row = (*job.key, partition, *_columns(job), record)
                self.query(f"REPLACE INTO jobs VALUES ({', '.join('?' * len(row))})", *row)

    @contextmanager
    def writing(self, topic: str, partition: int, position: int) -> Iterator[None]:
        with _full_disk_as_outage(), self._database:
            yield
            self.query("REPLACE INTO positions VALUES (?, ?, ?)", topic, partition, position)


def _columns(job: Job) -> tuple[object, ...]:
    dead = job.dead_letter
    failure = job.failure if job.state.ended else None
    return (
        job.open,
        job.state.ended,
        bool(job.progress.leases),
        job.state,
        job.lane,
        job.revisions[-1].recipe_version if job.revisions else job.recipe.version,
        job.accepted_at.timestamp(),
        job.opened_at.timestamp(),
        job.pages_left,
        job.failure is not None,
        failure.stage if failure else job.stage,
        failure and failure.reason,
        dead and dead.at.timestamp(),
        bool(dead and dead.failure_class is FailureClass.UNKNOWN),
        job.timeline[-1].at.timestamp(),
        job.source.sha256,
        job.latest.source_sha256 if job.referral and job.latest else None,
    )


@contextmanager
def _full_disk_as_outage() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname.startswith(_WRITE_FAULTS):
            raise StoreFullError("The disk is full.") from None
        raise


@contextmanager
def open_index(folder: Path, cluster_id: str, extra_layout: str = "") -> Iterator[JobIndex]:
    path = folder / f"jobs-{_LAYOUT_VERSION}-{cluster_id}.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(_LAYOUT + extra_layout)
        yield JobIndex(database)
