"""Weigh what an engine read against the print that is on the page.

Print is measured in squares: the length of a line, divided by its height. One is about two letters.
"""

import math
import statistics
from typing import NamedTuple

import numpy as np

from pageline.documents.ink import Ink
from pageline.documents.model import Line, Word
from pageline.documents.quads import Box, bounds, thickness

_SHORTEST_LINE = 5
"""Signatures, logos and specks make shorter lines than this."""
_STRAY_MARKS = 24
"""A stamp or a scrawled note comes to less than this."""
_LEAST_PRINT = 12
_SURE_ALONE = 0.85
_NARROW_SHARE = 0.35
_NARROW_WEIGHT = 0.4
"""Narrow lines on a page that is partly read are mostly entries by hand, labels and small print."""
_SURE_LABEL = 0.75
_FEWEST_LABELS = 3
_MANY_LABELS = 100
_CELLS = frozenset("0123456789Oo")
_LIKELY_CELL = 0.3
_THINNEST = 8
_LEAST_COVER = 0.04
_WIDEST_LETTER = 1.3
_FEWEST_MURKY_ROWS = 3
_LOOK_ALIKES = frozenset("ABCEHIKMNOPTXYZ")
"""What Greek and Cyrillic capitals become when they are read as Latin."""


class Trust(NamedTuple):
    """What an engine's confidence means."""

    keep: float
    """A line under this is left out of the text."""
    sure: float
    """A line under this counts as print that was not read."""
    shortest: float = _SHORTEST_LINE
    """On a page that is partly read, shorter lines than this are not held against it."""
    imagines: bool = False
    """True if it finds lines where there are none, so that some row of ink must bear it out."""
    label_odds: float = 1
    """How far missed words must outweigh read ones to fail a page that is mostly figures."""


TRUST = {
    "ppocr": Trust(keep=0.6, sure=0.8),
    # Tesseract doubts much that it gets right, and sees short lines in rules and pictures.
    "tesseract": Trust(keep=0.4, sure=0.55, shortest=12, imagines=True, label_odds=2),
}


class Tally(NamedTuple):
    read: float
    unread: float

    @property
    def unread_share(self) -> float:
        allowed = min(_STRAY_MARKS, _LEAST_PRINT + self.read)
        return self.unread / (self.read + self.unread) if self.unread > allowed else 0


class _Missed(NamedTuple):
    squares: float
    pixels: float


def confidence(line: Line) -> float:
    letters = sum(len(word.text) for word in line)
    return sum(word.confidence * len(word.text) for word in line) / max(1, letters)


def tally(lines: list[Line], ink: Ink, trust: Trust) -> Tally:
    sure: list[Word] = []
    doubted = []
    for line in lines:
        if confidence(line) >= trust.sure and not _is_disguised(line):
            sure.extend(filter(_is_whole, line))
        else:
            doubted.append(line)
    read = sum(_length(word) / max(1, thickness(word.quad)) for word in sure)
    if trust.imagines and not ink.rows:
        doubted = []
    usual = statistics.median([thickness(word.quad) for word in sure] or [math.inf])
    # Either view may miss print that the other shows, and mostly they show the same.
    views = (
        [_measure(line, usual) for line in doubted if _could_be_print(line, ink)],
        _uncovered(ink.rows, sure),
    )
    unread = max(_total(view, _SHORTEST_LINE) for view in views)
    if unread < 2 * read:
        narrow = _NARROW_SHARE * ink.grey.width
        unread = max(_total(view, trust.shortest, narrow) for view in views)
    if read + unread < 2 * _STRAY_MARKS:
        if len(rows := ink.murky_rows()) >= _FEWEST_MURKY_ROWS:
            unread = max(unread, _total(_uncovered(rows, sure), 0))
        if ink.is_static():
            unread += 2 * _STRAY_MARKS
    found = Tally(read, unread)
    if found.unread_share < 0.5 and len(lines) >= _FEWEST_LABELS:
        return _tally_labels(sure, ink, trust) or found
    return found


