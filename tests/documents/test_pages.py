"""How each kind of PDF page is read."""

import numpy as np
import pikepdf
import pytest
from pikepdf import Dictionary, Name

from pageline.documents.model import Limits, Origin, Page
from pageline.documents.pages import measure_pages, prepare_page
from pageline.documents.pixels import unpack
from pageline.documents.quads import bounds, direction
from pageline.errors import Reason, RejectError
from tests.documents.drawing import (
    FULL_PAGE,
    LINES,
    TEXT,
    add_page,
    one_page,
    prepare,
    read,
    saved,
    scan,
    stored,
    text_of,
    typed,
)


def refusal_of(folder, data):
    with pytest.raises(RejectError) as refusal:
        read(folder, data)
    return refusal.value.reason


def test_typed_text_among_rules_needs_no_recognition(tmp_path):
    page = prepare(tmp_path, one_page("20 20 320 110 re S " + typed()))
    assert (page.origin, text_of(page)) == (Origin.TYPED, TEXT)
    assert page.lines[0][0].typed
    assert bounds(page.lines[0][0].quad) == pytest.approx((36, 25, 76, 39), abs=2)


@pytest.mark.parametrize(
    ("rotate", "size", "foot"),
    [(0, (680, 248), (52, 58)), (90, (248, 680), (190, 52)), (270, (248, 680), (58, 628))],
)
def test_quads_follow_crop_box_rotate_and_user_unit(tmp_path, rotate, size, foot):
    data = one_page(typed(), CropBox=[10, 10, 350, 134], Rotate=rotate, UserUnit=2)
    page = prepare(tmp_path, data)
    assert (text_of(page), (page.width, page.height)) == (TEXT, size)
    assert page.lines[0][0].quad[6:] == pytest.approx(foot, abs=2)
    assert direction(page.lines[0][0].quad) % 360 == pytest.approx(rotate)


def test_right_to_left_text_comes_in_the_order_it_is_read(tmp_path):
    with pikepdf.new() as pdf:
        add_page(pdf, typed(["fed 120 cba"])).Resources.Font.F.ToUnicode = pdf.make_stream(
            b"begincmap 1 beginbfrange <61> <66> <05d0> endbfrange endcmap"
        )
        words = text_of(prepare(tmp_path, saved(pdf))).split()
    assert words == ["\u05d0\u05d1\u05d2", "120", "\u05d3\u05d4\u05d5"]


@pytest.mark.parametrize("ligature", [b"06440627", b"fefb"])
def test_the_letters_of_an_arabic_ligature_keep_their_order(tmp_path, ligature):
    with pikepdf.new() as pdf:
        add_page(pdf, typed(["cba"])).Resources.Font.F.ToUnicode = pdf.make_stream(
            b"begincmap 3 beginbfchar <61> <0633> <62> <%s> <63> <0645> endbfchar endcmap"
            % ligature
        )
        assert text_of(prepare(tmp_path, saved(pdf))) == "\u0633\u0644\u0627\u0645"


@pytest.mark.parametrize("hidden", ["/OC /Off BDC {} EMC ", "/Form Do "])
def test_text_in_a_layer_that_is_switched_off_is_left_out(tmp_path, hidden):
    draft = typed(["Draft"], y=10)
    with pikepdf.new() as pdf:
        on, off = (pdf.make_indirect(Dictionary(Type=Name.OCG, Name="Layer")) for _ in range(2))
        pdf.Root.OCProperties = Dictionary(OCGs=[on, off], D=Dictionary(OFF=[off]))
        resources = add_page(pdf, hidden.format(draft) + f"/OC /On BDC {typed()} EMC").Resources
        resources.Properties = Dictionary(On=on, Off=off)
        form = pdf.make_stream(draft.encode(), Subtype=Name.Form, BBox=[0, 0, 360, 144], OC=off)
        resources.XObject = Dictionary(Form=form)
        assert text_of(prepare(tmp_path, saved(pdf))) == TEXT


@pytest.mark.parametrize(
    ("place", "rows", "is_read"),
    [
        ("90 0 0 36 480 720", 9, False),
        ("90 0 0 36 480 720", 1, True),
        ("90 0 0 36 480 300", 9, True),
        ("90 0 0 20 480 720", 9, True),
        ("180 0 0 72 400 700", 9, True),
    ],
)
def test_only_a_small_logo_over_a_typed_page_is_left_unread(tmp_path, place, rows, is_read):
    content = f"q {place} cm /Scan Do Q " + typed(LINES[:1] * rows, y=600)
    page = prepare(tmp_path, one_page(content, scan(), MediaBox=[0, 0, 612, 792]))
    assert isinstance(page, Page) != is_read


