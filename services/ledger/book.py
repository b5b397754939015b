"""One partition's open jobs, and the messages that follow from each batch of facts. No I/O."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Protocol

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from pageline.jobs.events import Outcome
from pageline.jobs.facts import (
    Accepted,
    Answered,
    BatchSealed,
    BatchSettled,
    Cleaned,
    Dismissed,
    Fact,
    Noted,
    Reopened,
    Withdrawn,
)
from pageline.jobs.lifecycle import queued_job
from pageline.jobs.model import REPORT, SOURCE, Erase, Job, Lane, Stage, State
from pageline.jobs.tasks import Task
from pageline.merchants.model import Mode
from pageline.services.ledger import announcements, deletion, dispatch, machine
from pageline.services.ledger.decisions import decide
from pageline.services.ledger.memory import Memory
from pageline.services.ledger.policy import Policy
from pageline.services.ledger.scheduler import Key, Scheduler
from pageline.services.ledger.trail import Trail
from pageline.services.ledger.twins import Twins
from pageline.stream.topics import Message

_AWAITED = (Withdrawn, Reopened, Dismissed, BatchSealed, BatchSettled)


class Standing(Protocol):
    def is_held(self, merchant: str, job_id: str) -> bool: ...

    def is_revoked(self, merchant: str) -> bool: ...


class Book:
    """Changes at once. If what `take_messages` gave is not committed, throw the book away."""

    def __init__(
        self,
        open_jobs: Iterable[Job],
        memory: Memory,
        policy: Policy,
        signing_key: Ed25519PrivateKey,
        standing: Standing,
    ) -> None:
        self.mode = Mode.RUNNING
        """Draining releases no more pages. Paused sends no task at all."""
        self._memory = memory
        self._policy = policy
        self._is_held = standing.is_held
        self._is_revoked = standing.is_revoked
        self._scheduler = Scheduler()
        self._twins = Twins(memory)
        self._trail = Trail(memory, signing_key)
        self._jobs: dict[Key, Job] = {}
        self._active: set[Key] = set()
        self._changed: dict[Key, Job] = {}
        self._messages: list[Message] = []
        self._hurried = False
        self._unsent: Counter[str] = Counter()
        """The megapixels of batch tasks in `_messages`, for each merchant who is owed any news."""
        for job in open_jobs:
            self._keep(job)

    @property
    def has_active_jobs(self) -> bool:
        return bool(self._active)

    @property
    def can_wait(self) -> bool:
        """Whether a later commit would keep no person and no worker waiting."""
        under_way = self._scheduler.batch_megapixels
        return not self._hurried and all(
            2 * unsent < under_way(merchant) for merchant, unsent in self._unsent.items()
        )

    def fold(self, fact: Fact, now: datetime) -> None:
        body = fact.body
        self._hurried |= isinstance(body, _AWAITED)
        if isinstance(body, Answered):
            # An accepted event's receipt goes with its job.
            self._hurried |= body.receipt.outcome is not Outcome.ACCEPTED
            self._messages += announcements.of_answer(body)
        elif isinstance(body, Noted | BatchSealed | BatchSettled):
            self._trail.fold(fact, body)
        elif job := self._find((fact.merchant, fact.job_id)):
            self._change(job, self._apply(job, fact), now, fact.actor)
        elif isinstance(body, Accepted):
            self._change(None, queued_job(fact, body), now, fact.actor)

    def expire(self, stored: Job, now: datetime) -> None:
        """Delete a job whose retention has run out, unless it has changed since it was stored."""
        job = self._find(stored.key)
        if job and job.timeline == stored.timeline and not self._is_held(*job.key):
            self._change(job, deletion.delete(job, State.EXPIRED, now), now)

    def _find(self, key: Key) -> Job | None:
        return self._jobs.get(key) or self._changed.get(key) or self._memory.job(*key)

    def _apply(self, job: Job, fact: Fact) -> Job:
        match body := fact.body:
            case Accepted():
                return queued_job(fact, body, job)
            case Reopened() | Dismissed():
                return decide(job, fact)
            case Withdrawn():
                stands = body.upload == job.upload and not job.state.deleted
                refused = not stands or self._is_held(*job.key)
                return job if refused else deletion.delete(job, State.WITHDRAWN, fact.at)
            case Cleaned() if lease := machine.find_lease(job, Stage.CLEANUP, 0, fact.epoch):
                self._trail.record_deletion(job, lease, fact.at, body)
        after = machine.apply(job, fact, self._policy)
        published = len(after.revisions) > len(job.revisions)
        # An approved referral is not released again, so no earlier check has seen its twins.
        if published and job.referral and (original := self._twins.original(job)):
            return self._as_duplicate(job, original, fact.at)
        # Where the source is to be deleted, the publisher stored nothing but the report.
        only_report = published and [one.name for one in after.revisions[-1].artifacts] == [REPORT]
        return self._without_source(after) if only_report else after

    def _as_duplicate(self, job: Job, original: str, at: datetime) -> Job:
        """If the original's source has been deleted, its copy goes too."""
        first = self._find((job.merchant, original))
        job = machine.reject_as_duplicate(job, original, at)
        deleted = first and first.latest and not first.keeps(first.latest.upload, SOURCE)
        return self._without_source(job) if deleted and not job.latest else job

    def _without_source(self, job: Job) -> Job:
        return job if self._is_held(*job.key) else deletion.delete_source(job)

    def tick(self, now: datetime, elapsed_ms: int) -> None:
        """`elapsed_ms` is the time since the last tick in which the pipeline could work."""
        for key in list(self._active):
            # The clock alone is not worth a record. It is written with the job's next change.
            run = dispatch.age_tasks if self.mode is Mode.DRAINING else dispatch.run_clock
            job = self._jobs[key] = run(self._jobs[key], elapsed_ms)
            self._change(job, dispatch.check_clock(job, now, self._policy), now)

    def release(self, window: int, now: datetime) -> None:
        while self.mode is Mode.RUNNING and (key := self._scheduler.next_job(window)):
            job = self._jobs[key]
            is_new_referral = job.referral and job.progress.next_page == 1
            if self._is_revoked(job.merchant):
                self._change(job, machine.reject_as_revoked(job, now), now)
            elif is_new_referral and (original := self._twins.original(job)):
                self._change(job, self._as_duplicate(job, original, now), now)
            elif is_new_referral and self._twins.holds_back(job):
                self._scheduler.set_aside(job)
            else:
                self._change(job, dispatch.release_range(job, now), now)

    def take_messages(self) -> list[Message]:
        """All that must be written, in one transaction, since the last call."""
        messages = [*self._messages, *self._changed.values(), *self._trail.take_messages()]
        self._messages, self._changed = [], {}
        self._hurried, self._unsent = False, Counter()
        self._twins.committed()
        return messages

    def _change(
        self, before: Job | None, after: Job, now: datetime, actor: str | None = None
    ) -> None:
        if before is None or (before.page_count, before.upload) != (after.page_count, after.upload):
            after = self._within_allowance(after, now)
        if needless := deletion.needless_cleanup(after):
            after = machine.swap_lease(after, needless)
        after, tasks = (after, []) if self.mode is Mode.PAUSED else dispatch.send_due(after, now)
        if after is before:
            return
        if before:
            self._messages += announcements.of_change(before, after)
        self._trail.record_change(before, after, actor)
        if needless:
            self._trail.record_deletion(after, needless, after.timeline[-1].at, Cleaned(0))
        self._messages += tasks
        self._changed[after.key] = after
        self._keep(after)
        self._note_who_waits(before, after, tasks)

    def _note_who_waits(self, before: Job | None, after: Job, tasks: list[Task]) -> None:
        # A hold that came while a deletion waited would be accepted, and then not honoured.
        self._hurried |= any(task.erase is not Erase.TEMPORARY for task in tasks)
        work = [task for task in tasks if task.stage is not Stage.CLEANUP]
        moved = before is None or before.state is not after.state
        if after.lane is Lane.INTERACTIVE:
            self._hurried |= moved or bool(work)
        elif work or (moved and after.state.ended):
            self._unsent[after.merchant] += sum(
                dispatch.cost(after, task.first_page, task.last_page) for task in work
            )

    def _within_allowance(self, job: Job, now: datetime) -> Job:
        """A merchant that sends everything as interactive gets the batch lane for the excess."""
        pages = self._scheduler.other_interactive_pages(job) + job.pages_left
        if job.lane is Lane.BATCH or job.state.ended or pages <= self._policy.interactive_pages:
            return job
        return machine.note(replace(job, lane=Lane.BATCH), "moved_to_batch", now)

    def _keep(self, job: Job) -> None:
        self._scheduler.track(job)
        self._jobs[job.key] = job
        self._active.discard(job.key)
        if not job.open:
            del self._jobs[job.key]
        elif job.started_at or job.progress.leases:
            self._active.add(job.key)
        for key in self._twins.track(job) if job.referral else ():
            if twin := self._jobs.get(key):
                self._scheduler.track(twin)
