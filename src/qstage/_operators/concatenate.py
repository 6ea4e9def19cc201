"""CONCATENATION."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._program.steps import Step, all_values, copy_step, table_step
from .._runtimes.runtime import BUILTIN_ARM64, BUILTIN_X86, ORT
from .bound import BoundNode
from .delegated_moves import (
    MOST_AXES,
    fits_xnnpack,
    has_one_quantization,
    is_quantized_alike,
)
from .fixed_point import round_away
from .float_math import multiply_add
from .moves import IN_XNNPACK, INTEGERS, along, check_most_axes
from .ort_reals import real_values, stored_values
from .registry import arithmetic


@dataclass(frozen=True)
class Concatenate(Operation):
    ONLY_MOVES = True
    axis: int
    rescales: bool = True  # an input whose scale or zero point is not the output's

    def copies(self, x: Tensor, y: Tensor) -> bool:
        return not self.rescales or is_quantized_alike(x, y)

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        axis = inputs[0].axis(self.axis)
        before, after = inputs[0].shape[:axis], inputs[0].shape[axis + 1 :]
        for x in inputs:
            if x.shape != (*before, *x.shape[axis : axis + 1], *after) or len(x.shape) <= axis:
                shapes = f"{inputs[0].shape} and {x.shape}"
                raise ValidationError(f"its inputs have shapes {shapes}; they may differ only in axis {axis}")
        return [(*before, sum(x.shape[axis] for x in inputs), *after)]


Rescaler = Callable[[BoundNode[Concatenate], Array, Tensor], Array]


def _rescaled(node: BoundNode[Concatenate], values: Array, x: Tensor) -> Array:
    """Give away(x * k - zx * k) + zy in float32, where k = sx * (1 / sy)."""
    y = node.output
    x.check_quantized()
    y.check_quantized()
    if x.type_name != "uint8":
        raise NotComputedError(f"its {x.type_name} inputs must have the scale and zero point of its output")
    k = np.float32(x.scale) * (np.float32(1) / np.float32(y.scale))
    if not k < 2**20:
        raise NotComputedError(f"its tensor {x.index} has {k:.9g} times the output's scale; it must be under 2^20")
    steps = multiply_add(node, values, k, np.float32(-x.zero_point) * k)
    return np.asarray(np.clip(round_away(steps) + y.zero_point, *y.range))


def _requantized(node: BoundNode[Concatenate], values: Array, x: Tensor) -> Array:
    x.check_quantized()
    node.output.check_quantized()
    return stored_values(real_values(values, x), node.output)


def _concatenate_steps(node: BoundNode[Concatenate], rescale: Rescaler = _rescaled) -> list[Step]:
    y, axis, start = node.output, node.output.axis(node.op.axis), 0
    steps: list[Step] = []
    for x in node.inputs:
        source = x
        if not node.op.copies(x, y):
            source = y.temporary(x.shape)
            steps.append(table_step(x, source, rescale(node, all_values(x), x)))
        place = along(axis, slice(start, start + x.shape[axis]))
        steps.append(copy_step(source, y, np.asarray, itemgetter(place)))
        start += x.shape[axis]
    return steps


def _joined(node: BoundNode[Concatenate], arrays: Sequence[Array], rescale: Rescaler) -> Array:
    parts = [
        values if node.op.copies(x, node.output) else rescale(node, values, x)
        for values, x in zip(arrays, node.inputs, strict=True)
    ]
    return np.concatenate(parts, node.op.axis)


def _delegates_concatenation(node: BoundNode[Concatenate]) -> bool:
    if not (2 <= len(node.inputs) <= 5 and has_one_quantization(node)):
        return False
    check_most_axes(node, MOST_AXES)  # the delegate does not count them, and XNNPACK then fails
    return fits_xnnpack(node)


def _rescales(node: BoundNode[Concatenate]) -> bool:
    return not has_one_quantization(node)


@arithmetic(Concatenate, {BUILTIN_X86: "uint8", BUILTIN_ARM64: "uint8"}, _concatenate_steps, when=_rescales)
@arithmetic(Concatenate, IN_XNNPACK, _concatenate_steps, when=_delegates_concatenation)
@arithmetic(Concatenate, INTEGERS, _concatenate_steps)
def concatenate(node: BoundNode[Concatenate], *arrays: Array) -> Array:
    return _joined(node, arrays, _rescaled)


@arithmetic(Concatenate, {ORT: "int8 uint8 float32"}, partial(_concatenate_steps, rescale=_requantized))
def concatenate_by_real_values(node: BoundNode[Concatenate], *arrays: Array) -> Array:
    """Dequantize and quantize each input whose scale or zero point is not the output's."""
    return _joined(node, arrays, _requantized)
