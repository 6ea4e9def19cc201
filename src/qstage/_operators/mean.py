"""MEAN."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np

from .._base.errors import NotComputedError
from .._base.values import Array
from .._graph import limits
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._layers.geometry import Extent
from .._native import lib
from .._program.steps import Step, copy_step, pool_step
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO, ORT, XNNPACK_ARM64, XNNPACK_X86, Quirk
from .._stage.base import Stage
from .._stage.stages import FixedPointScale, FloatScale
from ..reference import requantize
from .bound import BoundNode
from .delegated_moves import fits_xnnpack
from .fixed_point import centered, check_int16_sum, check_int16_zero_points, multiplier_of
from .float_math import multiply_add
from .kernels import Kernel, describes, stage_parameters
from .registry import arithmetic

_VECTOR = 8  # the fewest channels that the pool step adds side by side


@dataclass(frozen=True)
class Mean(Operation):
    RESCALES = True
    axes: tuple[int, ...]  # sorted, each once, and counted from the first
    keeps_axes: bool
    plain_operands: bool = True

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


def _pool_steps(node: BoundNode[Mean], reduction: int, **fields: Any) -> list[Step]:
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
    return [*steps, pool_step(source, y, reduction, window, inner, **fields)]


def _requantized_steps(stage_of: Callable[[BoundNode[Mean]], Stage], node: BoundNode[Mean]) -> list[Step]:
    bias = -node.input.zero_point * node.op.cells(node.input)
    return _pool_steps(node, lib.QS_STAGED_SUM, bias=bias, stage=stage_of(node))


@arithmetic(
    Mean, {MICRO: "int8 int16", LITERT_REF: "int8 uint8 int16", BUILTIN: "int16"}, partial(_requantized_steps, _stage)
)
def requantized_sum(node: BoundNode[Mean], x: Array) -> Array:
    """Add up the values minus their zero point, and requantize the sum."""
    return requantize(centered(x, node.input).sum(node.op.axes).astype(np.int32), _stage(node))


@describes(requantized_sum)
def _kernel(node: BoundNode[Mean]) -> Kernel:
    inputs = {"axis_mask": sum(1 << axis for axis in node.op.axes), "input_zero_point": node.input.zero_point}
    return Kernel("mean", inputs | stage_parameters(_stage(node)))


# ---- XNNPACK ----


def _delegates(node: BoundNode[Mean]) -> bool:
    return node.op.plain_operands and bool(node.op.axes) and fits_xnnpack(node)


def _scale_and_offset(node: BoundNode[Mean]) -> tuple[float, float]:
    """Give k = (sx / sy) * (1 / cells) and c = -(cells * zx) * k + zy, in float32."""
    x, y, cells = node.input, node.output, np.float32(node.op.cells(node.input))
    if not x.scale < 2**12 * y.scale:
        raise NotComputedError(f"its input has {x.scale / y.scale:.9g} times the output's scale; it must be under 2^12")
    scale = np.float32(x.scale) / np.float32(y.scale) * (np.float32(1) / cells)
    return float(scale), float(multiply_add(node, -cells * np.float32(x.zero_point), scale, y.zero_point))


def _scaled_steps(node: BoundNode[Mean]) -> list[Step]:
    (scale, offset), (low, high) = _scale_and_offset(node), node.output.range
    fused = node.has(Quirk.FUSES_MULTIPLY_ADD)
    return _pool_steps(node, lib.QS_SCALED_SUM, scale=scale, offset=offset, fused=fused, low=low, high=high)


@arithmetic(Mean, dict.fromkeys([XNNPACK_X86, XNNPACK_ARM64], "int8 uint8"), _scaled_steps, when=_delegates)
def sum_scaled_in_float32(node: BoundNode[Mean], x: Array) -> Array:
    """Give sum * k + c in float32, rounded with ties to even. The sum is that of the stored values."""
    steps = multiply_add(node, x.sum(node.op.axes, np.int64), *_scale_and_offset(node))
    return np.asarray(np.clip(np.rint(steps), *node.output.range))


# ---- ONNX Runtime's QLinearGlobalAveragePool ----


def _float_stage(node: BoundNode[Mean]) -> FloatScale:
    y = node.output
    scale = float(np.float32(node.input.scale) / (np.float32(y.scale) * np.float32(node.op.cells(node.input))))
    if not 2**-32 <= scale < 256:
        raise NotComputedError(f"its combined scale is {scale:.9g}; it must be from 2^-32 to under 256")
    return FloatScale(scale=scale, zero_point=y.zero_point, dtype=y.dtype)


@arithmetic(Mean, {ORT: "int8 uint8"}, partial(_requantized_steps, _float_stage))
def sum_requantized_in_float32(node: BoundNode[Mean], x: Array) -> Array:
    """Add up the values minus their zero point, and apply the rule `f32` with the scale sx / (sy * cells)."""
    return requantize(centered(x, node.input).sum(node.op.axes).astype(np.int32), _float_stage(node))
