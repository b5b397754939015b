import io
import os
import platform
import random
import subprocess
import sys

import pikepdf
import pypdfium2
import pytest
from pikepdf import Name
from PIL import Image, ImageDraw, ImageFont, ImageOps

from pageline.documents.engines.loading import load_engine
from pageline.documents.engines.ppocr import reading
from pageline.documents.engines.ppocr.networks import load_reader
from pageline.documents.quads import bounds, direction
from pageline.documents.recipes import choose_recipe
from pageline.documents.samples import draw_page

SENTENCE = "Invoice 20418 is due within thirty days"


def read(page, *languages):
    return load_engine(choose_recipe(languages)).read(page)


def texts(lines):
    return sorted(" ".join(word.text for word in line) for line in lines)


def draw(size, placed):
    page = Image.new("L", size, 255)
    for text, place, height in placed:
        ImageDraw.Draw(page).text(place, text, 0, ImageFont.load_default(height))
    return page


def test_each_quad_sits_on_its_word():
    placed, left = [], 40
    for text in SENTENCE.split():
        placed.append((text, (left, 60), 36))
        left += ImageFont.load_default(36).getlength(text) + 14
    (line,) = read(draw((900, 200), placed))
    for word, one in zip(line, placed, strict=True):
        ink = ImageOps.invert(draw((900, 200), [one])).getbbox()
        assert word.text == one[0]
        assert word.confidence > 0.9
        assert bounds(word.quad) == pytest.approx(ink, abs=14)


@pytest.mark.parametrize(("turn", "angle"), [(90, -90), (270, 90)])
def test_a_line_that_runs_up_or_down_is_read_and_its_quads_say_which_way(turn, angle):
    lines = read(draw_page([SENTENCE]).rotate(turn, expand=True))
    assert texts(lines) == [SENTENCE]
    assert direction(lines[0][0].quad) == pytest.approx(angle, abs=2)


@pytest.mark.parametrize(("firm", "shares"), [(0.8, (0, 0.2)), (0.9995, (0.2, 1))])
def test_only_doubtful_words_are_read_again_and_none_is_lost_or_doubled(monkeypatch, firm, shares):
    chance = random.Random(0)
    prose = [
        "please",
        "send",
        "it",
        "in",
        "a",
        "signed",
        "copy",
        "before",
        "2718",
        "ends",
        "with",
        "payment",
        "40.25",
    ]
    lines = [" ".join(chance.sample(prose, 11)) for _ in range(10)]
    network, widths = load_reader()[0], {32: 0, 48: 0}
    run = network.run

    def counted(pixels, owners):
        widths[len(pixels)] += pixels.shape[1]
        return run(pixels, owners)

    monkeypatch.setattr(network, "run", counted)
    monkeypatch.setattr(reading, "_FIRM", firm)
    page = draw((1300, 700), [(text, (30, 30 + 60 * row), 36) for row, text in enumerate(lines)])
    assert texts(read(page)) == sorted(lines)
    assert shares[0] <= widths[48] / widths[32] < shares[1]


def test_accents_are_kept_with_no_language_given():
    text = "Reçu de la société Müller à São Tomé, señor Ødegård"
    # Pillow's own font has no accents, and the PDF viewer's Helvetica has.
    pdf = pikepdf.new()
    page = pdf.add_blank_page(page_size=(400, 60))
    font = {"/Subtype": Name.Type1, "/BaseFont": Name.Helvetica, "/Encoding": Name.WinAnsiEncoding}
    page.obj.Resources = pikepdf.Dictionary({"/Font": {"/F": font}})
    page.obj.Contents = pdf.make_stream(f"BT /F 12 Tf 20 25 Td ({text}) Tj ET".encode("cp1252"))
    pdf.save(file := io.BytesIO())
    with pypdfium2.PdfDocument(file) as document:
        grey = document[0].render(scale=3).to_pil().convert("L")
    assert texts(read(grey)) == [text]


