"""An open PDF. PDFium reads its pages; pikepdf shows the few keys that PDFium keeps to itself."""

import mmap
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal
from pathlib import Path

import pikepdf
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pageline.documents import resolution
from pageline.documents.model import Limits, Page, Raster
from pageline.documents.pdf.layers import drop_hidden_text
from pageline.documents.pdf.page import prepare_pdf_page
from pageline.documents.pdf.sheet import Sheet
from pageline.errors import Reason, RejectError

_KEPT_BYTES = 48 * 2**20
_KEPT_PAGES = 250
_UNPRINTED_ANNOTATIONS = ("/Link", "/Popup")


class PdfDocument:
    def __init__(self, source: Path, limits: Limits) -> None:
        self._source, self._limits = source, limits
        with _parsing(), ExitStack() as opened:
            self._pdfium = _load(source)
            opened.callback(lambda: self._pdfium.close())
            resolution.check_page_count(len(self._pdfium), limits)
            _check_whole(source)
            self._keys = opened.enter_context(pikepdf.open(source))
            self._pages = [page.obj for page in self._keys.pages]
            if not self._pages or len(self._pages) != len(self._pdfium):
                raise RejectError(Reason.MALFORMED, "the PDF's list of pages is damaged")
            self._opened = opened.pop_all()
        page_bytes = source.stat().st_size // len(self._pages)
        self._pages_per_load = min(_KEPT_PAGES, _KEPT_BYTES // (page_bytes + 1) + 1)
        self._pages_read = 0

    def __len__(self) -> int:
        return len(self._pages)

    def measure(self) -> list[float]:
        with _parsing():
            return [self._cost(index) for index in range(len(self))]

    def prepare(self, number: int) -> Page | Raster:
        with _parsing():
            # PDFium keeps every stream that it has read until the document closes.
            if self._pages_read == self._pages_per_load:
                self._pdfium.close()
                self._pdfium, self._pages_read = _load(self._source), 0
            self._pages_read += 1
            keys = self._pages[number - 1]
            with self._load_page(number - 1) as page:
                if "/OCProperties" in self._keys.Root:
                    drop_hidden_text(page)
                return prepare_pdf_page(Sheet(page, keys, _user_unit(keys)), number, self._limits)

    def close(self) -> None:
        self._opened.close()

    def _cost(self, index: int) -> float:
        unit = _user_unit(self._pages[index])
        width, height = self._pdfium.get_page_size(index)
        size = resolution.raster_size(width * unit, height * unit, resolution.READING_DPI)
        return resolution.megapixels(size)

    @contextmanager
    def _load_page(self, index: int) -> Iterator[pdfium.PdfPage]:
        """Load a page with its form fields, stamps and notes merged in, in memory only."""
        with closing(self._pdfium[index]) as page:
            if not _shows_annotations(self._pages[index]):
                yield page
                return
            # Rendering makes PDFium draw up the appearances that the file leaves out.
            page.render(scale=8 / max(page.get_size())).close()
        # Flattening loses the fonts and boxes that a page inherits. A copy has them as its own.
        with closing(pdfium.PdfDocument.new()) as copy:
            copy.import_pages(self._pdfium, [index])
            with closing(copy[0]) as page:
                if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_FAIL:
                    raise RejectError(Reason.MALFORMED, "the PDF's form fields are damaged")
            with closing(copy[0]) as page:
                yield page


def _shows_annotations(keys: pikepdf.Object) -> bool:
    annotations = keys.get("/Annots")
    return isinstance(annotations, pikepdf.Array) and any(
        isinstance(annotation, pikepdf.Dictionary)
        and annotation.get("/Subtype") not in _UNPRINTED_ANNOTATIONS
        for annotation in annotations.as_list()
    )


def _load(source: Path) -> pdfium.PdfDocument:
    document = pdfium.PdfDocument(source)
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        document.close()
        raise RejectError(
            Reason.UNSUPPORTED_TYPE, "a dynamic XFA form has no pages to read: print it to PDF"
        )
    if document.get_formtype() != raw.FORMTYPE_NONE:
        document.init_forms(raw.FPDF_FORMFILLINFO(version=2))
    return document


def _check_whole(source: Path) -> None:
    """Parsers mend a file that was cut short, and the pages that it lost would pass as blank."""
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        last_object = max(0, data.rfind(b" obj"))
        if all(data.find(end, last_object) < 0 for end in (b"startxref", b"trailer", b"%%EOF")):
            raise RejectError(Reason.MALFORMED, "the PDF is cut short")


def _user_unit(keys: pikepdf.Object) -> float:
    unit: object = keys.get("/UserUnit")
    return float(unit) if isinstance(unit, int | Decimal) and unit > 0 else 1.0


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (pdfium.PdfiumError, pikepdf.PdfError, pikepdf.PasswordError) as error:
        code = getattr(error, "err_code", None)
        locked = code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        if locked or isinstance(error, pikepdf.PasswordError):
            raise RejectError(Reason.ENCRYPTED, "the PDF needs a password to open") from None
        raise RejectError(Reason.MALFORMED, "the PDF is damaged") from None
