"""Drawn print of many weights and tones, which shows the range of values inside a network."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

# Text, size, stroke, blur, ink, paper.
_LINES = (
    ("Quick brown foxes jump, lazy dog.", 34, 0, 0.0, 0, 255),
    ("TOTAL (6% VAT): $1,948.70 #235", 38, 1, 0.6, 0, 255),
    ("Fax 04/17/26 - j.wyvern@qz.example", 30, 0, 1.6, 60, 250),
    ("WHISKY BOX & 8 JUGS *** 0.00", 42, 0, 1.0, 150, 235),
    ("Name ______ M.D. [x] No; Yes?", 32, 1, 1.8, 0, 255),
    ("Amount Due = 5 x 37.60 PKG", 36, 1, 0.5, 255, 20),
)
_WIDTH, _HEIGHT = 448, 48


def draw_strips() -> list[NDArray[np.uint8]]:
    random = np.random.default_rng(0)
    strips = []
    for text, size, stroke, blur, ink, paper in _LINES:
        strip = Image.new("L", (_WIDTH, _HEIGHT), paper)
        font = ImageFont.load_default(size)
        ImageDraw.Draw(strip).text((8, _HEIGHT / 2), text, ink, font, "lm", stroke_width=stroke)
        grain = random.normal(0, 4 * blur, (_HEIGHT, _WIDTH))
        soft = np.asarray(strip.filter(ImageFilter.GaussianBlur(blur)))
        strips.append((soft + grain).clip(0, 255).astype(np.uint8))
    return strips


def draw_sheets() -> list[NDArray[np.uint8]]:
    """The same print at three sizes, amid blank paper."""
    block = Image.fromarray(np.vstack(draw_strips()))
    sheet = Image.new("L", (448, 320), 255)
    for factor, place in ((2, (8, 8)), (3, (270, 20)), (4, (20, 200))):
        sheet.paste(block.reduce(factor), place)
    sheet.paste(block.crop((0, 0, 280, 96)), (160, 190))
    return [np.asarray(sheet)]