def test_text_outside_the_crop_box_is_left_out(tmp_path):
    assert text_of(prepare(tmp_path, one_page(typed(), CropBox=[0, 100, 360, 144]))) == LINES[0]


@pytest.mark.parametrize("content", ["", "1 g 0 0 360 144 re f", typed(mode=3)])
def test_a_page_that_shows_nothing_is_blank(tmp_path, content):
    assert prepare(tmp_path, one_page(content)) == Page(1, 360, 144, Origin.BLANK)


def test_a_scan_and_its_typed_footer_are_each_read_once(tmp_path):
    (page,) = read(tmp_path, one_page(FULL_PAGE + typed(["Office copier"], y=10), scan()))
    assert (page.origin, text_of(page)) == (Origin.RECOGNIZED, f"{TEXT}\nOffice copier")
    assert [line[0].typed for line in page.lines] == [False, False, False, True]


def ocr_layer(lines):
    return typed(lines, mode=3).replace("13 Tf", "13 Tf 103 Tz")


@pytest.mark.parametrize(
    ("content", "held"),
    [
        (FULL_PAGE + ocr_layer(LINES), 3),
        (FULL_PAGE + ocr_layer(LINES[:1]), 1),
        (typed() + FULL_PAGE, 3),
        (FULL_PAGE + typed(["words that are not shown"], y=10, mode=3), 0),
    ],
)
def test_a_scan_with_an_earlier_text_layer_is_read_once(tmp_path, content, held):
    (page,) = read(tmp_path, one_page(content, scan()))
    assert text_of(page) == TEXT
    assert sum(line[0].typed for line in page.lines) == held


def test_text_drawn_as_shapes_is_read_beside_typed_text(tmp_path):
    rows, columns = np.nonzero(np.asarray(scan(LINES[:1])) < 128)
    dots = " ".join(f"{x} {400 - y} 1 1 re" for x, y in zip(columns, rows, strict=True))
    content = f"q .36 0 0 .36 0 0 cm {dots} f Q " + typed(["Typed"], y=10)
    assert text_of(read(tmp_path, one_page(content))[0]) == f"{LINES[0]}\nTyped"


def test_text_mapped_to_meaningless_characters_is_recognised(tmp_path):
    with pikepdf.new() as pdf:
        add_page(pdf, typed()).Resources.Font.F.ToUnicode = pdf.make_stream(
            b"begincmap 1 beginbfrange <21> <7e> <e021> endbfrange endcmap"
        )
        (page,) = read(tmp_path, saved(pdf))
    assert (page.origin, text_of(page)) == (Origin.RECOGNIZED, TEXT)


def test_a_font_that_only_numbers_its_glyphs_is_not_trusted(tmp_path):
    with pikepdf.new() as pdf:
        font = add_page(pdf, typed()).Resources.Font.F
        font.Subtype, font.BaseFont = Name.TrueType, Name("/ABCDEF+Subset")
        assert prepare(tmp_path, saved(pdf)).typed == ()
        font.Encoding = Name.WinAnsiEncoding
        assert text_of(prepare(tmp_path, saved(pdf))) == TEXT


@pytest.mark.parametrize("inherited", [False, True])
@pytest.mark.parametrize("asks_for_appearances", [False, True])
def test_a_filled_field_is_taken_exactly(tmp_path, asks_for_appearances, inherited):
    with pikepdf.new() as pdf:
        keys = add_page(pdf, typed(["Patient:"]).replace("Patient", "Pati\x80nt"))
        keys.Resources.Font.F.Encoding = Dictionary(Differences=[128, Name.e])
        field = Dictionary(Subtype=Name.Widget, FT=Name.Tx, T="name", V="Il1 O0", F=4)
        field.Rect, field.DA = [100, 102, 300, 122], "/F 13 Tf 0 g"
        keys.Annots = [pdf.make_indirect(field)]
        pdf.Root.AcroForm = Dictionary(
            Fields=keys.Annots, DR=keys.Resources, NeedAppearances=asks_for_appearances
        )
        for key in ("/Resources", "/MediaBox") if inherited else ():
            pdf.Root.Pages[key] = keys[key]
            del keys[key]
        path = stored(tmp_path, saved(pdf))
    before = path.read_bytes()
    first, again = (prepare_page(path, 1, Limits()) for _ in range(2))
    assert (text_of(first), first.width) == ("Patient: Il1 O0", 360)
    assert (again, path.read_bytes()) == (first, before)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("content", [FULL_PAGE, "0 0 180 144 re W n " + FULL_PAGE])
