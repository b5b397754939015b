"""One partition's open jobs, and the messages that follow from each batch of facts. No I/O."""

from collections.abc import Callable, Iterable
from datetime import datetime

from msgspec.structs import replace

from pageline.jobs.events import DeadLetter, Outcome, ready_event
from pageline.jobs.facts import Accepted, Answered, Dismissed, Fact, Reopened
from pageline.jobs.lifecycle import queued_job
from pageline.jobs.model import FailureClass, Job, Lane, Stage
from pageline.merchants.model import Mode
from pageline.services.ledger import dispatch, machine
from pageline.services.ledger.decisions import decide
from pageline.services.ledger.policy import Policy
from pageline.services.ledger.scheduler import Key, Scheduler
from pageline.stream.topics import Message


class Book:
    """Changes at once. If what `take_messages` gave is not committed, throw the book away."""

    def __init__(
        self, open_jobs: Iterable[Job], look_up: Callable[[str, str], Job | None], policy: Policy
    ) -> None:
        self.mode = Mode.RUNNING
        """Draining releases no more pages. Paused sends no task at all."""
        self._look_up = look_up
        self._policy = policy
        self._scheduler = Scheduler()
        self._jobs: dict[Key, Job] = {}
        self._active: set[Key] = set()
        self._changed: dict[Key, Job] = {}
        self._messages: list[Message] = []
        for job in open_jobs:
            self._keep(job)

    @property
    def has_active_jobs(self) -> bool:
        return bool(self._active)

    def fold(self, fact: Fact, now: datetime) -> None:
        if isinstance(fact.body, Answered):
            self._answer(fact.body)
            return
        key = fact.merchant, fact.job_id
        if job := self._jobs.get(key) or self._changed.get(key) or self._look_up(*key):
            if isinstance(fact.body, Reopened | Dismissed):
                self._change(job, decide(job, fact), now)
            else:
                self._change(job, machine.apply(job, fact, self._policy), now)
        elif isinstance(fact.body, Accepted):
            self._change(None, queued_job(fact, fact.body), now)

    def tick(self, now: datetime, elapsed_ms: int) -> None:
        """`elapsed_ms` is the time since the last tick in which the pipeline could work."""
        for key in list(self._active):
            # The clock alone is not worth a record. It is written with the job's next change.
            run = dispatch.age_tasks if self.mode is Mode.DRAINING else dispatch.run_clock
            job = self._jobs[key] = run(self._jobs[key], elapsed_ms)
            self._change(job, dispatch.check_clock(job, now, self._policy), now)

    def release(self, window: int, now: datetime) -> None:
        while self.mode is Mode.RUNNING and (key := self._scheduler.next_job(window)):
            self._change(self._jobs[key], dispatch.release_range(self._jobs[key], now), now)

    def take_messages(self) -> list[Message]:
        """All that must be written, in one transaction, since the last call."""
        messages = [*self._messages, *self._changed.values()]
        self._messages, self._changed = [], {}
        return messages

    def _change(self, before: Job | None, after: Job, now: datetime) -> None:
        if before is None or before.page_count != after.page_count:
            after = self._within_allowance(after, now)
        after, tasks = (after, []) if self.mode is Mode.PAUSED else dispatch.send_due(after, now)
        if after is before:
            return
        if before:
            self._announce(before, after)
        self._messages += tasks
        self._changed[after.key] = after
        self._keep(after)

    def _within_allowance(self, job: Job, now: datetime) -> Job:
        """A merchant that sends everything as interactive gets the batch lane for the excess."""
        pages = self._scheduler.other_interactive_pages(job) + job.pages_left
        if job.lane is Lane.BATCH or job.state.ended or pages <= self._policy.interactive_pages:
            return job
        return machine.note(replace(job, lane=Lane.BATCH), "moved_to_batch", now)

    def _announce(self, before: Job, after: Job) -> None:
        for revision in after.revisions[len(before.revisions) :]:
            self._messages.append(ready_event(after, revision))
        if after.state.ended and not before.state.ended and (failure := after.failure):
            self._messages.append(
                DeadLetter(
                    merchant=after.merchant,
                    job_id=after.job_id,
                    epoch=after.epoch,
                    stage=failure.stage,
                    failure_class=failure.failure_class,
                    reason=failure.reason,
                    attempts=failure.attempts,
                    correlation_id=after.correlation_id,
                    at=failure.at,
                )
            )

    def _answer(self, answered: Answered) -> None:
        receipt = answered.receipt
        self._messages.append(receipt)
        if receipt.outcome is Outcome.REFUSED and receipt.reason and not answered.repeated:
            self._messages.append(
                DeadLetter(
                    merchant=receipt.merchant,
                    job_id=None,
                    epoch=None,
                    stage=Stage.INTAKE,
                    failure_class=FailureClass.TERMINAL,
                    reason=receipt.reason,
                    attempts=1,
                    correlation_id=receipt.correlation_id,
                    at=receipt.decided_at,
                )
            )

    def _keep(self, job: Job) -> None:
        self._scheduler.track(job)
        self._jobs[job.key] = job
        self._active.discard(job.key)
        if not job.open:
            del self._jobs[job.key]
        elif job.started_at or job.progress.leases:
            self._active.add(job.key)
