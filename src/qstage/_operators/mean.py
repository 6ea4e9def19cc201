"""MEAN."""

from dataclasses import dataclass
from math import prod

import numpy as np

from .._base.values import Array
from .._graph import limits
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._layers.geometry import Extent
from .._native import lib
from .._program.steps import Step, copy_step, pool_step
from .._runtimes.runtime import LITERT_REF, MICRO
from .._stage.stages import FixedPointScale
from ..reference import requantize
from .bound import BoundNode
from .fixed_point import centered, check_int16_sum, check_int16_zero_points, multiplier_of
from .registry import arithmetic

_VECTOR = 8  # the fewest channels that the pool step adds side by side


@dataclass(frozen=True)
class Mean(Operation):
    RESCALES = True
    axes: tuple[int, ...]  # sorted, each once, and counted from the first
    keeps_axes: bool

    def cells(self, x: Tensor) -> int:
        return prod(x.shape[axis] for axis in self.axes)

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [x] = inputs
        limits.check("the number of values in a mean", self.cells(x), limits.WINDOW_CELLS)
        if self.keeps_axes:
            return [tuple(1 if axis in self.axes else size for axis, size in enumerate(x.shape))]
        return [tuple(size for axis, size in enumerate(x.shape) if axis not in self.axes)]


def _stage(node: BoundNode[Mean]) -> FixedPointScale:
    """Join the division with the multiplier m: m * 2^n // cells, with n as large as m and the shift allow."""
    x, y, cells = node.input, node.output, node.op.cells(node.input)
    check_int16_zero_points(node, unless_allowed=True)
    check_int16_sum(x, cells)
    multiplier, shift = multiplier_of(x.scale / y.scale)
    extra = min(cells.bit_length() - 1, 31 - shift)
    return FixedPointScale(
        multiplier=(multiplier << extra) // cells, right_shift=shift + extra, zero_point=y.zero_point, dtype=y.dtype
    )


def _pool_steps(node: BoundNode[Mean]) -> list[Step]:
    """Pool over the shape (outer, 1, cells, inner).

    The axes are first moved to the front if they are not neighbours, or if `inner` would not fill a vector.
    """
    x, y, axes, cells = node.input, node.output, node.op.axes, node.op.cells(node.input)
    steps: list[Step] = []
    source, inner = x, prod(x.shape[max(axes, default=-1) + 1 :])
    if axes and (axes[-1] - axes[0] >= len(axes) or inner < _VECTOR <= y.size):
        order = [*axes, *(axis for axis in range(len(x.shape)) if axis not in axes)]
        source, inner = x.temporary(tuple(x.shape[axis] for axis in order)), y.size
        steps.append(copy_step(x, source, lambda array: array.transpose(order), np.asarray))
    window = Extent(1, 1), Extent(cells, 1, cells)
    bias = -x.zero_point * cells
    return [*steps, pool_step(source, y, lib.QS_STAGED_SUM, window, inner, bias=bias, stage=_stage(node))]


@arithmetic(Mean, {MICRO: "int8 int16", LITERT_REF: "int8 uint8 int16"}, _pool_steps)
def requantized_sum(node: BoundNode[Mean], x: Array) -> Array:
    """Add up the values minus their zero point, and requantize the sum."""
    return requantize(centered(x, node.input).sum(node.op.axes).astype(np.int32), _stage(node))
