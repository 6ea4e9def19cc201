"""TFLite's int16 logistic and tanh, which interpolate in one table of the logistic function.

Both take an int64 array in steps of 1 / INPUT_STEPS, and give one in Q0.15. For a Q3.12 input, pass 3 * x.
"""

import numpy as np

from .._base.values import Array
from .fixed_point import up

INPUT_STEPS = 3 * 4096
_LAST = 255  # the index of the table's last entry


def _logistic_table() -> Array:
    """Sample logistic(i / 24) in Q0.16. Each entry is raised by half of what interpolation loses beside it."""
    places = np.arange(_LAST + 1)
    before, here, after = (65536 / (1 + np.exp(-(places + offset) / 24)) for offset in (-0.5, 0, 0.5))
    loss = here - (before + after) / 2
    table = np.round(here + loss / 2).astype(np.int64)
    table[_LAST] = 65535
    return np.asarray(table)


LOGISTIC_TABLE = _logistic_table()


def _interpolated(magnitude: Array, bits: int, beyond: int) -> Array:
    """Read the table at magnitude / 2^bits, and keep those bits. From the last entry on, give `beyond`."""
    index, fraction = magnitude >> bits, magnitude & (2**bits - 1)
    inside = np.minimum(index, _LAST - 1)
    low, high = LOGISTIC_TABLE[inside], LOGISTIC_TABLE[inside + 1]
    return np.where(index < _LAST, (low << bits) + fraction * (high - low), beyond << bits)


def logistic(x: Array) -> Array:
    """Look up |x|, and use logistic(-x) = 1 - logistic(x)."""
    upper = up(_interpolated(abs(x), 9, 65534), 10)
    return np.where(x >= 0, upper, 32768 - upper)


def tanh(x: Array) -> Array:
    """Look up 2 |x|, and use tanh(x) = 2 * logistic(2 x) - 1."""
    magnitude = up(_interpolated(abs(x), 8, 65535), 8) - 32768
    return np.where(x >= 0, magnitude, -magnitude)
