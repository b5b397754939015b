"""What merchants see."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pageline.jobs.model import FailureClass, Lane, Stage, State

ArtifactName = Literal["text", "words", "pdf", "report"]


@dataclass(frozen=True)
class ArtifactLink:
    name: str
    media_type: str
    sha256: str
    size: int
    path: str


@dataclass(frozen=True)
class FailureStatus:
    stage: Stage
    failure_class: FailureClass
    reason: str
    attempts: int
    at: datetime
    next_run_at: datetime | None
    detail: str
    original: str | None
    """For a duplicate: the job that archived the same bytes."""


@dataclass(frozen=True)
class JobStatus:
    job_id: str
    merchant: str
    state: State
    reason: str | None
    lane: Lane
    epoch: int
    revision: int | None
    page_count: int | None
    pages_done: int
    accepted_at: datetime
    started_at: datetime | None
    ocr_finished_at: datetime | None
    published_at: datetime | None
    source_sha256: str
    recipe_version: str
    correlation_id: str
    referral_id: str | None
    period: str | None
    brand: str | None
    render_ms: int | None
    scratch_bytes: int | None
    failure: FailureStatus | None
    artifacts: list[ArtifactLink]


@dataclass(frozen=True)
class Submission(JobStatus):
    duplicate: bool


@dataclass(frozen=True)
class LinkRequest:
    artifact: ArtifactName = "pdf"
    revision: int | None = None
    """By default, the latest."""


@dataclass(frozen=True)
class Link:
    url: str
    path: str
    expires_at: datetime


@dataclass(frozen=True)
class Problem:
    """RFC 9457 problem details."""

    title: str
    status: int
    detail: str
    reason: str | None = None
    job_id: str | None = None
    """The id that an upload which was put off will have."""
    type: str = "about:blank"
