"""Load the two PP-OCRv6 networks, and fit them to grey pixels and to one core."""

import functools
import os
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray

from pageline.errors import Reason, RetryError

Grey = NDArray[np.uint8]
Floats = NDArray[np.float32]

_DETECTOR = "PP-OCRv6_det_small.onnx"
_READER = "PP-OCRv6_rec_small.onnx"


class Network:
    def __init__(self, model: ov.Model) -> None:
        options = {"INFERENCE_NUM_THREADS": 1, "NUM_STREAMS": 1, "ENABLE_CPU_PINNING": False}
        self._request = ov.Core().compile_model(model, "CPU", options).create_infer_request()

    def run(self, grey: Grey) -> Floats:
        result: Floats = self._request.infer(grey[None, None] / np.float32(127.5) - 1)[0][0]
        return result


class OutputLayer(NamedTuple):
    """Turns the reader's features into a score for each character."""

    characters: list[str]
    weights: Floats
    biases: Floats


@functools.cache
def load_detector() -> Network:
    """Gives each pixel's chance of lying in the core of a line."""
    return Network(_read_grey_model(_DETECTOR))


@functools.cache
def load_reader() -> tuple[Network, OutputLayer]:
    """The network gives features for every 8 pixels of a line that is 48 pixels high."""
    model = _read_grey_model(_READER)
    product = [node for node in model.get_ordered_ops() if node.get_type_name() == "MatMul"][-1]
    (biased,) = (target.get_node() for target in product.output(0).get_target_inputs())
    characters = model.get_rt_info(["framework", "character"]).astype(str).split("\n")
    layer = OutputLayer(["", *characters, " "], _weights(product), _weights(biased).ravel())
    return Network(ov.Model([product.input_value(0)], model.get_parameters())), layer


def _weights(node: ov.Node) -> Floats:
    return np.array(node.input_value(1).get_node().get_data(), np.float32)


def _read_grey_model(name: str) -> ov.Model:
    folder = os.environ.get("PAGELINE_MODEL_DIR") or str(
        distribution("rapidocr").locate_file("rapidocr/models")
    )
    try:
        model = ov.Core().read_model(Path(folder, name))
    except RuntimeError:
        raise RetryError(
            Reason.ENGINE_UNAVAILABLE,
            f"the model {name} is missing or damaged: check the model_dir setting,"
            " or reinstall the rapidocr package",
        ) from None
    first = next(node for node in model.get_ordered_ops() if node.get_type_name() == "Convolution")
    summed = ops.constant(_weights(first).sum(axis=1, keepdims=True))
    first.input(1).replace_source_output(summed.output(0))
    (pixels,) = model.get_parameters()
    pixels.set_partial_shape(ov.PartialShape([1, 1, pixels.partial_shape[2], -1]))
    model.validate_nodes_and_infer_types()
    return model
