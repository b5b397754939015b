"""Tesseract, run once a page through pytesseract."""

import itertools
import os

import pytesseract
from PIL import Image

from pageline.documents.model import Line, Word
from pageline.documents.quads import box_quad
from pageline.errors import Reason, RetryError

_INSTALL = "install it with `apt install tesseract-ocr` or `brew install tesseract`"
_SMALL_IMAGE_PIXELS = 1.5e6
_LONGEST_SIDE = 32_000
_WORD_LEVEL = "5"
_FIND_LAYOUT = "--psm 3"
_ONE_BLOCK = "--psm 6"
_SURE = 0.75


class Tesseract:
    def __init__(self, languages: tuple[str, ...]) -> None:
        # Its threads spin against each other when every core already has a page.
        os.environ["OMP_THREAD_LIMIT"] = "1"
        try:
            installed = pytesseract.get_languages()
        except pytesseract.TesseractNotFoundError:
            raise _not_installed() from None
        # Given several languages, Tesseract carries on without those that it lacks.
        for code in languages:
            if code not in installed:
                raise RetryError(
                    Reason.ENGINE_UNAVAILABLE,
                    f"Tesseract lacks the language {code}: install it with `apt install"
                    f" tesseract-ocr-{code.replace('_', '-')}` or `brew install tesseract-lang`",
                )
        self._languages = "+".join(languages)

    def read(self, grey: Image.Image) -> list[Line]:
        # It misreads print that is under about 20 pixels high, as on a 100-dpi page.
        small = grey.width * grey.height < _SMALL_IMAGE_PIXELS
        zoom = 2 if small and max(grey.size) * 2 <= _LONGEST_SIDE else 1
        image = grey.resize((grey.width * zoom, grey.height * zoom), Image.Resampling.BICUBIC)
        image.format = "PPM"  # Otherwise pytesseract spends time on compressing a PNG.
        if lines := _lines(self._run(image, _FIND_LAYOUT), zoom):
            return lines
        # Its layout analysis takes a lone word or number for noise.
        lines = _lines(self._run(image, _ONE_BLOCK), zoom)
        return [line for line in lines if any(word.confidence >= _SURE for word in line)]

    def _run(self, image: Image.Image, mode: str) -> str:
        try:
            table: str = pytesseract.image_to_data(image, self._languages, mode)
        except pytesseract.TesseractNotFoundError:
            raise _not_installed() from None
        except pytesseract.TesseractError as error:
            raise RetryError(
                Reason.CRASHED, f"Tesseract ended with status {error.status}"
            ) from None
        if "\n1\t" not in table:  # Even an empty page has a row of its own.
            raise RetryError(Reason.CRASHED, "Tesseract wrote no result")
        return table


def _lines(table: str, zoom: int) -> list[Line]:
    rows = (row.split("\t") for row in table.split("\n"))
    words = (row for row in rows if row[0] == _WORD_LEVEL and row[11].strip())
    return [_line(list(line), zoom) for _, line in itertools.groupby(words, lambda row: row[1:5])]


def _line(rows: list[list[str]], zoom: int) -> Line:
    words = []
    for row in rows:
        left, top, width, height = (int(value) / zoom for value in row[6:10])
        quad = box_quad(left, top, left + width, top + height)
        words.append(Word(row[11], quad, round(max(0.0, float(row[10])) / 100, 3)))
    return tuple(words)


def _not_installed() -> RetryError:
    return RetryError(Reason.ENGINE_UNAVAILABLE, f"Tesseract is not on the PATH: {_INSTALL}")
