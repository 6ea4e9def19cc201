"""Applies an operation that depends on the file's order of axes to tensors that are held in another order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np

from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._program.steps import Step, copy_step
from .._runtimes.runtime import ORT
from .bound import BoundNode
from .moves import ONNX_TYPES, Reshape, Transpose
from .registry import arithmetic, arithmetic_of, steps_of


@dataclass(frozen=True)
class Reordered(Operation):
    MIXES_TYPES = True
    inner: Operation
    shapes: tuple[Shape, ...]  # of the outputs, as they are held

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        return list(self.shapes)


def _file_axes(tensor: Tensor) -> Shape:
    return tensor.file_axes or tuple(range(len(tensor.shape)))


def _moves_no_value(shape: Shape, order: Shape) -> bool:
    long_axes = [axis for axis in order if shape[axis] > 1]
    return long_axes == sorted(long_axes)


def in_held_order(operation: Operation, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Operation:
    """Turn an operation on the file's shapes into one on these tensors."""
    x, y, tensors = inputs[0], outputs[0], (*inputs, *outputs)
    if isinstance(operation, Transpose):
        order = tuple(_file_axes(x)[operation.order[axis]] for axis in np.argsort(_file_axes(y)))
        return Reshape(y.shape) if _moves_no_value(x.shape, order) else Transpose(order)
    if isinstance(operation, Reshape) and all(_moves_no_value(each.shape, each.file_axes) for each in tensors):
        return Reshape(y.shape)
    if any(each.file_axes for each in tensors):
        return Reordered(operation, tuple(each.shape for each in outputs))
    return operation


def _inner_node(node: BoundNode[Reordered]) -> BoundNode[Operation]:
    inputs, outputs = (
        tuple(replace(each.in_file_order) if each.file_axes else each for each in part)
        for part in (node.inputs, node.outputs)
    )
    return BoundNode(node.op.inner, inputs, outputs, node.target, node.format)


def _steps(node: BoundNode[Reordered]) -> list[Step]:
    inner = _inner_node(node)
    before = [
        copy_step(held, copy, methodcaller("transpose", held.file_axes), np.asarray)
        for held, copy in zip(node.inputs, inner.inputs, strict=True)
        if held.file_axes
    ]
    after = [
        copy_step(copy, held, np.asarray, methodcaller("transpose", held.file_axes))
        for held, copy in zip(node.outputs, inner.outputs, strict=True)
        if held.file_axes
    ]
    return [*before, *steps_of(inner), *after]


@arithmetic(Reordered, {ORT: f"{ONNX_TYPES} int8>float32 uint8>float32"}, _steps)
def in_the_order_of_the_file(node: BoundNode[Reordered], *arrays: Array) -> Array:
    inner = _inner_node(node)
    reordered = (array.transpose(_file_axes(held)) for array, held in zip(arrays, node.inputs, strict=True))
    result = arithmetic_of(inner).specification(inner, *reordered)
    return np.reshape(result, inner.output.shape).transpose(np.argsort(_file_axes(node.output)))
