"""Find the lines of a page."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from pageline.documents.engines.ppocr.networks import Floats, Grey, Network

_PAGE_PIXELS = 0.8e6
_LEAST_SCALE = 0.28
_MOST_SCALE = 1.5
_TILE = 1280
_OVERLAP = 64
_GRID = 32
_IN_LINE = 0.25
_LEAST_SCORE = 0.45
_GROWTH = 1.6


def find_lines(detector: Network, page: Grey) -> list[Floats]:
    """Return the four corners of each line, clockwise from its top left."""
    scale = min(_MOST_SCALE, max(_LEAST_SCALE, math.sqrt(_PAGE_PIXELS / page.size)))
    small = _resize(page, scale)
    chances = _chances(detector, small)
    back = np.divide(page.shape, small.shape)[::-1].astype(np.float32)
    return [corners * back for corners in _outlines(chances)]


def _resize(page: Grey, scale: float) -> Grey:
    rows, columns = (max(1, round(side * scale)) for side in page.shape)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(page, (columns, rows), interpolation=method))


def _chances(detector: Network, page: Grey) -> Floats:
    """Run the detector over tiles, so that its memory does not grow with the page."""
    padded = np.pad(page, [(0, -side % _GRID) for side in page.shape], mode="edge")
    chances = np.empty(padded.shape, np.float32)
    for rows, top in _tiles(padded.shape[0]):
        for columns, left in _tiles(padded.shape[1]):
            chances[rows, columns][top:, left:] = detector.run(padded[rows, columns])[
                0, top:, left:
            ]
    return chances[: page.shape[0], : page.shape[1]]


def _tiles(length: int) -> Iterator[tuple[slice, int]]:
    """Equal, overlapping spans, each with the margin that the one before it sees better."""
    count = max(1, math.ceil((length - 2 * _OVERLAP) / (_TILE - 2 * _OVERLAP)))
    size = math.ceil((length + 2 * _OVERLAP * (count - 1)) / count / _GRID) * _GRID
    for index in range(count):
        start = min(index * (size - 2 * _OVERLAP), length - size)
        yield slice(start, start + size), _OVERLAP if index else 0


def _outlines(chances: Floats) -> Iterator[Floats]:
    cores = (chances > _IN_LINE).astype(np.uint8)
    contours, _ = cv2.findContours(cores, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        (x, y), (width, height), angle = cv2.minAreaRect(contour)
        left, top, columns, rows = cv2.boundingRect(contour)
        around = np.s_[top : top + rows, left : left + columns]
        if min(width, height) < 2 or chances[around][cores[around] > 0].mean() < _LEAST_SCORE:
            continue
        turns = round(angle / 90)
        if turns % 2:
            width, height = height, width
        # The detector marks a line's core, shrunk by this measure of its shape.
        margin = _GROWTH * width * height / (width + height)
        box = (x + 0.5, y + 0.5), (width + margin, height + margin), angle - 90 * turns
        yield np.roll(cv2.boxPoints(box), -1, axis=0).astype(np.float32)
