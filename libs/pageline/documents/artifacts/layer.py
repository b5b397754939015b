"""Lay a page's recognised words out as invisible text.

Extractors rebuild words and lines from glyph positions, so the layout is made for them: level
baselines, one size along a line, a gap between words, and right-to-left text in visual order.
"""

import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from pageline.documents.artifacts.font import ADVANCE, DESCENT, EM, SPACE_ADVANCE, InvisibleFont
from pageline.documents.artifacts.text import word_text
from pageline.documents.model import Line, Page, Word

# Points on the displayed page are complex numbers here, so that a product turns them.
QUARTER_TURNS = (1 + 0j, 1j, -1 + 0j, -1j)
UPSIDE_DOWN = QUARTER_TURNS[2]
MAX_LEVELLED = math.radians(12)
"""Poppler splits a word whose baseline climbs half a point, so a slight tilt is set level."""
MAX_SPREAD = 1.3
"""How much taller than its tallest word a stretch of a line may be, and share a baseline."""
MIN_GAP = 0.2
MIN_EXTENT = 0.5


@dataclass(slots=True)
class Box:
    """A word's place, in axes turned so that it reads along x."""

    text: str
    turn: complex
    left: float
    right: float
    top: float
    bottom: float


def text_operators(page: Page, font: InvisibleFont) -> str:
    """Operators for the inside of a text object, in displayed page coordinates, at font size 1."""
    return "".join(_show(piece, font) for line in page.lines for piece in _lay_out(line))


def _show(words: list[Box], font: InvisibleFont) -> str:
    """Show words that share a baseline in one operator, which allows one letter width for all."""
    first = words[0]
    pitch = min((word.right - word.left) / len(word.text) for word in words)
    size = first.bottom - first.top
    along = first.turn * pitch * EM / ADVANCE
    up = first.turn * -1j * size
    start = first.turn * complex(first.left, first.bottom - size * DESCENT / EM)
    shown = f"<{font.encode(first.text + ' ')}>"
    for previous, word in pairwise(words):
        letters = (word.left - previous.left) / pitch - len(previous.text)
        shown += f"{SPACE_ADVANCE - letters * ADVANCE:.0f}<{font.encode(word.text + ' ')}>"
    return (
        f"{along.real:.3f} {along.imag:.3f} {up.real:.2f} {up.imag:.2f} "
        f"{start.real:.2f} {start.imag:.2f} Tm[{shown}]TJ\n"
    )


def _lay_out(line: Line) -> Iterator[list[Box]]:
    boxes = [_box(word, text) for word in line if not word.typed and (text := word_text(word))]
    for turn, alike in groupby(boxes, lambda box: box.turn):
        words = sorted(alike, key=lambda box: box.left)
        for word, following in pairwise(words):
            clear = following.left - MIN_GAP * (word.bottom - word.top)
            word.right = min(word.right, max(clear, (word.left + word.right) / 2))
        for stretch in _share_baselines(words):
            if turn == UPSIDE_DOWN:
                # pdfium sorts a line's operators from left to right, which would reverse this one.
                yield stretch
            else:
                yield from ([word] for word in stretch)


def _box(word: Word, text: str) -> Box:
    x0, y0, x1, y1, x2, y2, x3, y3 = word.quad
    along = complex(x1 - x0 + x2 - x3, y1 - y0 + y2 - y3) / 2
    down = complex(x3 - x0 + x2 - x1, y3 - y0 + y2 - y1) / 2
    angle = math.atan2(along.imag, along.real)
    quarters = round(angle / (math.pi / 2))
    if abs(angle - quarters * math.pi / 2) <= MAX_LEVELLED:
        turn = QUARTER_TURNS[quarters % 4]
    else:
        turn = along / abs(along)
    centre = complex(x0 + x1 + x2 + x3, y0 + y1 + y2 + y3) / 4 / turn
    half_width = max(abs((along / turn).real), MIN_EXTENT) / 2
    half_height = max(abs((down / turn).imag), MIN_EXTENT) / 2
    return Box(
        _visual_order(text),
        turn,
        centre.real - half_width,
        centre.real + half_width,
        centre.imag - half_height,
        centre.imag + half_height,
    )


def _share_baselines(words: list[Box]) -> Iterator[list[Box]]:
    """Cut a line into stretches that are level enough, and give each its tallest word's height."""
    stretch: list[Box] = []
    top, bottom, tallest = math.inf, -math.inf, 0.0
    for word in words:
        height = word.bottom - word.top
        if max(bottom, word.bottom) - min(top, word.top) > MAX_SPREAD * max(tallest, height):
            yield _aligned(stretch, (top + bottom) / 2, tallest)
            stretch, top, bottom, tallest = [], math.inf, -math.inf, 0.0
        stretch.append(word)
        top, bottom, tallest = min(top, word.top), max(bottom, word.bottom), max(tallest, height)
    yield _aligned(stretch, (top + bottom) / 2, tallest)


def _aligned(words: list[Box], middle: float, height: float) -> list[Box]:
    for word in words:
        word.top, word.bottom = middle - height / 2, middle + height / 2
    return words


def _visual_order(text: str) -> str:
    """Reverse a right-to-left word, but for the numbers and Latin letters inside it."""
    if text.isascii():
        return text
    kinds = [unicodedata.bidirectional(letter) for letter in text]
    if "R" not in kinds and "AL" not in kinds:
        return text
    strong = [False, *(kind in ("L", "EN", "AN") for kind in kinds), False]
    forwards = [
        strong[index + 1] or (kind in ("CS", "ES") and strong[index] and strong[index + 2])
        for index, kind in enumerate(kinds)
    ]
    runs = [
        "".join(letter for letter, _ in run)[:: 1 if forward else -1]
        for forward, run in groupby(zip(text, forwards, strict=True), lambda pair: pair[1])
    ]
    return "".join(reversed(runs))
