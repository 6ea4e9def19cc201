"""Counts the differences between pairs of arrays."""

from dataclasses import dataclass

import numpy as np

from .values import Array


@dataclass
class Tally:
    outputs: int = 0
    mismatches: int = 0
    max_error: float = 0

    def add(self, ours: Array, theirs: Array) -> None:
        wrong = ours != theirs
        self.outputs += wrong.size
        self.mismatches += int(wrong.sum())
        self.max_error = float(abs(ours[wrong].astype(np.float64) - theirs[wrong]).max(initial=self.max_error))
