"""What one run does."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    jobs: int = 1000
    faults: int = 100
    brokers: int = 1
    only: tuple[str, ...] = ()
    """The kinds of fault to draw from. Empty means all."""
    sabotage: str = ""
    bad_files: bool = True
    outage_seconds: float = 5
    deadline_seconds: float = 7200
    silence_seconds: float = 86400
    """Longer than any run, or the ledger's resends would hide a stage that loses tasks."""
    patience_seconds: float = 180
    """What has not moved for this long is stuck."""
