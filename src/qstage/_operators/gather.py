"""GATHER."""

from dataclasses import dataclass
from math import prod

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._program.picking import gather_step
from .._program.steps import NoSuchStepError, Step, copy_step
from .._runtimes.runtime import MICRO
from .bound import BoundNode
from .moves import IN_LITERT, IN_ORT, along
from .registry import arithmetic


@dataclass(frozen=True)
class Gather(Operation):
    """Picks along an axis of its first input, by the indices in its second."""

    ONLY_MOVES = True
    MIXES_TYPES = True
    axis: int  # counted from the first
    batch_axes: int  # both inputs start with these axes, and each batch has its own indices

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        x, indices = inputs
        batch = self.batch_axes
        if not 0 <= batch <= self.axis or x.shape[:batch] != indices.shape[:batch]:
            raise ValidationError(
                f"its batch_dims is {batch}; it must be from 0 to its axis, {self.axis}, "
                f"and the shapes {x.shape} and {indices.shape} must share that many axes"
            )
        return [(*x.shape[: self.axis], *indices.shape[batch:], *x.shape[self.axis + 1 :])]


def _check_indices(node: BoundNode[Gather], indices: Array) -> None:
    types = ["int32"] if MICRO in node.target.runtime.families else ["int16", "int32", "int64"]
    given = node.inputs[1]
    if given.type_name not in types:
        listed = ", ".join(types)
        raise NotComputedError(f"its indices are {given.type_name}; for {node.target.like} they must be: {listed}")
    length = node.input.shape[node.op.axis]
    outside = indices[(indices < 0) | (indices >= length)]
    if outside.size:  # LiteRT stops with an error, and TFLite Micro reads outside the tensor
        raise ValidationError(f"the index {outside[0]} is in tensor {given.index}; GATHER needs 0 to {length - 1}")


def _gather_steps(node: BoundNode[Gather]) -> list[Step]:
    (x, given), axis = node.inputs, node.op.axis
    if not given.is_constant or given.dtype.kind != "i" or node.op.batch_axes:
        raise NoSuchStepError("the steps take one list of constant indices")
    indices = given.values.ravel()
    _check_indices(node, indices)
    if indices.size > 1:
        return [gather_step(x, node.output, axis, indices)]
    index, shape = along(axis, int(indices[0])), x.shape[:axis] + x.shape[axis + 1 :]
    return [copy_step(x, node.output, lambda whole: whole[index], lambda y: y.reshape(shape))]


@arithmetic(Gather, {MICRO: "int8"} | IN_LITERT, _gather_steps)
def gather(node: BoundNode[Gather], x: Array, indices: Array) -> Array:
    """Give y[batch, outer, i, inner] = x[batch, outer, indices[batch, i], inner]."""
    _check_indices(node, indices)
    axis, batches = node.op.axis, prod(x.shape[: node.op.batch_axes])
    blocks = x.reshape(batches, -1, x.shape[axis], prod(x.shape[axis + 1 :]))
    picked = np.take_along_axis(blocks, indices.reshape(batches, 1, -1, 1).astype(np.intp), 2)
    return picked.reshape(node.output.shape)


@arithmetic(Gather, IN_ORT, _gather_steps)
def gather_from_either_end(node: BoundNode[Gather], x: Array, indices: Array) -> Array:
    """A negative index counts from the end."""
    length = node.input.shape[node.op.axis]
    return gather(node, x, np.where((-length <= indices) & (indices < 0), indices + length, indices))