def _tally_labels(sure: list[Word], ink: Ink, trust: Trust) -> Tally | None:
    """Figures read alike in every script, so they must not vouch for the labels beside them."""
    sure = [word for word in sure if word.confidence >= _SURE_LABEL]
    spelled = [word for word in sure if sum(map(str.isalpha, word.text)) >= 3]
    read = sum(_length(word) / max(1, thickness(word.quad)) for word in spelled)
    if read > _MANY_LABELS:
        return None
    missed = _uncovered(ink.words(), sure)
    unread = _total(missed, 0)
    if len(missed) < _FEWEST_LABELS or unread < trust.label_odds * read:
        return None
    # So many words together are no stray mark, however short they are.
    return Tally(read, max(unread, _STRAY_MARKS + 1))


def without_junk(lines: list[Line], trust: Trust) -> list[Line]:
    """Drop what the engine made of specks, pictures, logos and signatures."""
    sure = [line for line in lines if confidence(line) >= trust.sure]
    figures = [word for line in sure for word in line if any(map(str.isdigit, word.text))]
    if not any(len(word.text) > 3 for line in sure for word in line):
        return [
            line for line in lines if confidence(line) >= _SURE_ALONE or _is_cell(line, figures)
        ]
    tallest = 1.5 * statistics.median(map(_height, sure))
    return [
        line
        for line in lines
        if confidence(line) >= (trust.sure if _height(line) > tallest else trust.keep)
        or _is_cell(line, figures)
    ]


def _is_cell(line: Line, figures: list[Word]) -> bool:
    """Alone, 0 is about as likely as O. Leaving one out would shift the rest of its row."""
    if len(line) != 1 or line[0].text not in _CELLS or line[0].confidence < _LIKELY_CELL:
        return False
    cell = bounds(line[0].quad)
    middle, height = (cell.top + cell.bottom) / 2, cell.bottom - cell.top
    return any(
        box.top < middle < box.bottom and 0.5 < height / max(1, box.bottom - box.top) < 1.5
        for box in (bounds(word.quad) for word in figures if word is not line[0])
    )


def _could_be_print(line: Line, ink: Ink) -> bool:
    """False for a dotted rule, which is too thin, and for a shadow, which has no marks."""
    cover = max(ink.cover(bounds(word.quad)) for word in line)
    return _height(line) > _THINNEST * ink.factor and cover > _LEAST_COVER


def _is_disguised(line: Line) -> bool:
    """About 70% of English capitals are look-alikes, and those are read with more confidence."""
    letters = [letter for word in line for letter in word.text if letter.isalpha()]
    alike = sum(letter in _LOOK_ALIKES for letter in letters)
    return len(letters) >= 14 and alike > 0.88 * len(letters) and confidence(line) < 0.9


def _length(word: Word) -> float:
    return math.dist(word.quad[0:2], word.quad[2:4])


def _total(missed: list[_Missed], shortest: float, narrow: float = 0) -> float:
    return sum(
        squares * (_NARROW_WEIGHT if pixels < narrow else 1)
        for squares, pixels in missed
        if squares >= shortest
    )


def _measure(line: Line, usual_height: float) -> _Missed:
    """Marks above and below make a line of Arabic or Thai tall, and it holds no less for that."""
    height = _height(line)
    if usual_height < height < 2 * usual_height:
        height = usual_height
    length = sum(map(_length, line))
    return _Missed(length / height, length)


def _height(line: Line) -> float:
    return max(1, *(thickness(word.quad) for word in line))


def _is_whole(word: Word) -> bool:
    """False where letters were skipped, or where Tesseract read a word that stands on end."""
    shape = _length(word) / max(1, thickness(word.quad))
    return shape <= _WIDEST_LETTER * len(word.text) and (shape >= 0.8 or len(word.text) < 3)


def _uncovered(rows: list[Box], words: list[Word]) -> list[_Missed]:
    """The rows that the words mostly miss."""
    left, top, right, bottom = np.array([bounds(word.quad) for word in words]).reshape(-1, 4).T
    missed = []
    for row in rows:
        width, height = row.right - row.left, row.bottom - row.top
        level = np.minimum(bottom, row.bottom) - np.maximum(top, row.top) > height / 4
        covered = (np.minimum(right, row.right) - np.maximum(left, row.left))[level].clip(0).sum()
        if covered < width / 2:
            # An engine's line boxes are taller than the ink in them.
            missed.append(_Missed(0.7 * (width - covered) / height, width))
    return missed
