"""SPLIT, SPLIT_V, UNPACK and PACK: the operators that cut a tensor into parts, or stack parts."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._program.steps import Step, copy_step
from .bound import BoundNode
from .delegated_moves import MOST_AXES, delegates
from .moves import IN_ORT, IN_XNNPACK, INTEGERS, along, check_most_axes, check_same_quantization
from .registry import arithmetic


@dataclass(frozen=True)
class Cut(Operation):
    """Gives one output for each part of an axis."""

    ONLY_MOVES = True
    axis: int

    def parts(self, length: int) -> list[slice] | list[int]:
        """List the index of each output along the axis, which has this length."""
        raise NotImplementedError

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [x] = inputs
        axis = x.axis(self.axis)
        lengths = [(part.stop - part.start,) if isinstance(part, slice) else () for part in self.parts(x.shape[axis])]
        return [(*x.shape[:axis], *length, *x.shape[axis + 1 :]) for length in lengths]


@dataclass(frozen=True)
class Split(Cut):
    count: int
    plain_operands: bool = True

    def parts(self, length: int) -> list[slice]:
        size, remainder = divmod(length, self.count)
        if remainder:
            raise ValidationError(f"it splits an axis of size {length}; that must be a multiple of {self.count}")
        return [slice(size * part, size * (part + 1)) for part in range(self.count)]


@dataclass(frozen=True)
class SplitBySizes(Cut):
    sizes: tuple[int, ...]  # one may be -1, for what the others leave

    def parts(self, length: int) -> list[slice]:
        rest = length - sum(size for size in self.sizes if size != -1)
        sizes = [rest if size == -1 else size for size in self.sizes]
        if self.sizes.count(-1) > 1 or min(sizes, default=0) < 0 or sum(sizes) != length:
            raise ValidationError(f"its sizes are {self.sizes}; they must add up to {length}, and only one may be -1")
        return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


@dataclass(frozen=True)
class Unpack(Cut):
    count: int

    def parts(self, length: int) -> list[int]:
        if length != self.count:
            raise ValidationError(f"it has {self.count} outputs; it must have {length}, the size of its axis")
        return list(range(length))


def _indices(node: BoundNode[Cut]) -> list[tuple[Any, ...]]:
    """Check the outputs, and list the index of each in the input."""
    x, axis = node.input, node.input.axis(node.op.axis)
    for y in node.outputs:
        if y.type_name != x.type_name:
            raise NotComputedError(f"its tensor {y.index} is {y.type_name}; it must be {x.type_name}, as its input is")
    if isinstance(node.op, Unpack):
        check_same_quantization(node)
    return [along(axis, part) for part in node.op.parts(x.shape[axis])]


def _cut_steps(node: BoundNode[Cut]) -> list[Step]:
    pairs = zip(node.outputs, _indices(node), strict=True)
    return [copy_step(node.input, y, itemgetter(index), np.asarray) for y, index in pairs]


def _delegates_split(node: BoundNode[Split]) -> bool:
    has_usable_options = node.op.plain_operands and 2 <= node.op.count <= 4
    if has_usable_options:
        check_most_axes(node, MOST_AXES)  # the delegate does not count them, and XNNPACK then fails
    return delegates(node, has_usable_options)


@arithmetic(Split, IN_XNNPACK, _cut_steps, when=_delegates_split)
@arithmetic(Split, INTEGERS, _cut_steps)
@arithmetic(SplitBySizes, INTEGERS | IN_ORT, _cut_steps)
@arithmetic(Unpack, INTEGERS, _cut_steps)
def cut(node: BoundNode[Cut], x: Array) -> list[Array]:
    return [x[index] for index in _indices(node)]


@dataclass(frozen=True)
class Pack(Operation):
    ONLY_MOVES = True
    axis: int  # of the output, counted from the first

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        shape = inputs[0].shape
        for x in inputs:
            if x.shape != shape:
                raise ValidationError(f"its inputs have shapes {shape} and {x.shape}; they must be equal")
        return [(*shape[: self.axis], len(inputs), *shape[self.axis :])]


def _pack_steps(node: BoundNode[Pack]) -> list[Step]:
    check_same_quantization(node)
    places = [itemgetter(along(node.op.axis, part)) for part in range(len(node.inputs))]
    return [copy_step(x, node.output, np.asarray, place) for x, place in zip(node.inputs, places, strict=True)]


@arithmetic(Pack, INTEGERS, _pack_steps)
def pack(node: BoundNode[Pack], *arrays: Array) -> Array:
    check_same_quantization(node)
    return np.stack(arrays, node.op.axis)
