"""Read each line that the detector finds, and place its words."""

import itertools
import math

import cv2
import numpy as np
from PIL import Image

from pageline.documents.engines.ppocr.alphabet import Alphabet
from pageline.documents.engines.ppocr.detection import find_lines
from pageline.documents.engines.ppocr.networks import Floats, Grey, load_detector, load_reader
from pageline.documents.engines.ppocr.strips import HEIGHT, WIDTHS, Strip, cut_strip, fitting_width
from pageline.documents.model import Line, Word
from pageline.documents.quads import box_quad
from pageline.documents.recipes import HAN_LANGUAGES

_STEP = 8
_LEAD = 1
"""A character is named late, so its middle lies this near the start of its step."""
_OVERLAP = 96
_PADDING = 128
_TALL = 2
_SURE = 0.9


class PPOCR:
    def __init__(self, languages: tuple[str, ...]) -> None:
        cv2.setNumThreads(1)
        self._detector = load_detector()
        self._reader, layer = load_reader()
        self._alphabet = Alphabet(layer, han=not HAN_LANGUAGES.isdisjoint(languages))

    def read(self, grey: Image.Image) -> list[Line]:
        page = np.asarray(grey)
        boxes = find_lines(self._detector, page)
        level = [cut_strip(page, box) for box in boxes if _tallness(box) < _TALL]
        # A change of width costs the reader as much as a short line does.
        level.sort(key=lambda strip: strip.width)
        tall = [self._read_tall(page, box) for box in boxes if _tallness(box) >= _TALL]
        return [*map(self._read_strip, level), *tall]

    def _read_tall(self, page: Grey, corners: Floats) -> Line:
        """A tall box holds one narrow character, or a line that runs down or up the page."""
        readings = []
        for turn in (0, 1, 3) if _tallness(corners) < 2 * _TALL else (1, 3):
            readings.append(self._read_strip(cut_strip(page, np.roll(corners, -turn, axis=0))))
            if _confidence(readings[-1]) >= _SURE:
                break
        return max(readings, key=_confidence)

    def _read_strip(self, strip: Strip) -> Line:
        indices, chances = self._alphabet.choose(self._features(strip))
        steps = [self._alphabet.characters[index] for index in indices]
        words = _spell(steps, chances.tolist(), strip.width) or [("", 0, strip.width, 0)]
        return tuple(
            Word(text, strip.to_page.apply(box_quad(left, 0, right, HEIGHT)), confidence)
            for text, left, right, confidence in words
        )

    def _features(self, strip: Strip) -> Floats:
        """A line wider than the reader is read in overlapping parts."""
        widest, margin = WIDTHS[-1], _OVERLAP // _STEP
        features = self._run(strip.pixels[:, :widest])
        stride = widest - 2 * _OVERLAP
        for start in range(stride, strip.width - 2 * _OVERLAP, stride):
            more = self._run(strip.pixels[:, start : start + widest])
            features = np.concatenate([features[:-margin], more[margin:]])
        return features

    def _run(self, pixels: Grey) -> Floats:
        padded = np.full((HEIGHT, fitting_width(pixels.shape[1])), _PADDING, np.uint8)
        padded[:, : pixels.shape[1]] = pixels
        return self._reader.run(padded)


def _tallness(corners: Floats) -> float:
    return math.dist(corners[0], corners[3]) / math.dist(corners[0], corners[1])


def _spell(
    steps: list[str], chances: list[float], width: int
) -> list[tuple[str, float, float, float]]:
    """Collapse the steps into words, each with its left and right edges and its confidence."""
    marks = []
    for character, run in itertools.groupby(range(len(steps)), steps.__getitem__):
        if character:
            span = list(run)
            middle = (span[0] + span[-1]) / 2 * _STEP + _LEAD
            marks.append((character, middle, max(chances[step] for step in span)))
    words: list[tuple[str, float, float, float]] = []
    for is_space, group in itertools.groupby(marks, lambda mark: mark[0].isspace()):
        if not is_space:
            letters, middles, odds = zip(*group, strict=True)
            pitch = (middles[-1] - middles[0]) / (len(letters) - 1) if letters[1:] else HEIGHT / 2
            reach = 0.6 * min(pitch, HEIGHT)
            left = max(words[-1][2] + 2 if words else 0, middles[0] - reach)
            right = min(width, middles[-1] + reach)
            confidence = math.prod(chance ** (1 / len(odds)) for chance in odds)
            words.append(("".join(letters), min(left, right - 1), right, round(confidence, 3)))
    return words


def _confidence(line: Line) -> float:
    return sum(word.confidence for word in line) / len(line)
