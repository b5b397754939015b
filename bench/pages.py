"""Made-up letters, as an office scanner saves them: A4, 200 dpi, black and white, in a PDF."""

import io
import random
import secrets
import textwrap
from functools import cache

import pikepdf
from PIL import Image, ImageDraw, ImageFont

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


def letters(pages: int, first: int = 0) -> bytes:
    """The same arguments give the same pages, but never the same file, so each is a new job."""
    with pikepdf.new() as pdf:
        for number in range(first, first + pages):
            pdf.pages.append(_letter(number % _DIFFERENT_PAGES).pages[0])
        pdf.docinfo["/Subject"] = secrets.token_hex(16)
        file = io.BytesIO()
        pdf.save(file)
    return file.getvalue()


@cache
def _letter(seed: int) -> pikepdf.Pdf:
    """About 200 words in 11-point type."""
    chance = random.Random(seed)
    lines = ["18 Quay Road, Eastmere", f"{seed + 1} March 2026", "", "Dear customer,", ""]
    for _ in range(4):
        sentences = (one.format(chance.randint(100, 99999)) for one in chance.sample(_SENTENCES, 4))
        lines += [*textwrap.wrap(" ".join(sentences), 85), ""]
    lines += ["Yours faithfully,", "The accounts office"]

    page = Image.new("L", A4, 255)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(31)
    pen.text((180, 180), "Harbourlight Office Supply", font=ImageFont.load_default(52), fill=0)
    for row, line in enumerate(lines):
        pen.text((180, 280 + 48 * row), line, font=font, fill=0)
    page = page.rotate(chance.uniform(-0.5, 0.5), Image.Resampling.BILINEAR, fillcolor=255)
    file = io.BytesIO()
    page.convert("1", dither=Image.Dither.NONE).save(file, "PDF", resolution=DPI)
    return pikepdf.open(file)
