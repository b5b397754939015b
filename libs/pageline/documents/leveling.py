"""Find which way the lines of a scan run, and turn it so that they are level."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pageline.documents.ink import Ink, squares
from pageline.documents.pixels import WHITE
from pageline.documents.quads import Affine, rotation

_CLEAR_LEAD = 20
_MOST_POINTS = 20_000
_FEWEST_POINTS = 300
_MOST_SKEW_DEGREES = 20
_HARMLESS_SKEW_DEGREES = 0.7

_Points = NDArray[np.float64]


def line_angle(ink: Ink) -> float:
    """The clockwise angle of the lines, near 0 or 90 degrees. It cannot tell up from down."""
    places = np.flatnonzero(ink.marks.view(np.bool_))
    if len(places) < _FEWEST_POINTS:
        return 0
    random = np.random.default_rng(0)
    places = places[random.random(len(places)) < _MOST_POINTS / len(places)]
    # The jitter keeps the pixel grid itself from looking like level lines.
    y, x = (axis + random.random(len(places)) for axis in divmod(places, ink.marks.shape[1]))
    # Rows of letters are the better sign: the columns of a receipt line up as sharply as its lines.
    along, down = (sum(map(squares, rows)) for rows in (ink.rows, ink.rows_on_end))
    if down > 3 * along + _CLEAR_LEAD:
        return 90 + _best_skew(y, -x)[0]
    level, level_score = _best_skew(x, y)
    if along > down:
        return level
    turned, turned_score = _best_skew(y, -x)
    return 90 + turned if turned_score > 2 * level_score else level


def turn_level(grey: Image.Image, angle: float) -> tuple[Image.Image, Affine]:
    """Undo a clockwise angle. Also return the map from the new pixels to the old."""
    if angle % 360 == 0:
        return grey, Affine()
    turn = rotation(angle)
    width = round(abs(turn.a) * grey.width + abs(turn.b) * grey.height)
    height = round(abs(turn.b) * grey.width + abs(turn.a) * grey.height)
    back = Affine(e=-width / 2, f=-height / 2).then(turn)
    back = back.then(Affine(e=grey.width / 2, f=grey.height / 2))
    if angle % 90 == 0:
        return grey.rotate(angle, expand=True), back
    # OpenCV counts from the middle of a pixel.
    matrix = np.reshape(Affine(e=0.5, f=0.5).then(back).then(Affine(e=-0.5, f=-0.5)), (3, 2)).T
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    turned = cv2.warpAffine(
        np.asarray(grey), matrix, (width, height), flags=flags, borderValue=(WHITE,)
    )
    return Image.fromarray(turned), back


def _best_skew(x: _Points, y: _Points) -> tuple[float, float]:
    def sharpness(degrees: float) -> float:
        heights = y * np.cos(np.radians(degrees)) - x * np.sin(np.radians(degrees))
        profile = np.bincount(((heights - heights.min()) / 2).astype(np.intp))
        steps = profile[1:] - profile[:-1]
        return float(steps @ steps + profile[0] ** 2 + profile[-1] ** 2)

    coarse = max(range(-_MOST_SKEW_DEGREES, _MOST_SKEW_DEGREES + 1), key=sharpness)
    best = max((coarse + tenths / 10 for tenths in range(-6, 7)), key=sharpness)
    score = sharpness(best)
    worth_turning = abs(best) > _HARMLESS_SKEW_DEGREES and score > 1.3 * sharpness(0)
    return best if worth_turning else 0, score
