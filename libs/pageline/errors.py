"""Reason codes, and errors named for the reaction they ask for.

An error's message is fixed wording plus numbers. It never quotes a document, a file name or a
parser's own message, because it reaches logs and API answers.
"""

from enum import StrEnum


class Reason(StrEnum):
    """Why a job or an intake event did not end ready. Readers must expect new codes."""

    EMPTY = "empty"
    TOO_LARGE = "too_large"
    UNSUPPORTED_TYPE = "unsupported_type"
    CHECKSUM_MISMATCH = "checksum_mismatch"
    MALFORMED_EVENT = "malformed_event"
    INVALID_IDENTIFIER = "invalid_identifier"
    INVALID_METADATA = "invalid_metadata"
    UNKNOWN_MERCHANT = "unknown_merchant"
    MERCHANT_REVOKED = "merchant_revoked"
    FOREIGN_OBJECT = "foreign_object"
    OBJECT_MISSING = "object_missing"
    OBJECT_UNREADABLE = "object_unreadable"
    CONFLICT = "conflict"
    LEGAL_HOLD = "legal_hold"
    INVALID_BRAND = "invalid_brand"

    ENCRYPTED = "encrypted"
    MALFORMED = "malformed"
    TOO_MANY_PAGES = "too_many_pages"
    PAGE_TOO_LARGE = "page_too_large"
    INVALID_RECORD = "invalid_record"

    DUPLICATE = "duplicate"
    NOT_OWNER = "not_owner"
    PERIOD_NOT_ALLOWED = "period_not_allowed"

    UNREADABLE = "unreadable"
    LOW_CONFIDENCE = "low_confidence"
    PATTERN_MISSING = "pattern_missing"
    TEMPLATE_ERROR = "template_error"

    PAGES_MISSING = "pages_missing"
    OBJECT_DAMAGED = "object_damaged"
    ENGINE_UNAVAILABLE = "engine_unavailable"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"
    DEADLINE_EXCEEDED = "deadline_exceeded"
    INTERNAL_ERROR = "internal_error"


class JobError(Exception):
    """Something stopped one job. The subclass says what should happen next."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


class RejectError(JobError):
    """The input is at fault. Trying again cannot help."""


class RetryError(JobError):
    """The fault may pass. Try again, a limited number of times."""


class ReviewError(JobError):
    """A person must look at this job."""


class OutageError(Exception):
    """The store, broker or registry is unavailable. No job is at fault, so spend no attempt."""


class SetupError(Exception):
    """A service or command cannot start. The message says how to fix it."""


class ApiError(Exception):
    """The HTTP API refused a request or, with status 0, could not be reached."""

    def __init__(
        self,
        detail: str,
        status: int,
        reason: str | None = None,
        retry_after: float = 0.5,
        job_id: str | None = None,
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.reason = reason
        self.retry_after = retry_after
        self.job_id = job_id

    @property
    def refusal(self) -> str | None:
        """The reason, if the fault lies with the file that was sent."""
        return self.reason if self.status in (400, 409, 413, 415, 422) else None
