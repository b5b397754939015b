"""Render reports. `brand` is the path of a bundle named for its version, or None."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import pikepdf
from fontTools.ttLib import TTFont  # type: ignore[import-untyped]

from pageline.documents.artifacts.pdf import save_untouched
from pageline.documents.reports import samples
from pageline.documents.reports.assets import BASE_URL, Assets
from pageline.documents.reports.brand import FONTS, SAMPLE, Brand, Settings, brand_fault, read_brand
from pageline.documents.reports.model import Rendered, Subject
from pageline.documents.reports.press import Press
from pageline.documents.reports.records import check_record
from pageline.documents.reports.styling import stylesheets
from pageline.documents.reports.templating import TemplateError, Templates
from pageline.errors import Reason, RejectError, ReviewError

_WARM_BRANDS = 8
_presses: dict[str | None, Press] = {}


class PageSource(NamedTuple):
    """All that WeasyPrint itself needs to render a record."""

    html: str
    css: str
    base_url: str
    url_fetcher: Assets


def render_record(record: bytes, subject: Subject, brand: Path | None) -> Rendered:
    return _print(brand, subject, check_record(record, None))


def render_cover(searchable_pdf: Path, subject: Subject, brand: Path | None, target: Path) -> None:
    """Write the branded pages, followed by the source's pages as they are."""
    front = _print(brand, subject, None)
    try:
        # The source is the document that is kept, so its forms, layers and outline stay whole.
        with pikepdf.open(searchable_pdf) as pdf, pikepdf.open(io.BytesIO(front.pdf)) as cover:
            for index, page in enumerate(cover.pages):
                pdf.pages.insert(index, page)
            # These count from the source's first page, or open the file past the cover.
            for key in ("/PageLabels", "/OpenAction"):
                if key in pdf.Root:
                    del pdf.Root[key]
            save_untouched(pdf, target, cover.pdf_version)
    except pikepdf.PasswordError:
        raise RejectError(Reason.ENCRYPTED) from None
    except pikepdf.PdfError:
        raise RejectError(Reason.MALFORMED, "the PDF is too damaged to add a cover to") from None


def check_brand(bundle: bytes) -> None:
    """Render a record and both covers with a brand, or raise RejectError(INVALID_BRAND)."""
    preview_brand(bundle)


def preview_brand(bundle: bytes, record: bytes | None = None) -> list[Rendered]:
    """A record and both covers. An error may quote `record`, so it is only for its owner."""
    brand = read_brand(bundle)
    _check_fonts(brand)
    fields = _sample(brand) if record is None else check_record(record, None)
    try:
        press = Press(brand)
        press.templates.compile_all()
        return [
            # Our sample cannot have the fields that a merchant's template expects.
            press.print(samples.RECORD_SUBJECT, fields or samples.RECORD, strict=bool(fields)),
            press.print(samples.REFERRAL_SUBJECT, None),
            press.print(samples.SCAN_SUBJECT, None),
        ]
    except TemplateError as error:
        raise RejectError(Reason.INVALID_BRAND, error.in_full()) from None


def page_source(record: bytes, subject: Subject, brand: Path | None) -> PageSource:
    loaded = _load(brand)
    html = Templates(loaded).fill(subject, check_record(record, None))
    return PageSource(html, "\n".join(stylesheets(loaded)), BASE_URL, Assets(loaded))


def warm_up() -> None:
    """Load the fonts and the default templates, so that the first report is as quick as any."""
    _print(None, samples.RECORD_SUBJECT, samples.RECORD)


def _check_fonts(brand: Brand) -> None:
    """WeasyPrint would pass over a damaged font in silence."""
    for name, data in brand.files.items():
        if name.lower().endswith(FONTS):
            try:
                TTFont(io.BytesIO(data), fontNumber=0).getBestCmap()
            except Exception:
                raise brand_fault(name, "it is not a readable font") from None


def _sample(brand: Brand) -> dict[str, Any] | None:
    try:
        return check_record(brand.files[SAMPLE], None) if SAMPLE in brand.files else None
    except RejectError as error:
        raise brand_fault(SAMPLE, error.detail) from None


def _load(brand: Path | None) -> Brand:
    return read_brand(brand.read_bytes()) if brand else Brand(Settings(name=""))


def _print(brand: Path | None, subject: Subject, record: dict[str, Any] | None) -> Rendered:
    version = brand.name if brand else None
    try:
        press = _presses.pop(version) if version in _presses else Press(_load(brand))
        _presses[version] = press
        if len(_presses) > _WARM_BRANDS:
            del _presses[next(iter(_presses))]
        return press.print(subject, record)
    except TemplateError as error:
        raise ReviewError(Reason.TEMPLATE_ERROR, str(error)) from None
