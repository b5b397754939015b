"""The one kind of message on the work topics."""

from datetime import datetime

from msgspec import Struct

from pageline.documents.model import Recipe
from pageline.jobs.model import Erase, Lane, Referral, Stage


class Task(Struct, frozen=True):
    merchant: str
    job_id: str
    upload: int
    epoch: int
    lane: Lane
    stage: Stage
    recipe: Recipe
    source_sha256: str
    sent_at: datetime
    page_count: int | None = None
    first_page: int = 0
    last_page: int = 0
    attempt: int = 1
    keep_pages: bool = False
    approved_epoch: int | None = None
    megapixels: int = 0
    referral: Referral | None = None
    is_record: bool = False
    brand: str | None = None
    revision: int = 1
    """The number that the result will have."""
    erase: Erase = Erase.TEMPORARY
    source_bytes: int = 0
