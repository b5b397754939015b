"""Set lines side by side, so that the reader runs a few times a page and at few widths.

A change of width costs the reader as much as several words do.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pageline.documents.engines.ppocr.masking import MOST_LINES
from pageline.documents.engines.ppocr.networks import STEP, Floats, Grey, Network
from pageline.documents.pixels import WHITE

_WIDTHS = range(128, 2048 + 1, 128)
_GAP = 16
_OVERLAP = 96


def read_packed(network: Network, lines: Sequence[Grey]) -> list[Floats]:
    """The features of each line. All have one height. A very wide one goes in overlapping parts."""
    parts = [(number, *part) for number, line in enumerate(lines) for part in _parts(line)]
    read: dict[int, Floats] = {}
    for row in _rows([_room(pixels) for _, pixels, _ in parts]):
        read.update(zip(row, _read_row(network, [parts[at][1] for at in row]), strict=True))
    features: list[list[Floats]] = [[] for _ in lines]
    for at, (number, _, kept) in enumerate(parts):
        features[number].append(read[at][kept])
    return [np.concatenate(own) for own in features]


def warm_widths(network: Network, height: int) -> None:
    """The first run of each shape compiles its kernels. The widest also sizes the buffers."""
    for width in reversed(_WIDTHS):
        _read_row(network, [np.zeros((height, width - _GAP), np.uint8)])


def _parts(line: Grey) -> Iterator[tuple[Grey, slice]]:
    """Each with the steps that it sees better than its neighbours do."""
    widest, margin = _WIDTHS[-1] - _GAP, _OVERLAP // STEP
    starts = range(0, max(1, line.shape[1] - 2 * _OVERLAP), widest - 2 * _OVERLAP)
    for start in starts:
        kept = slice(margin if start else 0, None if start == starts[-1] else -margin)
        yield line[:, start : start + widest], kept


def _steps(pixels: Grey) -> int:
    return math.ceil(int(pixels.shape[1]) / STEP)


def _room(pixels: Grey) -> int:
    return STEP * _steps(pixels) + _GAP


def _rows(rooms: Sequence[int]) -> list[list[int]]:
    """The widest first, each into the first row with room. Rows of like width come together."""
    rows: list[list[int]] = []
    used: list[int] = []
    for at in sorted(range(len(rooms)), key=rooms.__getitem__, reverse=True):
        fits = (
            number
            for number, row in enumerate(rows)
            if used[number] + rooms[at] <= _WIDTHS[-1] and len(row) < MOST_LINES
        )
        if (number := next(fits, len(rows))) == len(rows):
            rows.append([])
            used.append(0)
        rows[number].append(at)
        used[number] += rooms[at]
    return [row for _, row in sorted(zip(used, rows, strict=True))]


def _read_row(network: Network, lines: Sequence[Grey]) -> list[Floats]:
    starts = np.cumsum([0, *map(_room, lines)])
    width = next(width for width in _WIDTHS if width >= starts[-1])
    row = np.full((lines[0].shape[0], width), WHITE, np.uint8)
    owners = np.zeros((MOST_LINES, width // STEP), np.float32)
    spans = []
    for line, start, owned in zip(lines, starts, owners, strict=False):
        row[:, start : start + line.shape[1]] = line
        spans.append(slice(start // STEP, start // STEP + _steps(line)))
        owned[spans[-1]] = 1
    features = network.run(row, owners)
    return [features[span] for span in spans]
