"""Chooses scales, zero points and biases from the values that the operators really get.

All sums are of integers, and all other arithmetic is single IEEE operations. So every CPU gives the same result.
"""

from math import frexp, ldexp, sqrt
from typing import NamedTuple

import numpy as np

from .._base.values import Array

LOWEST, HIGHEST = -128, 127
_REAL_BOUNDS = {None: (-np.inf, np.inf), "relu": (0, np.inf), "relu6": (0, 6), "relu_n1_to_1": (-1, 1)}
_KEPT_RANGE = 0.9  # of the extreme results of ADD and MUL, so that a few saturate
_TRIED_NUDGES = 64


class Levels(NamedTuple):
    """How a tensor is quantized, and the activation whose range its values are to fill."""

    scale: float
    zero_point: int
    activation: str | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        """The ends of that range, in steps from the zero point."""
        low, high = _REAL_BOUNDS[self.activation]
        return max(low / self.scale, LOWEST - self.zero_point), min(high / self.scale, HIGHEST - self.zero_point)


def as_stored(scale: float) -> float:
    return float(np.float32(scale))


def power_of_two(value: float) -> float:
    """Round to a power of two that is within a factor of 1.5."""
    return ldexp(1, frexp(value / 1.5)[1])


def deviation(values: Array) -> float:
    """Measure how far integers of the shape (pixels, channels) lie from their channel's mean."""
    centred = values.astype(np.int64) - values.sum(0, np.int64) // len(values)
    return sqrt(int((centred * centred).sum()) / values.size)


def covering(reals: Array, is_exact: bool) -> Levels:
    """Quantize as a converter does: the range holds 0 and nearly all of these values."""
    low, high = _KEPT_RANGE * min(float(reals.min()), 0), _KEPT_RANGE * max(float(reals.max()), 0)
    scale = (high - low) / (HIGHEST - LOWEST)
    scale = power_of_two(1.5 * scale) if is_exact else as_stored(scale)
    return Levels(scale, LOWEST - round(low / scale))


def nudges_to_ties(acc: Array, multipliers: Array, bounds: tuple[float, float], preference: Array) -> Array:
    """Find what to add to each channel's accumulators, so that one of them lies where rounding rules differ.

    That is at a tie or just short of it: |acc| = floor((k + 1/2) / multiplier). A rule that rounds twice tends to
    reach the tie in its first step, and then goes on to k + 1. Of the pixels that are not clamped, the one with the
    highest `preference` is taken.
    """
    steps = acc * multipliers
    is_free = (steps > bounds[0] + 1) & (steps < bounds[1] - 1)
    chosen = acc[(preference * is_free).argmax(0), np.arange(acc.shape[1])]
    tie = np.floor(abs(chosen) * multipliers) + 0.5
    return np.asarray(np.sign(chosen) * np.floor(tie / multipliers).astype(np.int64) - chosen)


def nudges_from_ties(acc: Array, multipliers: Array) -> Array:
    """Find what to add to each channel's accumulators, so that all lie far from a tie, where every rule agrees."""
    steps = (acc + np.arange(_TRIED_NUDGES)[:, None, None]) * multipliers
    distances = abs(steps - np.floor(steps) - 0.5)
    return np.asarray(distances.min(1).argmax(0))
