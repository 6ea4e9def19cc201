"""ONNX's Resize, which may work on any axes, and whose ratios need not be those of the sizes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._base.values import Array
from .._graph import limits
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._program.picking import gather_steps
from .._program.steps import Step
from .._runtimes.runtime import ORT, ORT_ARM64, ORT_X86
from .bound import BoundNode
from .float_math import multiply_add
from .registry import arithmetic

_HALF = np.float32(0.5)
_NEAR_A_HALF = 1e-6  # a place so near counts as that half

# The place in the input of each output o, on an axis that goes from n to m cells with the ratio r.
PLACES: dict[str, Callable[[Array, np.float32, int, int], Array]] = {
    "asymmetric": lambda o, r, _n, _m: o / r,
    "half_pixel": lambda o, r, _n, _m: (o + _HALF) / r - _HALF,
    "pytorch_half_pixel": lambda o, r, _n, m: (o + _HALF) / r - _HALF if m > 1 else o,
    "align_corners": lambda o, _r, n, m: o * np.float32(n - 1) / np.float32(m - 1) if m > 1 else o,
}
ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5 - _NEAR_A_HALF),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5 + _NEAR_A_HALF),
}


@dataclass(frozen=True)
class Resample(Operation):
    shape: Shape  # the output's
    ratios: tuple[float, ...]  # for each axis
    places: str  # a key of PLACES

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        for before, after in zip(inputs[0].shape, self.shape, strict=True):
            if before != after:
                limits.check("a side of its output", after, limits.RESIZED_SIDE)
        return [self.shape]


@dataclass(frozen=True)
class ResampleNearest(Resample):
    rounding: str  # a key of ROUNDINGS


@dataclass(frozen=True)
class ResampleLinear(Resample):
    axes: tuple[int, int]  # of the rows and of the columns


def _places(node: BoundNode[Resample], axis: int) -> Array:
    size, outputs, ratio = node.input.shape[axis], node.output.shape[axis], np.float32(node.op.ratios[axis])
    indices = np.arange(outputs, dtype=np.float32)
    if ratio == 1 or node.input.shape == node.output.shape:  # the runtime then copies
        return indices
    return np.asarray(np.clip(PLACES[node.op.places](indices, ratio, size, outputs), 0, size - 1), np.float32)


def _nearest(node: BoundNode[ResampleNearest]) -> list[Array]:
    """Give the indices that it picks along each axis."""
    rounded = ROUNDINGS[node.op.rounding]
    return [rounded(_places(node, axis).astype(np.float64)).astype(np.int64) for axis in range(len(node.op.shape))]


def _nearest_steps(node: BoundNode[ResampleNearest]) -> list[Step]:
    return gather_steps(node.input, node.output, _nearest(node))


@arithmetic(ResampleNearest, {ORT: "int8 uint8 float32"}, _nearest_steps)
def nearest_on_each_axis(node: BoundNode[ResampleNearest], x: Array) -> Array:
    return x[np.ix_(*_nearest(node))]


def _taps(node: BoundNode[ResampleLinear], axis: int) -> list[tuple[Array, Array]]:
    """Give the indices and the weights of each output's lower neighbour, and then those of its upper one."""
    places = _places(node, axis)
    lower = places.astype(np.int64)
    upper = np.minimum(lower + 1, node.input.shape[axis] - 1)
    spread = (-1, *[1] * (len(node.op.shape) - 1 - axis))
    return [
        (near, np.where(lower == upper, _HALF, abs(places - far.astype(np.float32))).reshape(spread))
        for near, far in ((lower, upper), (upper, lower))
    ]


@arithmetic(ResampleLinear, dict.fromkeys([ORT_X86, ORT_ARM64], "int8 uint8 float32"))
def four_weighted_cells(node: BoundNode[ResampleLinear], x: Array) -> Array:
    """Add w * x in float32 for the top right, top left, bottom left and bottom right cell. Bytes are truncated."""
    down, across = node.op.axes
    if node.input.shape == node.output.shape:
        return x
    first, second, third, fourth = (
        (row_weights * column_weights, x.take(rows, down).take(columns, across).astype(np.float32))
        for rows, row_weights in _taps(node, down)
        for columns, column_weights in _taps(node, across)
    )
    total = second[0] * second[1]
    for weights, cells in first, third, fourth:
        total = multiply_add(node, weights, cells, total)
    return np.asarray(total.astype(x.dtype))
