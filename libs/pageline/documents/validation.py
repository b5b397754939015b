"""Rules that a whole job must pass before it is published."""

import re
from collections.abc import Iterable

from pageline.documents.model import Page, Rules
from pageline.errors import Reason, ReviewError

_MOST_UNREAD = 0.25
_PAGES_NAMED = 10
_CARRIED_CHARACTERS = 2000
"""How far back into earlier pages a match may begin."""
_NO_RULES = Rules()


def validate_pages(pages: Iterable[Page], page_count: int, rules: Rules = _NO_RULES) -> None:
    """Raise ReviewError unless the pages are 1 to `page_count`, legible, and within the rules.

    Holds one page at a time. The error's detail has numbers only: no text, and no pattern.
    """
    unread: dict[int, float] = {}
    doubtful: dict[int, float] = {}
    patterns = _PatternSearch(rules.required_patterns)
    seen = 0
    for seen, page in enumerate(pages, 1):
        if page.number != seen:
            raise ReviewError(Reason.PAGES_MISSING, f"page {page.number} is in place {seen}")
        if page.unread > _MOST_UNREAD:
            unread[seen] = page.unread
        if rules.min_confidence and (confidence := _confidence(page)) < rules.min_confidence:
            doubtful[seen] = confidence
        patterns.feed(page)
    if seen != page_count:
        raise ReviewError(Reason.PAGES_MISSING, f"{seen} pages were read, not {page_count}")
    if unread:
        raise ReviewError(
            Reason.UNREADABLE,
            f"print could not be read on {_name_pages(unread, '.0%')}:"
            " check the scan and the job's languages",
        )
    if doubtful:
        raise ReviewError(
            Reason.LOW_CONFIDENCE,
            f"confidence is under {rules.min_confidence} on {_name_pages(doubtful, '.3f')}",
        )
    if patterns.missing:
        places = ", ".join(map(str, patterns.missing))
        raise ReviewError(
            Reason.PATTERN_MISSING,
            f"no match for required pattern {places} of {len(rules.required_patterns)}",
        )


def _confidence(page: Page) -> float:
    """The mean over recognised characters, so that typed text cannot hide a bad scan beside it."""
    words = [word for line in page.lines for word in line if not word.typed]
    characters = sum(len(word.text) for word in words)
    return sum(word.confidence * len(word.text) for word in words) / characters if characters else 1


def _name_pages(figures: dict[int, float], style: str) -> str:
    named = [f"{number} ({figure:{style}})" for number, figure in figures.items()][:_PAGES_NAMED]
    rest = f" and {len(figures) - len(named)} more" if len(figures) > len(named) else ""
    return f"{'pages' if len(figures) > 1 else 'page'} {', '.join(named)}{rest}"


class _PatternSearch:
    """Looks for patterns in a text that arrives page by page."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        self.missing = {
            place: re.compile(pattern, re.MULTILINE) for place, pattern in enumerate(patterns, 1)
        }
        self._text = ""
        self._start = 0

    def feed(self, page: Page) -> None:
        if not self.missing or not page.lines:
            return
        if len(self._text) > _CARRIED_CHARACTERS:
            # The search starts past the cut, which would pass for the start of a line or a word.
            self._text, self._start = self._text[-_CARRIED_CHARACTERS:], 1
        self._text += "".join(" ".join(word.text for word in line) + "\n" for line in page.lines)
        text = self._text[:-1]
        # A break may stand for a space, and a hyphen before it may or may not be spelling.
        readings = {text} | {
            text.replace("-\n", hyphen).replace("\n", " ") for hyphen in ("- ", "-", "")
        }
        self.missing = {
            place: pattern
            for place, pattern in self.missing.items()
            if not any(pattern.search(reading, self._start) for reading in readings)
        }
