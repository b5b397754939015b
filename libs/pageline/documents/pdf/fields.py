"""Read the form fields whose drawing does not spell their value: tick boxes and combs."""

import math
from collections.abc import Iterator
from decimal import Decimal

import pikepdf
from msgspec.structs import replace

from pageline.documents.model import Line, Quad, Word
from pageline.documents.pdf.sheet import Sheet
from pageline.documents.quads import Box, bounds, box_quad

_TICKED, _UNTICKED = "\N{BALLOT BOX WITH CHECK}", "\N{BALLOT BOX}"
_HIDDEN_FLAGS = 1 << 1 | 1 << 5
_PUSH_BUTTON_FLAG = 1 << 16
_COMB_FLAG = 1 << 24
_MOST_PARENTS = 32


def with_fields(lines: list[Line], sheet: Sheet) -> list[Line]:
    """Add a mark for each tick box, and join the letters that a comb sets one to a cell."""
    marks = []
    for widget, quad in _widgets(sheet):
        kind, flags = _inherited(widget, "/FT"), _whole(_inherited(widget, "/Ff"))
        if kind == "/Btn" and not flags & _PUSH_BUTTON_FLAG:
            state = widget.get("/AS", _inherited(widget, "/V"))
            marks.append(Word(_UNTICKED if state in (None, "/Off") else _TICKED, quad, typed=True))
        elif kind == "/Tx" and flags & _COMB_FLAG:
            cell = math.dist(quad[0:2], quad[2:4]) / max(1, _whole(_inherited(widget, "/MaxLen")))
            box = bounds(quad)
            lines = [_joined(line, box, cell) for line in lines]
    # A form with no ticked field may have been ticked with a pen, so its boxes prove nothing.
    if all(mark.text == _UNTICKED for mark in marks):
        return lines
    boxes = [bounds(mark.quad) for mark in marks]
    return [*(part for line in lines for part in _parted(line, boxes)), *((m,) for m in marks)]


def _widgets(sheet: Sheet) -> Iterator[tuple[pikepdf.Object, Quad]]:
    """The fields that the page shows, each with a quad that faces as its text does."""
    annotations = sheet.keys.get("/Annots")
    for widget in annotations.as_list() if isinstance(annotations, pikepdf.Array) else ():
        if not isinstance(widget, pikepdf.Dictionary) or widget.get("/Subtype") != "/Widget":
            continue
        rect, look = widget.get("/Rect"), widget.get("/MK")
        edges: list[object] = list(rect.as_list()) if isinstance(rect, pikepdf.Array) else []
        numbers = [float(edge) for edge in edges if isinstance(edge, int | Decimal)]
        if len(numbers) != 4 or _whole(widget.get("/F")) & _HIDDEN_FLAGS:
            continue
        (left, right), (bottom, top) = sorted(numbers[0::2]), sorted(numbers[1::2])
        quad = sheet.to_display.apply(box_quad(left, top, right, bottom))
        degrees = _whole(look.get("/R")) if isinstance(look, pikepdf.Dictionary) else 0
        for _ in range(degrees // 90 % 4):
            quad = (*quad[6:], *quad[:6])
        if left < right and bottom < top and _holds(Box(0, 0, sheet.width, sheet.height), quad):
            yield widget, quad


def _inherited(field: pikepdf.Object | None, key: str) -> object:
    for _ in range(_MOST_PARENTS):
        if not isinstance(field, pikepdf.Dictionary):
            break
        if key in field:
            return field[key]
        field = field.get("/Parent")
    return None


def _whole(value: object) -> int:
    return value if isinstance(value, int) else 0


def _centre(quad: Quad) -> tuple[float, float]:
    return sum(quad[0::2]) / 4, sum(quad[1::2]) / 4


def _holds(box: Box, quad: Quad) -> bool:
    x, y = _centre(quad)
    return box.left <= x <= box.right and box.top <= y <= box.bottom


def _joined(line: Line, comb: Box, cell: float) -> Line:
    """An empty cell stays a space."""
    words = list(line[:1])
    for word in line[1:]:
        last = words[-1]
        near = math.dist(last.quad[2:4], word.quad[0:2]) < cell
        if near and _holds(comb, last.quad) and _holds(comb, word.quad):
            quad = (*last.quad[:2], *word.quad[2:6], *last.quad[6:])
            words[-1] = replace(last, text=last.text + word.text, quad=quad)
        else:
            words.append(word)
    return tuple(words)


def _parted(line: Line, boxes: list[Box]) -> Iterator[Line]:
    """Break a line at each box, so that its mark takes that place and replaces any drawn one."""
    words: list[Word] = []
    for word in line:
        if len(word.text) == 1 and any(_holds(box, word.quad) for box in boxes):
            continue
        if words:
            gap = (*words[-1].quad[2:6], *word.quad[6:], *word.quad[:2])
            if any(_holds(box, gap) for box in boxes):
                yield tuple(words)
                words = []
        words.append(word)
    if words:
        yield tuple(words)
