"""What a merchant sends and sees of a batch."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pageline.errors import Reason


@dataclass(frozen=True)
class Member:
    row: int
    """The sender's own number for it, such as its line in a manifest."""
    referral_id: str | None = None
    sha256: str | None = None
    refusal: Reason | None = None
    """Why the sender cannot send this row. It counts as rejected."""


@dataclass(frozen=True)
class BatchRequest:
    period: str
    members: list[Member]


@dataclass(frozen=True)
class Straggler:
    row: int
    referral_id: str | None
    job_id: str | None
    waiting_for: str
    """upload, cleanup, or the stage that has the job."""


@dataclass(frozen=True)
class BatchStatus:
    batch_id: str
    merchant: str
    period: str
    state: Literal["open", "closed"]
    expected: int
    archived: int
    duplicate: int
    rejected: int
    failed: int
    pending: int
    sealed_at: datetime
    closed_at: datetime | None
    waiting_for: list[str]
    """Why the batch is still open, in words."""
    stragglers: list[Straggler]
    """The first hundred."""


@dataclass(frozen=True)
class SealedBatch(BatchStatus):
    to_upload: list[int]
    """The rows whose files Pageline does not have yet."""
