"""Whole files, from their bytes to the text artifact and the searchable PDF."""

from contextlib import closing

import pikepdf
import pypdfium2
import pytest

from tests.documents.artifacts.publishing import poppler_text, publish
from tests.documents.drawing import (
    FULL_PAGE,
    LINES,
    TEXT,
    add_page,
    encoded,
    one_page,
    read,
    saved,
    scan,
    stored,
    typed,
)

ACCENTED = "Müller réglera la facture à Besançon"
LEFT = [f"The {n} crates left on time" for n in range(21, 27)]
RIGHT = [f"We paid for {n} more boxes" for n in range(41, 47)]


def printed(content):
    with pikepdf.new() as pdf:
        keys = add_page(pdf, content, MediaBox=[0, 0, 420, 200])
        keys.Resources.Font.F.Encoding = pikepdf.Name.WinAnsiEncoding
        with closing(pypdfium2.PdfDocument(saved(pdf))) as document:
            return encoded(document[0].render(scale=3).to_pil(), "PNG", dpi=(216, 216))


def typed_blank_and_scanned():
    with pikepdf.new() as pdf:
        add_page(pdf, typed(LINES[:1]))
        add_page(pdf, "")
        add_page(pdf, FULL_PAGE, scan())
        return saved(pdf)


def poster():
    return one_page("5000 0 0 2000 0 0 cm /Scan Do", scan(), MediaBox=[0, 0, 5000, 2000])


KINDS = {
    "accents": (lambda: printed(typed([ACCENTED])), [ACCENTED]),
    "two columns": (
        lambda: printed(typed(LEFT, y=170) + typed(RIGHT, x=230, y=170)),
        [" ".join(LEFT + RIGHT)],
    ),
    "mixed pages": (typed_blank_and_scanned, [LINES[0], "", TEXT]),
    "poster": (poster, [TEXT]),
    "sideways": (lambda: encoded(scan().rotate(90, expand=True), "WEBP"), [TEXT]),
    "upside down": (lambda: encoded(scan().rotate(180), "BMP"), [TEXT]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_text_and_the_searchable_pdf_hold_each_pages_words(tmp_path, kind):
    draw, pages = KINDS[kind]
    data, wanted = draw(), [page.split() for page in pages]
    folder = publish(stored(tmp_path, data), *read(tmp_path, data))
    text = (folder / "text").read_text("utf-8")
    assert [page.split() for page in text.split("\f")] == wanted
    layers = poppler_text(folder / "pdf").split("\f")[:-1]
    assert [sorted(layer.split()) for layer in layers] == [sorted(words) for words in wanted]
