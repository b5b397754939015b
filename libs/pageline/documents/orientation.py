"""Read a page the right way up, at the cost of one pass when it already is."""

from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image

from pageline.documents.engines.protocol import Engine
from pageline.documents.ink import Ink, squares
from pageline.documents.legibility import Tally, Trust, confidence, tally
from pageline.documents.leveling import line_angle, turn_level
from pageline.documents.model import Line
from pageline.documents.pixels import WHITE
from pageline.documents.quads import Affine, Box

_TURNS = (0, 90, 180, 270)
_LEAD = 1.3
"""How much better a page must read at another turn."""
_FEWEST_CELLS = 8
_SAMPLE_ROWS = 4
_SAMPLE_SQUARES = 20
_SURE_OF_LITTLE = 0.9
_LITTLE_PRINT = 40
"""In squares. A page with less is cheaper to read again than to sample."""


class Reading(NamedTuple):
    lines: list[Line]
    ink: Ink
    back: Affine
    """Maps the pixels that were read to those of the page as it came."""
    tally: Tally


def read_upright(engine: Engine, trust: Trust, grey: Image.Image) -> Reading:
    upright = Ink(grey)
    angle = line_angle(upright)

    def level(turn: int) -> tuple[Ink, Affine]:
        turned, back = turn_level(grey, angle + turn)
        return upright if turned is grey else Ink(turned), back

    def read(ink: Ink, back: Affine) -> Reading:
        lines = engine.read(ink.grey)
        return Reading(lines, ink, back, tally(lines, ink, trust))

    def sample(ink: Ink, turn: int) -> float:
        """The share of a few rows that reads well at this turn."""
        rows = ink.rows_on_end if turn % 180 else ink.rows
        if not rows:
            return 0
        image = _stack(ink.grey, rows, turn)
        return _read_share(tally(engine.read(image), Ink(image), trust))

    ink, back = level(0)
    # A sideways page is as likely to face one way as the other.
    first = 180 if angle > 45 and sample(ink, 180) > 0.5 else 0
    best = read(*level(first)) if first else read(ink, back)
    if _is_scattered(best):
        as_it_came = 270 if angle > 45 else 0
        turns = ((turn, best if turn == first else read(*level(turn))) for turn in _TURNS)
        return max(turns, key=lambda one: _merit(one[1]) * _LEAD ** (one[0] == as_it_came))[1]
    if _reads_well(best):
        return best
    for turn in _other_turns(best, sideways=angle > 45):
        little = best.tally.read + best.tally.unread < _LITTLE_PRINT
        if little or sample(best.ink, turn) > max(0.5, _read_share(best.tally)):
            other = read(*level(first + turn))
            if _merit(other) > _LEAD * _merit(best) + 1:
                return other
    return best


def _is_scattered(reading: Reading) -> bool:
    """A table's columns pass for lines, and a cell on its side for one clear character."""
    lone = sum(len(line) == len(line[0].text) == 1 for line in reading.lines)
    return lone >= max(_FEWEST_CELLS, len(reading.lines) / 2)


def _reads_well(reading: Reading) -> bool:
    read, unread = reading.tally
    if read < _LITTLE_PRINT:
        # Too little to tally: a word or two, upside down, passes for a stray mark.
        words = tuple(word for line in reading.lines for word in line)
        return read > 3 * unread and confidence(words) > _SURE_OF_LITTLE
    return read > 1.5 * unread


def _other_turns(reading: Reading, *, sideways: bool) -> Iterator[int]:
    ink = reading.ink
    if reading.lines or ink.rows:
        yield 180
    if sideways or sum(map(squares, ink.rows_on_end)) > sum(map(squares, ink.rows)) / 2:
        yield from (270, 90)


def _read_share(count: Tally) -> float:
    return count.read / max(1, count.read + count.unread)


def _merit(reading: Reading) -> float:
    """Counts letters that were read with certainty, which a turned page hardly gives."""
    words = (word for line in reading.lines for word in line)
    letters = sum(len(word.text) * word.confidence**4 for word in words)
    return letters * _read_share(reading.tally)


def _stack(grey: Image.Image, rows: list[Box], turn: int) -> Image.Image:
    """Cut out a few rows from all over the page, turn them, and set them one under another."""
    longest = sorted(rows, key=squares, reverse=True)[: 3 * _SAMPLE_ROWS]
    strips = []
    for left, top, right, bottom in longest[:: max(1, len(longest) // _SAMPLE_ROWS)]:
        height = round(min(right - left, bottom - top))
        margin = height // 3
        box = left - margin, top - margin, right + margin, bottom + margin
        inside = max(0, box[0]), max(0, box[1]), min(grey.width, box[2]), min(grey.height, box[3])
        strip = grey.crop(inside).rotate(turn, expand=True)
        strips.append(strip.crop((0, 0, min(strip.width, _SAMPLE_SQUARES * height), strip.height)))
    pitch = max(strip.height for strip in strips) * 5 // 4
    size = max(strip.width for strip in strips) + pitch, pitch * (len(strips) + 1)
    sheet = Image.new("L", size, WHITE)
    for place, strip in enumerate(strips):
        sheet.paste(strip, (pitch // 2, pitch // 2 + place * pitch))
    return sheet
