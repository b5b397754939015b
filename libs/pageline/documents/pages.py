"""Measure a document, and prepare each of its pages: typed, blank, or a raster to recognise.

The last document stays open, so a run of its pages costs one parse. That needs a process with one
thread, and paths that are never reused for other bytes.
"""

import atexit
from pathlib import Path

from pageline.documents import sniff
from pageline.documents.images import ImageDocument
from pageline.documents.model import Limits, Page, Raster
from pageline.documents.pdf.document import PdfDocument

_last: dict[tuple[Path, Limits], ImageDocument | PdfDocument] = {}


def measure_pages(source: Path, limits: Limits) -> list[float]:
    """The megapixels that each page would cost to recognise. Decodes no pixels."""
    return _open(source, limits).measure()


def prepare_page(source: Path, number: int, limits: Limits) -> Page | Raster:
    """Prepare page `number`, counted from 1."""
    document = _open(source, limits)
    if not 1 <= number <= len(document):
        raise IndexError(f"no page {number} in a document of {len(document)}")
    try:
        return document.prepare(number)
    except BaseException:
        # A decoder that failed may hand out its half-filled buffer on the next try.
        close_document()
        raise


def close_document() -> None:
    """Let go of the open document, so that deleting its file frees the bytes."""
    while _last:
        _last.popitem()[1].close()


def _open(source: Path, limits: Limits) -> ImageDocument | PdfDocument:
    if (source, limits) not in _last:
        close_document()
        with source.open("rb") as file:
            is_pdf = sniff.media_type(file.read(sniff.HEAD_BYTES)) == sniff.PDF
        _last[source, limits] = (PdfDocument if is_pdf else ImageDocument)(source, limits)
    return _last[source, limits]


atexit.register(close_document)
