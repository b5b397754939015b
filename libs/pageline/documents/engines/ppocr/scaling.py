"""Size a page for the detector, whose cost follows its pixels: no larger than the print needs."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from pageline.documents.engines.ppocr.networks import Grey

_USUAL_PIXELS = 0.5e6
_LARGE_PAGE_PIXELS = 2.5e6
_LEAST_SCALE, _SAFE_SCALE, _MOST_SCALE = 0.15, 0.4, 1.5
_BODY_PIXELS = (5, 8)
"""The detector is shown the body's small letters at between these heights."""
_FINE_PRINT_PIXELS = 4.2
_FEWEST_LETTERS = 20
_FEWEST_FINE_LETTERS = 4


def fitting_scale(page: Grey) -> float:
    usual = math.sqrt(_USUAL_PIXELS / page.size)
    reduction = 2 if page.size > _LARGE_PAGE_PIXELS else 1
    blots = _find_blots(resize(page, 1 / reduction))
    if len(blots) < _FEWEST_LETTERS:
        return min(_MOST_SCALE, max(usual, _SAFE_SCALE))
    heights = blots[:, 3] * reduction
    # Weighed by height, specks and the holes in letters count for little.
    body = float(np.quantile(heights, 0.3, weights=heights, method="inverted_cdf"))
    least, most = (pixels / body for pixels in _BODY_PIXELS)
    scale = max(least, min(usual, most), _LEAST_SCALE)
    letters = np.sort(_heights_in_rows(blots)) * reduction
    if len(letters) > _FEWEST_FINE_LETTERS:
        # A dotted rule passes for fine print too, so what this may cost is capped.
        fine = _FINE_PRINT_PIXELS / float(letters[_FEWEST_FINE_LETTERS])
        scale = max(scale, min(fine, max(1.5 * usual, _SAFE_SCALE)))
    return min(_MOST_SCALE, scale)


def resize(page: Grey, scale: float) -> Grey:
    """Averaging is quick only when it halves, so that goes first."""
    rows, columns = (max(1, round(side * scale)) for side in page.shape)
    while page.shape[0] >= 2 * rows and page.shape[1] >= 2 * columns:
        page = np.asarray(cv2.resize(page, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(page, (columns, rows), interpolation=cv2.INTER_LINEAR))


def _find_blots(page: Grey) -> NDArray[np.int_]:
    """The left, top, width and height of each blot of ink, or hole in one, that may be a letter."""
    _, ink = cv2.threshold(page, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    outlines, _ = cv2.findContours(ink, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    blots = np.array([cv2.boundingRect(outline) for outline in outlines], int).reshape(-1, 4)
    return blots[(blots[:, 3] >= 4) & (blots[:, 3] < 200)]


def _heights_in_rows(blots: NDArray[np.int_]) -> NDArray[np.int_]:
    """The heights of blots that stand close between two others on one baseline, as letters do."""
    left, top, width, height = blots[np.lexsort((blots[:, 0], blots[:, 1] + blots[:, 3]))].T
    gaps = left[1:] - (left + width)[:-1]
    joined = (np.diff(top + height) == 0) & (gaps >= 0) & (gaps < 0.6 * height[1:])
    found: NDArray[np.int_] = height[1:-1][joined[:-1] & joined[1:]]
    return found
