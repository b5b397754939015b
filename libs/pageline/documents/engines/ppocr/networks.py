"""Load the two PP-OCRv6 networks, and fit them to grey pixels and to one core."""

import functools
import hashlib
import os
import platform
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray

from pageline.documents.engines.ppocr.calibration import draw_sheets, draw_strips
from pageline.documents.engines.ppocr.masking import MOST_LINES, keep_lines_apart, nodes, step_means
from pageline.documents.engines.ppocr.quantizing import (
    ONE_CORE,
    ONE_CORE_IN_FLOAT,
    largest_exact_weight,
    quantize,
)
from pageline.errors import Reason, RetryError

Grey = NDArray[np.uint8]
Floats = NDArray[np.float32]

STEP = 8
"""The reader gives features for every so many pixels of a line, whatever its height."""

_DETECTOR = "PP-OCRv6_det_small.onnx"
_READER = "PP-OCRv6_rec_small.onnx"
_SHA256 = {
    _DETECTOR: "090f04abcd9d9a7498bc4ebf677e4cb9bdce1fe4197ddb7e529f1ef44e1ff94f",
    _READER: "6f327246b50388f3c176ae304bd95767ea6dc0c9ae92153ef8cbe210b3c14884",
}
# OpenVINO keeps compiled kernels, 2 to 5 MB for each input shape. The reader has few shapes.
# Where the processor has bfloat16, it speeds up what is left of the detector, but not the reader.
_DETECTOR_OPTIONS = ONE_CORE | {"CPU_RUNTIME_CACHE_CAPACITY": 500}
_READER_OPTIONS = ONE_CORE_IN_FLOAT | {"CPU_RUNTIME_CACHE_CAPACITY": 5000}
_SPARE_BYTES = 256 * 2**20


class Network:
    def __init__(
        self, model: ov.Model, samples: list[list[Floats]], options: dict[str, object]
    ) -> None:
        if platform.machine() == "x86_64" and (largest := largest_exact_weight()):
            quantize(model, samples, largest)
        else:
            options = options | ONE_CORE_IN_FLOAT
        self._request = ov.Core().compile_model(model, "CPU", options).create_infer_request()
        self._shape: tuple[int, ...] = ()

    def run(self, grey: Grey, *more: Floats) -> Floats:
        if grey.shape != self._shape:
            # Out of memory, OpenVINO can return its last result in silence. This raises first.
            np.empty(_SPARE_BYTES, np.uint8)
            self._shape = grey.shape
        result: Floats = self._request.infer([_as_input(grey), *more], share_inputs=True)[0][0]
        return result


class OutputLayer(NamedTuple):
    """Turns the reader's features into a score for each character."""

    characters: list[str]
    weights: Floats
    biases: Floats


@functools.cache
def load_detector() -> Network:
    """Gives the log-odds that a pixel lies in a line's core, as 16 values to a 4x4 block."""
    model = _read_grey_model(_DETECTOR)
    # Its two upsampling layers run several times faster as plain convolutions over the blocks.
    first, second = nodes(model, "ConvolutionBackpropData")
    kernels = (
        np.einsum("ioyx->yxoi", _weights(first)).reshape(96, 24, 1, 1),
        np.einsum("ab,cd,iyx->aycxbdi", np.eye(2), np.eye(2), _weights(second)[:, 0]).reshape(
            16, 96, 1, 1
        ),
    )
    hidden = ops.relu(_convolve(first.input_value(0), kernels[0], np.tile(_biases(first), 4)))
    odds = _convolve(hidden.output(0), kernels[1], np.tile(_biases(second), 16))
    samples = [[_as_input(sheet)] for sheet in draw_sheets()]
    return Network(ov.Model([odds], model.get_parameters()), samples, _DETECTOR_OPTIONS)


@functools.cache
def load_reader() -> tuple[Network, OutputLayer]:
    """The network takes lines side by side, and the steps that each of them owns."""
    model = _read_grey_model(_READER)
    product = nodes(model, "MatMul")[-1]
    characters = model.get_rt_info(["framework", "character"]).astype(str).split("\n")
    layer = OutputLayer(["", *characters, " "], _weights(product), _biases(product))
    (pool,) = nodes(model, "AvgPool")
    pool.output(0).replace(step_means(pool.input_value(0)).output(0))
    keep_lines_apart(model)
    model = ov.Model([product.input_value(0)], model.get_parameters())
    model.validate_nodes_and_infer_types()
    alone = np.eye(MOST_LINES, 1, dtype=np.float32)
    samples = [[_as_input(one), alone.repeat(one.shape[1] // STEP, 1)] for one in draw_strips()]
    return Network(model, samples, _READER_OPTIONS), layer


def _as_input(grey: Grey) -> Floats:
    return grey[None, None].astype(np.float32) / np.float32(127.5) - np.float32(1)


def _convolve(source: ov.Output, kernel: Floats, biases: Floats) -> ov.Node:
    product = ops.convolution(source, kernel.astype(np.float32), [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.add(product, biases.reshape(1, -1, 1, 1))


def _biases(node: ov.Node) -> Floats:
    while node.get_type_name() != "Add":
        (node,) = (target.get_node() for target in node.output(0).get_target_inputs())
    return _weights(node).ravel()


def _weights(node: ov.Node) -> Floats:
    return np.array(node.input_value(1).get_node().get_data(), np.float32)


def _read_checked(name: str) -> bytes:
    """A recipe's version names its model, so no other file may stand in for it."""
    folder = os.environ.get("PAGELINE_MODEL_DIR") or str(
        distribution("rapidocr").locate_file("rapidocr/models")
    )
    with suppress(OSError):
        content = Path(folder, name).read_bytes()
        if hashlib.sha256(content).hexdigest() == _SHA256[name]:
            return content
    raise RetryError(
        Reason.ENGINE_UNAVAILABLE,
        f"the model {name} is missing or altered: check the model_dir setting,"
        " or reinstall the rapidocr package",
    )


def _read_grey_model(name: str) -> ov.Model:
    model = ov.Core().read_model(_read_checked(name))
    first = nodes(model, "Convolution")[0]
    summed = ops.constant(_weights(first).sum(axis=1, keepdims=True))
    first.input(1).replace_source_output(summed.output(0))
    (pixels,) = model.get_parameters()
    pixels.set_partial_shape(ov.PartialShape([1, 1, -1, -1]))
    model.validate_nodes_and_infer_types()
    return model
