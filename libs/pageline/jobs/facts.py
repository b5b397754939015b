"""What the stages tell the ledger. Any fact may come twice, or out of order."""

from datetime import datetime

from msgspec import Struct

from pageline.documents.model import Recipe
from pageline.jobs.events import Receipt
from pageline.jobs.model import Action, Artifact, FailureClass, Lane, Source, Stage, Timing
from pageline.jobs.unions import Branch


class Accepted(Branch, frozen=True):
    upload: int
    lane: Lane
    source: Source
    recipe: Recipe
    correlation_id: str
    offered_at: datetime | None = None
    traceparent: str | None = None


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


class Failed(Branch, frozen=True):
    stage: Stage
    first_page: int
    attempt: int
    failure_class: FailureClass
    reason: str
    retry_after_seconds: float | None = None
    detail: str = ""


class Cleaned(Branch, frozen=True):
    pass


class Reopened(Branch, frozen=True):
    action: Action
    recipe: Recipe


class Dismissed(Branch, frozen=True):
    pass


class Answered(Branch, frozen=True):
    receipt: Receipt
    repeated: bool


Result = Prepared | Recognized | Validated | Stored | Failed | Cleaned
"""How a task can end."""


class Fact(Struct, frozen=True):
    merchant: str
    job_id: str
    epoch: int
    at: datetime
    body: Accepted | Started | Result | Reopened | Dismissed | Answered
    timing: Timing | None = None
