"""Find which way the lines of a scan run, and turn it so that they are level."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageFilter

from pageline.documents.pixels import WHITE
from pageline.documents.quads import Affine, rotation

_THUMBNAIL_PIXELS = 0.6e6
_MOST_POINTS = 12_000
_FEWEST_POINTS = 300
_MOST_SKEW_DEGREES = 20
_HARMLESS_SKEW_DEGREES = 0.7

_Points = NDArray[np.float64]


def line_angle(grey: Image.Image) -> float:
    """The clockwise angle of the lines, near 0 or 90 degrees. It cannot tell up from down."""
    factor = max(1, round((grey.width * grey.height / _THUMBNAIL_PIXELS) ** 0.5))
    small = grey.reduce(factor)
    # Darker than its surroundings: this finds print, and not shadows or a desk.
    ink = np.asarray(ImageChops.subtract(small.filter(ImageFilter.BoxBlur(4)), small)) > 25
    rows, columns = np.nonzero(ink)
    if len(rows) < _FEWEST_POINTS:
        return 0
    # The jitter keeps the pixel grid itself from looking like level lines.
    random = np.random.default_rng(0)
    chosen = random.permutation(len(rows))[:_MOST_POINTS]
    x, y = (axis[chosen] + random.random(len(chosen)) for axis in (columns, rows))
    level, level_score = _best_skew(x, y)
    turned, turned_score = _best_skew(y, -x)
    return 90 + turned if turned_score > 2 * level_score else level


def turn_level(grey: Image.Image, angle: float) -> tuple[Image.Image, Affine]:
    """Undo a clockwise angle. Also return the map from the new pixels to the old."""
    if angle % 360 == 0:
        return grey, Affine()
    turned = grey.rotate(angle, Image.Resampling.BILINEAR, expand=True, fillcolor=WHITE)
    to_centre = Affine(e=-turned.width / 2, f=-turned.height / 2)
    return turned, to_centre.then(rotation(angle)).then(Affine(e=grey.width / 2, f=grey.height / 2))


def _best_skew(x: _Points, y: _Points) -> tuple[float, float]:
    def sharpness(degrees: float) -> float:
        heights = y * np.cos(np.radians(degrees)) - x * np.sin(np.radians(degrees))
        profile = np.bincount(((heights - heights.min()) / 2).astype(np.intp))
        return float(np.square(np.diff(profile, prepend=0, append=0)).sum())

    coarse = max(range(-_MOST_SKEW_DEGREES, _MOST_SKEW_DEGREES + 1), key=sharpness)
    best = max((coarse + tenths / 10 for tenths in range(-6, 7)), key=sharpness)
    score = sharpness(best)
    worth_turning = abs(best) > _HARMLESS_SKEW_DEGREES and score > 1.3 * sharpness(0)
    return best if worth_turning else 0, score
