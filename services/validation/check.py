"""What the validation service runs in its child process."""

from pathlib import Path

from pageline.documents.artifacts import read_pages
from pageline.documents.model import Rules
from pageline.documents.validation import validate_pages


def check_pages(pages_file: Path, page_count: int, rules: Rules) -> None:
    validate_pages(read_pages(pages_file), page_count, rules)
