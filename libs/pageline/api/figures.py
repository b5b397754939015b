"""The monitor's figures, as operators see them. None stands where there is nothing to divide by."""

from dataclasses import dataclass
from datetime import datetime

from pageline.jobs.model import Stage


@dataclass(frozen=True)
class StageFigures:
    """Over `tasks` tasks. The seconds are the mean of one task."""

    stage: Stage
    tasks: int
    wait_seconds: float
    compute_seconds: float


@dataclass(frozen=True)
class RecipeFigures:
    recipe: str
    ready: int
    rejected: int
    failed: int
    rejection_ratio: float


@dataclass(frozen=True)
class Burn:
    """At a rate of 1, jobs miss the freshness promise exactly as often as the target allows."""

    window: str
    kept: int
    missed: int
    rate: float | None


@dataclass(frozen=True)
class MinuteFigures:
    start: datetime
    pages: int
    ready: int
    rejected: int
    failed: int
    freshness_kept: int
    freshness_missed: int
    stages: list[StageFigures]


@dataclass(frozen=True)
class Figures:
    updated_at: datetime | None
    """The figures hold all that happened before this. None until a monitor has reported."""
    stale: bool
    pages_per_minute: float
    """Over the last five minutes, as are `stages`."""
    stages: list[StageFigures]
    recipes: list[RecipeFigures]
    """Over the last hour, busiest first."""
    freshness_seconds: float
    freshness_target: float
    burn: list[Burn]
    """For the windows "5m" and "1h"."""
    minutes: list[MinuteFigures]
    """Oldest first, with no gaps. The last is the minute under way."""
