"""What operators send and see."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pageline.api.jobs import JobStatus
from pageline.jobs.model import Action, FailureClass, Lane, Stage, State
from pageline.merchants.model import Mode


@dataclass(frozen=True)
class MerchantSettings:
    name: str
    languages: tuple[str, ...] = ("eng",)
    engine: str | None = None
    min_confidence: float | None = None
    required_patterns: tuple[str, ...] = ()
    brand: str | None = None
    """The version in use. It is set through its own route."""
    record_schema: str | None = None
    referral_prefix: str | None = None
    first_period: str | None = None
    last_period: str | None = None
    retention_days: float | None = None
    delete_source: bool = False
    revoked: bool = False


@dataclass(frozen=True)
class LegalHold:
    merchant: str
    job_id: str | None = None
    """Null is all of the merchant's jobs."""
    held: bool = True


@dataclass(frozen=True)
class AddedMerchant:
    name: str
    token: str


@dataclass(frozen=True)
class JobFilter:
    """In a queue, `since` and `until` are about the failure. Otherwise, about acceptance."""

    queue: Literal["dead-letter", "review"] | None = None
    merchant: str | None = None
    job_id: str | None = None
    state: State | None = None
    lane: Lane | None = None
    stage: Stage | None = None
    reason: str | None = None
    recipe: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class JobPage:
    jobs: list[JobStatus]
    next: str | None
    """Pass it as `after` to get the next page."""


@dataclass(frozen=True)
class TimelineStep:
    at: datetime
    epoch: int
    event: str
    stage: Stage | None
    reason: str | None


@dataclass(frozen=True)
class StageTiming:
    stage: Stage
    wait_ms: int
    work_ms: int


@dataclass(frozen=True)
class JobDetail(JobStatus):
    partition: int
    redrives: int
    timeline: list[TimelineStep]
    timings: list[StageTiming]


@dataclass(frozen=True)
class DeadLetterEntry:
    at: datetime
    merchant: str | None
    job_id: str | None
    epoch: int | None
    stage: Stage
    failure_class: FailureClass
    reason: str
    attempts: int
    correlation_id: str | None


@dataclass(frozen=True)
class JobEpoch:
    """A job, and the epoch of it that the operator looked at."""

    merchant: str
    job_id: str
    epoch: int


@dataclass(frozen=True)
class DecisionRequest:
    action: Action
    jobs: list[JobEpoch]
    dry_run: bool = False
    force: bool = False
    """Pass over the loop guard."""
    recipe: str | None = None
    """By default, the merchant's settings decide."""


@dataclass(frozen=True)
class Decision(JobEpoch):
    skipped: str | None
    """Why nothing was, or would be, done."""


@dataclass(frozen=True)
class ReplayRequest:
    topic: str
    start: int | datetime | None = None
    """An offset or a time. Null is the earliest record."""
    end: int | datetime | None = None
    """The first offset or time that is left out. Null is the end, as it is now."""
    partition: int | None = None
    merchant: str | None = None
    rate: float = 1000
    dry_run: bool = False


@dataclass
class ReplayProgress:
    """One partition's replay so far."""

    topic: str
    partition: int
    start: int
    next: int
    end: int
    redone: int = 0
    skipped: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Mismatch:
    merchant: str
    job_id: str
    kind: str
    detail: str


@dataclass(frozen=True)
class VerifyProgress:
    jobs: int
    artifacts: int
    mismatches: list[Mismatch]
    """The counts and the mismatches are those since the line before."""


@dataclass(frozen=True)
class StageStatus:
    stage: Stage
    mode: Mode
    alert: str | None
    tasks: int
    """Sent to the stage, and not yet finished."""
    jobs: int
    pages: int
    oldest_seconds: float


@dataclass(frozen=True)
class LaneStatus:
    lane: Lane
    oldest_seconds: float
    threshold_seconds: float
    jobs: int
    pages: int


@dataclass(frozen=True)
class QueueStatus:
    lane: Lane
    stage: Stage
    partition: int
    oldest_seconds: float
    jobs: int
    pages: int


@dataclass(frozen=True)
class PartitionStatus:
    partition: int
    mode: Mode
    tasks: int
    jobs: int
    pages: int
    oldest_seconds: float
    busiest_merchant: str | None


@dataclass(frozen=True)
class Overview:
    stages: list[StageStatus]
    partitions: list[PartitionStatus]
    lanes: list[LaneStatus]
    queues: list[QueueStatus]
    batch_admission_open: bool
    target_pages_per_minute: float
    dead_letters: dict[str, int]
    """Jobs that wait for an operator, by reason."""


@dataclass(frozen=True)
class ModeChange:
    mode: Mode