def test_a_jpeg_scan_gives_the_same_pixels_as_a_lossless_one(tmp_path, content, rotate):
    lossy, lossless = (
        np.asarray(unpack(prepare(tmp_path, one_page(content, scan(), jpeg=jpeg, Rotate=rotate))))
        for jpeg in (True, False)
    )
    assert np.abs(lossy.astype(float) - lossless).mean() < 1


@pytest.mark.parametrize("content", [FULL_PAGE, FULL_PAGE + typed(["Footer"], y=10)])
@pytest.mark.parametrize("kept", [10, 6000])
def test_a_damaged_scan_in_a_pdf_is_malformed_and_not_blank(tmp_path, content, kept):
    with pikepdf.new() as pdf:
        image = add_page(pdf, content, scan(), jpeg=True).Resources.XObject.Scan
        image.write(image.read_raw_bytes()[:kept], filter=Name.DCTDecode)
        assert refusal_of(tmp_path, saved(pdf)) == Reason.MALFORMED


def test_only_a_password_to_open_is_refused(tmp_path):
    with pikepdf.new() as pdf:
        add_page(pdf, typed())
        guarded = saved(pdf, encryption=pikepdf.Encryption(owner="secret"))
        locked = saved(pdf, encryption=pikepdf.Encryption(owner="secret", user="secret"))
    assert text_of(prepare(tmp_path, guarded)) == TEXT
    assert refusal_of(tmp_path, locked) == Reason.ENCRYPTED


@pytest.mark.parametrize("linearize", [False, True])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_a_pdf_cut_short_is_malformed(tmp_path, linearize, share):
    with pikepdf.new() as pdf:
        for _ in range(3):
            add_page(pdf, FULL_PAGE, scan())
        data = saved(pdf, linearize=linearize)
    assert refusal_of(tmp_path, data[: int(len(data) * share)]) == Reason.MALFORMED


def test_junk_around_a_pdf_changes_nothing(tmp_path):
    assert text_of(prepare(tmp_path, b"\r\n" * 99 + one_page(typed()) + b"\0" * 5000)) == TEXT


def test_a_dynamic_form_is_refused_and_its_placeholder_is_not_read(tmp_path):
    with pikepdf.new() as pdf:
        add_page(pdf, typed(["Please wait..."]))
        pdf.Root.AcroForm = Dictionary(Fields=[], XFA=pdf.make_stream(b"<xdp/>"))
        pdf.Root.NeedsRendering = True
        assert refusal_of(tmp_path, saved(pdf)) == Reason.UNSUPPORTED_TYPE


def test_a_long_pdf_is_read_in_full_up_to_the_page_limit(tmp_path):
    with pikepdf.new() as pdf:
        for number in range(300):
            add_page(pdf, typed([number]))
        data = saved(pdf)
    assert [text_of(page) for page in read(tmp_path, data)] == [str(n) for n in range(300)]
    with pytest.raises(RejectError, match=Reason.TOO_MANY_PAGES):
        measure_pages(stored(tmp_path, data), Limits(max_pages=299))


def test_a_vast_page_costs_a_bounded_raster_and_a_vast_image_is_refused(tmp_path):
    vast = stored(tmp_path, one_page("", MediaBox=[0, 0, 14400, 14400], UserUnit=10))
    assert measure_pages(vast, Limits()) == [pytest.approx(40, abs=0.1)]
    with pikepdf.new() as pdf:
        image = add_page(pdf, FULL_PAGE, scan()).Resources.XObject.Scan
        image.Width = image.Height = 20_000
        assert refusal_of(tmp_path, saved(pdf)) == Reason.PAGE_TOO_LARGE


def test_a_pdf_whose_last_update_is_cut_short_is_not_read_as_its_older_self(tmp_path):
    data = one_page(typed()) + b"9 0 obj\n<< /Length 900 >>\nstream\nBT (Corrected"
    assert refusal_of(tmp_path, data) == Reason.MALFORMED
