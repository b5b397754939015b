"""Publish made-up pages, and read the result back as viewers do."""

import cmath
import math
import subprocess
from contextlib import closing

import msgspec
import pypdfium2

from pageline.documents.artifacts.writer import write_artifacts
from pageline.documents.model import Origin, Page, Word


def line(text, x=40, y=60, degrees=0, right_to_left=False, typed=False):
    """Words 12 high and 6 a letter, from a top-left corner, turned clockwise about it."""
    turn, words, offset = cmath.rect(1, math.radians(degrees)), [], 0
    for word in text.split():
        width = 6 * len(word)
        left = 6 * len(text) - offset - width if right_to_left else offset
        corners = (left, left + width, left + width + 12j, left + 12j)
        points = [complex(x, y) + corner * turn for corner in corners]
        quad = tuple(value for point in points for value in (point.real, point.imag))
        words.append(Word(word, quad, 0.9, typed))
        offset += width + 6
    return tuple(words)


def page(*lines, number=1, size=(400, 300)):
    return Page(number, *size, Origin.RECOGNIZED if lines else Origin.BLANK, lines)


def publish(source, *pages):
    pages_file, folder = source.with_name("pages"), source.with_name(f"{source.name}-out")
    pages_file.write_bytes(msgspec.json.Encoder().encode_lines(pages))
    write_artifacts(source, pages_file, folder)
    return folder


def poppler_text(pdf):
    result = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout.translate(dict.fromkeys(range(0x202A, 0x202F)))


def pdfium_text(pdf):
    with closing(pypdfium2.PdfDocument(pdf)) as document:
        return "\f".join(sheet.get_textpage().get_text_range() for sheet in document)


def render(pdf, index=0):
    with closing(pypdfium2.PdfDocument(pdf)) as document:
        return document[index].render().to_pil().convert("RGB")
