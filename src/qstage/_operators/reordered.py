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
    orders: tuple[Shape, ...]  # the `file_axes` of the inputs and then the outputs, which a graph may drop later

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
        return Reordered(operation, tuple(each.shape for each in outputs), tuple(map(_file_axes, tensors)))
    return operation


def _twins(node: BoundNode[Reordered]) -> list[tuple[Tensor, Tensor, Shape]]:
    """Give each input and then each output with a twin in the file's order, and that order. A twin may be itself."""
    return [
        (held, held if list(order) == sorted(order) else replace(held, file_axes=order).in_file_order, order)
        for held, order in zip((*node.inputs, *node.outputs), node.op.orders, strict=True)
    ]


def _inner_node(node: BoundNode[Reordered], twins: Sequence[tuple[Tensor, Tensor, Shape]]) -> BoundNode[Operation]:
    tensors, count = tuple(twin for _, twin, _ in twins), len(node.inputs)
    return BoundNode(node.op.inner, tensors[:count], tensors[count:], node.target, node.format)


def _steps(node: BoundNode[Reordered]) -> list[Step]:
    twins, count = _twins(node), len(node.inputs)
    before = [
        copy_step(held, twin, methodcaller("transpose", order), np.asarray)
        for held, twin, order in twins[:count]
        if twin is not held
    ]
    after = [
        copy_step(twin, held, np.asarray, methodcaller("transpose", order))
        for held, twin, order in twins[count:]
        if twin is not held
    ]
    return [*before, *steps_of(_inner_node(node, twins)), *after]


@arithmetic(Reordered, {ORT: f"{ONNX_TYPES} int8>float32 uint8>float32"}, _steps)
def in_the_order_of_the_file(node: BoundNode[Reordered], *arrays: Array) -> Array:
    inner, orders = _inner_node(node, _twins(node)), node.op.orders
    reordered = (array.transpose(order) for array, order in zip(arrays, orders, strict=False))
    result = arithmetic_of(inner).specification(inner, *reordered)
    return np.reshape(result, inner.output.shape).transpose(np.argsort(orders[len(arrays)]))
