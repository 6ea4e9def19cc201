"""Counts information, to rule out chance.

Suppose that random damage needs at least D bits to give the device's errors, and that a fault which gives them takes
F bits to choose. Then damage looks like such a fault with a probability of at most 2^(F - D).
"""

from math import log, log2

import numpy as np

from ..._base.values import Array
from ..fits import log_choices

BITS_OF_A_CHOICE = 13  # the methods propose about 2^13 changes before any number is fitted


def choice_bits(count: int, chosen: int) -> float:
    """Count the bits that say how many of `count` things are chosen, and which."""
    return log_choices(count, chosen) / log(2) + 2 * log2(1 + min(chosen, count - chosen))


def number_bits(number: float) -> float:
    return 2 * log2(1 + abs(number))


def fitted_bits(numbers: int, outputs: Array) -> float:
    """Count the results that free real numbers can give: each output has a boundary between any two of its levels."""
    return numbers * log2(3 * max(outputs.size / numbers, 1) * 2.0 ** (8 * outputs.itemsize))


def _entropy(values: Array) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ np.log2(len(values) / counts))


def damage_bits(expected: Array, seen: Array) -> float:
    """Count the bits of the most likely damage: scattered or in one burst, that adds, flips bits or overwrites."""
    expected, seen = expected.ravel(), seen.ravel()
    places = np.flatnonzero(expected != seen)
    if not len(places):
        return 0
    burst = seen[places[0] : places[-1] + 1]
    if (burst == burst[0]).all():
        return log2(seen.size)
    scattered = log_choices(seen.size, len(places)) / log(2)
    in_a_burst = log2(seen.size) + log_choices(len(burst), len(places)) / log(2)
    right, wrong = expected[places].astype(np.int32), seen[places].astype(np.int32)
    return min(scattered, in_a_burst) + min(map(_entropy, [wrong - right, wrong ^ right, wrong]))


def chance(fault_bits: float, damage: float) -> float:
    return float(2.0 ** min(fault_bits - damage, 0))
