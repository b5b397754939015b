from datetime import datetime

from msgspec import Struct

OPERATORS = "_operators"
"""The chain of what concerns no one merchant. No merchant can have this name."""
PAGELINE = "pageline"
"""The actor of what the pipeline does by itself."""


class AuditRecord(Struct, frozen=True, omit_defaults=True):
    merchant: str
    at: datetime
    action: str
    actor: str
    job_id: str | None = None
    batch_id: str | None = None
    epoch: int | None = None
    reason: str | None = None
    sha256: str | None = None
    count: int | None = None
    sequence: int = 0
    previous: str = ""
    hash: str = ""
    signature: str | None = None


class Head(Struct, frozen=True):
    """The last line of an export: at this time, the chain ended here."""

    merchant: str
    head: int
    hash: str
    at: datetime
    signature: str = ""
