"""What the monitor counts in a minute, and the report that carries it to others."""

from collections.abc import Iterable
from datetime import datetime
from operator import add
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import astuple

KEPT_MINUTES = 180


class StageSum(Struct, frozen=True):
    tasks: int = 0
    wait_ms: int = 0
    work_ms: int = 0


class Endings(Struct, frozen=True):
    ready: int = 0
    rejected: int = 0
    failed: int = 0


class Minute(Struct):
    """One partition's totals, never a difference, so that a copy sent twice changes nothing."""

    number: int
    """Minutes since 1970."""
    offset: int = -1
    """Of the last job-state record that is counted here."""
    pages: int = 0
    kept: int = 0
    broken: int = 0
    """Jobs that failed while their freshness promise still ran."""
    overdue: int = 0
    """Jobs whose promise ran out in the minute before this one. Final once this one has begun."""
    stages: dict[str, StageSum] = {}
    recipes: dict[str, Endings] = {}


class Reading(Struct, frozen=True):
    partition: int
    as_of: datetime
    minutes: tuple[Minute, ...]
    """Those that have changed."""


class MonitorReport(Struct, frozen=True):
    readings: tuple[Reading, ...]


Sums = TypeVar("Sums", StageSum, Endings)


def minute_of(moment: datetime) -> int:
    return int(moment.timestamp() // 60)


def add_up(totals: dict[str, Sums], more: Iterable[tuple[str, Sums]]) -> dict[str, Sums]:
    for name, sums in more:
        before = totals.get(name)
        totals[name] = type(sums)(*map(add, astuple(before), astuple(sums))) if before else sums
    return totals
