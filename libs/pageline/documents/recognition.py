"""Turn a raster into a page: level it, run the recipe's engine, and merge in the typed text."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from pageline.documents import pixels
from pageline.documents.characters import clean_word
from pageline.documents.engines.loading import load_engine
from pageline.documents.layout import arrange
from pageline.documents.legibility import TRUST, tally, without_junk
from pageline.documents.lighting import even_out
from pageline.documents.model import Line, Origin, Page, Raster, Recipe, Word
from pageline.documents.orientation import read_upright
from pageline.documents.quads import Affine, bounds, thickness
from pageline.documents.recipes import RECIPE_ENGINES


def warm_up(recipe: Recipe) -> None:
    """Load the recipe's engine, or raise a RetryError that says what to install."""
    load_engine(recipe).warm_up()


def recognize_page(raster: Raster, recipe: Recipe) -> Page:
    engine = load_engine(recipe)
    trust = TRUST[RECIPE_ENGINES[recipe.version]]
    grey, untrim = pixels.trim(pixels.unpack(raster))
    lines, ink, unturn, count = read_upright(engine, trust, even_out(grey))
    to_points = unturn.then(untrim).then(
        Affine(a=raster.width / raster.columns, d=raster.height / raster.rows)
    )
    if raster.typed:
        # Typed text is print that was read, also where it lies over a scan in another script.
        typed = tuple(_moved(raster.typed, _inverse(to_points)))
        count = tally([*filter(None, _without_typed(lines, typed)), *typed], ink, trust)
    placed = [
        tuple(replace(word, text=text) for word in line if (text := clean_word(word.text)))
        for line in _moved(without_junk(lines, trust), to_points)
    ]
    found = [line for line in _without_typed(placed, raster.typed) if line]
    return Page(
        raster.number,
        raster.width,
        raster.height,
        Origin.TYPED if raster.typed and not found else Origin.RECOGNIZED,
        arrange([*raster.typed, *found]),
        round(float(count.unread_share), 3),
    )


def _moved(lines: Iterable[Line], move: Affine) -> Iterable[Line]:
    return (tuple(replace(word, quad=move.apply(word.quad)) for word in line) for line in lines)


def _inverse(move: Affine) -> Affine:
    matrix = np.column_stack([np.reshape(move, (3, 2)), (0, 0, 1)])
    return Affine(*np.linalg.inv(matrix)[:, :2].ravel().tolist())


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
