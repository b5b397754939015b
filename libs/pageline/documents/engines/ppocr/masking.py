"""Rewrite the reader so that lines that lie side by side are each read as if alone."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

MOST_LINES = 16
"""In one run of the reader."""

_OUT_OF_SIGHT = 1000


def keep_lines_apart(model: ov.Model) -> None:
    """Add a second input, with a row for each line that is 1 at the line's steps."""
    owners = ops.parameter([MOST_LINES, -1], np.float32)
    model.add_parameters([owners])
    _pool_by_line(model, owners)
    _attend_by_line(model, owners)
    _end_by_line(model, owners)


def nodes(model: ov.Model, kind: str) -> list[ov.Node]:
    return [node for node in model.get_ordered_ops() if node.get_type_name() == kind]


def _pool_by_line(model: ov.Model, owners: ov.Node) -> None:
    """The reader weighs its channels by their means over the input. Make that over each line."""
    counts = ops.maximum(ops.reduce_sum(owners, [1], True), np.float32(1))
    shares = ops.divide(owners, counts)
    columns = _by_column(owners)
    for mean, gate in zip(nodes(model, "ReduceMean"), nodes(model, "HardSigmoid"), strict=False):
        by_step = ops.squeeze(step_means(mean.input_value(0)), [0, 2])
        by_line = ops.matmul(by_step, shares, False, True)
        mean.output(0).replace(ops.unsqueeze(by_line, [0, 2]).output(0))
        (user,) = gate.output(0).get_target_inputs()
        spread = ops.matmul(ops.reshape(gate, [-1, MOST_LINES], False), columns, False, False)
        user.replace_source_output(ops.unsqueeze(spread, [0, 2]).output(0))


def _end_by_line(model: ov.Model, owners: ov.Node) -> None:
    """Show the last layers nothing between lines. Without an edge, they may drop a last digit."""
    steps = ops.reduce_sum(owners, [0], True)
    *body, head = nodes(model, "GroupConvolution")
    for layers, mask in (body[-3:], _by_column(steps)), ([head], steps):
        for layer in layers:
            masked = ops.multiply(layer.input_value(0), ops.unsqueeze(mask, [0, 1]))
            layer.input(0).replace_source_output(masked.output(0))


def _by_column(by_step: ov.Node) -> ov.Node:
    return ops.reshape(ops.concat([ops.unsqueeze(by_step, 2)] * 2, 2), [0, -1], True)


def step_means(layer: ov.Output) -> ov.Node:
    """A layer has two columns to a step and up to 12 rows. ReduceMean is far slower at this."""
    return ops.avg_pool(layer, [12, 2], [0, 0], [11, 0], [12, 2], exclude_pad=True)


def _attend_by_line(model: ov.Model, owners: ov.Node) -> None:
    """Let each step attend only to its own line. The last softmax is the output's."""
    together = ops.matmul(owners, owners, True, False)
    apart = ops.multiply(ops.subtract(together, np.float32(1)), np.float32(_OUT_OF_SIGHT))
    for attention in nodes(model, "Softmax")[:-1]:
        masked = ops.add(attention.input_value(0), apart)
        attention.input(0).replace_source_output(masked.output(0))
