"""A job's state, as the ledger writes it to the job-state topic."""

from datetime import UTC, datetime
from enum import StrEnum

from msgspec import Struct

from pageline.documents.model import Recipe

RECORD = "application/json"
REPORT = "report"
SOURCE = "source"


def now() -> datetime:
    """The time in whole milliseconds, so that a value is the same after a trip through Avro."""
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


class Lane(StrEnum):
    INTERACTIVE = "interactive"
    BATCH = "batch"


class Stage(StrEnum):
    INTAKE = "intake"
    PREPROCESSING = "preprocessing"
    OCR = "ocr"
    VALIDATION = "validation"
    PUBLISHER = "publisher"
    CLEANUP = "cleanup"


WORK_STAGES = tuple(stage for stage in Stage if stage is not Stage.INTAKE)


class State(StrEnum):
    QUEUED = "queued"
    PREPARING = "preparing"
    OCR = "ocr"
    VALIDATING = "validating"
    STORED = "stored"
    READY = "ready"
    REJECTED = "rejected"
    FAILED = "failed"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"

    @property
    def ended(self) -> bool:
        return self in (State.READY, State.REJECTED, State.FAILED) or self.deleted

    @property
    def deleted(self) -> bool:
        return self in (State.WITHDRAWN, State.EXPIRED)


class Erase(StrEnum):
    """What a cleanup deletes. Each includes the one before."""

    TEMPORARY = "temporary"
    SOURCE = "source"
    EVERYTHING = "everything"


class FailureClass(StrEnum):
    TRANSIENT = "transient"
    DELAYED = "delayed"
    TERMINAL = "terminal"
    UNKNOWN = "unknown"


class Action(StrEnum):
    """What an operator can do with a job that has ended."""

    REDRIVE = "redrive"
    RETRY = "retry"
    APPROVE = "approve"
    REPROCESS = "reprocess"
    DISMISS = "dismiss"


class Source(Struct, frozen=True):
    sha256: str
    size: int
    media_type: str

    @property
    def is_record(self) -> bool:
        return self.media_type == RECORD


class Referral(Struct, frozen=True):
    referral_id: str
    period: str


class Artifact(Struct, frozen=True):
    name: str
    media_type: str
    sha256: str
    size: int


class Revision(Struct, frozen=True):
    number: int
    upload: int
    epoch: int
    page_count: int
    recipe_version: str
    artifacts: tuple[Artifact, ...]
    published_at: datetime
    source_sha256: str
    brand: str | None = None
    render_ms: int = 0
    scratch_bytes: int = 0

    def artifact(self, name: str) -> Artifact | None:
        return next((artifact for artifact in self.artifacts if artifact.name == name), None)

    @property
    def archive(self) -> Artifact:
        """The artifact that stands for the revision in the audit trail and in proofs."""
        return self.artifact(REPORT) or self.artifact("pdf") or self.artifacts[0]


class Failure(Struct, frozen=True):
    stage: Stage
    failure_class: FailureClass
    reason: str
    attempts: int
    at: datetime
    next_run_at: datetime | None = None
    detail: str = ""
    original: str | None = None


class Timing(Struct, frozen=True):
    stage: Stage
    wait_ms: int
    work_ms: int


class Step(Struct, frozen=True):
    at: datetime
    epoch: int
    event: str
    stage: Stage | None = None
    reason: str | None = None


class Lease(Struct, frozen=True):
    """A task that has no result yet."""

    stage: Stage
    epoch: int
    first_page: int = 0
    last_page: int = 0
    attempt: int = 1
    due_at: datetime | None = None
    """When the ledger must send the task. None while it is with its stage."""
    sent_clock_ms: int = 0
    resends: int = 0
    keep_pages: bool = False
    upload: int = 0
    """For a cleanup, which may still be owed when the job has a newer upload."""
    erase: Erase = Erase.TEMPORARY


class Progress(Struct, frozen=True):
    page_megapixels: bytes = b""
    finished: bytes = b""
    next_page: int = 1
    """The first page that has not been released."""
    clock_ms: int = 0
    """Runs only while the pipeline can work, so that an outage is not held against a job."""
    leases: tuple[Lease, ...] = ()


class Job(Struct, frozen=True):
    merchant: str
    job_id: str
    upload: int
    epoch: int
    lane: Lane
    state: State
    source: Source
    recipe: Recipe
    correlation_id: str
    accepted_at: datetime
    opened_at: datetime
    started_at: datetime | None = None
    ocr_finished_at: datetime | None = None
    published_at: datetime | None = None
    page_count: int | None = None
    pages_done: int = 0
    redrives: int = 0
    dismissed: bool = False
    approved_epoch: int | None = None
    failure: Failure | None = None
    revisions: tuple[Revision, ...] = ()
    timings: tuple[Timing, ...] = ()
    timeline: tuple[Step, ...] = ()
    progress: Progress = Progress()
    traceparent: str | None = None
    referral: Referral | None = None
    brand: str | None = None
    deleted_upload: int = 0
    """Everything of this upload and the earlier ones is deleted."""
    sourceless_upload: int = 0
    """Of this upload and the earlier ones, only the archives are left."""

    @property
    def key(self) -> tuple[str, str]:
        return self.merchant, self.job_id

    @property
    def latest(self) -> Revision | None:
        """The newest revision, unless it has been deleted."""
        last = self.revisions[-1] if self.revisions else None
        return last if last and last.upload > self.deleted_upload else None

    def keeps(self, upload: int, name: str) -> bool:
        """Whether that upload's source or artifact is still stored."""
        return upload > max(self.deleted_upload, 0 if name == REPORT else self.sourceless_upload)

    @property
    def open(self) -> bool:
        """Whether the ledger still has something to do for this job."""
        return not self.state.ended or bool(self.progress.leases)

    @property
    def pages_left(self) -> int:
        """A job that has not been opened yet counts as one page."""
        return 0 if self.state.ended else (self.page_count or 1) - self.pages_done

    @property
    def stage(self) -> Stage | None:
        """The earliest stage that owes this job work."""
        if self.state.ended:
            return None
        leased = {lease.stage for lease in self.progress.leases} - {Stage.CLEANUP}
        return min(leased, key=WORK_STAGES.index, default=Stage.PREPROCESSING)

    @property
    def dead_letter(self) -> Failure | None:
        """The failure that ended the last epoch, until an operator has dealt with it."""
        return self.failure if self.state.ended and not self.dismissed else None

    @property
    def reason(self) -> str | None:
        ended_badly = self.state in (State.REJECTED, State.FAILED)
        return self.failure.reason if self.failure and ended_badly else None
