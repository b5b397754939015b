"""The entries of the config topic."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field

from pageline.documents.model import Rules
from pageline.jobs.model import now
from pageline.jobs.unions import Branch


class Scope(StrEnum):
    SUBMIT = "submit"
    READ = "read"
    INDEX = "index"
    OPERATE = "operate"


class Merchant(Branch, frozen=True):
    name: str
    languages: tuple[str, ...] = ("eng",)
    engine: str | None = None
    min_confidence: float | None = None
    required_patterns: tuple[str, ...] = ()
    brand: str | None = None
    record_schema: str | None = None
    referral_prefix: str | None = None
    first_period: str | None = None
    last_period: str | None = None
    retention_days: float | None = None
    delete_source: bool = False
    revoked: bool = False

    @property
    def rules(self) -> Rules:
        return Rules(self.min_confidence, self.required_patterns)

    @property
    def key(self) -> str:
        return f"merchant/{self.name}"


class Token(Branch, frozen=True):
    sha256: str
    scopes: tuple[Scope, ...]
    merchant: str | None = None
    indexes: tuple[str, ...] = ()
    """The merchants whose artifacts an index token reads. Empty is all of them."""
    created_at: datetime | None = None
    expires_at: datetime | None = None

    @property
    def live(self) -> bool:
        return self.expires_at is None or now() < self.expires_at

    def may_fetch(self, merchant: str) -> bool:
        """Whether it reads that merchant's published artifacts."""
        if Scope.INDEX in self.scopes:
            return not self.indexes or merchant in self.indexes
        return Scope.READ in self.scopes and merchant == self.merchant

    @property
    def token_id(self) -> str:
        return self.sha256[:12]

    @property
    def key(self) -> str:
        return f"token/{self.sha256}"


class Deployment(Branch, frozen=True):
    """What the topics were made with."""

    store_id: str
    partitions: int

    @property
    def key(self) -> str:
        return "deployment"


class Mode(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    DRAINING = "draining"


class Control(Branch, frozen=True):
    target: str
    """A stage's name, or a partition's number."""
    mode: Mode
    since: datetime
    alert: str | None = None
    """Why Pageline itself paused the stage."""

    @property
    def key(self) -> str:
        return f"control/{self.target}"


class Hold(Branch, frozen=True):
    """While it stands, nothing of the job, or of the whole merchant, is deleted."""

    merchant: str
    job_id: str | None
    held: bool = True

    @property
    def key(self) -> str:
        return f"hold/{self.merchant}/{self.job_id or ''}"


class Webhook(Branch, frozen=True):
    """Names the encrypted object that holds a merchant's URL and secret."""

    merchant: str
    endpoint_id: str | None = None
    """None once it is removed."""
    version: str = ""
    starts: dict[str, int] = field(default_factory=dict)
    """By topic, the first offset in the merchant's partition that this endpoint is told of."""

    @property
    def key(self) -> str:
        return f"webhook/{self.merchant}"


Entry = Webhook | Merchant | Token | Deployment | Control | Hold


class ConfigEntry(Struct, frozen=True):
    body: Entry
