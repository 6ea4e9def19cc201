"""What the operators on two tensors of broadcastable shapes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._base.errors import ValidationError
from .._graph.tensor import Shape, Tensor
from .._program.steps import Step, combine_step, copy_step
from .._stage.base import Stage
from .bound import Activated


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
