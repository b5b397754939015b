"""Read each line that the detector finds, and place its words."""

import itertools
import math

import cv2
import numpy as np
from PIL import Image

from pageline.documents.engines.ppocr.alphabet import Alphabet
from pageline.documents.engines.ppocr.detection import find_lines
from pageline.documents.engines.ppocr.networks import Floats, Grey, load_detector, load_reader
from pageline.documents.model import Line, Word
from pageline.documents.quads import Affine, box_quad
from pageline.documents.recipes import HAN_LANGUAGES

_HEIGHT = 48
_STEP = 8
_BUCKET = 32
_WIDEST = 2048
_OVERLAP = 96
_TALL = 2
_SURE = 0.9
_STROKE_PITCH = 11
_NARROWEST = 0.6
_REREAD = 0.0


class PPOCR:
    def __init__(self, languages: tuple[str, ...]) -> None:
        cv2.setNumThreads(1)
        self._detector = load_detector()
        self._reader, layer = load_reader()
        self._alphabet = Alphabet(layer, han=not HAN_LANGUAGES.isdisjoint(languages))

    def read(self, grey: Image.Image) -> list[Line]:
        page = np.asarray(grey)
        # The reader is quicker when one width follows its like.
        boxes = sorted(find_lines(self._detector, page), key=_tallness)
        return [self._read_box(page, corners) for corners in boxes]

    def _read_box(self, page: Grey, corners: Floats) -> Line:
        """A tall box holds one narrow character, or a line that runs down or up the page."""
        tallness = _tallness(corners)
        turns = (0,) if tallness < _TALL else (0, 1, 3) if tallness < 2 * _TALL else (1, 3)
        readings = []
        for turn in turns:
            readings.append(self._read_line(page, np.roll(corners, -turn, axis=0)))
            if _confidence(readings[-1]) >= _SURE:
                break
        return max(readings, key=_confidence)

    def _read_line(self, page: Grey, corners: Floats) -> Line:
        strip, to_page = _cut_strip(page, corners)
        narrow = _squeeze(strip)
        if narrow is not strip:
            line = self._read_strip(
                narrow, Affine(a=strip.shape[1] / narrow.shape[1]).then(to_page)
            )
            if min(word.confidence for word in line) >= _REREAD:
                return line
        return self._read_strip(strip, to_page)

    def _read_strip(self, strip: Grey, to_page: Affine) -> Line:
        width = strip.shape[1]
        indices, chances = self._alphabet.choose(self._features(strip))
        words = [
            Word(text, to_page.apply(box_quad(left, 0, right, _HEIGHT)), confidence)
            for text, left, right, confidence in _spell(
                [self._alphabet.characters[index] for index in indices], chances.tolist(), width
            )
        ]
        return tuple(words) or (Word("", to_page.apply(box_quad(0, 0, width, _HEIGHT)), 0),)

    def _features(self, strip: Grey) -> Floats:
        """Few widths are run, since each new one costs time and memory."""
        padded = np.full((_HEIGHT, math.ceil(strip.shape[1] / _BUCKET) * _BUCKET), 128, np.uint8)
        padded[:, : strip.shape[1]] = strip
        features = self._reader.run(padded[:, :_WIDEST])
        stride, margin = _WIDEST - 2 * _OVERLAP, _OVERLAP // _STEP
        for start in range(stride, padded.shape[1] - 2 * _OVERLAP, stride):
            more = self._reader.run(padded[:, start : start + _WIDEST])
            features = np.concatenate([features[:-margin], more[margin:]])
        return features


def _tallness(corners: Floats) -> float:
    return math.dist(corners[0], corners[3]) / math.dist(corners[0], corners[1])


def _cut_strip(page: Grey, corners: Floats) -> tuple[Grey, Affine]:
    """Return the line at the reader's height, and the map from its pixels to the page's."""
    along, down = corners[1] - corners[0], corners[3] - corners[0]
    length, height = math.hypot(*along), math.hypot(*down)
    width = max(_STEP, round(_HEIGHT * length / height))
    # Sampling alone would skip the thin strokes of large print.
    fine = max(1, round(height / _HEIGHT))
    steps = np.column_stack([along / width, down / _HEIGHT])
    origin = corners[0] + steps.sum(axis=1) / (2 * fine) - 0.5
    strip = cv2.warpAffine(
        page,
        np.column_stack([steps / fine, origin]),
        (width * fine, _HEIGHT * fine),
        flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if height < _HEIGHT else cv2.INTER_LINEAR),
        borderMode=cv2.BORDER_REPLICATE,
    )
    strip = cv2.resize(strip, (width, _HEIGHT), interpolation=cv2.INTER_AREA)
    return np.asarray(strip), Affine(*steps.T.ravel().tolist(), *corners[0].tolist())


def _squeeze(strip: Grey) -> Grey:
    """The reader's cost follows the width, so print with room between its strokes is narrowed."""
    _, ink = cv2.threshold(strip[18:32:4], 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    strokes = np.count_nonzero(np.diff(ink)) / 2 / len(ink)
    wanted = max(strokes * _STROKE_PITCH + _HEIGHT / 2, _NARROWEST * strip.shape[1])
    width = math.ceil(wanted / _BUCKET) * _BUCKET
    if width >= strip.shape[1]:
        return strip
    return np.asarray(cv2.resize(strip, (width, _HEIGHT), interpolation=cv2.INTER_AREA))


def _spell(
    steps: list[str], chances: list[float], width: int
) -> list[tuple[str, float, float, float]]:
    """Collapse the steps into words, each with its left and right edges and its confidence."""
    marks = []
    for character, run in itertools.groupby(range(len(steps)), steps.__getitem__):
        if character:
            span = list(run)
            middle = (span[0] + span[-1] + 1) / 2 * _STEP
            marks.append((character, middle, max(chances[step] for step in span)))
    words = []
    for is_space, group in itertools.groupby(marks, lambda mark: mark[0].isspace()):
        if not is_space:
            letters, middles, odds = zip(*group, strict=True)
            pitch = (middles[-1] - middles[0]) / (len(letters) - 1) if letters[1:] else _HEIGHT / 2
            reach = 0.6 * min(pitch, _HEIGHT)
            left, right = max(0, middles[0] - reach), min(width, middles[-1] + reach)
            confidence = math.prod(chance ** (1 / len(odds)) for chance in odds)
            words.append(("".join(letters), min(left, right - 1), right, round(confidence, 3)))
    return words


def _confidence(line: Line) -> float:
    return sum(word.confidence for word in line) / len(line)
