"""The words artifact: every word with its place on the page."""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

import msgspec

from pageline.documents.artifacts.text import word_text
from pageline.documents.model import Page, Word

VERSION = 1


def write_words(pages: Iterable[Page], target: Path) -> None:
    with target.open("wb") as file:
        file.write(b'{"version":%d,"pages":[' % VERSION)
        for index, page in enumerate(pages):
            file.write(b",\n" if index else b"\n")
            file.write(msgspec.json.encode(_page(page)))
        file.write(b"\n]}\n")


def _page(page: Page) -> dict[str, object]:
    lines = [kept for line in page.lines if (kept := [word for word in line if word_text(word)])]
    confidences = [word.confidence for line in lines for word in line]
    return {
        "number": page.number,
        "width": round(page.width, 2),
        "height": round(page.height, 2),
        "origin": page.origin,
        "confidence": round(fmean(confidences), 3) if confidences else None,
        "lines": [{"words": [_word(word) for word in line]} for line in lines],
    }


def _word(word: Word) -> dict[str, object]:
    # Several times faster than round(value, 2), which was most of this artifact's cost.
    quad = [(value * 100 + 0.5) // 1 / 100 for value in word.quad]
    xs, ys = quad[::2], quad[1::2]
    return {
        "text": word_text(word),
        "box": (min(xs), min(ys), max(xs), max(ys)),
        "quad": quad,
        "confidence": round(word.confidence, 3),
    }
