from datetime import datetime

import msgspec


class Subject(msgspec.Struct, frozen=True):
    """What a report says about the job that it belongs to."""

    merchant: str
    job_id: str
    revision: int
    source_sha256: str
    received_at: datetime
    referral_id: str | None = None
    period: str | None = None
    source_pages: int = 0
    metadata: dict[str, str] = {}


class Rendered(msgspec.Struct):
    pdf: bytes
    text: bytes
    """UTF-8, for search indexers. It has no page breaks, and no line breaks made by layout."""
    page_count: int
