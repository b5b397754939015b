"""Pause a stage that has begun to fail for everyone, before it works through the whole backlog."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from functools import partial

from pageline.errors import Reason
from pageline.jobs.events import DeadLetter, ReadyEvent
from pageline.jobs.model import WORK_STAGES, FailureClass, now
from pageline.merchants.model import Control, Mode
from pageline.outages import outlast
from pageline.runtime import Runtime, together
from pageline.settings import Settings
from pageline.stream import topics
from pageline.stream.cluster import Record, time_of
from pageline.stream.codec import decode_all
from pageline.stream.follower import Follower, offset_at

ALERT = "dead_letter_spike"

log = logging.getLogger(__name__)


def is_spike(letters: Sequence[DeadLetter], ready: int, settings: Settings) -> bool:
    """One merchant's bad batch is not a spike, and nor is a busy day's usual share."""
    by_merchant = Counter(letter.merchant for letter in letters)
    most_from_one = settings.spike_dead_letters / min(2, settings.spike_merchants)
    counted = sum(min(count, most_from_one) for count in by_merchant.values())
    return (
        counted >= settings.spike_dead_letters
        and len(by_merchant) >= settings.spike_merchants
        and len(letters) >= ready
    )


async def watch_for_spikes(runtime: Runtime) -> None:
    """Every replica watches every partition. They come to the same decision."""
    breaker = _Breaker(runtime)
    sinks = {topics.DEAD_LETTER: breaker.take_letters, topics.READY: breaker.take_ready}
    async with AsyncExitStack() as stack:
        following = []
        for topic, sink in sinks.items():
            starts = await outlast(partial(breaker.recent_offsets, topic))
            follower = Follower(runtime.cluster, topic, starts, sink)
            following.append((await outlast(partial(stack.enter_async_context, follower))).task)
        await together(breaker.watch(), *following)


class _Breaker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._letters: deque[tuple[datetime, DeadLetter]] = deque()
        self._ready: deque[tuple[datetime, None]] = deque()
        self._news = asyncio.Event()

    @property
    def _window_start(self) -> datetime:
        return now() - timedelta(seconds=self._runtime.settings.spike_seconds)

    async def recent_offsets(self, topic: str) -> dict[int, int]:
        async with self._runtime.cluster.reader() as reader:
            numbers = range(self._runtime.settings.partitions)
            return {n: await offset_at(reader, topic, n, self._window_start) for n in numbers}

    def take_letters(self, partition: int, records: Iterable[Record], position: int) -> None:
        self._letters += (
            (time_of(record), one)
            for record, one in decode_all(records, DeadLetter)
            if _is_news(one)
        )
        self._forget()
        self._news.set()

    def take_ready(self, partition: int, records: Iterable[Record], position: int) -> None:
        self._ready += (
            (time_of(record), None)
            for record, one in decode_all(records, ReadyEvent)
            if not one.deleted
        )
        self._forget()

    def _forget(self) -> None:
        start = self._window_start
        for recent in (self._letters, self._ready):
            while recent and recent[0][0] < start:
                recent.popleft()

    async def watch(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            await outlast(self._trip)
            await asyncio.sleep(0.2)

    async def _trip(self) -> None:
        config = self._runtime.config
        for stage in WORK_STAGES:
            control = config.control(stage)
            if control and control.mode is Mode.PAUSED:
                continue
            # An operator who resumed the stage has seen what came before.
            start = max(self._window_start, control.since) if control else self._window_start
            letters = [one for at, one in self._letters if at > start and one.stage is stage]
            if is_spike(letters, sum(at > start for at, _ in self._ready), self._runtime.settings):
                await config.write(Control(stage.value, Mode.PAUSED, now(), ALERT))
                log.error("alert", extra={"alert": ALERT, "stage": stage, "count": len(letters)})


def _is_news(letter: DeadLetter) -> bool:
    """A duplicate, or a bad file that is rejected again, says nothing about the stage."""
    first_time = letter.failure_class is not FailureClass.TERMINAL or letter.epoch == 1
    return first_time and letter.reason != Reason.DUPLICATE
