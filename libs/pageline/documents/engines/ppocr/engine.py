"""Read each line that the detector finds, and place its words."""

import itertools
import math

import cv2
import numpy as np
from PIL import Image

from pageline.documents.engines.ppocr.detection import find_lines, warm_detector
from pageline.documents.engines.ppocr.networks import Floats, Grey, load_detector
from pageline.documents.engines.ppocr.reading import LineReader, Mark
from pageline.documents.engines.ppocr.strips import HEIGHT, Strip, cut_strip
from pageline.documents.model import Line, Word
from pageline.documents.quads import box_quad
from pageline.documents.recipes import HAN_LANGUAGES

_TALL = 2
_SURE = 0.9


class PPOCR:
    def __init__(self, languages: tuple[str, ...]) -> None:
        cv2.setNumThreads(1)
        self._detector = load_detector()
        self._reader = LineReader(han=not HAN_LANGUAGES.isdisjoint(languages))

    def warm_up(self) -> None:
        warm_detector(self._detector)
        self._reader.warm_up()

    def read(self, grey: Image.Image) -> list[Line]:
        page = np.asarray(grey)
        boxes = find_lines(self._detector, page)
        level = [cut_strip(page, box) for box in boxes if _tallness(box) < _TALL]
        tall = [self._read_tall(page, box) for box in boxes if _tallness(box) >= _TALL]
        return [*self._read_strips(level), *tall]

    def _read_tall(self, page: Grey, corners: Floats) -> Line:
        """A tall box holds one narrow character, or a line that runs down or up the page."""
        readings = []
        for turn in (0, 1, 3) if _tallness(corners) < 2 * _TALL else (1, 3):
            readings += self._read_strips([cut_strip(page, np.roll(corners, -turn, axis=0))])
            if _confidence(readings[-1]) >= _SURE:
                break
        return max(readings, key=_confidence)

    def _read_strips(self, strips: list[Strip]) -> list[Line]:
        return list(map(_place_words, strips, self._reader.read(strips)))


def _place_words(strip: Strip, marks: list[Mark]) -> Line:
    words = _spell(marks, strip.width) or [("", 0, strip.width, 0)]
    return tuple(
        Word(text, strip.to_page.apply(box_quad(left, 0, right, HEIGHT)), confidence)
        for text, left, right, confidence in words
    )


def _tallness(corners: Floats) -> float:
    return math.dist(corners[0], corners[3]) / math.dist(corners[0], corners[1])


def _spell(marks: list[Mark], width: int) -> list[tuple[str, float, float, float]]:
    """Gather the characters into words, each with its left and right edges and its confidence."""
    words: list[tuple[str, float, float, float]] = []
    for is_space, group in itertools.groupby(marks, lambda mark: mark.character.isspace()):
        if not is_space:
            letters, middles, odds, _ = zip(*group, strict=True)
            pitch = (middles[-1] - middles[0]) / (len(letters) - 1) if letters[1:] else HEIGHT / 2
            reach = 0.6 * min(pitch, HEIGHT)
            left = max(words[-1][2] + 2 if words else 0, middles[0] - reach)
            right = min(width, middles[-1] + reach)
            confidence = math.prod(chance ** (1 / len(odds)) for chance in odds)
            words.append(("".join(letters), min(left, right - 1), right, round(confidence, 3)))
    return words


def _confidence(line: Line) -> float:
    return sum(word.confidence for word in line) / len(line)
