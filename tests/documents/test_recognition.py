import math
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from pageline.documents.model import Origin, Recipe
from pageline.documents.quads import direction
from pageline.documents.recipes import choose_recipe
from pageline.documents.recognition import recognize_page, warm_up
from pageline.errors import Reason, RetryError
from tests.documents.drawing import DPI, RECIPE, TEXT, encoded, prepare, read, scan, text_of

TESSERACT = choose_recipe(("eng",), "tesseract")


@pytest.mark.parametrize(
    ("recipe", "angle"),
    [(RECIPE, angle) for angle in (0, 90, 180, 270, 6, -11, 94, 183)]
    + [(TESSERACT, angle) for angle in (180, 270, 6)],
)
def test_a_turned_or_skewed_scan_is_read_and_its_quads_sit_on_the_words(tmp_path, recipe, angle):
    image = scan().rotate(-angle, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    page = recognize_page(prepare(tmp_path, encoded(image, "PNG", dpi=DPI)), recipe)
    assert (page.origin, text_of(page)) == (Origin.RECOGNIZED, TEXT)
    word = page.lines[0][0]
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    x, y = 37 - 180, 36 - 72  # The foot of the first letter, from the centre of the scan.
    foot = page.width / 2 + x * cos - y * sin, page.height / 2 + x * sin + y * cos
    # The quad reaches under the descenders, by a margin that varies with the processor.
    assert word.quad[6:] == pytest.approx(foot, abs=8)
    assert (direction(word.quad) - angle + 180) % 360 == pytest.approx(180, abs=1.5)
    assert 0.8 < word.confidence <= 1
    assert not word.typed


def test_faint_print_in_uneven_light_on_a_dark_desk_is_read(tmp_path):
    paper = (0.75 + np.asarray(scan()) / 1020) * np.linspace(140, 240, 1000)
    photo = ImageOps.expand(Image.fromarray(paper.astype(np.uint8)), 60, fill=10)
    assert text_of(read(tmp_path, encoded(photo, "PNG", dpi=DPI))[0]) == TEXT


def test_a_lone_number_is_read(tmp_path):
    assert text_of(read(tmp_path, encoded(scan(["42"]), "PNG", dpi=DPI))[0]) == "42"


@pytest.mark.parametrize(
    ("recipe", "remedy"),
    [
        (Recipe("future-9", ("eng",)), "upgrade"),
        (Recipe("tesseract-1", ("eng", "not_there")), "apt install tesseract-ocr-not-there"),
    ],
)
def test_a_recipe_that_cannot_run_here_names_the_remedy(recipe, remedy):
    with pytest.raises(RetryError, match=remedy) as failure:
        warm_up(recipe)
    assert failure.value.reason == Reason.ENGINE_UNAVAILABLE


@pytest.mark.parametrize(
    ("variable", "reason"),
    [("PATH", Reason.ENGINE_UNAVAILABLE), ("TESSDATA_PREFIX", Reason.CRASHED)],
)
def test_an_engine_that_fails_gives_no_page(tmp_path, monkeypatch, variable, reason):
    raster = prepare(tmp_path, encoded(scan(), "PNG"))
    warm_up(TESSERACT)
    monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(RetryError) as failure:
        recognize_page(raster, TESSERACT)
    assert failure.value.reason == reason
    assert str(tmp_path) not in str(failure.value)


def table_of(cells, columns):
    image = Image.new("L", (200 * columns + 200, 85 * len(cells) // columns + 200), 255)
    for at, cell in enumerate(cells):
        place = 120 + 200 * (at % columns), 100 + 85 * (at // columns)
        ImageDraw.Draw(image).text(place, cell, 0, ImageFont.load_default(40))
    return image


@pytest.mark.parametrize("turn", [0, 90])
def test_a_bare_table_of_short_figures_is_read_the_right_way_up(tmp_path, turn):
    chance = random.Random(1)
    shapes = ["{}", "{}4", "-{}", "({})", "{}%", "{}7"]
    cells = [chance.choice(shapes).format(chance.randint(1, 9)) for _ in range(120)]
    image = table_of(cells, columns=6).rotate(turn, expand=True)

    found = text_of(read(tmp_path, encoded(image, "PNG", dpi=(300, 300)))[0]).split()

    assert sum(map(str.__eq__, found, cells)) > 0.95 * len(cells)
