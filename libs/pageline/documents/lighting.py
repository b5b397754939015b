"""Make a scan's paper white and its print dark."""

import cv2
import numpy as np
from PIL import Image, ImageFilter

from pageline.documents.pixels import INK_CONTRAST, WHITE, paper_tone

_DARKEST_PAPER = 90
_CLEAN_PAPER = 250


def even_out(grey: Image.Image) -> Image.Image:
    """Whiten shadows, tinted paper and dark borders, so that one threshold suits the whole page."""
    if not _DARKEST_PAPER < paper_tone(grey) < _CLEAN_PAPER:
        return grey
    coarse = grey.reduce(max(2, min(grey.size) // 100))
    paper = coarse.filter(ImageFilter.MaxFilter(7)).filter(ImageFilter.MinFilter(7))
    tones = np.asarray(paper.resize(grey.size, Image.Resampling.BILINEAR))
    shade = cv2.subtract(tones, np.asarray(grey))
    darkness = np.asarray(cv2.divide(shade, tones.clip(_DARKEST_PAPER), scale=WHITE))
    # Faint print is deepened, or a torn black edge would pass as the only ink.
    rows, columns = grey.height // 10, grey.width // 10
    ink = int(
        np.percentile(darkness[rows : -rows or None : 3, columns : -columns or None : 3], 99.5)
    )
    if ink > 2 * INK_CONTRAST:
        darkness = np.asarray(cv2.convertScaleAbs(darkness, alpha=WHITE / ink))
    return Image.fromarray(WHITE - darkness)
