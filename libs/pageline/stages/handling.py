"""Between the stage runner and a stage's step: ended epochs, error classes and timings."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from pageline.errors import JobError, OutageError, Reason, RejectError, RetryError
from pageline.jobs.facts import Fact, Failed, Result, Started
from pageline.jobs.model import FailureClass, Lane, Stage, Timing, now
from pageline.jobs.tasks import Task
from pageline.logs import describe
from pageline.merchants.model import Mode
from pageline.observe import metrics, tracing
from pageline.outages import outlast
from pageline.runtime import Runtime, together
from pageline.stages.objects import EpochObjects
from pageline.stages.uploads import Upload
from pageline.stages.witness import ScratchWitness
from pageline.storage.store import MissingObjectError
from pageline.stream.cluster import Record
from pageline.stream.codec import decode_all
from pageline.stream.groups import Membership
from pageline.stream.runner import StageRunner
from pageline.stream.topics import Message, work_topic

_INSTALL_SECONDS = 120
_SLOW_SECONDS = 1

log = logging.getLogger(__name__)


class Done(NamedTuple):
    result: Result
    onward: Sequence[Task] = ()


Step = Callable[[Task, EpochObjects], Awaitable[Done]]
"""A stage's own work. What it returns must already be durable. It may run again for any task."""
Perform = Callable[[Task], Awaitable[Done | None]]


def pass_on(task: Task, stage: Stage, **changes: int) -> Task:
    return replace(task, stage=stage, attempt=1, sent_at=now(), **changes)


async def serve_stage(runtime: Runtime, stage: Stage, step: Step, workers: int = 1) -> None:
    """Run `step` for each task whose epoch is still going."""
    await serve_tasks(runtime, stage, partial(_within_epoch, runtime, step), workers)


async def serve_tasks(runtime: Runtime, stage: Stage, perform: Perform, workers: int = 1) -> None:
    # Twice the workers, so that one task's reads and writes overlap another's computation.
    windows = {work_topic(stage, lane): max(4, 2 * workers) for lane in Lane}
    member = Membership(runtime.cluster, stage, runtime.announce_ready, workers)
    async with ScratchWitness(runtime, stage) as witness:
        handler = TaskHandler(runtime, stage, perform, witness)
        runner = StageRunner(runtime.cluster, runtime.sender, windows, handler)
        await together(runner.run(member, runtime.stop), witness.report())


class TaskHandler:
    def __init__(
        self, runtime: Runtime, stage: Stage, perform: Perform, witness: ScratchWitness
    ) -> None:
        self._runtime = runtime
        self._stage = stage
        self._perform = perform
        self._witness = witness

    def paused(self) -> bool:
        return self._runtime.config.mode(self._stage) is Mode.PAUSED

    async def handle(self, record: Record) -> Sequence[Message]:
        for _, task in decode_all([record], Task):
            return await self._handle(task)
        return []

    async def give_up(self, record: Record) -> Sequence[Message]:
        return [
            _fact(task, _failed(task, FailureClass.UNKNOWN, Reason.CRASHED))
            for _, task in decode_all([record], Task)
        ]

    async def _handle(self, task: Task) -> Sequence[Message]:
        began = now()
        tracing.label(merchant=task.merchant, job_id=task.job_id, epoch=task.epoch)
        tracing.label(page=task.first_page, attempt=task.attempt)
        try:
            done = await self._run(task)
        except OutageError:
            raise
        except Exception as error:
            done = Done(_classify(task, error))
        if done is None:
            return []
        timing = Timing(task.stage, _elapsed_ms(task.sent_at, began), _elapsed_ms(began, now()))
        _count(task, done.result, timing)
        return [_fact(task, done.result, timing), *done.onward]

    async def _run(self, task: Task) -> Done | None:
        # A batch must know of every temporary file that one of its referrals may have left.
        async with self._witness.watching() if task.referral else nullcontext():
            return await self._perform(task)


def upload_for(runtime: Runtime, task: Task) -> Upload:
    return Upload(runtime, task.merchant, task.job_id, task.upload, task.referral)


async def _within_epoch(runtime: Runtime, step: Step, task: Task) -> Done | None:
    """None when the task's epoch has ended."""
    upload = upload_for(runtime, task)
    try:
        objects = EpochObjects(upload, await upload.open(), task)
    except MissingObjectError:
        if await upload.is_deleted():
            return None
        raise
    if await objects.has_ended():
        return None
    if runtime.config.is_revoked(task.merchant):
        raise RejectError(Reason.MERCHANT_REVOKED)
    notice = asyncio.create_task(_tell_of_start(runtime, task)) if task.page_count is None else None
    try:
        return await step(task, objects)
    finally:
        if notice:
            notice.cancel()
        # The cleanup may have run before this task wrote.
        if await upload.is_deleted():
            await upload.delete(task.epoch)
        elif await objects.has_ended():
            await objects.delete_leftovers()


async def _tell_of_start(runtime: Runtime, task: Task) -> None:
    """Only a slow task needs this. Its result also says when it began."""
    started = _fact(task, Started())
    await asyncio.sleep(_SLOW_SECONDS)
    await outlast(partial(runtime.sender.send, [started]))


def _count(task: Task, result: Result, timing: Timing) -> None:
    metrics.QUEUE_WAIT.labels(task.lane, task.stage).observe(timing.wait_ms / 1000)
    metrics.COMPUTE.labels(task.lane, task.stage).observe(timing.work_ms / 1000)
    outcome = "done"
    if isinstance(result, Failed):
        outcome = result.failure_class
        tracing.mark_failed(result.reason)
    metrics.ATTEMPTS.labels(task.stage, outcome).inc()


def _classify(task: Task, error: Exception) -> Failed:
    match error:
        case RejectError():
            failed = _failed(task, FailureClass.TERMINAL, error.reason)
        case RetryError(reason=Reason.ENGINE_UNAVAILABLE):
            # Someone is installing it, or a rollout has not reached this worker yet.
            failed = _failed(task, FailureClass.DELAYED, error.reason)
            failed = replace(failed, retry_after_seconds=_INSTALL_SECONDS)
        case RetryError():
            failed = _failed(task, FailureClass.TRANSIENT, error.reason)
        case JobError():
            failed = _failed(task, FailureClass.UNKNOWN, error.reason)
        case MissingObjectError():
            # Usually a second delivery, whose input the first one has used up.
            failed = _failed(task, FailureClass.TRANSIENT, Reason.OBJECT_MISSING)
        case _:
            failed = _failed(task, FailureClass.UNKNOWN, Reason.INTERNAL_ERROR)
    log.warning(
        "task_failed",
        extra={
            "merchant": task.merchant,
            "job_id": task.job_id,
            "page": task.first_page,
            "attempt": task.attempt,
            "reason": failed.reason,
            "detail": error.detail if isinstance(error, JobError) else describe(error),
        },
    )
    return replace(failed, detail=error.detail) if isinstance(error, JobError) else failed


def _failed(task: Task, failure_class: FailureClass, reason: Reason) -> Failed:
    return Failed(task.stage, task.first_page, task.attempt, failure_class, reason)


def _fact(task: Task, body: Started | Result, timing: Timing | None = None) -> Fact:
    return Fact(task.merchant, task.job_id, task.epoch, now(), body, timing)


def _elapsed_ms(start: datetime, end: datetime) -> int:
    return max(0, (end - start) // timedelta(milliseconds=1))
