"""Copy a range of a topic back into it, since a live group's offsets cannot be moved."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import datetime

from aiokafka import AIOKafkaConsumer

from pageline.api.operations import ReplayProgress, ReplayRequest
from pageline.jobs.events import IntakeEvent
from pageline.jobs.facts import NOT_REPLAYED, Accepted, BatchSealed, BatchSettled, Fact
from pageline.jobs.identifiers import MERCHANT
from pageline.jobs.model import WORK_STAGES, Lane
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.services.intake.claims import Claims
from pageline.services.intake.operations.search import in_utc
from pageline.stream import topics
from pageline.stream.cluster import Record, broker_call
from pageline.stream.codec import UndecodableError
from pageline.stream.follower import offset_at, offset_range, read_range
from pageline.stream.job_index import JobIndex
from pageline.stream.sender import Wire

REPLAYABLE: dict[str, type[IntakeEvent | Fact | Task]] = {
    topics.INTAKE: IntakeEvent,
    topics.FACTS: Fact,
    **{topics.work_topic(stage, lane): Task for stage in WORK_STAGES for lane in Lane},
}
_STEP_RECORDS = 100
_STEP_SECONDS = 0.25

_EARLIER_COPY = "copy from an earlier replay"
_OTHER_MERCHANT = "other merchant"
_UNDECODABLE = "undecodable"
_NOT_COPIED = (_EARLIER_COPY, _OTHER_MERCHANT, _UNDECODABLE)


class Replay:
    def __init__(self, runtime: Runtime, index: JobIndex, request: ReplayRequest) -> None:
        self._runtime = runtime
        self._index = index
        self._claims = Claims(runtime)
        self._request = request

    async def plan(self) -> list[ReplayProgress]:
        """Fix each partition's range now, so that the replay never meets its own copies."""
        request = self._request
        async with self._runtime.cluster.admin() as admin, broker_call():
            (described,) = await admin.describe_topics([request.topic])
        numbers = [n for n in range(len(described["partitions"])) if request.partition in (None, n)]
        async with self._runtime.cluster.reader() as reader:
            return [await self._range(reader, number) for number in numbers]

    async def _range(self, reader: AIOKafkaConsumer, number: int) -> ReplayProgress:
        topic = self._request.topic
        available = await offset_range(reader, topic, number)

        async def offset(bound: int | datetime | None, default: int) -> int:
            if isinstance(bound, datetime):
                bound = await offset_at(reader, topic, number, in_utc(bound))
            return default if bound is None else min(max(bound, available.start), available.stop)

        start = await offset(self._request.start, available.start)
        end = await offset(self._request.end, available.stop)
        return ReplayProgress(topic, number, start, start, max(start, end))

    async def run(self, plan: Sequence[ReplayProgress]) -> AsyncIterator[ReplayProgress]:
        """Every partition's range, then its progress. All before `next` has been copied."""
        for progress in plan:
            yield progress
        rate = self._request.rate
        step = max(1, int(min(_STEP_RECORDS, rate * _STEP_SECONDS)))
        async with self._runtime.cluster.reader() as reader:
            for progress in plan:
                offsets = range(progress.start, progress.end)
                async for records in read_range(reader, *_place(progress), offsets):
                    for first in range(0, len(records), step):
                        copied = await self._step(records[first : first + step], progress)
                        yield progress
                        await asyncio.sleep(copied / rate)
                progress.next = progress.end
                yield progress

    async def _step(self, records: Sequence[Record], progress: ReplayProgress) -> int:
        copies = []
        for record in records:
            skipped = await self._why_skipped(record)
            if skipped:
                progress.skipped[skipped] = progress.skipped.get(skipped, 0) + 1
            else:
                progress.redone += 1
            # The rest is copied even where it will do nothing: its reader has the last word.
            if skipped not in _NOT_COPIED and not self._request.dry_run:
                headers = [*record.headers, (topics.REPLAY_HEADER, str(record.offset).encode())]
                copies.append(Wire(*_place(progress), record.key, record.value or b"", headers))
        await self._runtime.sender.send_wire(copies)
        progress.next = records[-1].offset + 1
        return len(copies)

    async def _why_skipped(self, record: Record) -> str | None:
        if topics.is_replayed(record):
            return _EARLIER_COPY
        registry = self._runtime.cluster.registry
        try:
            message = await registry.decode(record.value, record.headers, REPLAYABLE[record.topic])
        except UndecodableError:
            return _UNDECODABLE
        if self._request.merchant not in (None, message.merchant):
            return _OTHER_MERCHANT
        if isinstance(message, IntakeEvent):
            if not MERCHANT.fullmatch(message.merchant):
                return "invalid"
            answer = await self._claims.answer_to(message.merchant, message.event_id)
            return "already answered" if answer else None
        return self._why_no_work(message)

    def _why_no_work(self, message: Fact | Task) -> str | None:
        body = message.body if isinstance(message, Fact) else None
        if isinstance(body, (*NOT_REPLAYED, BatchSealed, BatchSettled)):
            return "already answered"
        job = self._index.get(message.merchant, message.job_id)
        if job is None:
            return None if isinstance(body, Accepted) else "unknown job"
        if isinstance(body, Accepted):
            return "already accepted" if body.upload <= job.upload else None
        if isinstance(message, Task):
            work = message.stage, message.epoch, message.first_page
            if any((one.stage, one.epoch, one.first_page) == work for one in job.progress.leases):
                return None
        if job.epoch != message.epoch or job.state.ended:
            return "epoch has ended"
        return "already done" if isinstance(message, Task) else None


def _place(progress: ReplayProgress) -> tuple[str, int]:
    return progress.topic, progress.partition