def test_chinese_is_read_once_asked_for_and_is_doubted_under_english():
    page = Image.new("L", (400, 140), 255)
    characters = {
        "中": [(4, 12, 36, 12, 36, 28, 4, 28, 4, 12), (20, 0, 20, 42)],
        "山": [(4, 12, 4, 38, 36, 38, 36, 12), (20, 0, 20, 38)],
        "工": [(6, 5, 34, 5), (20, 5, 20, 37), (0, 37, 40, 37)],
        "田": [(4, 4, 36, 4, 36, 38, 4, 38, 4, 4), (20, 4, 20, 38), (4, 21, 36, 21)],
    }
    for place, strokes in enumerate(characters.values()):
        for stroke in strokes:
            points = [
                (60 + 48 * place + x, 50 + y)
                for x, y in zip(stroke[::2], stroke[1::2], strict=True)
            ]
            ImageDraw.Draw(page).line(points, 0, 3)
    assert texts(read(page, "chi_sim")) == ["".join(characters)]
    (line,) = read(page)
    assert max(word.confidence for word in line) < 0.1


def test_a_very_long_receipt_loses_and_doubles_no_line():
    lines = [f"Item {number} costs {number * 7}.50" for number in range(100, 145)]
    placed = [(text, (20, 20 + 87 * row), 22) for row, text in enumerate(lines)]
    assert texts(read(draw((420, 3980), placed))) == lines


def test_a_poster_keeps_its_headline_and_its_small_print():
    small = [(f"{SENTENCE} {row}", (700 * row + 50, 900 * row + 900), 20) for row in range(5)]
    placed = [("GRAND SALE", (400, 100), 400), *small]
    assert texts(read(draw((3600, 5000), placed))) == sorted(text for text, _, _ in placed)


def test_a_line_wider_than_the_reader_is_joined_without_a_seam():
    text = " ".join(f"parcel {number}" for number in range(1000, 1030))
    words = " ".join(texts(read(draw((4200, 120), [(text, (20, 40), 22)])))).split()
    assert sorted(words) == sorted(text.split())


@pytest.mark.parametrize("size", [(1, 1), (3, 5000), (5000, 3), (800, 1100)])
def test_an_empty_page_of_any_shape_has_no_lines(size):
    assert read(Image.new("L", size, 255)) == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="caps an x86 instruction set")
def test_a_processor_without_vnni_reads_the_same_and_nothing_is_written_at_home(tmp_path):
    program = f"""
from pageline.documents.engines.loading import load_engine
from pageline.documents.engines.ppocr.quantizing import largest_exact_weight
from pageline.documents.recipes import choose_recipe
from pageline.documents.samples import draw_page
(line,) = load_engine(choose_recipe(())).read(draw_page([{SENTENCE!r}]))
print(largest_exact_weight(), *(word.text for word in line))
"""
    caps = {"ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2"}
    environment = os.environ | caps | {"HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.strip() == f"63 {SENTENCE}"
    assert list(tmp_path.iterdir()) == []


def test_fine_print_is_found_under_large_print():
    fine = [f"Registered office Quay Road Eastmere number {row}" for row in range(3)]
    placed = [(SENTENCE, (150, 100 + 170 * row), 100) for row in range(8)]
    placed += [(text, (150, 3000 + 26 * row), 21) for row, text in enumerate(fine)]
    assert texts(read(draw((2480, 3508), placed))) == [SENTENCE] * 8 + fine


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a worker's memory")
def test_a_worker_near_its_memory_cap_raises_and_never_returns_the_last_page():
    program = """
import re, resource, pathlib, pytest
from pageline.documents.engines.loading import load_engine
from pageline.documents.recipes import choose_recipe
from pageline.documents.samples import draw_page
engine, page = load_engine(choose_recipe(())), draw_page(["First page"])
engine.read(page)
used = int(re.search(r"VmData:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**25, used + 2**25))
pytest.raises(MemoryError, engine.read, draw_page(["Second page"] * 6))
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
