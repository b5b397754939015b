"""The plain text artifact."""

import re
from collections.abc import Iterable
from pathlib import Path

from pageline.documents.model import Page, Word

# Left in a word, these would read as the end of a line or of a page.
BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def word_text(word: Word) -> str:
    return BREAKS.sub(" ", word.text).strip()


def write_text(pages: Iterable[Page], target: Path) -> None:
    with target.open("w", encoding="utf-8", newline="") as file:
        for index, page in enumerate(pages):
            if index:
                file.write("\f")
            for line in page.lines:
                if text := " ".join(filter(None, map(word_text, line))):
                    file.write(text + "\n")
