"""The record that intake stores beside a source."""

from msgspec import Struct

from pageline.jobs.facts import Fact


class Admission(Struct, frozen=True):
    """It answers for the job until the ledger has written its state."""

    fact: Fact
    offered_by: str
    metadata: dict[str, str]


ABANDONED = b"null"
"""What the sweeper stores in place of an admission that never came."""
