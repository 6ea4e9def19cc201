"""SHAPE, and the integer arithmetic on its result. All of it is computed at load."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.values import Array
from .._graph.node import Node, Operation
from .._graph.tensor import Shape, Tensor
from .._program.steps import Step, copy_step
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO
from .._runtimes.table import DEFAULT_FOR_TFLITE
from .bound import BoundNode, Target, bind
from .broadcast import Binary
from .registry import any_specification, arithmetic, check_tensors

_MOST_VALUES = 64  # of a tensor that may be a shape


@dataclass(frozen=True)
class ShapeOf(Operation):
    """Never runs, since `fold` replaces it."""

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        return [(len(inputs[0].shape),)]


@dataclass(frozen=True)
class Folded(Operation):
    """Copies its constant inputs to its outputs."""

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        return [tensor.shape for tensor in inputs]


def _copy_steps(node: BoundNode[Folded]) -> list[Step]:
    return [copy_step(x, y) for x, y in zip(node.inputs, node.outputs, strict=True)]


@arithmetic(Folded, dict.fromkeys([MICRO, LITERT_REF, BUILTIN], "int32 int64"), _copy_steps)
def folded(_node: BoundNode[Folded], *constants: Array) -> list[Array]:
    return list(constants)


def known_values(tensor: Tensor, known: dict[Tensor, Array]) -> Array:
    """Give the values of a tensor that was folded, or of a constant."""
    if tensor in known:
        return known[tensor]
    return tensor.values


def _is_like_a_shape(tensor: Tensor) -> bool:
    return tensor.type_name in ("int32", "int64") and 0 < tensor.size <= _MOST_VALUES and not tensor.scales.size


def _results(node: Node, known: dict[Tensor, Array]) -> list[Array] | None:
    op, bound = node.operation, bind(node, Target(DEFAULT_FOR_TFLITE))
    if not node.inputs or not all(map(_is_like_a_shape, node.outputs)):
        return None
    if isinstance(op, ShapeOf):
        node.outputs[0].check_shape(*op.output_shapes(*node.inputs))
        return [np.array(node.inputs[0].shape)] if len(node.outputs) == 1 else None
    if not all(_is_like_a_shape(each) and (each in known or each.is_constant) for each in node.inputs):
        return None
    arrays = [known_values(each, known) for each in node.inputs]
    if isinstance(op, Binary) and op.ON_INTEGERS and op.activation is None:
        node.outputs[0].check_shape(*op.output_shapes(*node.inputs))
        return [op.ON_INTEGERS(*arrays)] if len(node.outputs) == 1 else None
    if op.ONLY_MOVES:
        check_tensors(bound)
        results = any_specification(type(op))(bound, *arrays)
        return results if isinstance(results, list) else [results]
    return None


def fold(node: Node, known: dict[Tensor, Array]) -> Node:
    """Compute a node now if it works on shapes alone, and add its results to `known`. Return any other as it is."""
    results = _results(node, known)
    if results is None:
        return node
    constants = []
    for tensor, result in zip(node.outputs, results, strict=True):
        known[tensor] = np.array(result, order="C").astype(tensor.dtype).reshape(tensor.shape)
        constants.append(replace(tensor.temporary(), data=known[tensor].reshape(-1).view(np.uint8)))
    return Node(node.kind, Folded(), tuple(constants), node.outputs)
