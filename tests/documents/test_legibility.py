# ruff: noqa: RUF001
import msgspec
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from pageline.documents import pixels
from pageline.documents.artifacts.text import write_text
from pageline.documents.engines.loading import load_engine
from pageline.documents.legibility import TRUST, without_junk
from pageline.documents.model import Page, Word
from pageline.documents.quads import box_quad
from pageline.documents.recipes import choose_recipe
from pageline.documents.recognition import recognize_page
from pageline.documents.validation import validate_pages
from pageline.errors import Reason, ReviewError
from tests.documents.drawing import LINES, TEXT, text_of

RUSSIAN = (
    "Просим оплатить счет в течение тридцати дней",
    "Стоимость доставки составляет 4827 рублей",
    "Пациент направлен в клинику для лечения",
)
GREEK = (
    "Παρακαλουμε να εξοφλησετε το τιμολογιο εντος",
    "τριαντα ημερων απο την παραλαβη των ειδων",
    "Ο ασθενης παραπεμπεται στην κλινικη σημερα",
)
ARABIC = (
    "استلام البضاعة تبلغ تكلفة الشحن والتغليف",
    "4827 دينار استلم الموظف سبعة صناديق في",
    "المستودع تمت إحالة المريض إلى العيادة",
)
HEBREW = (
    "נא לשלם את החשבונית בתוך שלושים יום ממועד",
    "השליח חתם על שבעה ארגזים במחסן שלנו",
    "המטופל הופנה למרפאה להמשך בדיקה וטיפול",
)

either_engine = pytest.mark.parametrize("engine", ["ppocr", "tesseract"])


def draw(lines, rows=None):
    image = Image.new("L", (1100, 120 + 50 * (rows or len(lines))), 255)
    font = ImageFont.truetype("DejaVuSans.ttf", 30)
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((60, 60 + 50 * row), line, 0, font)
    return image


def speckled(image, share):
    random, tones = np.random.default_rng(0), np.array(image)
    hit = random.random(tones.shape) < share
    tones[hit] = 255 * random.integers(0, 2, hit.sum())
    return Image.fromarray(tones)


def photograph():
    random = np.random.default_rng(0)
    layers = (
        Image.fromarray(random.integers(0, 255, (size, size), np.uint8)).resize((700, 700))
        for size in (5, 20, 90)
    )
    return Image.fromarray(np.average(list(layers), 0, (4, 2, 1)).astype(np.uint8))


def recognize(image, engine=None, languages=("eng",), typed=()):
    raster = pixels.pack(1, image.width, image.height, image, typed)
    return recognize_page(raster, choose_recipe(languages, engine))


UNREADABLE = {
    "Cyrillic": lambda: draw(RUSSIAN),
    "Cyrillic capitals": lambda: draw([line.upper() for line in RUSSIAN]),
    "Greek capitals": lambda: draw([line.upper() for line in GREEK]),
    "Arabic": lambda: draw(ARABIC),
    "half Hebrew": lambda: draw(LINES + HEBREW),
    "half Cyrillic": lambda: draw(LINES + RUSSIAN),
    "figures with Cyrillic labels": lambda: draw(
        [
            f"{label}      12      1250.00      15000.00"
            for label in ("Доставка", "Упаковка", "Пошлина", "Скидка")
        ]
    ),
    "blurred": lambda: draw(LINES * 2).filter(ImageFilter.GaussianBlur(6)),
    "buried in noise": lambda: speckled(draw(LINES), 0.8),
}


@either_engine
@pytest.mark.parametrize("kind", UNREADABLE)
def test_print_that_cannot_be_read_goes_to_review(kind, engine):
    with pytest.raises(ReviewError) as failure:
        validate_pages([recognize(UNREADABLE[kind](), engine)], 1)
    assert failure.value.reason == Reason.UNREADABLE


@either_engine
@pytest.mark.parametrize("picture", [photograph, lambda: speckled(draw([], 12), 0.02)])
def test_a_picture_or_a_speckled_blank_has_no_words_and_no_fault(picture, engine):
    page = recognize(picture(), engine)
    assert (page.lines, page.unread) == ((), 0)


@either_engine
def test_a_signature_and_a_seal_add_no_words_and_no_fault(engine):
    image = draw(LINES, 9)
    pen, steps = ImageDraw.Draw(image), np.arange(0, 70, 0.2)
    across, down = 4 * steps + 9 * np.cos(steps), 30 * np.sin(steps) * np.sin(steps / 3.7)
    pen.line(list(zip(100 + across, 400 + down, strict=True)), 0, 2)
    pen.ellipse((700, 280, 940, 520), outline=60, width=6)
    pen.regular_polygon((820, 400, 60), 5, fill=50)
    page = recognize(image, engine)
    assert (text_of(page), page.unread) == (TEXT, 0)


@either_engine
def test_a_page_with_unread_print_can_be_stored(engine):
    page = recognize(draw(LINES[:1] + RUSSIAN), engine)
    assert page.lines
    assert 0 < page.unread < 1
    assert msgspec.json.decode(msgspec.json.encode(page), type=Page) == page


def test_typed_text_over_a_scan_in_another_script_counts_as_read():
    typed = tuple(
        (Word(line, box_quad(60, 60 + 50 * row, 860, 98 + 50 * row), typed=True),)
        for row, line in enumerate(RUSSIAN)
    )
    page = recognize(draw(RUSSIAN), typed=typed)
    assert (text_of(page), page.unread) == ("\n".join(RUSSIAN), 0)


@pytest.mark.parametrize(
    ("languages", "lines"),
    [(("rus",), RUSSIAN), (("ara",), ARABIC), (("eng", "rus"), LINES + RUSSIAN)],
)
def test_other_scripts_are_read_in_logical_order_once_named(tmp_path, languages, lines):
    page = recognize(draw(lines), languages=languages)
    validate_pages([page], 1)
    write_text([page], tmp_path / "text")
    assert tuple((tmp_path / "text").read_text("utf-8").splitlines()) == lines


@pytest.mark.parametrize(
    ("lines", "angle", "passes", "samples"),
    [
        (LINES, 0, 1, 0),
        (LINES, 90, 1, 1),
        (LINES, 270, 1, 1),
        (LINES, 180, 2, 1),
        (RUSSIAN, 0, 1, 1),
    ],
)
def test_only_an_upside_down_page_is_read_twice(monkeypatch, lines, angle, passes, samples):
    engine = load_engine(choose_recipe(("eng",)))
    read, heights = engine.read, []
    monkeypatch.setattr(engine, "read", lambda grey: heights.append(grey.height) or read(grey))
    recognize(draw([line[:22] for line in lines] * 4).rotate(angle, expand=True))
    whole = sum(height > 500 for height in heights)
    assert (whole, len(heights) - whole) == (passes, samples)


@pytest.mark.parametrize("figure", ["7", "1,204.50"])
def test_a_doubtful_zero_is_kept_in_a_row_of_figures_and_nowhere_else(figure):
    def cell(text, left, top, confidence):
        return (Word(text, box_quad(left, top, left + 30, top + 40), confidence),)

    row = [cell(figure, 0, 100, 0.99), cell("0", 200, 102, 0.5)]
    punched_hole, speck = cell("0", 200, 300, 0.5), cell("~", 400, 100, 0.5)

    assert without_junk([*row, punched_hole, speck], TRUST["ppocr"]) == row
