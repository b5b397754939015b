"""One partition of job-state, counted into minutes. No I/O.

The ledger has already dropped the facts that repeat, so a job's record holds true totals. What it
has gained since the job's last record is counted.

Every row remembers the last offset that it holds. So after any leading part of `take_changes` has
been stored, reading on from the stored cursor gives the same rows.
"""

from collections.abc import Iterator, Mapping
from datetime import timedelta

import msgspec
from msgspec import Struct

from pageline.jobs.minutes import KEPT_MINUTES, Endings, Minute, StageSum, add_up, minute_of
from pageline.jobs.model import FailureClass, Job, Stage, State, Timing

_SILENT_MINUTES = 30 * 24 * 60
_COUNTED_ENDS = (State.READY, State.REJECTED, State.FAILED)


class Mark(Struct, frozen=True):
    """How much of a job under way has been counted."""

    offset: int
    minute: int
    epoch: int
    due: int | None
    """The minute in which the job stands as overdue, unless it ends in time."""
    pages: int = 0
    timings: tuple[Timing, ...] = ()
    ranges: frozenset[int] = frozenset()
    """The first pages of the ranges that are with preprocessing."""


class Tally:
    def __init__(self, rows: Mapping[str, bytes], freshness: timedelta) -> None:
        self._freshness = freshness
        self._minutes: dict[int, Minute] = {}
        self._marks: dict[str, Mark] = {}
        self.cursor = self._stored_cursor = int(rows.get("cursor", 0))
        for key, value in rows.items():
            kind, _, name = key.partition("/")
            if kind == "minute":
                self._minutes[int(name)] = msgspec.json.decode(value, type=Minute)
            elif kind == "job":
                self._marks[name] = msgspec.json.decode(value, type=Mark)
        self._unreported = set(self._minutes)
        self._changed_minutes: set[int] = set()
        self._changed_marks: set[str] = set()
        self._expired_at = 0

    def count(self, job: Job, offset: int, number: int) -> None:
        """Take the record at `offset`, which the ledger wrote in minute `number`."""
        if offset < self.cursor:
            return
        self.cursor = offset + 1
        key = "/".join(job.key)
        mark = self._marks.get(key)
        if (mark and offset <= mark.offset) or (not mark and job.state.ended):
            return
        if mark is None or mark.epoch != job.epoch:
            # Only the first run is promised. An approval starts with its pages already read.
            promised = mark is None and job.opened_at == job.accepted_at
            due = minute_of(job.accepted_at + self._freshness) + 1 if promised else None
            mark = Mark(offset, number, job.epoch, due, job.pages_done if job.approved_epoch else 0)
        is_new = key not in self._marks
        due_in = self._open(mark.due, offset) if mark.due and (is_new or job.state.ended) else None
        minute = due_in if due_in and mark.due == number else self._open(number, offset)
        ranges = frozenset(
            lease.first_page for lease in job.progress.leases if lease.stage is Stage.PREPROCESSING
        )
        _count_work(minute, job, mark, len(mark.ranges - ranges))
        self._changed_marks.add(key)
        if job.state.ended:
            del self._marks[key]
            self._count_end(minute, due_in, job)
            return
        if due_in:
            due_in.overdue += 1
        self._marks[key] = Mark(
            offset, number, job.epoch, mark.due, job.pages_done, job.timings, ranges
        )

    def _open(self, number: int, offset: int) -> Minute:
        """The minute to count in. If it holds this record already, a spare that is thrown away."""
        minute = self._minutes.setdefault(number, Minute(number))
        if offset <= minute.offset:
            return Minute(number)
        minute.offset = offset
        self._changed_minutes.add(number)
        self._unreported.add(number)
        return minute

    def _count_end(self, minute: Minute, due_in: Minute | None, job: Job) -> None:
        ending = _ending(job)
        if ending:
            add_up(minute.recipes, [(job.recipe.version, ending)])
        if due_in is None or job.timeline[-1].at - job.accepted_at > self._freshness:
            return
        due_in.overdue -= 1
        if ending:
            minute.kept += ending.ready
            minute.broken += ending.failed

    def expire(self, current: int) -> None:
        for number in [old for old in self._minutes if old <= current - KEPT_MINUTES]:
            del self._minutes[number]
            self._changed_minutes.add(number)
            self._unreported.discard(number)
        if current == self._expired_at:
            return
        self._expired_at = current
        # In case the record that ended a job could not be read.
        for key in [
            k for k, mark in self._marks.items() if mark.minute < current - _SILENT_MINUTES
        ]:
            del self._marks[key]
            self._changed_marks.add(key)

    def take_changes(self) -> list[tuple[str, bytes | None]]:
        """The rows to store, in this order. None deletes a row."""
        changes = list(self._changes())
        self._changed_minutes, self._changed_marks = set(), set()
        self._stored_cursor = self.cursor
        return changes

    def _changes(self) -> Iterator[tuple[str, bytes | None]]:
        for number in self._changed_minutes:
            yield f"minute/{number}", _row(self._minutes.get(number))
        for key in self._changed_marks:
            yield f"job/{key}", _row(self._marks.get(key))
        if self.cursor != self._stored_cursor:
            yield "cursor", b"%d" % self.cursor

    def take_news(self, current: int) -> tuple[Minute, ...]:
        """The minutes that have begun, and have changed since they were last taken."""
        begun = {number for number in self._unreported if number <= current}
        self._unreported -= begun
        return tuple(self._minutes[number] for number in sorted(begun))


def _row(value: Struct | None) -> bytes | None:
    return None if value is None else msgspec.json.encode(value)


def _count_work(minute: Minute, job: Job, mark: Mark, ranges_done: int) -> None:
    # A reprocess that fails goes back to the page count of the last revision.
    fell_back = job.state is State.READY and job.failure
    pages = 0 if fell_back else max(0, job.pages_done - mark.pages)
    minute.pages += pages
    # One record can hold the results of several tasks, and the ledger keeps only their sum.
    tasks = {Stage.PREPROCESSING: ranges_done, Stage.OCR: pages}
    counted = {timing.stage: timing for timing in mark.timings}
    for timing in job.timings:
        before = counted.get(timing.stage)
        if timing != before:
            gained = StageSum(
                max(1, tasks.get(timing.stage, 1)),
                timing.wait_ms - (before.wait_ms if before else 0),
                timing.work_ms - (before.work_ms if before else 0),
            )
            add_up(minute.stages, [(timing.stage.value, gained)])


def _ending(job: Job) -> Endings | None:
    """None for an end that says nothing about the pipeline's work, such as a withdrawal."""
    if job.state not in _COUNTED_ENDS:
        return None
    if job.failure is None:
        return Endings(ready=1)
    rejected = job.failure.failure_class is FailureClass.TERMINAL
    return Endings(rejected=1) if rejected else Endings(failed=1)
