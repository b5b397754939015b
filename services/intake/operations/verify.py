"""Check job state, ready events and stored bytes against each other."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import closing

from aiokafka import AIOKafkaConsumer

from pageline.api.operations import Mismatch, VerifyProgress
from pageline.errors import JobError
from pageline.jobs.events import ReadyEvent, ready_event
from pageline.jobs.model import SOURCE, Job, State
from pageline.runtime import Runtime
from pageline.services.intake.read_model import ReadModel
from pageline.stages.uploads import open_artifact, upload_of
from pageline.storage import layout
from pageline.storage.store import MissingObjectError
from pageline.storage.vault import Box
from pageline.stream import topics
from pageline.stream.codec import decode, decode_all
from pageline.stream.follower import offset_range, read_range

_JOBS_AT_ONCE = 16
_SETTLE_SECONDS = (0, 0.2, 2)
"""A transaction becomes visible on one partition a moment before another."""


class Verification:
    def __init__(self, runtime: Runtime, jobs: ReadModel, merchant: str | None) -> None:
        self._runtime = runtime
        self._jobs = jobs
        self._merchant = merchant
        self._read_to: dict[int, int] = {}

    async def run(self) -> AsyncIterator[VerifyProgress]:
        """Safe while the services run, in memory that does not grow with the number of jobs."""
        async with self._runtime.cluster.reader() as self._reader:
            # An empty name is a temporary database that spills to disk.
            with closing(sqlite3.connect("")) as self._events:
                self._events.execute("CREATE TABLE events (merchant, job_id, seen, record)")
                self._events.execute("CREATE INDEX by_job ON events (job_id, merchant)")
                async for _ in self._read_events(self._reader):
                    # A long topic takes longer than a client waits for a line.
                    yield VerifyProgress(0, 0, [])
                await self._jobs.catch_up()
                for jobs in self._pages_of_jobs():
                    yield await self._check(jobs)
                yield VerifyProgress(0, 0, await self._events_without_jobs())

    async def _read_events(self, reader: AIOKafkaConsumer) -> AsyncIterator[None]:
        """Keep the ready events not read yet. Yields after each batch."""
        for number in range(self._runtime.settings.partitions):
            available = await offset_range(reader, topics.READY, number)
            unread = range(self._read_to.get(number, available.start), available.stop)
            async for records in read_range(reader, topics.READY, number, unread):
                self._events.executemany(
                    "INSERT INTO events VALUES (?, ?, FALSE, ?)",
                    (
                        (event.merchant, event.job_id, record.value)
                        for record, event in decode_all(records, ReadyEvent)
                        if self._merchant in (None, event.merchant)
                    ),
                )
                yield
            self._read_to[number] = available.stop

    def _pages_of_jobs(self) -> Iterator[list[Job]]:
        where = "job_id > ? AND coalesce(merchant = ?, TRUE) ORDER BY job_id LIMIT ?"
        last = ""
        while jobs := list(self._jobs.index.select(where, last, self._merchant, _JOBS_AT_ONCE)):
            yield jobs
            last = jobs[-1].job_id

    async def _check(self, jobs: list[Job]) -> VerifyProgress:
        stored = await asyncio.gather(*map(self._check_objects, jobs))
        mismatches = [mismatch for found in stored for mismatch in found]
        doubtful = [job for job in jobs if any(self._check_events(job))]
        for seconds in _SETTLE_SECONDS:
            if doubtful:
                await asyncio.sleep(seconds)
                async for _ in self._read_events(self._reader):
                    pass
                await self._jobs.catch_up()
                latest = (self._jobs.index.get(*job.key) or job for job in doubtful)
                doubtful = [job for job in latest if any(self._check_events(job))]
        mismatches += (mismatch for job in doubtful for mismatch in self._check_events(job))
        artifacts = sum(len(job.latest.artifacts) for job in jobs if job.latest)
        return VerifyProgress(len(jobs), artifacts, mismatches)

    def _check_events(self, job: Job) -> Iterator[Mismatch]:
        query = "UPDATE events SET seen = TRUE WHERE merchant = ? AND job_id = ? RETURNING record"
        rows = self._events.execute(query, job.key).fetchall()
        events = [decode(record, ReadyEvent) for (record,) in rows]
        if job.state.deleted and not any(event.deleted for event in events):
            yield Mismatch(*job.key, "event_missing", "it has no deletion event")
        events = [event for event in events if not event.deleted]
        if job.state is State.READY and not job.revisions:
            yield Mismatch(*job.key, "no_revision", "it is ready and has published nothing")
        # An earlier revision's event may have been compacted away, and a later one repairs it.
        latest = len(job.revisions)
        current = [event for event in events if event.revision == latest]
        if job.latest and not current:
            yield Mismatch(*job.key, "event_missing", f"revision {latest} has no ready event")
        if len(current) > 1:
            detail = f"revision {latest} has {len(current)} ready events"
            yield Mismatch(*job.key, "event_doubled", detail)
        if any(event != ready_event(job, job.revisions[-1]) for event in current):
            yield Mismatch(*job.key, "event_differs", f"revision {latest} is not as in the state")
        for number in {event.revision for event in events if event.revision > latest}:
            yield Mismatch(*job.key, "state_missing", f"revision {number} is not in the state")

    async def _events_without_jobs(self) -> list[Mismatch]:
        await self._jobs.catch_up()
        keys = self._events.execute("SELECT DISTINCT merchant, job_id FROM events WHERE NOT seen")
        return [
            Mismatch(merchant, job_id, "state_missing", "there is a ready event and no job")
            for merchant, job_id in keys
            if not self._jobs.index.get(merchant, job_id)
        ]

    async def _check_objects(self, job: Job) -> list[Mismatch]:
        faults = {}
        if job.keeps(job.upload, SOURCE):
            faults["the source"] = await _fault(self._open_source(job), job.source.sha256)
        if revision := job.latest:
            for artifact in revision.artifacts:
                if job.keeps(revision.upload, artifact.name):
                    place = open_artifact(self._runtime, job, revision, artifact.name)
                    name = f"{artifact.name} of revision {revision.number}"
                    faults[name] = await _fault(place, artifact.sha256)
        if job.state.deleted and not job.open:
            async for _ in self._runtime.store.list(upload_of(self._runtime, job).prefix):
                faults["objects of a deleted job"] = "object_left"
        if any(faults.values()):
            await self._jobs.catch_up()
            if (self._jobs.index.get(*job.key) or job).epoch != job.epoch:
                return []  # It was deleted or replaced while it was being read.
        return [Mismatch(*job.key, kind, name) for name, kind in faults.items() if kind]

    async def _open_source(self, job: Job) -> tuple[Box, str]:
        return await upload_of(self._runtime, job).open(), layout.source(job.source.sha256)


async def _fault(place: Awaitable[tuple[Box, str]], sha256: str) -> str | None:
    try:
        box, name = await place
        return None if (await box.digest(name)).sha256 == sha256 else "checksum_differs"
    except MissingObjectError:
        return "object_missing"
    except JobError:
        return "object_damaged"
