"""The entries of the config topic."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from pageline.documents.model import Rules
from pageline.jobs.unions import Branch


class Scope(StrEnum):
    SUBMIT = "submit"
    READ = "read"
    OPERATE = "operate"


class Merchant(Branch, frozen=True):
    name: str
    languages: tuple[str, ...] = ("eng",)
    engine: str | None = None
    min_confidence: float | None = None
    required_patterns: tuple[str, ...] = ()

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


Entry = Merchant | Token | Deployment | Control


class ConfigEntry(Struct, frozen=True):
    body: Entry
