"""Cut a line out of its page, and find how far it can be narrowed."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from pageline.documents.engines.ppocr.networks import Floats, Grey
from pageline.documents.quads import Affine

HEIGHT = 48

_STROKE_PITCH = 10.5
_LETTER_PITCH = 16
_NARROWEST = 0.55


class Strip(NamedTuple):
    pixels: Grey
    to_page: Affine
    narrowing: float
    """The share of its width at which it still reads well."""
    rows: float
    """How many of the page's pixels it is high."""

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])


def cut_strip(page: Grey, corners: Floats) -> Strip:
    along, down = corners[1] - corners[0], corners[3] - corners[0]
    pixels = _straighten(page, corners[0], along, down)
    width = pixels.shape[1]
    to_page = Affine(*np.concatenate([along / width, down / HEIGHT, corners[0]]).tolist())
    return Strip(pixels, to_page, min(1, _needed_width(pixels) / width), math.hypot(*down))


def _straighten(page: Grey, origin: Floats, along: Floats, down: Floats) -> Grey:
    length, height = math.hypot(*along), math.hypot(*down)
    width = max(8, round(HEIGHT * length / height))
    # Sampling alone would skip the thin strokes of large print.
    fine = max(1, round(height / HEIGHT))
    steps = np.column_stack([along / width, down / HEIGHT]) / fine
    pixels = cv2.warpAffine(
        page,
        np.column_stack([steps, origin + steps.sum(axis=1) / 2 - 0.5]),
        (width * fine, HEIGHT * fine),
        flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if height < HEIGHT else cv2.INTER_LINEAR),
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(cv2.resize(pixels, (width, HEIGHT), interpolation=cv2.INTER_AREA))


def _needed_width(pixels: Grey) -> float:
    """Cost follows width, and print with room between its strokes reads as well when narrowed."""
    _, ink = cv2.threshold(pixels[12:38:2], 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    strokes = np.count_nonzero(np.diff(ink[3:10])) / 2 / 7
    # The reader merges the like characters of "1000" unless each has two of its steps.
    starts = np.flatnonzero(np.diff(ink.max(axis=0).astype(np.int8)) > 0)
    share = _LETTER_PITCH / np.median(np.diff(starts)) if len(starts) > 2 else 1
    return float(
        max(strokes * _STROKE_PITCH + HEIGHT / 2, max(share, _NARROWEST) * pixels.shape[1])
    )
