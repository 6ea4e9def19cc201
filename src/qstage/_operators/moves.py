"""The operators that only move values."""

from dataclasses import dataclass
from math import prod
from operator import itemgetter
from typing import Any

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._program.steps import Step, copy_step, fill_step
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO, ORT, XNNPACK
from .bound import BoundNode
from .delegated_moves import (
    MOST_AXES,
    delegates_if_plain,
    fits_xnnpack,
    has_one_quantization,
    is_quantized_alike,
    require_one_quantization,
)
from .registry import arithmetic, arithmetic_of

IN_LITERT = dict.fromkeys([LITERT_REF, BUILTIN], "int8 uint8 int16")
INTEGERS = {MICRO: "int8 int16"} | IN_LITERT
IN_XNNPACK = {XNNPACK: "int8 uint8"}
ONNX_TYPES = "int8 uint8 float32"
IN_ORT = {ORT: ONNX_TYPES}


def along(axis: int, part: slice | int) -> tuple[Any, ...]:
    """Make the index of a part of one axis. It gives a view, even of one value."""
    return *(slice(None) for _ in range(axis)), part, ...


def check_same_quantization(node: BoundNode[Any]) -> None:
    """Check that all tensors have one scale and zero point, as LiteRT demands of some moves. TFLite Micro does not."""
    if MICRO not in node.target.runtime.families:
        require_one_quantization(node)


def check_most_axes(node: BoundNode[Any], most: int) -> None:
    count = len(node.input.shape)
    if count > most:
        raise NotComputedError(f"it works on {count} axes; {node.target.like} takes at most {most}")


def as_copy(node: BoundNode[Any]) -> list[Step]:
    """Copy by the strides of the view that the specification takes of its input."""
    specification = arithmetic_of(node).specification
    return [copy_step(node.input, node.output, lambda x: specification(node, x), np.asarray)]


# ---- RESHAPE and SQUEEZE ----


@dataclass(frozen=True)
class Reshape(Operation):
    ONLY_MOVES = True
    shape: Shape
    plain_operands: bool = True

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        if inputs[0].size != prod(self.shape):
            raise ValidationError(f"it reshapes {inputs[0].shape} to {self.shape}; their sizes must be equal")
        return [self.shape]


def _delegates_reshape(node: BoundNode[Reshape]) -> bool:
    return (
        node.op.plain_operands and fits_xnnpack(node) and (node.input.dtype.kind == "f" or has_one_quantization(node))
    )


@arithmetic(Reshape, {XNNPACK: "int8 uint8 float32"}, as_copy, when=_delegates_reshape)
@arithmetic(Reshape, dict.fromkeys([MICRO, LITERT_REF, BUILTIN], "int8 uint8 int16 float32") | IN_ORT, as_copy)
def reshape(node: BoundNode[Reshape], x: Array) -> Array:
    return x.reshape(node.op.shape)


# ---- EXPAND_DIMS ----


@dataclass(frozen=True)
class ExpandDims(Operation):
    ONLY_MOVES = True
    axis: int  # of the output, counted from the first

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [x] = inputs
        return [(*x.shape[: self.axis], 1, *x.shape[self.axis :])]


@arithmetic(ExpandDims, INTEGERS, as_copy)
def expand_dims(node: BoundNode[ExpandDims], x: Array) -> Array:
    check_same_quantization(node)
    return np.expand_dims(x, node.op.axis)


# ---- TRANSPOSE ----


@dataclass(frozen=True)
class Transpose(Operation):
    ONLY_MOVES = True
    order: tuple[int, ...]
    plain_operands: bool = True

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [x] = inputs
        if sorted(self.order) != list(range(len(x.shape))):
            raise ValidationError(f"its permutation is {self.order}; it must name each of {len(x.shape)} axes once")
        return [tuple(x.shape[axis] for axis in self.order)]


@arithmetic(Transpose, IN_XNNPACK, as_copy, when=delegates_if_plain)
@arithmetic(Transpose, INTEGERS | IN_ORT, as_copy)
def transpose(node: BoundNode[Transpose], x: Array) -> Array:
    return x.transpose(node.op.order)


# ---- PAD and PADV2 ----


@dataclass(frozen=True)
class Pad(Operation):
    paddings: tuple[tuple[int, int], ...]  # before and after each axis
    plain_operands: bool = True

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [x] = inputs
        if len(self.paddings) != len(x.shape) or np.min(self.paddings, initial=0) < 0:
            raise ValidationError(
                f"its paddings are {self.paddings}; they must be two sizes for each of {len(x.shape)} axes"
            )
        return [tuple(before + size + after for (before, after), size in zip(self.paddings, x.shape, strict=True))]


def unpadded_part(node: BoundNode[Pad]) -> tuple[Any, ...]:
    pairs = zip(node.op.paddings, node.input.shape, strict=True)
    return *(slice(before, before + size) for (before, _), size in pairs), ...


def pad_value(node: BoundNode[Pad]) -> int:
    node.output.check_quantized()
    return node.output.zero_point


def _pad_steps(node: BoundNode[Pad]) -> list[Step]:
    x, y = node.input, node.output
    return [fill_step(y, pad_value(node)), copy_step(x, y, np.asarray, itemgetter(unpadded_part(node)))]


def _delegates_pad(node: BoundNode[Pad]) -> bool:
    check_most_axes(node, MOST_AXES)  # the built-in kernel takes no more either
    return delegates_if_plain(node)


@arithmetic(Pad, IN_XNNPACK, _pad_steps, when=_delegates_pad)
@arithmetic(Pad, INTEGERS, _pad_steps)
def pad(node: BoundNode[Pad], x: Array) -> Array:
    y = np.full(node.output.shape, pad_value(node), x.dtype)
    y[unpadded_part(node)] = x
    return y


@dataclass(frozen=True)
class PadWithValue(Pad):
    """Its second input is the value."""

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        for value in inputs[1:]:
            if value.size != 1:
                raise ValidationError(f"its pad value has shape {value.shape}; it must be one number")
        return super().output_shapes(inputs[0])


def _check_pad_operands(node: BoundNode[PadWithValue]) -> None:
    check_most_axes(node, 5)
    value, y = node.inputs[1], node.output
    if not is_quantized_alike(value, y):
        raise NotComputedError(
            f"its pad value has scale {value.scale:.9g} and zero point {value.zero_point}; "
            f"it must have the output's, {y.scale:.9g} and {y.zero_point}"
        )


def _pad_with_value_steps(node: BoundNode[PadWithValue]) -> list[Step]:
    if len(node.inputs) == 1:
        return _pad_steps(node)
    _check_pad_operands(node)
    (x, value), y = node.inputs, node.output
    if value.is_constant:
        fill = fill_step(y, value.values.item())
    else:
        fill = copy_step(value, y, lambda one: np.broadcast_to(one.ravel(), y.size))
    return [fill, copy_step(x, y, np.asarray, itemgetter(unpadded_part(node)))]


@arithmetic(PadWithValue, INTEGERS, _pad_with_value_steps)
def pad_with_value(node: BoundNode[PadWithValue], x: Array, value: Array | None = None) -> Array:
    if value is None:
        return pad(node, x)
    _check_pad_operands(node)
    y = np.full(node.output.shape, value.item(), x.dtype)
    y[unpadded_part(node)] = x
    return y
