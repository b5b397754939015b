"""The reports of all monitor replicas, put together into the figures of the whole pipeline."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from aiokafka import AIOKafkaConsumer

from pageline.api.figures import Burn, Figures, MinuteFigures, RecipeFigures, StageFigures
from pageline.jobs.minutes import (
    KEPT_MINUTES,
    Endings,
    Minute,
    MonitorReport,
    StageSum,
    add_up,
    minute_of,
)
from pageline.jobs.model import Stage, now
from pageline.settings import Settings
from pageline.stream import topics
from pageline.stream.codec import UndecodableError, decode
from pageline.stream.follower import offset_at, offset_range, read_range

STALE_AFTER = timedelta(seconds=45)
_SHORT, _LONG = 5, 60


class Board:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._minutes: dict[int, dict[int, Minute]] = {}
        """By number, then by partition."""
        self._as_of: dict[int, datetime] = {}
        self._position = 0
        self._reading = asyncio.Lock()

    async def read_on(self, reader: AIOKafkaConsumer) -> None:
        """Take the reports that have come since the last call."""
        async with self._reading:
            horizon = now() - timedelta(minutes=KEPT_MINUTES)
            if min(self._as_of.values(), default=horizon) <= horizon:
                recent = await offset_at(reader, topics.FIGURES, 0, horizon)
                self._position = max(self._position, recent)
            available = await offset_range(reader, topics.FIGURES, 0)
            unread = range(max(self._position, available.start), available.stop)
            async for records in read_range(reader, topics.FIGURES, 0, unread):
                for record in records:
                    with suppress(UndecodableError):
                        self.take(decode(record.value, MonitorReport))
            self._position = available.stop
            reader.unsubscribe()  # or it would go on fetching

    def take(self, report: MonitorReport) -> None:
        for reading in report.readings:
            partition, as_of = reading.partition, reading.as_of
            self._as_of[partition] = max(as_of, self._as_of.get(partition, as_of))
            for minute in reading.minutes:
                parts = self._minutes.setdefault(minute.number, {})
                if minute.offset >= parts.get(partition, minute).offset:
                    parts[partition] = minute
        while len(self._minutes) > KEPT_MINUTES + 1:
            del self._minutes[min(self._minutes)]

    def figures(self, at: datetime, minutes: int) -> Figures:
        last = minute_of(at)
        series = [self._whole(last - back) for back in reversed(range(max(minutes, _LONG)))]
        short, long = series[-_SHORT:], series[-_LONG:]
        all_heard = len(self._as_of) >= self._settings.partitions
        updated_at = min(self._as_of.values()) if all_heard else None
        elapsed = at.timestamp() / 60 - short[0].number
        return Figures(
            updated_at=updated_at,
            stale=updated_at is None or at - updated_at > STALE_AFTER,
            pages_per_minute=sum(minute.pages for minute in short) / elapsed,
            stages=_stages(short),
            recipes=_recipes(long),
            freshness_seconds=self._settings.freshness_seconds,
            freshness_target=self._settings.freshness_target,
            burn=[self._burn("5m", short), self._burn("1h", long)],
            minutes=[_point(minute) for minute in series[len(series) - minutes :]],
        )

    def _whole(self, number: int) -> Minute:
        whole = Minute(number)
        for partition, part in self._minutes.get(number, {}).items():
            whole.pages += part.pages
            whole.kept += part.kept
            whole.broken += part.broken
            # A monitor that is behind has not yet seen these jobs end.
            if number <= minute_of(self._as_of[partition]):
                whole.overdue += part.overdue
            add_up(whole.stages, part.stages.items())
            add_up(whole.recipes, part.recipes.items())
        return whole

    def _burn(self, window: str, minutes: Sequence[Minute]) -> Burn:
        kept = sum(minute.kept for minute in minutes)
        missed = sum(minute.broken + minute.overdue for minute in minutes)
        allowed = (kept + missed) * (1 - self._settings.freshness_target)
        return Burn(window, kept, missed, missed / allowed if allowed else None)


def _stages(minutes: Sequence[Minute]) -> list[StageFigures]:
    totals: dict[str, StageSum] = {}
    add_up(totals, (item for minute in minutes for item in minute.stages.items()))
    return [
        StageFigures(stage, s.tasks, s.wait_ms / s.tasks / 1000, s.work_ms / s.tasks / 1000)
        for stage in Stage
        if (s := totals.get(stage))
    ]


def _recipes(minutes: Sequence[Minute]) -> list[RecipeFigures]:
    totals: dict[str, Endings] = {}
    add_up(totals, (item for minute in minutes for item in minute.recipes.items()))
    ended = {name: one.ready + one.rejected + one.failed for name, one in totals.items()}
    return [
        RecipeFigures(name, one.ready, one.rejected, one.failed, one.rejected / ended[name])
        for name, one in sorted(totals.items(), key=lambda item: (-ended[item[0]], item[0]))
    ]


def _point(minute: Minute) -> MinuteFigures:
    endings = minute.recipes.values()
    return MinuteFigures(
        start=datetime.fromtimestamp(60 * minute.number, UTC),
        pages=minute.pages,
        ready=sum(one.ready for one in endings),
        rejected=sum(one.rejected for one in endings),
        failed=sum(one.failed for one in endings),
        freshness_kept=minute.kept,
        freshness_missed=minute.broken + minute.overdue,
        stages=_stages([minute]),
    )
