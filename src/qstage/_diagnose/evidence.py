"""Holds one layer's accumulators and a device's outputs for them, and tests guesses against both."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .._stage.plan import requantize
from .._stage.stages import FixedPointScale, FloatScale

ScaleStage = FixedPointScale | FloatScale
Rule = Callable[[Array], Array]  # from rows of accumulators to their outputs

_SCREENED_ROWS, _CHECKED_AT_ONCE = 32, 2**20


class Finding(NamedTuple):
    cause: str
    what: str  # it continues "The device"
    how: str  # what to pass or to change, to reproduce the device's output
    chance: float = 0  # for a fault with a fitted number: the probability that random errors would fit too
    runtime: tuple[str, str | None] | None = None  # for `rounding`: the device's `like` and rule
    evidence: str = ""  # sentences with the details, such as what each tap reads
    look_at: str = ""  # sentences on what to check in a kernel, if there is more to say than for its cause in general
    also: "Finding | None" = None  # a second fault. Only the two together give the device's output


class Guess(NamedTuple):
    finding: Finding
    rule: Rule


def as_rule(stage: ScaleStage) -> Rule:
    return partial(requantize, stage=stage)


class Evidence:
    """Compares a stage's outputs with those `seen` on a device.

    `acc` includes the bias. `acc` and `seen` have the shape of the outputs, with the channels last.
    """

    def __init__(self, acc: Array, seen: Array, stage: ScaleStage, bias: Array | None) -> None:
        self.shape, self.stage, self.bias = seen.shape, stage, bias
        self.acc, self.seen = acc.reshape(-1, seen.shape[-1]), seen.reshape(-1, seen.shape[-1])
        self.expected = requantize(self.acc, stage)
        self.wrong = self.expected != self.seen

    @cached_property
    def screened_rows(self) -> Array:
        """Pick a few wrong rows and a few rows of any kind. These disprove nearly every wrong guess."""
        lists = np.flatnonzero(self.wrong.any(1)), np.arange(len(self.acc))
        return np.unique(np.concatenate([rows[:: len(rows) // _SCREENED_ROWS + 1] for rows in lists]))

    def bears_out(self, rule: Rule) -> bool:
        """Tell whether the rule gives the device's whole output."""
        step = _CHECKED_AT_ONCE // self.acc.shape[1] + 1
        parts: list[Array | slice] = [
            self.screened_rows,
            *(slice(start, start + step) for start in range(0, len(self.acc), step)),
        ]
        return all(np.array_equal(rule(self.acc[part]), self.seen[part]) for part in parts)
