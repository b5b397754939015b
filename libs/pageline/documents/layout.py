"""Put lines in reading order: column by column in running text, row by row everywhere else."""

import bisect
import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pageline.documents.characters import is_right_to_left
from pageline.documents.model import Line, Word
from pageline.documents.quads import Box, bounds, direction, rotation

_RUN_GAP = 1.0
"""A gap wider than this many line heights ends a run of words."""
_PROSE_WORDS = 4
_COLUMN_LINES = 5
_MOST_LINES = 0.8
_FULL_LINE = 0.85
_SAME_DIRECTION_DEGREES = 8
_STRAY_LETTERS = 2
_STRAY_WORD_LETTERS = 8
_GUIDE_HEIGHTS = 5
"""A run this many times as long as it is high shows the true slope of its row."""
_GUIDES_EACH_SIDE = 3


@dataclass(frozen=True, slots=True)
class _Run:
    """Neighbouring words, with their box in a frame where they are level."""

    words: Line
    left: float
    top: float
    right: float
    bottom: float
    is_prose: bool
    slope: float

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def height(self) -> float:
        return self.bottom - self.top


def arrange(lines: Iterable[Line]) -> tuple[Line, ...]:
    """Order and join lines, or parts of lines. Text in a rarer direction comes after the rest."""
    arranged: list[Line] = []
    for angle, group in _by_direction([line for line in lines if line]):
        runs = [run for line in group for run in _runs(line, angle)]
        for block in _blocks(_uncurled(runs)):
            arranged.extend(_rows(block))
    return tuple(arranged)


def _by_direction(lines: list[Line]) -> Iterator[tuple[float, list[Line]]]:
    rest = [(direction(line[0].quad), line) for line in lines]
    while rest:
        commonest = statistics.mode(round(angle) for angle, line in rest for _ in line)
        offsets = [(angle - commonest + 180) % 360 - 180 for angle, _ in rest]
        near = [i for i, offset in enumerate(offsets) if abs(offset) <= _SAME_DIRECTION_DEGREES]
        angle = commonest + statistics.median(offsets[i] for i in near)
        joins = [_joins(line, offset) for (_, line), offset in zip(rest, offsets, strict=True)]
        yield angle, [line for (_, line), joined in zip(rest, joins, strict=True) if joined]
        rest = [other for other, joined in zip(rest, joins, strict=True) if not joined]


def _joins(line: Line, offset: float) -> bool:
    """An engine cannot tell which way a digit faces, nor which way up a short word is."""
    if abs(offset) <= _SAME_DIRECTION_DEGREES:
        return True
    letters = sum(len(word.text) for word in line)
    alongside = abs(math.sin(math.radians(offset))) < 0.5
    return not line[0].typed and letters <= (_STRAY_WORD_LETTERS if alongside else _STRAY_LETTERS)


def _runs(line: Line, angle: float) -> Iterator[_Run]:
    level = rotation(-angle)
    boxes = [bounds(level.apply(word.quad) if angle else word.quad) for word in line]
    widest_gap = _RUN_GAP * max(box.bottom - box.top for box in boxes)
    start = 0
    for end in range(1, len(line) + 1):
        if end == len(line) or _gap(boxes[end - 1], boxes[end]) > widest_gap:
            yield _run(line[start:end], boxes[start:end], angle)
            start = end


def _gap(one: Box, other: Box) -> float:
    return max(other.left - one.right, one.left - other.right)


def _run(words: Line, boxes: list[Box], angle: float) -> _Run:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    spelled = sum(word.text[0].isalpha() for word in words)
    top, bottom = statistics.median_low(tops), statistics.median_high(bottoms)
    slope = math.tan(math.radians(direction(words[0].quad) - angle))
    return _Run(words, min(lefts), top, max(rights), bottom, spelled >= _PROSE_WORDS, slope)


def _uncurled(runs: list[_Run]) -> list[_Run]:
    """Level each run by the slope of the long runs near it, which drifts down a curled page."""
    guides = [run for run in runs if run.right - run.left > _GUIDE_HEIGHTS * run.height]
    if len(guides) < _GUIDES_EACH_SIDE:
        return runs
    guides.sort(key=lambda run: run.middle)
    centre = statistics.median(run.left + run.right for run in guides) / 2

    def level(run: _Run) -> _Run:
        at = bisect.bisect(guides, run.middle, key=lambda guide: guide.middle)
        near = guides[max(0, at - _GUIDES_EACH_SIDE) : at + _GUIDES_EACH_SIDE]
        slope = statistics.median(guide.slope for guide in near)
        drop = slope * ((run.left + run.right) / 2 - centre)
        return replace(run, top=run.top - drop, bottom=run.bottom - drop)

    return [level(run) for run in runs]


