"""What this replica knows of every job."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from weakref import WeakValueDictionary

from pageline.jobs.admission import Admission
from pageline.jobs.facts import Accepted, Dismissed, Fact, Withdrawn
from pageline.jobs.identifiers import JOB_ID
from pageline.jobs.lifecycle import queued_job
from pageline.jobs.model import Job
from pageline.runtime import Runtime
from pageline.stages.uploads import Upload
from pageline.stream import topics
from pageline.stream.cluster import Record
from pageline.stream.follower import Follower, offset_range
from pageline.stream.job_index import JobIndex


class ReadModel:
    def __init__(self, runtime: Runtime, index: JobIndex) -> None:
        self.index = index
        self._runtime = runtime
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

    async def await_folded(self, facts: Sequence[Fact]) -> None:
        """Give the ledger a moment, so that whoever looks next sees these decisions."""

        def is_folded(fact: Fact) -> bool:
            job = self.index.get(fact.merchant, fact.job_id)
            if job is None:
                return False
            if isinstance(fact.body, Withdrawn):
                return job.deleted_upload >= fact.body.upload
            return job.epoch > fact.epoch or (isinstance(fact.body, Dismissed) and job.dismissed)

        for _ in range(200):
            if not (facts := [fact for fact in facts if not is_folded(fact)]):
                return
            await asyncio.sleep(0.025)

    async def find(self, merchant: str, job_id: str) -> Job | None:
        """An upload is found from the moment that its 202 was sent, on every replica."""
        if not JOB_ID.fullmatch(job_id):
            return None
        job = self.index.get(merchant, job_id)
        if job and not (job.state.deleted or (job.referral and job.state.ended)):
            return job
        admission = await self.unfolded(merchant, job_id, job)
        job = self.index.get(merchant, job_id)
        if admission and isinstance(admission.fact.body, Accepted):
            return queued_job(admission.fact, admission.fact.body, job)
        return job

    async def unfolded(self, merchant: str, job_id: str, job: Job | None) -> Admission | None:
        """A stored admission that is newer than the job's state."""
        for number in count(job.upload + 1 if job else 1):
            upload = Upload(self._runtime, merchant, job_id, number)
            if (admission := await upload.admission()) or not await upload.is_deleted():
                break
        return admission

    async def newest(self, job: Job) -> Job:
        """An indexer may have the ready event before this replica has the job's new state."""
        await self.catch_up()
        job = self._indexed(job)
        # A transaction becomes visible on one partition a moment before another.
        return await self.await_end(job, 1 if job.ocr_finished_at else 0)

    def _indexed(self, job: Job) -> Job:
        indexed = self.index.get(*job.key)
        return indexed if indexed and indexed.upload >= job.upload else job

    async def await_end(self, job: Job, seconds: float) -> Job:
        """The job once it has ended, or as it is after that many seconds."""
        job = self._indexed(job)
        if seconds and not job.state.ended and not self._runtime.stop.is_set():
            ending = self._endings.setdefault(job.key, asyncio.Event())
            with suppress(TimeoutError):
                await asyncio.wait_for(ending.wait(), seconds)
        return self._indexed(job)

    def end_all_waits(self) -> None:
        for ending in list(self._endings.values()):
            ending.set()
