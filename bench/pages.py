"""Made-up documents. The same arguments give the same pages, but never the same file."""

import io
import json
import random
import secrets
import textwrap
from functools import cache

import pikepdf
from PIL import Image, ImageDraw, ImageFont

from pageline.documents.reports.samples import RECORD
from pageline.documents.samples import A4, DPI

_DIFFERENT_PAGES = 10
_SENTENCES = (
    "Thank you for your letter about order {}, which reached us last week.",
    "We have checked invoice {} against the delivery note and found no difference.",
    "The goods left our warehouse on Monday under shipment number {}.",
    "Please quote reference {} whenever you write or call.",
    "A credit of {} pounds will appear on your next statement.",
    "Our records show that account {} was settled in full in March.",
    "The appointment under referral {} has been moved to the following morning.",
    "We enclose a signed copy of agreement {} for your files.",
)


def letters(pages: int, first: int = 0, dpi: int = DPI) -> bytes:
    """As an office scanner saves them: A4, black and white, in a PDF."""
    with pikepdf.new() as pdf:
        for number in range(first, first + pages):
            pdf.pages.append(_letter(number % _DIFFERENT_PAGES, dpi).pages[0])
        return _saved(pdf)


def typed(pages: int, first: int = 0) -> bytes:
    name = pikepdf.Name
    font = pikepdf.Dictionary(Type=name.Font, Subtype=name.Type1, BaseFont=name.Helvetica)
    with pikepdf.new() as pdf:
        for number in range(first, first + pages):
            text = "".join(f"({line}) ' " for line in _lines(number))
            page = pdf.add_blank_page()
            page.obj.Resources = pikepdf.Dictionary(Font=pikepdf.Dictionary(F=font))
            page.obj.Contents = pdf.make_stream(f"BT /F 11 Tf 16 TL 64 740 Td {text} ET".encode())
        return _saved(pdf)


def receipt(seed: int) -> bytes:
    chance, page = random.Random(seed), Image.new("L", (640, 1300), 235)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(26)
    words = [word for word in " ".join(_SENTENCES).upper().split() if word.isalpha()]
    for row in range(26):
        pen.text((40, 60 + 45 * row), " ".join(chance.sample(words, 2)), font=font, fill=40)
        pen.text((500, 60 + 45 * row), f"{chance.uniform(1, 90):.2f}", font=font, fill=40)
    file = io.BytesIO()
    page.save(file, "JPEG", dpi=(DPI, DPI), comment=secrets.token_hex(16))
    return file.getvalue()


def record(number: int) -> bytes:
    patient = RECORD["patient"] | {"name": f"Patient {number}", "number": secrets.token_hex(5)}
    return json.dumps(RECORD | {"patient": patient}).encode()


def _saved(pdf: pikepdf.Pdf) -> bytes:
    pdf.docinfo["/Subject"] = secrets.token_hex(16)
    file = io.BytesIO()
    pdf.save(file)
    return file.getvalue()


def _lines(seed: int) -> list[str]:
    """About 200 words."""
    chance = random.Random(seed)
    lines = ["18 Quay Road, Eastmere", f"{seed + 1} March 2026", "", "Dear customer,", ""]
    for _ in range(4):
        sentences = (one.format(chance.randint(100, 99999)) for one in chance.sample(_SENTENCES, 4))
        lines += [*textwrap.wrap(" ".join(sentences), 85), ""]
    return [*lines, "Yours faithfully,", "The accounts office"]


@cache
def _letter(seed: int, dpi: int) -> pikepdf.Pdf:
    chance, lines, page = random.Random(seed), _lines(seed), Image.new("L", A4, 255)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(31)
    pen.text((180, 180), "Harbourlight Office Supply", font=ImageFont.load_default(52), fill=0)
    for row, line in enumerate(lines):
        pen.text((180, 280 + 48 * row), line, font=font, fill=0)
    page = page.rotate(chance.uniform(-0.5, 0.5), Image.Resampling.BILINEAR, fillcolor=255)
    page, file = page.resize((A4[0] * dpi // DPI, A4[1] * dpi // DPI)), io.BytesIO()
    page.convert("1", dither=Image.Dither.NONE).save(file, "PDF", resolution=dpi)
    return pikepdf.open(file)
