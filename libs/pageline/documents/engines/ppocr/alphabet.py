"""Choose a character for each step of a line, among those that the languages use."""

import unicodedata
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pageline.documents.engines.ppocr.networks import Floats, OutputLayer

_GREEK_IN_LATIN_TEXT = "αβγμΔΩ"
_LAST_COMMON = "\u017f"
_CLEAR_SCORE = 15
"""Clear print scores about 20. Where the best common character is under this, all are tried."""
_STEPS_AT_ONCE = 64


class Choices(NamedTuple):
    """For each step."""

    indices: NDArray[np.intp]
    chances: Floats
    """Among the characters of all scripts."""
    firmness: Floats
    """The chance of this choice, or of another that spells the same."""


class Alphabet:
    def __init__(self, layer: OutputLayer, *, han: bool) -> None:
        self._layer = layer
        self.characters = layer.characters if han else list(map(_narrow, layer.characters))
        self._allowed = np.array([han or _suits_latin(text) for text in self.characters])
        self._common = np.flatnonzero([text <= _LAST_COMMON for text in layer.characters])
        self._common_weights = np.ascontiguousarray(layer.weights[:, self._common])

    def choose(self, features: Floats) -> Choices:
        scores = features @ self._common_weights + self._layer.biases[self._common]
        places, top = scores.argmax(axis=1), scores.max(axis=1)
        odds = np.exp(scores - top[:, None])
        best, chances = self._common[places], 1 / odds.sum(axis=1)
        unclear = np.flatnonzero(top < _CLEAR_SCORE)
        for start in range(0, len(unclear), _STEPS_AT_ONCE):
            steps = unclear[start : start + _STEPS_AT_ONCE]
            best[steps], chances[steps] = self._choose_among_all(features[steps])
        return Choices(best, chances, chances * (1 + _harmless_odds(odds, places)))

    def _choose_among_all(self, features: Floats) -> tuple[NDArray[np.intp], Floats]:
        scores = features @ self._layer.weights
        scores += self._layer.biases
        best = scores.argmax(axis=1)
        scores -= scores[np.arange(len(best)), best, None]
        odds = np.exp(scores, out=scores)
        # A letter of another script becomes the nearest allowed one, whose chance is tiny.
        foreign = ~self._allowed[best]
        best[foreign] = 1 + (odds[foreign] * self._allowed)[:, 1:-1].argmax(axis=1)
        return best, odds[np.arange(len(best)), best] / odds.sum(axis=1)


def _harmless_odds(odds: Floats, best: NDArray[np.intp]) -> Floats:
    """A character may as well last a step longer or shorter. Index 0 is no character."""
    steps = np.arange(len(best))
    before, after = np.append(0, best[:-1]), np.append(best[1:], 0)
    longer = odds[steps, before] * (before > 0) + odds[steps, after] * (after > 0)
    shorter = odds[:, 0] * ((before == best) != (after == best))
    harmless: Floats = np.where(best > 0, shorter, longer * (before != after))
    return harmless


def _narrow(text: str) -> str:
    wide = text and unicodedata.east_asian_width(text[0]) == "F"
    return unicodedata.normalize("NFKC", text) if wide else text


def _suits_latin(text: str) -> bool:
    if not text.isalpha() or text <= "\xff" or text in _GREEK_IN_LATIN_TEXT:
        return True
    return unicodedata.name(text[0], "").startswith("LATIN")
