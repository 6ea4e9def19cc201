"""One layer's accumulators beside the bytes that a device made of them, and the guesses that are held to those."""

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
    how: str  # what to pass or to change, to get its bytes
    chance: float = 0  # that damage at random would look like this, where a number was fitted to the bytes
    runtime: tuple[str, str | None] | None = None  # for `rounding`: the device's `like` and rule


class Guess(NamedTuple):
    finding: Finding
    rule: Rule


def as_rule(stage: ScaleStage) -> Rule:
    return partial(requantize, stage=stage)


class Evidence:
    """`acc` includes the bias. It and `seen` have the outputs' shape, with the channels last."""

    def __init__(self, acc: Array, seen: Array, stage: ScaleStage, bias: Array | None) -> None:
        self.shape, self.stage, self.bias = seen.shape, stage, bias
        self.acc, self.seen = acc.reshape(-1, seen.shape[-1]), seen.reshape(-1, seen.shape[-1])
        self.expected = requantize(self.acc, stage)
        self.wrong = self.expected != self.seen

    @cached_property
    def screened_rows(self) -> Array:
        """A few wrong rows and a few of any kind, which refute nearly every guess."""
        lists = np.flatnonzero(self.wrong.any(1)), np.arange(len(self.acc))
        return np.unique(np.concatenate([rows[:: len(rows) // _SCREENED_ROWS + 1] for rows in lists]))

    def bears_out(self, rule: Rule) -> bool:
        """Whether the rule gives every byte."""
        step = _CHECKED_AT_ONCE // self.acc.shape[1] + 1
        parts: list[Array | slice] = [
            self.screened_rows,
            *(slice(start, start + step) for start in range(0, len(self.acc), step)),
        ]
        return all(np.array_equal(rule(self.acc[part]), self.seen[part]) for part in parts)
