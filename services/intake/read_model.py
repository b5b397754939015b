"""What this replica knows of every job."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

from pageline.jobs.facts import Accepted, Dismissed, Fact
from pageline.jobs.identifiers import JOB_ID
from pageline.jobs.lifecycle import queued_job
from pageline.jobs.model import Job
from pageline.runtime import Runtime
from pageline.services.intake.admission import Admission, Admissions
from pageline.stream import topics
from pageline.stream.cluster import Record
from pageline.stream.follower import Follower, offset_range
from pageline.stream.job_index import JobIndex


class ReadModel:
    def __init__(self, runtime: Runtime, index: JobIndex, admissions: Admissions) -> None:
        self.index = index
        self._runtime = runtime
        self._admissions = admissions
        self._endings: WeakValueDictionary[tuple[str, str], asyncio.Event] = WeakValueDictionary()

    async def make_follower(self) -> Follower:
        cluster, starts = self._runtime.cluster, {}
        async with cluster.reader() as reader:
            for partition in range(cluster.settings.partitions):
                available = await offset_range(reader, topics.JOB_STATE, partition)
                starts[partition] = self.index.resume_from(partition, available)
        self._follower = Follower(cluster, topics.JOB_STATE, starts, self._take)
        return self._follower

    def _take(self, partition: int, records: Sequence[Record], position: int) -> None:
        for job in self.index.take(partition, records, position):
            if job.state.ended and (ending := self._endings.pop(job.key, None)):
                ending.set()

    async def catch_up(self) -> None:
        await self._follower.catch_up()

    async def await_folded(self, decisions: Sequence[Fact]) -> None:
        """Give the ledger a moment, so that whoever looks next sees these decisions."""

        def is_folded(fact: Fact) -> bool:
            job = self.index.get(fact.merchant, fact.job_id)
            dismissal = isinstance(fact.body, Dismissed)
            return job is None or job.epoch > fact.epoch or (dismissal and job.dismissed)

        for _ in range(200):
            if not (decisions := [fact for fact in decisions if not is_folded(fact)]):
                return
            await asyncio.sleep(0.025)

    async def find(self, merchant: str, job_id: str) -> Job | None:
        """A job is found from the moment that its 202 was sent, on every replica."""
        if not JOB_ID.fullmatch(job_id):
            return None
        if job := self.index.get(merchant, job_id):
            return job
        admission = await self._admissions.find(merchant, job_id)
        return self.latest(admission) if admission else None

    def latest(self, admission: Admission) -> Job:
        fact = admission.fact
        assert isinstance(fact.body, Accepted)
        return self.index.get(fact.merchant, fact.job_id) or queued_job(fact, fact.body)

    async def await_end(self, job: Job, seconds: float) -> Job:
        """The job once it has ended, or as it is after that many seconds."""
        job = self.index.get(*job.key) or job
        if seconds and not job.state.ended and not self._runtime.stop.is_set():
            ending = self._endings.setdefault(job.key, asyncio.Event())
            with suppress(TimeoutError):
                await asyncio.wait_for(ending.wait(), seconds)
        return self.index.get(*job.key) or job

    def end_all_waits(self) -> None:
        for ending in list(self._endings.values()):
            ending.set()
