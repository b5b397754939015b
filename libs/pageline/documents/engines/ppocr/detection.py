"""Find the lines of a page."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from pageline.documents.engines.ppocr.networks import Floats, Grey, Network
from pageline.documents.engines.ppocr.scaling import fitting_scale, resize

_TILE_COLUMNS = 1024
_TILE_PIXELS = 640_000
_OVERLAP = 64
_GRID = 64
_IN_LINE = -1.1
_LEAST_CHANCE = 0.45
_LEAST_CONTRAST = 16
_GROWTH = 1.6


def find_lines(detector: Network, page: Grey) -> list[Floats]:
    """Return the four corners of each line, clockwise from its top left."""
    small = resize(page, fitting_scale(page))
    odds = _line_odds(detector, small)
    back = np.divide(page.shape, small.shape)[::-1].astype(np.float32)
    return [corners * back for corners in _outlines(odds, small)]


def warm_detector(detector: Network) -> None:
    """Its buffers grow to fit the largest tile."""
    detector.run(
        np.zeros((math.ceil(_TILE_PIXELS / _TILE_COLUMNS / _GRID) * _GRID, _TILE_COLUMNS), np.uint8)
    )


def _line_odds(detector: Network, page: Grey) -> Floats:
    """Run the detector over tiles, so that its memory does not grow with the page."""
    padded = np.pad(page, [(0, -side % _GRID) for side in page.shape], mode="edge")
    odds = np.full(padded.shape, -np.inf, np.float32)
    across = list(_tiles(padded.shape[1], _TILE_COLUMNS))
    most_rows = _TILE_PIXELS // across[0][0].stop // _GRID * _GRID
    for rows, top in _tiles(padded.shape[0], most_rows):
        for columns, left in across:
            tile = padded[rows, columns]
            if np.ptp(tile) < _LEAST_CONTRAST:
                continue
            blocks = detector.run(tile).reshape(4, 4, tile.shape[0] // 4, -1)
            seen = blocks.transpose(2, 0, 3, 1).reshape(tile.shape)
            if left:
                shared = np.s_[top:, left : left + _OVERLAP // 2]
                seen[shared] = _with_line_ends(seen[shared], odds[rows, columns][shared])
            odds[rows, columns][top:, left:] = seen[top:, left:]
    return odds[: page.shape[0], : page.shape[1]]


def _with_line_ends(seen: Floats, before: Floats) -> Floats:
    """A tile that holds only the end of a line may miss it, though the tile before saw it."""
    found = cv2.dilate((seen > _IN_LINE).astype(np.uint8), np.ones((9, 1), np.uint8))
    return np.where((before > _IN_LINE) & (found == 0), before, seen)


def _tiles(length: int, longest: int) -> Iterator[tuple[slice, int]]:
    """Equal, overlapping spans, each with the margin that the one before it sees better."""
    count = max(1, math.ceil((length - 2 * _OVERLAP) / (longest - 2 * _OVERLAP)))
    size = math.ceil((length + 2 * _OVERLAP * (count - 1)) / count / _GRID) * _GRID
    for index in range(count):
        start = min(index * (size - 2 * _OVERLAP), length - size)
        yield slice(start, start + size), _OVERLAP if index else 0


def _holds_print(odds: Floats, pixels: Grey) -> bool:
    """Given empty paper, the detector imagines lines along its edges."""
    core = odds > _IN_LINE
    chance = (1 / (1 + np.exp(-odds[core]))).mean()
    return bool(chance >= _LEAST_CHANCE and np.ptp(pixels[core]) >= _LEAST_CONTRAST)


def _outlines(odds: Floats, page: Grey) -> Iterator[Floats]:
    cores = (odds > _IN_LINE).astype(np.uint8)
    contours, _ = cv2.findContours(cores, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        if cv2.contourArea(contour, oriented=True) > 0:  # A hole in a core.
            continue
        (x, y), (width, height), angle = cv2.minAreaRect(contour)
        left, top, columns, rows = cv2.boundingRect(contour)
        around = np.s_[top : top + rows, left : left + columns]
        if min(width, height) < 2 or not _holds_print(odds[around], page[around]):
            continue
        turns = round(angle / 90)
        if turns % 2:
            width, height = height, width
        # The detector marks a line's core, shrunk by this measure of its shape.
        margin = _GROWTH * width * height / (width + height)
        box = (x + 0.5, y + 0.5), (width + margin, height + margin), angle - 90 * turns
        yield np.roll(cv2.boxPoints(box), -1, axis=0).astype(np.float32)
