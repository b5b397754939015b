"""The events that outside systems write and read."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import asdict

from pageline.jobs.model import Artifact, FailureClass, Job, Lane, Referral, Revision, Stage


class IntakeEvent(Struct, frozen=True):
    event_id: str
    merchant: str
    object_key: str
    sha256: str
    lane: Lane = Lane.BATCH
    correlation_id: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    referral: Referral | None = None
    correction: bool = False


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    REFUSED = "refused"


class Position(Struct, frozen=True):
    topic: str
    partition: int
    offset: int


class Receipt(Struct, frozen=True):
    outcome: Outcome
    position: Position
    decided_at: datetime
    event_id: str | None = None
    merchant: str | None = None
    job_id: str | None = None
    reason: str | None = None
    correlation_id: str | None = None


class ReadyArtifact(Artifact, frozen=True):
    path: str


class ReadyEvent(Struct, frozen=True):
    merchant: str
    job_id: str
    revision: int
    page_count: int
    artifacts: tuple[ReadyArtifact, ...]
    source_sha256: str
    recipe_version: str
    correlation_id: str
    published_at: datetime
    referral: Referral | None = None
    deleted: str | None = None


class DeadLetter(Struct, frozen=True):
    merchant: str | None
    job_id: str | None
    epoch: int | None
    stage: Stage
    failure_class: FailureClass
    reason: str
    attempts: int
    correlation_id: str | None
    at: datetime


def ready_event(job: Job, revision: Revision) -> ReadyEvent:
    base = f"/v1/jobs/{job.job_id}/revisions/{revision.number}"
    return ReadyEvent(
        merchant=job.merchant,
        job_id=job.job_id,
        revision=revision.number,
        page_count=revision.page_count,
        artifacts=tuple(
            ReadyArtifact(**asdict(artifact), path=f"{base}/{artifact.name}")
            for artifact in revision.artifacts
        ),
        source_sha256=revision.source_sha256,
        recipe_version=revision.recipe_version,
        correlation_id=job.correlation_id,
        published_at=revision.published_at,
        referral=job.referral,
    )


def deletion_event(job: Job, at: datetime) -> ReadyEvent:
    return ReadyEvent(
        merchant=job.merchant,
        job_id=job.job_id,
        revision=len(job.revisions),
        page_count=0,
        artifacts=(),
        source_sha256=job.source.sha256,
        recipe_version=job.recipe.version,
        correlation_id=job.correlation_id,
        published_at=at,
        referral=job.referral,
        deleted=job.state.value,
    )
