"""Tesseract, run once a page through pytesseract."""

import itertools
import os

import numpy as np
import pytesseract
from msgspec.structs import replace
from PIL import Image

from pageline.documents.characters import is_right_to_left
from pageline.documents.model import Line, Word
from pageline.documents.pixels import WHITE
from pageline.documents.quads import Affine, bounds, box_quad
from pageline.errors import Reason, RetryError

_INSTALL = "install it with `apt install tesseract-ocr` or `brew install tesseract`"
_SMALL_IMAGE_PIXELS = 1.5e6
_LONGEST_SIDE = 32_000
_WORD_LEVEL = "5"
_FIND_LAYOUT = "--psm 3"
_ONE_BLOCK = "--psm 6"
_ONE_LINE = "--psm 7"
_SURE = 0.75
_UNDAMAGED = 0.88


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

    def warm_up(self) -> None:
        """Each page starts the program anew."""

    def read(self, grey: Image.Image) -> list[Line]:
        # It misreads print that is under about 20 pixels high, as on a 100-dpi page.
        small = grey.width * grey.height < _SMALL_IMAGE_PIXELS
        zoom = 2 if small and max(grey.size) * 2 <= _LONGEST_SIDE else 1
        image = grey.resize((grey.width * zoom, grey.height * zoom), Image.Resampling.BICUBIC)
        image.format = "PPM"  # Otherwise pytesseract spends time on compressing a PNG.
        if lines := _lines(self._run(image, _FIND_LAYOUT), zoom):
            return [self._mend_first_number(image, zoom, line) for line in lines]
        # Its layout analysis takes a lone word or number for noise.
        lines = _lines(self._run(image, _ONE_BLOCK), zoom)
        return [line for line in lines if any(word.confidence >= _SURE for word in line)]

    def _mend_first_number(self, image: Image.Image, zoom: int, line: Line) -> Line:
        """The Arabic model loses digits from a number that opens a line, and from no other.

        So such a line is read again, with a copy of its longest word set before the number.
        """
        if not _has_digit(line[0]) or not is_right_to_left("".join(word.text for word in line)):
            return line
        lefts, tops, rights, bottoms = zip(*(bounds(word.quad) for word in line), strict=True)
        height = max(bottoms) - min(tops)
        left, top, bottom = max(0, min(lefts) - 2), max(0, min(tops) - 2), max(bottoms) + 2
        # The box may lack the digits that were lost, so the cut runs on to where the ink ends.
        row = _cut(image, zoom, left, top, image.width, bottom)
        end = round((max(rights) - left) * zoom)
        inked = np.asarray(row).min(axis=0) < WHITE // 2
        while inked[end : end + round(height * zoom / 2)].any():
            end += 1
        spare = bounds(max(line[1:] or line, key=lambda word: len(word.text)).quad)
        copy = _cut(image, zoom, spare.left, top, spare.right, bottom)
        gap = row.height // 3
        sheet = Image.new("L", (end + copy.width + 3 * gap, row.height + 2 * gap), WHITE)
        sheet.paste(row.crop((0, 0, end, row.height)), (gap, gap))
        sheet.paste(copy, (end + 2 * gap, gap))
        back = Affine(e=left - gap / zoom, f=top - gap / zoom)
        # From its first sure word on, the first reading stands: it had the page for context.
        rest = tuple(itertools.dropwhile(_may_be_damaged, line))
        start = (bounds(rest[0].quad).right - back.e) if rest else 0
        head = tuple(
            replace(word, quad=back.apply(word.quad))
            for again in _lines(self._run(sheet, _ONE_LINE), zoom)
            for word in again
            if start < (word.quad[0] + word.quad[2]) / 2 < (end + 1.5 * gap) / zoom
        )
        return head + rest if head and _has_digit(head[0]) else line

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


def _has_digit(word: Word) -> bool:
    return any(character.isdigit() for character in word.text)


def _may_be_damaged(word: Word) -> bool:
    return word.confidence < _UNDAMAGED or not is_right_to_left(word.text)


def _cut(image: Image.Image, zoom: int, *edges: float) -> Image.Image:
    left, top, right, bottom = (round(edge * zoom) for edge in edges)
    return image.crop((left, top, min(image.width, right), min(image.height, bottom)))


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
