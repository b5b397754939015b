"""The values that pass between the steps of reading a document.

Coordinates are in points (1/72 inch) on the page as a viewer shows it: after its crop box, its
/Rotate or EXIF orientation and its pixel aspect. The origin is top left, and y grows downwards.
"""

from enum import StrEnum

from msgspec import Struct

Quad = tuple[float, float, float, float, float, float, float, float]
"""x, y of a word's top-left, top-right, bottom-right and bottom-left corners, as it is read."""


class Origin(StrEnum):
    TYPED = "typed"
    RECOGNIZED = "recognized"
    BLANK = "blank"


class Word(Struct, frozen=True, array_like=True):
    text: str
    quad: Quad
    confidence: float = 1.0
    typed: bool = False
    """True where the source already holds this word as text, so a text layer must not repeat it."""


Line = tuple[Word, ...]


class Page(Struct, frozen=True):
    """A page that has been read. Its lines are in reading order."""

    number: int
    """Counted from 1."""
    width: float
    height: float
    origin: Origin
    lines: tuple[Line, ...] = ()
    unread: float = 0.0
    """The share of the page's print that could not be read. Stray marks and pictures count as 0."""


class Raster(Struct, frozen=True):
    """A page that still needs recognition: grey pixels, square, that cover the whole page."""

    number: int
    width: float
    height: float
    columns: int
    rows: int
    pixels: bytes
    """One byte a pixel, row by row, compressed with zstd."""
    typed: tuple[Line, ...] = ()
    """Text that was taken as it is, and is left out of the pixels."""


class Recipe(Struct, frozen=True):
    """How a job's pages are read. It is fixed when an epoch opens."""

    version: str
    """Names the engine, its model and the preprocessing."""
    languages: tuple[str, ...]


class Limits(Struct, frozen=True):
    max_pages: int = 5000
    max_page_megapixels: int = 200


class Rules(Struct, frozen=True):
    """What a merchant asks of a job before it is published."""

    min_confidence: float | None = None
    """The floor for each recognised page. Unreadable print goes to review even without one."""
    required_patterns: tuple[str, ...] = ()
    """Regular expressions, each of which must match somewhere in the text."""
