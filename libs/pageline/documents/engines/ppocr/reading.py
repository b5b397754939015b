"""Read lines at two thirds of the reader's height, and only the doubtful words at all of it.

Cost follows height. At a third, the reader drops accents and shows no doubt.
"""

import bisect
import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np

from pageline.documents.engines.ppocr.alphabet import Alphabet, Choices
from pageline.documents.engines.ppocr.networks import STEP, Grey, load_reader
from pageline.documents.engines.ppocr.packing import read_packed, warm_widths
from pageline.documents.engines.ppocr.strips import HEIGHT, Strip

_LEAD = 1
"""A character is named late, so its middle lies this near the start of its step."""
_CONTEXT = 40
_CLEARANCE = 24
"""Two readings agree on the place of a character to well within this."""
_COARSE_ROWS = 22
"""A line with no more rows of its own than this is too rough to be narrowed further."""
_LINES_AT_ONCE = 128
_FIRM = 0.8
_FIRM_SPACE = 0.95
"""A true space is all but certain, and a false one splits a number."""


class Look(NamedTuple):
    height: int
    narrowing: float


_PLAIN = Look(32, 0.92)
_CLOSE = Look(HEIGHT, 1)


class Mark(NamedTuple):
    character: str
    middle: float
    """In the strip's columns."""
    chance: float
    firm: bool


class _Draft:
    """A line's characters so far, and the spans of its strip that are still in doubt."""

    def __init__(self, strip: Strip) -> None:
        self.strip = strip
        self.marks: list[Mark] = []
        self.doubts = [(-math.inf, math.inf)]
        self.columns = np.arange(strip.width)

    @property
    def cost(self) -> float:
        return len(self.columns) * self.strip.narrowing

    def width(self, look: Look) -> int:
        share = look.narrowing if self.strip.rows > _COARSE_ROWS else 1
        return min(len(self.columns), STEP * math.ceil(self.cost * share / STEP))

    def pixels(self, look: Look) -> Grey:
        """The spans in doubt, side by side."""
        spans = self.strip.pixels.take(self.columns, axis=1)
        size = self.width(look), look.height
        return np.asarray(cv2.resize(spans, size, interpolation=cv2.INTER_AREA))

    def revise(self, marks: list[Mark]) -> None:
        """Put a new reading of the spans in doubt in place of the old one."""
        for left, right in self.doubts:
            self.marks = [
                *(mark for mark in self.marks if mark.middle < left),
                _space_at(left),
                *_trimmed([mark for mark in marks if left < mark.middle < right]),
                _space_at(right),
                *(mark for mark in self.marks if mark.middle > right),
            ]
        self.doubts = _doubtful_spans(self.marks)
        wanted = np.zeros(self.strip.width, bool)
        for left, right in self.doubts:
            wanted[int(max(0, left - _CONTEXT)) : int(min(len(wanted), right + _CONTEXT))] = True
        self.columns = np.flatnonzero(wanted)


class LineReader:
    def __init__(self, *, han: bool) -> None:
        self._network, layer = load_reader()
        self._alphabet = Alphabet(layer, han=han)
        self._han = han

    def read(self, strips: list[Strip]) -> list[list[Mark]]:
        drafts = [_Draft(strip) for strip in strips]
        # The strokes of Chinese need the full height.
        if self._han:
            self._look(drafts, _CLOSE)
        else:
            self._look(drafts, _PLAIN)
            self._look([draft for draft in drafts if draft.doubts], _CLOSE)
        return [[mark for mark in draft.marks if mark.character] for draft in drafts]

    def warm_up(self) -> None:
        for look in _CLOSE, _PLAIN:
            warm_widths(self._network, look.height)

    def _look(self, drafts: list[_Draft], look: Look) -> None:
        # Trying the rare characters costs about as much for many lines as for one.
        for first in range(0, len(drafts), _LINES_AT_ONCE):
            batch = drafts[first : first + _LINES_AT_ONCE]
            features = read_packed(self._network, [draft.pixels(look) for draft in batch])
            choices = self._alphabet.choose(np.concatenate(features))
            ends = np.cumsum([len(steps) for steps in features])
            for draft, start, end in zip(batch, [0, *ends], ends, strict=False):
                own = Choices._make(values[start:end] for values in choices)
                draft.revise(self._marks(own, draft, look))

    def _marks(self, choices: Choices, draft: _Draft, look: Look) -> list[Mark]:
        """Collapse each run of like steps."""
        indices, chances, firmness = choices
        starts = np.flatnonzero(np.diff(indices, prepend=-1))
        characters = [self._alphabet.characters[index] for index in indices[starts]]
        middles = (starts + np.append(starts[1:], len(indices)) - 1) / 2 * STEP + _LEAD
        count = len(draft.columns)
        places = np.interp(middles * count / draft.width(look), np.arange(count), draft.columns)
        best = np.maximum.reduceat(chances, starts)
        firm = np.minimum.reduceat(firmness, starts) >= _FIRM
        firm &= (best >= _FIRM_SPACE) | (np.array(characters) != " ")
        return list(map(Mark, characters, places.tolist(), best.tolist(), firm.tolist()))


def _space_at(place: float) -> Mark:
    return Mark(" ", place, 1, firm=True)


def _letter_places(marks: list[Mark]) -> list[float]:
    return [mark.middle for mark in marks if mark.character.strip()]


def _trimmed(marks: list[Mark]) -> list[Mark]:
    """Without the spaces at either end."""
    letters = _letter_places(marks) or [math.inf]
    return [
        mark
        for mark in marks
        if not mark.character.isspace() or letters[0] < mark.middle < letters[-1]
    ]


def _doubtful_spans(marks: list[Mark]) -> list[tuple[float, float]]:
    """Around each run of words that hold a doubt, from one firm space to another."""
    spans: list[tuple[float, float]] = []
    left, doubtful = -math.inf, False
    for mark in itertools.chain(marks, [_space_at(math.inf)]):
        if not mark.firm:
            doubtful = True
        elif mark.character.isspace():
            if doubtful:
                joined = spans and left - spans[-1][1] < 2 * _CONTEXT
                spans.append((spans.pop()[0] if joined else left, mark.middle))
            left, doubtful = mark.middle, False
    # A space may be named anywhere in its gap, so the cuts go by the letters on either side.
    letters = [-math.inf, *_letter_places(marks), math.inf]
    cuts = []
    for left, right in spans:
        first, last = bisect.bisect_right(letters, left), bisect.bisect_left(letters, right)
        before, after = letters[first - 1], letters[last]
        cuts.append(
            (
                before + min(_CLEARANCE, (letters[first] - before) / 2),
                after - min(_CLEARANCE, (after - letters[last - 1]) / 2),
            )
        )
    return cuts
