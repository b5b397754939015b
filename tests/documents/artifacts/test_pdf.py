import time

import pikepdf
import pytest
from PIL import ImageOps

from pageline.errors import ReviewError
from tests.documents.artifacts.publishing import (
    line,
    page,
    pdfium_text,
    poppler_text,
    publish,
    render,
)

EXTRACTORS = pytest.mark.parametrize("extract", [poppler_text, pdfium_text])
DRAWING = b"0.5 g 100 100 50 50 re f"


def draw_pdf(tmp_path, content=DRAWING, pages=1, encryption=None, **entries):
    """All pages share one array of contents and one dictionary of resources."""
    with pikepdf.new() as pdf:
        contents = pdf.make_indirect(pikepdf.Array([pdf.make_stream(content)]))
        resources = pdf.make_indirect(pikepdf.Dictionary())
        for _ in range(pages):
            sheet = pdf.add_blank_page(page_size=(400, 300)).obj
            for key, value in {"Contents": contents, "Resources": resources, **entries}.items():
                sheet[f"/{key}"] = value
        pdf.save(tmp_path / "source", encryption=encryption)
    return tmp_path / "source"


def layer_bounds(file):
    """Where pdfium shows the layer, as fractions of the page, once its glyphs are stroked."""
    with pikepdf.open(file) as pdf:
        layer = pdf.pages[0].Contents[0]
        layer.write(layer.read_bytes().replace(b"3 Tr", b"0.5 w 1 Tr"))
        pdf.save(file.with_name("stroked"))
    image = render(file.with_name("stroked"))
    bounds = ImageOps.invert(image).getbbox()
    return [edge / side for edge, side in zip(bounds, image.size * 2, strict=True)]


@EXTRACTORS
@pytest.mark.parametrize(
    "text", ["Total (net) 1,204.50", "Größe señor œuvre", "Счёт на оплату", "請求書 合計 𠮷田"]
)
def test_any_script_can_be_extracted(tmp_path, extract, text):
    assert extract(publish(draw_pdf(tmp_path), page(line(text))) / "pdf").strip() == text


@EXTRACTORS
@pytest.mark.parametrize("text", ["שלום עולם טוב", "فاتورة ضريبية رقم"])
def test_right_to_left_text_comes_out_in_reading_order(tmp_path, extract, text):
    folder = publish(draw_pdf(tmp_path), page(line(text, right_to_left=True)))
    assert extract(folder / "pdf").strip() == text


@EXTRACTORS
@pytest.mark.parametrize("degrees", [0, 1, -3, 5, 90, 180, 181, 270])
def test_turned_and_skewed_words_come_out_whole_and_in_order(tmp_path, extract, degrees):
    text = "Please arrange a consultation"
    folder = publish(draw_pdf(tmp_path), page(line(text, 400, 300, degrees), size=(800, 600)))
    assert extract(folder / "pdf").split() == text.split()


@pytest.mark.parametrize("rotate", [0, 90, 180, 270, -90])
@pytest.mark.parametrize(
    "entries",
    [{}, {"CropBox": [380, 280, 30, 50]}, {"CropBox": [-50, 20, 900, 250]}, {"UserUnit": 2}],
)
def test_the_layer_sits_where_the_word_is_displayed(tmp_path, rotate, entries):
    source = draw_pdf(tmp_path, b"Q Q 2 0 0 2 9 9 cm q", Rotate=rotate, **entries)
    width, height = (side * entries.get("UserUnit", 1) for side in render(source).size)
    folder = publish(source, page(line("Consultation"), size=(width, height)))
    wanted = [40 / width, 60 / height, 112 / width, 72 / height]
    assert layer_bounds(folder / "pdf") == pytest.approx(wanted, abs=0.01)


def test_the_page_looks_as_it_did_and_the_bytes_repeat(tmp_path):
    source = draw_pdf(tmp_path)
    first = (publish(source, page(line("Total"))) / "pdf").read_bytes()
    time.sleep(1)  # A PDF's id is commonly seeded with the second.
    again = publish(source, page(line("Total"))) / "pdf"
    assert again.read_bytes() == first
    assert render(again) == render(source)


def test_pages_that_share_contents_get_only_their_own_words(tmp_path):
    pages = page(line("first")), page(number=2), page(line("third"), number=3)
    text = poppler_text(publish(draw_pdf(tmp_path, pages=3), *pages) / "pdf")
    assert [part.strip() for part in text.split("\f")] == ["first", "", "third", ""]


@EXTRACTORS
def test_a_second_layer_leaves_the_first_readable_and_does_not_repeat_it(tmp_path, extract):
    first = publish(draw_pdf(tmp_path), page(line("typed"))) / "pdf"
    second = publish(first, page(line("typed", typed=True), line("stamp", y=100))) / "pdf"
    assert sorted(extract(second).split()) == ["stamp", "typed"]


def test_a_pdf_with_nothing_to_add_is_kept_byte_for_byte(tmp_path):
    source = draw_pdf(tmp_path)
    source.write_bytes(source.read_bytes() + b"% signed\n")
    folder = publish(source, page(line("typed", typed=True)))
    assert (folder / "pdf").read_bytes() == source.read_bytes()


def test_an_owner_password_is_no_obstacle(tmp_path):
    source = draw_pdf(tmp_path, encryption=pikepdf.Encryption(owner="owner"))
    assert poppler_text(publish(source, page(line("Total"))) / "pdf").strip() == "Total"


def test_a_page_that_was_not_read_is_never_published(tmp_path):
    with pytest.raises(ReviewError, match="pages_missing"):
        publish(draw_pdf(tmp_path, pages=2), page(line("Total")))