def _blocks(runs: list[_Run]) -> Iterator[list[_Run]]:
    pending = [sorted(runs, key=lambda run: run.middle)]
    while pending:
        block = pending.pop()
        if parts := _split_at_gutter(block):
            pending.extend(reversed(parts))
        else:
            yield block


def _split_at_gutter(runs: list[_Run]) -> list[list[_Run]] | None:
    """Find two columns of prose. Return what is above them, each of them, and what is below."""
    prose = [run for run in runs if run.is_prose]
    if len(prose) < 2 * _COLUMN_LINES:
        return None
    height = max(1.0, statistics.median(run.height for run in prose))
    edges = Counter(round(run.left / height) for run in prose)
    for edge in sorted(edges):
        if edges[edge] + edges[edge + 1] < _COLUMN_LINES:
            continue
        gutter = (edge - 0.6) * height
        crossings = [i for i, run in enumerate(runs) if run.left < gutter < run.right]
        for before, end in zip([-1, *crossings], [*crossings, len(runs)], strict=True):
            left = [run for run in runs[before + 1 : end] if run.left < gutter]
            right = [run for run in runs[before + 1 : end] if run.left >= gutter]
            if _are_columns(left, right):
                columns = [right, left] if _reads_leftwards(left + right) else [left, right]
                return [runs[: before + 1], *columns, runs[end:]]
    return None


def _are_columns(left: list[_Run], right: list[_Run]) -> bool:
    return (
        _is_column(left)
        and _is_column(right)
        and _side_by_side(left, right)
        and not _is_table(left, right)
    )


def _is_table(left: list[_Run], right: list[_Run]) -> bool:
    """Running text fills its lines and breaks in mid-sentence. Cells start afresh, in pairs."""
    starts = [run.middle for run in right if _starts_afresh(run)]
    cells = [run for run in left if run.is_prose]
    paired = sum(
        _starts_afresh(cell) and any(abs(start - cell.middle) < cell.height / 2 for start in starts)
        for cell in cells
    )
    return paired >= _MOST_LINES * len(cells) and not (_is_filled(left) and _is_filled(right))


def _is_filled(column: list[_Run]) -> bool:
    widths = [run.right - run.left for run in column if run.is_prose]
    full = _FULL_LINE * max(widths)
    return sum(width >= full for width in widths) >= _MOST_LINES * len(widths)


def _starts_afresh(run: _Run) -> bool:
    """Text that is all in capitals, or in a script without them, gives no sign."""
    text = "".join(word.text for word in run.words)
    return (text[0].isupper() or text[0].isdigit()) and text != text.upper()


def _is_column(runs: list[_Run]) -> bool:
    prose = sum(run.is_prose for run in runs)
    return prose >= _COLUMN_LINES and prose >= len(runs) / 2


def _side_by_side(left: list[_Run], right: list[_Run]) -> bool:
    return left[0].top < right[-1].bottom and right[0].top < left[-1].bottom


def _reads_leftwards(runs: list[_Run]) -> bool:
    return is_right_to_left("".join(word.text for run in runs for word in run.words))


def _rows(runs: list[_Run]) -> Iterator[Line]:
    rows: list[list[_Run]] = []
    for run in runs:
        if rows and _belongs(run, rows[-1]):
            rows[-1].append(run)
        else:
            rows.append([run])
    for row in rows:
        row.sort(key=lambda run: run.left, reverse=_reads_leftwards(row))
        words: list[Word] = [word for run in row for word in run.words]
        yield tuple(words)


def _belongs(run: _Run, row: list[_Run]) -> bool:
    """True if the run is level with its nearest neighbour in the row, and not under it."""
    nearest = min(row, key=lambda other: max(other.left - run.right, run.left - other.right))
    shared_height = min(run.bottom, nearest.bottom) - max(run.top, nearest.top)
    shared_width = min(run.right, nearest.right) - max(run.left, nearest.left)
    height = min(run.height, nearest.height)
    return shared_height >= height / 2 and shared_width <= height
