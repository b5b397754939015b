"""How many pixels a page gets for recognition."""

import math

from pageline.documents.model import Limits
from pageline.errors import Reason, RejectError

POINTS_PER_INCH = 72
READING_DPI = 300
_MOST_PIXELS = 40e6
_LONGEST_SIDE = 32_000  # Tesseract's coordinates are 16-bit.
_ALWAYS_KEPT_PIXELS = 4e6  # So a resolution tag that is far too high cannot ruin a scan.


def raster_size(width: float, height: float, dpi: float) -> tuple[int, int]:
    """Columns and rows for a page of this size in points, whose finest detail is at `dpi`.

    A scan is reduced only by a whole factor, which is fast and keeps its edges sharp.
    """
    columns, rows = width * dpi / POINTS_PER_INCH, height * dpi / POINTS_PER_INCH
    pixels = columns * rows
    spare = min(dpi / READING_DPI + 0.05, math.sqrt(pixels / _ALWAYS_KEPT_PIXELS))
    factor = max(
        1, int(spare), math.sqrt(pixels / _MOST_PIXELS), max(columns, rows) / _LONGEST_SIDE
    )
    return max(1, round(columns / factor)), max(1, round(rows / factor))


def megapixels(size: tuple[int, int]) -> float:
    return size[0] * size[1] / 1e6


def check_image_size(size: tuple[int, int], limits: Limits) -> None:
    if megapixels(size) > limits.max_page_megapixels:
        raise RejectError(
            Reason.PAGE_TOO_LARGE,
            f"an image has {megapixels(size):.0f} megapixels;"
            f" the limit is {limits.max_page_megapixels}",
        )


def check_page_count(count: int, limits: Limits) -> None:
    if count > limits.max_pages:
        raise RejectError(Reason.TOO_MANY_PAGES, f"the limit is {limits.max_pages} pages")
