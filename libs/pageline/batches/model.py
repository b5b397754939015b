from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, Self

from msgspec import Struct

MAX_MEMBERS = 100_000

Ending = Literal["archived", "duplicate", "rejected", "failed"]


class Counts(Struct, frozen=True):
    archived: int = 0
    duplicate: int = 0
    rejected: int = 0
    failed: int = 0

    @classmethod
    def of(cls, endings: Iterable[str | None]) -> Self:
        return cls(**Counter(filter(None, endings)))


class Batch(Struct, frozen=True):
    """Written twice: open when it is sealed, and then closed, with the ledger's signature."""

    merchant: str
    batch_id: str
    period: str
    state: str
    expected: int
    members_sha256: str
    sealed_at: datetime
    closed_at: datetime | None = None
    counts: Counts | None = None
    outcomes_sha256: str | None = None
    audit_sequence: int | None = None
    audit_hash: str | None = None
    signature: str | None = None


class MemberOutcome(Struct, frozen=True, omit_defaults=True):
    row: int
    outcome: Ending
    referral_id: str | None = None
    source_sha256: str | None = None
    job_id: str | None = None
    reason: str | None = None
    original: str | None = None
    """For a duplicate: the job that has the same bytes."""
    epoch: int | None = None
    revision: int | None = None
    archive_sha256: str | None = None


class Proof(Struct, frozen=True):
    batch: Batch
    outcomes: list[MemberOutcome]
