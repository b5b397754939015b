"""Rules that a whole job must pass before it is published."""

from collections.abc import Iterable

from pageline.documents.model import Page
from pageline.errors import Reason, ReviewError


def validate_pages(pages: Iterable[Page], page_count: int) -> None:
    """Raise ReviewError unless the pages are exactly 1 to `page_count`, in order."""
    seen = 0
    for seen, page in enumerate(pages, 1):
        if page.number != seen:
            raise ReviewError(Reason.PAGES_MISSING, f"page {page.number} is in place {seen}")
    if seen != page_count:
        raise ReviewError(Reason.PAGES_MISSING, f"{seen} pages were read, not {page_count}")
