"""ONNX Runtime's QLinearSoftmax."""

from math import exp, log, prod

import numpy as np

from .._base.values import Array
from .._program.softmax_steps import double_softmax_step
from .._program.steps import Step, copy_step
from .._runtimes.runtime import ORT
from .bound import BoundNode
from .ort_reals import check_fits_int32
from .registry import arithmetic
from .softmax import Softmax, distances_below_largest


def _rows(node: BoundNode[Softmax]) -> tuple[list[int], int]:
    """Give the order of axes that puts each row's values last, and the number of those values."""
    x = node.input
    axes = [x.axis(axis) for axis in node.op.axes]
    return [*(axis for axis in range(len(x.shape)) if axis not in axes), *axes], prod(x.shape[axis] for axis in axes)


def _exponentials(node: BoundNode[Softmax], depth: int) -> Array:
    """Give exp((h / scale - distance) * scale) for each distance, where h = ln(FLT_MAX / depth) - 5."""
    scale, lift = node.input.scale, float(np.float32(log(np.finfo(np.float32).max / np.float32(depth)))) - 5
    return np.array([exp((lift / scale - distance) * scale) for distance in range(256)], np.float32)


def _steps_in_one(node: BoundNode[Softmax]) -> float:
    """Give floor(1 / sy). For a scale of 1/255 that is 254."""
    steps = float(np.floor(np.float32(1) / np.float32(node.output.scale)))
    check_fits_int32(steps)
    return steps


def _softmax_steps(node: BoundNode[Softmax]) -> list[Step]:
    x, y, (order, depth) = node.input, node.output, _rows(node)
    exponentials, steps = _exponentials(node, depth), _steps_in_one(node)
    if order == sorted(order):
        return [double_softmax_step(x, y, depth, exponentials, steps)]
    rows, shares = (tensor.temporary(tuple(x.shape[axis] for axis in order)) for tensor in (x, y))
    return [
        copy_step(x, rows, lambda array: array.transpose(order), np.asarray),
        double_softmax_step(rows, shares, depth, exponentials, steps),
        copy_step(shares, y, np.asarray, lambda array: array.transpose(order)),
    ]


@arithmetic(Softmax, {ORT: "int8 uint8"}, _softmax_steps)
def softmax_divided_in_float64(node: BoundNode[Softmax], x: Array) -> Array:
    """Add up the exponentials from first to last in float32. Round exp * floor(1 / sy) / sum in float64."""
    y, (order, depth) = node.output, _rows(node)
    moved = x.transpose(order)
    exponentials = _exponentials(node, depth)[distances_below_largest(moved.reshape(-1, depth))]
    total = np.cumsum(exponentials, -1, np.float32)[:, -1:]
    steps = np.rint(exponentials.astype(np.float64) * _steps_in_one(node) / total)
    return np.asarray(np.minimum(steps + y.zero_point, y.range[1])).reshape(moved.shape).transpose(np.argsort(order))
