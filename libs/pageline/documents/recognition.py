"""Turn a raster into a page: level it, run the recipe's engine, and merge in the typed text."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace
from PIL import Image

from pageline.documents import pixels
from pageline.documents.characters import clean_word
from pageline.documents.engines.loading import load_engine
from pageline.documents.engines.protocol import Engine
from pageline.documents.layout import arrange
from pageline.documents.leveling import line_angle, turn_level
from pageline.documents.model import Line, Origin, Page, Raster, Recipe, Word
from pageline.documents.quads import Affine, bounds, thickness

_SURE = 0.75
"""Upright print is mostly read above this confidence, and turned print hardly ever."""


def warm_up(recipe: Recipe) -> None:
    """Load the recipe's engine, or raise a RetryError that says what to install."""
    load_engine(recipe)


def recognize_page(raster: Raster, recipe: Recipe) -> Page:
    grey, untrim = pixels.trim(pixels.unpack(raster))
    lines, unturn = _read_upright(load_engine(recipe), pixels.even_out(grey))
    to_points = unturn.then(untrim).then(
        Affine(a=raster.width / raster.columns, d=raster.height / raster.rows)
    )
    placed = [
        tuple(
            replace(word, text=text, quad=to_points.apply(word.quad))
            for word in line
            if (text := clean_word(word.text))
        )
        for line in lines
        if line and sum(word.confidence for word in line) >= 0.5 * len(line)
    ]
    found = [line for line in _without_typed(placed, raster.typed) if line]
    origin = Origin.TYPED if raster.typed and not found else Origin.RECOGNIZED
    return Page(
        raster.number, raster.width, raster.height, origin, arrange([*raster.typed, *found])
    )


def _read_upright(engine: Engine, grey: Image.Image) -> tuple[list[Line], Affine]:
    """Read the page the way its lines run, and try other turns only while it reads badly."""
    angle = line_angle(grey)
    best: tuple[list[Line], Affine] = [], Affine()
    to_beat = -1.0
    for turn in (0, 180, 270, 90):
        turned, back = turn_level(grey, angle + turn)
        lines = engine.read(turned)
        words = [word for line in lines for word in line if len(word.text) > 2]
        sure = sum(len(word.text) for word in words if word.confidence >= _SURE and _lies(word))
        if sure > to_beat:
            best, to_beat = (lines, back), 1.5 * sure + 3
        total = sum(len(word.text) for word in words)
        if sure > total / 3 or (not lines and turn == 0 and abs(angle) < 45):
            break
    return best


def _lies(word: Word) -> bool:
    """Tesseract can read a sideways page, but then its boxes do not say which way it reads."""
    return math.dist(word.quad[0:2], word.quad[2:4]) >= 0.8 * thickness(word.quad)


def _without_typed(lines: list[Line], typed: tuple[Line, ...]) -> Iterable[Line]:
    """Drop words that typed text already holds, as when it lies unseen on or under a scan."""
    if not typed:
        return lines
    quads = [word.quad for line in typed for word in line]
    left, top, right, bottom = np.array([bounds(quad) for quad in quads]).T
    sizes = np.array([thickness(quad) for quad in quads])

    def is_new(word: Word) -> bool:
        box = bounds(word.quad)
        across = (np.minimum(right, box.right) - np.maximum(left, box.left)).clip(0)
        down = (np.minimum(bottom, box.bottom) - np.maximum(top, box.top)).clip(0)
        # A watermark covers many words and holds none of them.
        covered = (across * down)[sizes < 3 * max(thickness(word.quad), 6)].sum()
        return bool(covered < 0.4 * (box.right - box.left) * (box.bottom - box.top))

    return (tuple(filter(is_new, line)) for line in lines)
