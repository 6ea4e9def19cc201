"""ARG_MAX."""

from dataclasses import dataclass
from math import prod

import numpy as np

from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._program.picking import arg_max_step
from .._program.steps import Step, copy_step
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO
from .bound import BoundNode
from .registry import arithmetic

_IN_LITERT = "int8>int32 int8>int64 uint8>int32 uint8>int64"


@dataclass(frozen=True)
class ArgMax(Operation):
    axis: int  # counted from the first

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [x] = inputs
        return [x.shape[: self.axis] + x.shape[self.axis + 1 :]]


def _steps(node: BoundNode[ArgMax]) -> list[Step]:
    x, y, axis = node.input, node.output, node.op.axis
    depth = x.shape[axis]
    if prod(x.shape[axis + 1 :]) == 1:
        return [arg_max_step(x, y, depth)]
    rows = x.temporary((*y.shape, depth))
    return [copy_step(x, rows, lambda whole: np.moveaxis(whole, axis, -1), np.asarray), arg_max_step(rows, y, depth)]


@arithmetic(ArgMax, {MICRO: "int8>int32", LITERT_REF: _IN_LITERT, BUILTIN: _IN_LITERT}, _steps)
def arg_max(node: BoundNode[ArgMax], x: Array) -> Array:
    """Give the index of the first largest value."""
    return np.asarray(x.argmax(node.op.axis), node.output.dtype)
