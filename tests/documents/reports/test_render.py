import base64
import hashlib
import io
import json
import random
import re
import subprocess
from itertools import count
from pathlib import Path

import pikepdf
import pypdfium2
import pytest
import weasyprint
from msgspec.structs import replace
from PIL import Image, ImageChops
from weasyprint.text.fonts import FontConfiguration

from pageline.documents.reports import samples
from pageline.documents.reports.brand import pack_brand
from pageline.documents.reports.render import check_brand, page_source, render_cover, render_record
from pageline.errors import RejectError, ReviewError

SUBJECT = samples.RECORD_SUBJECT
SHAPES = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9">
<circle cx="4" cy="4" r="4" fill="red" fill-opacity=".5"/>{}</svg>"""


@pytest.fixture
def brand(tmp_path):
    def make(settings="", files=None):
        (folder := tmp_path / "brand").mkdir(exist_ok=True)
        for name, data in ({"brand.toml": f'name = "Acme"\n{settings}'} | (files or {})).items():
            (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        bundle = pack_brand(folder)
        (path := tmp_path / hashlib.sha256(bundle).hexdigest()).write_bytes(bundle)
        return path

    return make


def render(record, brand=None):
    return render_record(json.dumps(record).encode(), SUBJECT, brand)


def pages(pdf):
    """Poppler leaves out text that is off the page, so clipped text counts as lost."""
    result = subprocess.run(["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True)
    return result.stdout.decode().split("\f")[:-1]


def picture(pdf):
    with pypdfium2.PdfDocument(pdf) as document:
        return document[0].render().to_pil().convert("RGB")


def image_file(mode, colour, kind):
    file = io.BytesIO()
    Image.new(mode, (40, 40), colour).save(file, kind)
    return file.getvalue()


@pytest.mark.parametrize("seed", range(4))
def test_any_record_is_printed_whole(seed):
    chance, numbers = random.Random(seed), count(1000)

    def word():
        return f"Q{next(numbers)}"

    def value(depth):
        kind = chance.randrange(6) if depth < 4 else 0
        if kind == 2:
            return {word(): value(depth + 1) for _ in range(chance.randrange(4))}
        if kind == 3:
            return [value(depth + 1) for _ in range(chance.randrange(7))]
        if kind == 4:
            keys = [word() for _ in range(chance.randrange(1, 11))]
            return [{key: word() for key in keys if chance.random() < 0.8} for _ in range(3)]
        return chance.choice(" \n").join(word() for _ in range(chance.choice([1, 1, 4, 40])))

    record = {word(): value(0) for _ in range(6)}
    report = render(record)
    written = set(re.findall(r"Q\d+", json.dumps(record)))
    assert set(re.findall(r"Q\d+", "".join(pages(report.pdf)))) == written
    assert set(re.findall(r"Q\d+", report.text.decode())) == written


def test_an_endless_word_and_a_field_taller_than_a_page_are_not_clipped():
    printed = "".join(pages(render({"blob": "Z" * 2500, "tall": "Y\n" * 75}).pdf))
    assert (printed.count("Z"), printed.count("Y")) == (2500, 75)


def test_every_page_has_the_table_head_header_footer_and_number(brand):
    rows = [{"test_name": f"T{n}", "level": n} for n in range(70)]
    report = render({"results": rows}, brand('header = "Top line"\nfooter = "Low line"'))
    printed = pages(report.pdf)
    assert len(printed) == report.page_count == 3
    for number, page in enumerate(printed, 1):
        for part in ("Test name", "Acme", "Top line", "Low line", f"Page {number} of 3"):
            assert part in page


def test_markup_prints_as_text(brand):
    markup = '<b>{{ 7*7 }}</b> &amp; "; } </style> \\41'
    report = render({markup: markup, "n": "a\0b"}, brand(f"header = '{markup}'"))
    (page,) = pages(report.pdf)
    assert page.count(markup) >= 2
    assert r"a\u0000b" in page
    assert report.text.decode().count(markup) == 2


def test_a_template_cannot_turn_escaping_off(brand):
    template = "{% autoescape false %}{{ record.a }}{% endautoescape %}"
    assert render({"a": "<b>x"}, brand(files={"referral.html": template})).text == b"<b>x\n"


def test_a_long_list_keeps_its_order():
    (_, printed) = "".join(pages(render({"codes": list(range(230))}).pdf)).split("Codes")
    assert re.findall(r"• *(\d+)", printed) == list(map(str, range(230)))


def test_names_in_other_scripts_have_glyphs():
    names = ["김민준", "王小明", "محمد", "דוד", "प्रिया", "สมชาย", "ሰላም", "Ольга"]
    report = render({"names": names})
    assert "김민준" in pages(report.pdf)[0]
    with pikepdf.open(io.BytesIO(report.pdf)) as pdf:
        # WeasyPrint gives a font an encoding of its own when it lacks a glyph.
        assert all(f.Encoding == "/Identity-H" for f in pdf.pages[0].Resources.Font.values())


def test_a_cmyk_logo_keeps_its_colour(brand):
    logo = image_file("CMYK", (0, 255, 255, 0), "JPEG")
    report = render({"a": 1}, brand('logo = "a.jpg"', {"a.jpg": logo}))
    red, green, blue = picture(report.pdf).getpixel((65, 55))
    assert red > 200 > 70 > max(green, blue)


def test_a_brand_font_is_embedded(brand):
    found = subprocess.check_output(["fc-match", "-f", "%{file}", "Noto Serif"], text=True)
    path = brand('fonts.regular = "a.ttf"', {"a.ttf": Path(found).read_bytes()})
    assert b"Brand" in subprocess.check_output(["pdffonts", "-"], input=render({"a": 1}, path).pdf)


OTHER_CSS = """
h1::first-letter { color: red } p::first-line { font-weight: 700 }
h2 { margin-inline-start: 9mm; text-decoration: underline; letter-spacing: 1px }
.summary td { font-feature-settings: "smcp" } .provenance { display: flex; padding: 2% }
"""


@pytest.mark.parametrize(
    ("settings", "files"),
    [
        ('logo = "a.png"', {"a.png": image_file("RGBA", (9, 99, 9, 99), "PNG")}),
        ('logo = "a.svg"', {"a.svg": SHAPES.format('<text y="5">A</text>')}),
        ("", {"style.css": OTHER_CSS}),
        ("", {"style.css": "h2 { display: list-item } .provenance { float: footnote }"}),
        ('logo = "a.svg"', {"a.svg": SHAPES.format("")}),
    ],
    ids=["png", "svg-text", "css", "notes", "svg-shapes"],
)
def test_a_warm_renderer_gives_what_plain_weasyprint_gives(brand, settings, files):
    path = brand(settings, files)
    record = json.dumps(samples.RECORD | {"tags": list("abcde")}).encode()
    render({"earlier": "Ünrelated Ж"}, path)
    ours = render_record(record, SUBJECT, path).pdf
    html, css, base_url, fetcher = page_source(record, SUBJECT, path)
    sheet = weasyprint.CSS(string=css, base_url=base_url, url_fetcher=fetcher)
    page = weasyprint.HTML(string=html, base_url=base_url, url_fetcher=fetcher)
    plain = page.write_pdf(stylesheets=[sheet], font_config=FontConfiguration())
    assert ImageChops.difference(picture(ours), picture(plain)).getbbox() is None
    assert pages(ours) == pages(plain)


def test_no_report_depends_on_an_earlier_one(brand):
    template = '<img src="a.png"><img src="{{ record.image }}">{{ record.items }}'
    path = brand(files={"referral.html": template, "a.png": image_file("RGB", "red", "PNG")})

    def signed(colour, text):
        encoded = base64.b64encode(image_file("RGB", colour, "PNG")).decode()
        return render({"image": f"data:image/png;base64,{encoded}", "items": text}, path)

    first = signed("blue", "one")
    signed("green", "Other Ж")
    assert signed("blue", "one") == first
    assert first.text == b"one\n"


@pytest.mark.parametrize(
    "template",
    [
        '<img src="URL">',
        '<p style="background: url(URL)">a',
        "<style>@import 'URL';</style>",
        '<link rel="stylesheet" href="URL">',
        '<link rel="attachment" href="URL">',
        '<a rel="attachment" href="URL">a</a>',
        '<object data="URL"></object>',
        '<svg width="9" height="9"><image href="URL" width="9" height="9"/></svg>',
        '<img src="../outside.svg">',
    ],
)
def test_a_template_cannot_load_a_file_outside_its_brand(brand, tmp_path, template):
    (outside := tmp_path / "outside.svg").write_text(SHAPES.format(""))
    path = brand(files={"referral.html": template.replace("URL", outside.as_uri())})
    with pytest.raises(ReviewError, match=r"template_error: referral\.html"):
        render({"a": 1}, path)


def test_an_svg_cannot_use_shapes_from_outside_its_brand(brand, tmp_path):
    (outside := tmp_path / "outside.svg").write_text(SHAPES.format("").replace("cx", 'id="a" cx'))
    template = f'<svg width="90" height="90"><use href="{outside.as_uri()}#a"/></svg>'
    report = render({"a": 1}, brand(files={"referral.html": template}))
    empty = render({"a": 1}, brand(files={"referral.html": "<p></p>"}))
    assert ImageChops.difference(picture(report.pdf), picture(empty.pdf)).getbbox() is None


@pytest.mark.parametrize(
    "template",
    [
        "{{ record[record.a] }}",
        "{{ record.__class__ }}",
        "{{ record.a | safe }}",
        "{% include record.a %}",
        '<img src="{{ record.a }}">',
        '<p style="color: {{ record.a }}">',
        "<style>p { color: {{ record.a }} }</style>",
        "<style>@font-face { font-family: x; src: url(brand.toml) }</style>",
    ],
)
def test_a_failing_template_goes_to_review_without_content(brand, caplog, template):
    with pytest.raises(ReviewError, match="template_error") as caught:
        render({"a": "SECRET"}, brand(files={"referral.html": template}))
    assert "SECRET" not in str(caught.value) + caplog.text


@pytest.mark.parametrize(
    ("settings", "files", "cause"),
    [
        ("", {"scan.html": "\n{% if %}"}, "scan.html, line 2"),
        ("", {"style.css": "@import 'gone.css';"}, "style.css: .*gone.css"),
        ('logo = "a.png"', {"a.png": "text"}, "unreadable: a.png"),
        ('fonts.bold = "a.ttf"', {"a.ttf": "text"}, "a.ttf: it is not a readable font"),
        ("", {"referral.html": "{{ record.b }}", "sample.json": '{"a": 1}'}, "line 1: Undefined"),
    ],
)
def test_a_brand_that_cannot_render_is_refused(brand, settings, files, cause):
    with pytest.raises(RejectError, match=f"invalid_brand: .*{cause}"):
        check_brand(brand(settings, files).read_bytes())


@pytest.mark.parametrize(
    ("referral_id", "title"), [(None, "Invoice delivery"), ("R-1", "Referral report")]
)
def test_a_cover_comes_before_the_unchanged_source(brand, tmp_path, referral_id, title):
    source = render({"text": "Original\n" * 60}).pdf
    (tmp_path / "source").write_bytes(source)
    subject = replace(samples.SCAN_SUBJECT, referral_id=referral_id)
    render_cover(tmp_path / "source", subject, brand(), tmp_path / "out")
    cover, *rest = pages((tmp_path / "out").read_bytes())
    assert title in cover
    assert "Cover page 1 of 1" in cover
    assert "INV-20418" in cover
    assert rest == pages(source)
