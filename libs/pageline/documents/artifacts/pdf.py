"""The searchable PDF: the source's pages as they are, with recognised words as invisible text."""

import shutil
import tempfile
import zlib
from collections.abc import Iterable
from decimal import Decimal
from itertools import count, zip_longest
from pathlib import Path

import pikepdf
from pikepdf import Array, Dictionary, Matrix, Name, Object, Pdf, Rectangle, Stream

from pageline.documents.artifacts import read_pages
from pageline.documents.artifacts.font import InvisibleFont
from pageline.documents.artifacts.image_pdf import write_image_pdf
from pageline.documents.artifacts.layer import text_operators
from pageline.documents.model import Page
from pageline.documents.sniff import HEAD_BYTES, PDF, media_type
from pageline.errors import Reason, RejectError, ReviewError

LETTER = Rectangle(0, 0, 612, 792)
UNROTATE = (
    Matrix(1, 0, 0, -1, 0, 1),
    Matrix(0, 1, 1, 0, 0, 0),
    Matrix(-1, 0, 0, 1, 1, 0),
    Matrix(0, -1, -1, 0, 1, 1),
)
"""For each quarter turn of /Rotate: from the displayed unit square, y down, to the page's own."""


def write_pdf(source: Path, pages_file: Path, target: Path) -> None:
    with source.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if media_type(head) != PDF:
        with tempfile.NamedTemporaryFile(dir=target.parent) as pictures:
            write_image_pdf(source, pictures.file)
            pictures.flush()
            _add_layer(Path(pictures.name), read_pages(pages_file), target)
    elif head.startswith(b"%PDF-") and _is_all_typed(read_pages(pages_file)):
        shutil.copyfile(source, target)
    else:
        _add_layer(source, read_pages(pages_file), target)


def _is_all_typed(pages: Iterable[Page]) -> bool:
    return all(word.typed for page in pages for line in page.lines for word in line)


def _add_layer(source: Path, pages: Iterable[Page], target: Path) -> None:
    try:
        with pikepdf.open(source) as pdf:
            font = InvisibleFont(pdf)
            for sheet, page in zip_longest(pdf.pages, pages):
                if sheet is None or page is None:
                    raise ReviewError(Reason.PAGES_MISSING, "the source has another page count")
                if operators := text_operators(page, font):
                    _underlay(pdf, sheet.obj, page, font, operators)
            font.finish()
            save_untouched(pdf, target)
    except pikepdf.PasswordError:
        raise RejectError(Reason.ENCRYPTED) from None
    except pikepdf.PdfError:
        raise RejectError(Reason.MALFORMED, "the PDF is too damaged to add text to") from None


def save_untouched(pdf: Pdf, target: Path, min_version: str = "") -> None:
    """With these options every stream of the source is copied without being decoded."""
    pdf.save(
        target,
        min_version=min_version,
        compress_streams=False,
        stream_decode_level=pikepdf.StreamDecodeLevel.none,
        fix_metadata_version=False,
        deterministic_id=True,
    )


def _underlay(pdf: Pdf, sheet: Object, page: Page, font: InvisibleFont, operators: str) -> None:
    """The layer goes first, where no graphics state that the page leaves behind can move it."""
    matrix = " ".join(f"{value:.6f}" for value in _from_displayed(sheet, page).shorthand)
    content = f"q {matrix} cm BT 3 Tr {_name_font(sheet, font)} 1 Tf\n{operators}ET Q\n"
    layer = pdf.make_stream(zlib.compress(content.encode(), 3), Filter=Name.FlateDecode)
    own = sheet.get("/Contents")
    # A new array, since other pages may share the old one.
    parts = own.as_list() if isinstance(own, Array) else [own] if isinstance(own, Stream) else []
    sheet.Contents = Array([layer, *parts])


def _name_font(sheet: Object, font: InvisibleFont) -> str:
    """Every page uses the one font, so adding it to shared resources is harmless."""
    fonts = sheet
    for key in ("/Resources", "/Font"):
        if not isinstance(fonts.get(key), Dictionary):
            fonts[key] = Dictionary()
        fonts = fonts[key]
    name = next(
        name
        for name in map("/Pageline{}".format, count())
        if name not in fonts or fonts[name].objgen == font.reference.objgen
    )
    fonts[name] = font.reference
    return name


def _from_displayed(sheet: Object, page: Page) -> Matrix:
    """Map the displayed page onto the visible box. Scaling to fit it also covers /UserUnit."""
    box = media = _rectangle(sheet.get("/MediaBox")) or LETTER
    if crop := _rectangle(sheet.get("/CropBox")):
        box = crop & media
    rotate = sheet.get("/Rotate")
    quarters = int(float(rotate) / 90) % 4 if isinstance(rotate, int | Decimal) else 0
    to_unit = Matrix(1 / page.width, 0, 0, 1 / page.height, 0, 0)
    return to_unit @ UNROTATE[quarters] @ Matrix(box.width, 0, 0, box.height, box.llx, box.lly)


def _rectangle(value: Object | None) -> Rectangle | None:
    if not isinstance(value, Array):
        return None
    try:
        x0, y0, x1, y1 = map(float, value.as_list())
    except (TypeError, ValueError):
        return None
    box = Rectangle(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
    return box if box.width and box.height else None
