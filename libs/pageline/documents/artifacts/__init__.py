"""What a finished job publishes. docs/artifacts.md describes the formats."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from pageline.documents.model import Page

MEDIA_TYPES: dict[str, str] = {
    "text": "text/plain; charset=utf-8",
    "words": "application/json",
    "pdf": "application/pdf",
}


def read_pages(pages_file: Path) -> Iterator[Page]:
    """Stream a file that holds one JSON-encoded page a line."""
    with pages_file.open("rb") as lines:
        yield from map(msgspec.json.Decoder(Page).decode, lines)
