"""Rewrite a network's plain convolutions, which are most of its work, in 8-bit integers.

This takes a fraction of a second, so each worker does it as it starts and nothing is cached.
"""

import functools
from collections.abc import Iterable

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_FEWEST_CHANNELS = 24
_HEADROOM = 1.2

ONE_CORE: dict[str, object] = {
    "INFERENCE_NUM_THREADS": 1,
    "NUM_STREAMS": 1,
    "ENABLE_CPU_PINNING": False,
}
ONE_CORE_IN_FLOAT = {**ONE_CORE, "INFERENCE_PRECISION_HINT": "f32"}


@functools.cache
def largest_exact_weight() -> int | None:
    """Without VNNI or AMX, each pair of products is clipped at 16 bits. 7-bit weights fit."""
    return next(filter(_sums_are_exact, (127, 63)), None)


def _sums_are_exact(largest: int) -> bool:
    channels = 64
    ones = np.ones((1, channels, 8, 8), np.float32)
    pixels = ops.parameter(ones.shape, np.float32)
    weights = np.ones((channels, channels, 1, 1), np.float32)
    plain = ops.convolution(pixels, weights, [1, 1], [0, 0], [0, 0], [1, 1])
    product = _in_integers(plain, 0 * ones[0, :, 0, 0], ones[0, :, 0, 0], largest)
    probe = ov.Core().compile_model(ov.Model([product], [pixels]), "CPU", ONE_CORE_IN_FLOAT)
    return bool(np.allclose(probe(ones)[0], channels, rtol=0.001))


def quantize(model: ov.Model, samples: Iterable[list[Floats]], largest: int) -> None:
    convolutions = [node for node in model.get_ordered_ops() if _is_worth_it(node)]
    inputs = [node.input_value(0) for node in convolutions]
    probe = ov.Core().compile_model(
        ov.Model(inputs, model.get_parameters()), "CPU", ONE_CORE_IN_FLOAT
    )
    request = probe.create_infer_request()
    seen = [
        [
            (value.min(axis=(0, 2, 3)), value.max(axis=(0, 2, 3)))
            for value in request.infer(sample, share_outputs=True).to_tuple()
        ]
        for sample in samples
    ]
    for node, ranges in zip(convolutions, zip(*seen, strict=True), strict=True):
        low, high = np.min(ranges, axis=(0, 1)), np.max(ranges, axis=(0, 1))
        # A channel that the samples hardly stirred still gets room, as other print may stir it.
        span = np.maximum(high - low, 1e-3 * (high - low).max() + 1e-6)
        room = _HEADROOM * np.sqrt(span * span.max())
        low = np.maximum(low - (room - span) / 2, _HEADROOM * min(0, low.min()))
        # Padding is the lowest level, which is right only where that stands for zero.
        if node.input_value(1).get_shape()[3] == 1 or not low.any():
            node.output(0).replace(_in_integers(node, low, room, largest).output(0))


def _is_worth_it(node: ov.Node) -> bool:
    if node.get_type_name() != "Convolution":
        return False
    pooled = node.input_value(0).get_partial_shape()[3].is_static
    return node.input_value(1).get_shape()[1] >= _FEWEST_CHANNELS and not pooled


def _in_integers(convolution: ov.Node, low: Floats, room: Floats, largest: int) -> ov.Node:
    """Each input channel gets a range of its own, which the weights and the bias then undo."""
    source, weights = convolution.input_values()
    step = (room / 255).reshape(1, -1, 1, 1)
    # Zero must fall on a level, since most values lie near it.
    start = np.round(low.reshape(step.shape) / step) * step
    levels = ops.fake_quantize(
        source, start, start + 255 * step, np.float32(0), np.float32(255), 256
    )
    scaled = weights.get_node().get_data() * step
    unit = np.abs(scaled).max(axis=(1, 2, 3), keepdims=True).clip(1e-20) / largest
    whole = np.round(scaled / unit)
    kernel = ops.multiply(ops.convert(ops.constant(whole.astype(np.int8)), "f32"), unit)
    product = ops.convolution(levels, kernel, **convolution.get_attributes())
    return ops.add(product, (whole * unit * start / step).sum(axis=(1, 2, 3)).reshape(1, -1, 1, 1))
