"""Finds the runtimes whose arithmetic gives the outputs that `check` has seen so far."""

from collections.abc import Sequence

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._models.operator import Operator, has_output_type, stage_for
from .._operators.bound import Target
from .._runtimes.table import TABLE
from .._stage.base import Stage
from .._stage.plan import requantize


def _stages(layers: Sequence[Operator], target: Target) -> dict[Operator, Stage] | None:
    """Build each layer's stage for the target runtime. Return None if it does not support these layers."""
    if not all(has_output_type(each, target) for each in layers):
        return None
    try:
        return {each: stage_for(each, target) for each in layers}
    except (NotComputedError, ValidationError):
        return None


class CandidateRuntimes:
    """Tracks the runtimes that are not ruled out yet.

    Runtimes differ only in a layer's stage, so one set of accumulators tests them all.
    """

    def __init__(self, operators: Sequence[Operator]) -> None:
        layers = [each for each in operators if each.layer]
        stages = {name: _stages(layers, Target(name)) for name in TABLE}
        self.remaining = {name: by_layer for name, by_layer in stages.items() if by_layer}
        self._own = {each: each.layer.stage for each in layers if each.layer}

    def rule_out(self, operator: Operator, x: Array, observed: Array) -> None:
        if not operator.layer or not self.remaining:
            return
        acc = operator.layer.accumulate(operator._layer_input(x))
        stages = {by_layer[operator] for by_layer in self.remaining.values()}
        right = {
            stage
            for stage in stages
            if np.array_equal(requantize(acc.astype(stage.acc_dtype, copy=False), stage).ravel(), observed.ravel())
        }
        self.remaining = {name: by_layer for name, by_layer in self.remaining.items() if by_layer[operator] in right}

    def others(self) -> list[str]:
        """List the remaining runtimes whose arithmetic differs from that of the chosen runtime."""
        return [name for name, by_layer in self.remaining.items() if by_layer != self._own]

    def agree(self) -> bool:
        """Tell whether all remaining runtimes have the same arithmetic."""
        return len({tuple(by_layer.values()) for by_layer in self.remaining.values()}) <= 1
