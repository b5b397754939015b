"""Find what a PDF page draws, apart from text, that may show words."""

import ctypes
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pypdfium2.raw as raw

from pageline.documents.pdf.sheet import Sheet
from pageline.documents.quads import Affine, Box, bounds, box_quad
from pageline.documents.resolution import POINTS_PER_INCH

_GLYPH_SEGMENTS = 9
"""A rule or a cell has five segments at most. Nearly every letter has more."""
_WORD_SEGMENTS = 60
"""Fewer than this on the whole page are bullets or rounded corners."""
_GLYPH_ASPECT = 4


@dataclass(frozen=True)
class Picture:
    handle: Any
    size: tuple[int, int]
    placement: Affine
    """From the unit square to the page as displayed."""

    @property
    def box(self) -> Box:
        return bounds(self.placement.apply(box_quad(0, 0, 1, 1)))

    @property
    def area(self) -> float:
        return abs(self.placement.a * self.placement.d - self.placement.b * self.placement.c)

    @property
    def dpi(self) -> float:
        a, b, c, d, _, _ = self.placement
        across, down = self.size[0] / math.hypot(a, b), self.size[1] / math.hypot(c, d)
        return POINTS_PER_INCH * max(across, down)


@dataclass
class Graphics:
    pictures: list[Picture] = field(default_factory=list)
    outlines: list[Box] = field(default_factory=list)
    """Shapes that may be letters drawn as curves."""
    shapes: int = 0
    """How many paths and shadings there are, outlines included."""
    texts: int = 0


def find_graphics(sheet: Sheet) -> Graphics:
    graphics, all_segments = Graphics(), 0
    page = sheet.page.raw
    handles = (raw.FPDFPage_GetObject(page, i) for i in range(raw.FPDFPage_CountObjects(page)))
    for handle, kind, to_display in _walk(handles, sheet.to_display):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            graphics.texts += 1
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            columns, rows = ctypes.c_uint(), ctypes.c_uint()
            raw.FPDFImageObj_GetImagePixelSize(handle, columns, rows)
            picture = Picture(handle, (columns.value, rows.value), _matrix(handle).then(to_display))
            if picture.area > 0:
                graphics.pictures.append(picture)
        else:
            graphics.shapes += 1
            segments = raw.FPDFPath_CountSegments(handle)
            if segments >= _GLYPH_SEGMENTS:
                box = _box(handle, to_display)
                short, long = sorted((box.right - box.left, box.bottom - box.top))
                if segments >= _WORD_SEGMENTS or (long < _GLYPH_ASPECT * short and long < 100):
                    graphics.outlines.append(box)
                    all_segments += segments
    if all_segments < _WORD_SEGMENTS:
        graphics.outlines.clear()
    return graphics


def _walk(handles: Iterator[Any], to_display: Affine) -> Iterator[tuple[Any, int, Affine]]:
    for handle in handles:
        kind = raw.FPDFPageObj_GetType(handle)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            count = raw.FPDFFormObj_CountObjects(handle)
            inside = [raw.FPDFFormObj_GetObject(handle, i) for i in range(count)]
            yield from _walk(iter(inside), _matrix(handle).then(to_display))
        else:
            yield handle, kind, to_display


def _matrix(handle: Any) -> Affine:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, matrix)
    return Affine(matrix.a, matrix.b, matrix.c, matrix.d, matrix.e, matrix.f)


def _box(handle: Any, to_display: Affine) -> Box:
    edges = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(handle, *edges)
    return bounds(to_display.apply(box_quad(*(edge.value for edge in edges))))
