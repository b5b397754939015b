"""What the stages tell the ledger. Any fact may come twice, or out of order."""

from datetime import datetime

from msgspec import Struct

from pageline.batches.model import Counts
from pageline.documents.model import Recipe
from pageline.jobs.events import Receipt
from pageline.jobs.model import (
    Action,
    Artifact,
    FailureClass,
    Lane,
    Referral,
    Source,
    Stage,
    Timing,
)
from pageline.jobs.unions import Branch


class Accepted(Branch, frozen=True):
    upload: int
    lane: Lane
    source: Source
    recipe: Recipe
    correlation_id: str
    offered_at: datetime | None = None
    traceparent: str | None = None
    referral: Referral | None = None
    brand: str | None = None


class Started(Branch, frozen=True):
    pass


class Prepared(Branch, frozen=True):
    first_page: int
    finished: tuple[int, ...]
    forwarded: tuple[int, ...]
    page_megapixels: bytes | None = None


class Recognized(Branch, frozen=True):
    page: int


class Validated(Branch, frozen=True):
    pass


class Stored(Branch, frozen=True):
    artifacts: tuple[Artifact, ...]
    page_count: int | None = None
    """Of a record's report."""
    render_ms: int = 0
    scratch_bytes: int = 0


class Failed(Branch, frozen=True):
    stage: Stage
    first_page: int
    attempt: int
    failure_class: FailureClass
    reason: str
    retry_after_seconds: float | None = None
    detail: str = ""


class Cleaned(Branch, frozen=True):
    objects: int = 0


class Reopened(Branch, frozen=True):
    action: Action
    recipe: Recipe
    brand: str | None = None


class Dismissed(Branch, frozen=True):
    pass


class Answered(Branch, frozen=True):
    receipt: Receipt
    repeated: bool


class Withdrawn(Branch, frozen=True):
    upload: int


class Noted(Branch, frozen=True):
    """For the audit trail alone."""

    action: str
    reason: str | None = None
    sha256: str | None = None
    count: int | None = None


class BatchSealed(Branch, frozen=True):
    batch_id: str
    period: str
    expected: int
    members_sha256: str


class BatchSettled(Branch, frozen=True):
    batch_id: str
    counts: Counts
    outcomes_sha256: str


Result = Prepared | Recognized | Validated | Stored | Failed | Cleaned
"""How a task can end."""

NOT_REPLAYED = (Answered, Noted, Withdrawn)
"""These would be written out again, or pass a hold that has since been lifted."""


class Fact(Struct, frozen=True):
    merchant: str
    job_id: str
    epoch: int
    at: datetime
    body: (
        Accepted
        | Started
        | Result
        | Reopened
        | Dismissed
        | Answered
        | Withdrawn
        | Noted
        | BatchSealed
        | BatchSettled
    )
    timing: Timing | None = None
    actor: str | None = None
    """Who caused it, if not Pageline itself."""
