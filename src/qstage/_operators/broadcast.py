"""What the operators on two tensors of broadcastable shapes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._base.errors import ValidationError
from .._graph.tensor import Shape, Tensor
from .._program.elementwise_steps import pair_step
from .._program.steps import Step, all_values, combine_step, copy_step, table_step
from .._stage.base import Stage
from .bound import Activated, BoundNode
from .registry import arithmetic_of


@dataclass(frozen=True)
class Binary(Activated):
    RESCALES = True
    ON_INTEGERS: ClassVar[np.ufunc | None] = None  # what it does to plain integers, such as those of a shape

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        a, b = inputs
        try:
            return [np.broadcast_shapes(a.shape, b.shape)]
        except ValueError:
            raise ValidationError(f"its inputs have shapes {a.shape} and {b.shape}; they must broadcast") from None


def broadcast_steps(inputs: Sequence[Tensor], y: Tensor) -> tuple[list[Step], list[Tensor]]:
    """Copy out in full each input that is broadcast. Return those steps, and the inputs at the output's size."""
    steps: list[Step] = []
    full = [tensor if tensor.size == y.size else tensor.temporary(y.shape) for tensor in inputs]
    for tensor, copy in zip(inputs, full, strict=True):
        if copy is not tensor:
            steps.append(copy_step(tensor, copy, lambda array: np.broadcast_to(array, y.shape), np.asarray))
    return steps, full


def combine_steps(inputs: Sequence[Tensor], y: Tensor, form: int, stage: Stage, **integers: int) -> list[Step]:
    steps, full = broadcast_steps(inputs, y)
    return [*steps, combine_step(full, y, form, stage, **integers)]


def zero_points_of(node: BoundNode[Binary]) -> dict[str, int]:
    """Give the three zero points, by their names in qs_pair."""
    (a, b), y = node.inputs, node.output
    return {"a_zero_point": a.zero_point, "b_zero_point": b.zero_point, "zero_point": y.zero_point}


def pair_steps(node: BoundNode[Binary], form: int, **fields: Any) -> list[Step]:
    """Broadcast the inputs, and combine them value by value. For bytes and a constant of one value, use a table."""
    varying = [tensor for tensor in node.inputs if not (tensor.is_constant and tensor.size == 1)]
    if len(varying) == 1 and node.output.dtype.itemsize == 1:
        [x] = varying
        arrays = [all_values(x) if tensor is x else tensor.values.ravel() for tensor in node.inputs]
        return [table_step(x, node.output, arithmetic_of(node).specification(node, *arrays))]
    steps, full = broadcast_steps(node.inputs, node.output)
    return [*steps, pair_step(full, node.output, form, node.clamp, **fields)]
