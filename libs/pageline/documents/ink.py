"""Find print by its shape alone, so that what an engine passes over is still noticed."""

import functools
import math
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pageline.documents.quads import Box

_THUMBNAIL_PIXELS = 0.6e6
_CONTRAST = 25
_MURKY_CONTRAST = 6
_STATIC_COVER = 0.15
_LIGHTEST_STATIC = 215
_SMALLEST_STATIC = 200
_RULE_LENGTH = 45
_WORD_GAP = 11
_ROW_GAP = 23
_ROW_HEIGHTS = range(6, 45)
_SHORTEST_WORD = 2.5
_SHORTEST_ROW = 5
_SHORTEST_MURKY_ROW = 12

Pixels = NDArray[np.uint8]

# Every core already has a page of its own.
cv2.setNumThreads(1)


class Ink:
    """A thumbnail of a page, and the marks on it that are darker than their surroundings."""

    def __init__(self, grey: Image.Image) -> None:
        # A long receipt has no larger print than a short one.
        pixels = min(grey.width * grey.height, 2 * min(grey.size) ** 2)
        self.factor = max(1, round(math.sqrt(pixels / _THUMBNAIL_PIXELS)))
        self.grey = grey
        self._small = np.asarray(grey.reduce(self.factor))
        self.marks = _above(cv2.subtract(cv2.blur(self._small, (9, 9)), self._small), _CONTRAST)

    @functools.cached_property
    def rows(self) -> list[Box]:
        """Level rows of letter-like marks, in the page's pixels."""
        return self._rows(self.marks)

    @functools.cached_property
    def rows_on_end(self) -> list[Box]:
        """Rows that run down or up the page."""
        swapped = self._rows(np.asarray(cv2.transpose(self.marks)))
        return [Box(top, left, bottom, right) for left, top, right, bottom in swapped]

    def words(self) -> list[Box]:
        """Level runs of letter-like marks, down to a short word."""
        return self._rows(self.marks, _SHORTEST_WORD, _WORD_GAP)

    def _rows(
        self, marks: Pixels, shortest: float = _SHORTEST_ROW, gap: int = _ROW_GAP
    ) -> list[Box]:
        for shape in (1, _RULE_LENGTH), (_RULE_LENGTH, 1):
            marks = marks - _morph(marks, cv2.MORPH_OPEN, shape)
        return [
            self._box(rows, columns)
            for rows, columns in _bars(marks, shortest, gap)
            if _strokes(marks[rows, columns]) >= 1 and _stands_clear(marks, rows, columns)
        ]

    def murky_rows(self) -> list[Box]:
        """Rows that only show from afar, through blur or heavy noise."""
        smooth = cv2.GaussianBlur(self._small, (0, 0), 4, sigmaY=2.5)
        darkness = cv2.subtract(cv2.blur(smooth, (15, 41)), smooth)
        found = []
        for rows, columns in _bars(
            _above(darkness, _MURKY_CONTRAST), _SHORTEST_MURKY_ROW, _ROW_GAP
        ):
            profile = darkness[rows, columns].mean(axis=0)
            # Words come and go along a row. A rule, a fold or a horizon is even.
            uneven = np.abs(np.diff(profile)).mean() > 0.015 * profile.mean()
            height = rows.stop - rows.start
            inside = rows.start > 0 and rows.stop < len(darkness)
            if uneven and inside and height > 8:
                found.append(self._box(rows, columns))
        return found

    def cover(self, box: Box) -> float:
        """The share of a box, in the page's pixels, that is marked."""
        left, top, right, bottom = (max(0, round(edge / self.factor)) for edge in box)
        marks = self.marks[top:bottom, left:right]
        return np.count_nonzero(marks) / max(1, marks.size)

    def is_static(self) -> bool:
        """True for grain that is heavy enough to hide print. A photograph has larger shapes."""
        if min(self._small.shape) < _SMALLEST_STATIC:
            return False
        if self.marks.mean() < _STATIC_COVER or self._small.mean() > _LIGHTEST_STATIC:
            return False
        return bool(cv2.blur(self._small, (7, 7)).std() < 0.4 * self._small.std())

    def _box(self, rows: slice, columns: slice) -> Box:
        edges = columns.start, rows.start, columns.stop, rows.stop
        return Box(*(edge * self.factor for edge in edges))


def _above(darkness: cv2.typing.MatLike, contrast: int) -> Pixels:
    return (darkness > contrast).view(np.uint8)


def _morph(marks: Pixels, operation: int, shape: tuple[int, int]) -> Pixels:
    return np.asarray(cv2.morphologyEx(marks, operation, np.ones(shape, np.uint8)))


def squares(box: Box) -> float:
    """A row's length, in its own heights. One square is about two letters."""
    shorter, longer = sorted((box.right - box.left, box.bottom - box.top))
    return longer / shorter


def _bars(marks: Pixels, shortest: float, gap: int) -> Iterator[tuple[slice, slice]]:
    """Smear marks along their row, and keep the long, solid shapes that this makes."""
    smeared = _morph(_morph(marks, cv2.MORPH_CLOSE, (1, _WORD_GAP)), cv2.MORPH_OPEN, (3, 5))
    smeared = _morph(smeared, cv2.MORPH_CLOSE, (1, gap))
    for outline in cv2.findContours(smeared, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        if height in _ROW_HEIGHTS and width >= shortest * height:
            box = slice(top, top + height), slice(left, left + width)
            if smeared[box].mean() > 0.4:
                yield box


def _strokes(row: Pixels) -> float:
    """How many strokes the middle of a row crosses, for each of its heights."""
    height, width = row.shape
    middle = row[height // 3 : -height // 3]
    return float((middle[:, 1:] > middle[:, :-1]).sum() / len(middle) * height / width)


def _stands_clear(marks: Pixels, rows: slice, columns: slice) -> bool:
    """Print has paper above and below it, and grass or gravel has not."""
    around = marks[max(0, rows.start - 3) : rows.stop + 3, columns]
    return bool(around[[0, 1, -2, -1]].mean() < 0.35 * marks[rows, columns].mean())
