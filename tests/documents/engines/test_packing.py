import numpy as np
import pytest

from pageline.documents.engines.ppocr.calibration import draw_strips
from pageline.documents.engines.ppocr.networks import STEP, load_reader
from pageline.documents.engines.ppocr.packing import read_packed


class Echo:
    """Gives each step's first pixel and the number of lines that own it."""

    def run(self, row, owners):
        assert row.shape[1] <= 2048
        return np.column_stack([row[0, ::STEP], owners.sum(axis=0)])


@pytest.mark.parametrize("seed", range(20))
def test_every_step_of_every_line_comes_back_once_and_in_order(seed):
    random = np.random.default_rng(seed)
    widths = [*random.integers(1, random.choice([40, 900, 7000]), 60), 2032, 2033, 3872, 3873]
    lines = [random.integers(0, 256, (2, width), np.uint8) for width in widths]

    for line, steps in zip(lines, read_packed(Echo(), lines), strict=True):
        assert steps.tolist() == [[pixel, 1] for pixel in line[0, ::STEP]]


def test_a_line_gives_the_same_features_beside_dark_and_blurred_ones_as_alone():
    network, lines = load_reader()[0], draw_strips()

    packed = np.stack(read_packed(network, lines))
    alone = np.stack([read_packed(network, [line])[0] for line in lines])

    # Rounding to 8 bits moves them by a few percent. Without the masks it is a fifth or more.
    assert np.abs(packed - alone).mean() < 0.13 * np.abs(alone).mean()
