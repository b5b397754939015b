"""The document steps under names that are cheap to import: only a child loads the parsers."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from pathlib import Path

from pageline.documents.model import Limits, Page, Raster, Recipe
from pageline.documents.reports.model import Rendered, Subject

KEEP_OPEN_SECONDS = 5


def measure_pages(source: Path, limits: Limits) -> list[float]:
    from pageline.documents import pages

    with _closing_when_idle():
        return pages.measure_pages(source, limits)


def prepare_page(source: Path, number: int, limits: Limits) -> Page | Raster:
    from pageline.documents import pages

    with _closing_when_idle():
        return pages.prepare_page(source, number, limits)


def recognize_page(raster: Raster, recipe: Recipe) -> Page:
    from pageline.documents import recognition

    return recognition.recognize_page(raster, recipe)


def write_artifacts(source: Path, pages_file: Path, folder: Path) -> None:
    from pageline.documents.artifacts import writer

    writer.write_artifacts(source, pages_file, folder)


def render_record(record: bytes, subject: Subject, brand: Path | None) -> tuple[Rendered, int]:
    """The report, and the milliseconds that it took."""
    from pageline.documents.reports import render

    began = time.monotonic()
    return render.render_record(record, subject, brand), _elapsed_ms(began)


def render_cover(searchable_pdf: Path, subject: Subject, brand: Path | None, target: Path) -> int:
    """The milliseconds that it took."""
    from pageline.documents.reports import render

    began = time.monotonic()
    render.render_cover(searchable_pdf, subject, brand, target)
    return _elapsed_ms(began)


def check_brand(bundle: bytes) -> None:
    from pageline.documents.reports import render

    render.check_brand(bundle)


def count_pages(pdf: bytes) -> int:
    import pikepdf

    with pikepdf.open(BytesIO(pdf)) as opened:
        return len(opened.pages)


def draw_preview(pdf: bytes, number: int) -> bytes:
    from pageline.documents import preview

    return preview.draw_preview(pdf, number)


def _elapsed_ms(began: float) -> int:
    return round(1000 * (time.monotonic() - began))


def warm_prepare() -> None:
    import_module("pageline.documents.pages")


def warm_recognize() -> None:
    from pageline.documents import recipes, recognition

    recognition.warm_up(recipes.choose_recipe(()))


def warm_publish() -> None:
    import_module("pageline.documents.artifacts.writer")
    import_module("pageline.documents.reports.render").warm_up()


@contextmanager
def _closing_when_idle() -> Iterator[None]:
    """The last document stays open for its next page. Left so, it would outlive its deletion."""
    from pageline.documents import pages

    signal.alarm(0)
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, lambda *_: pages.close_document())
        signal.alarm(KEEP_OPEN_SECONDS)
