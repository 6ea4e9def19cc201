"""Converts a real scale to a fixed-point multiplier and a shift."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import values
from .._base.float_state import round_to_nearest
from .._base.values import Array

# The left shift is at most 30, and the largest fraction must not round up to 1.
_TOO_LARGE = 2.0**30 - 0.25


def split_scales(name: str, k: Array) -> tuple[Array, Array]:
    """Splits each scale k into a multiplier m and a right shift s, so that m / 2^(31 + s) is nearest to k.

    m is in [2^30, 2^31), and ties round away from zero. The result is (0, 0) where s would be above 31.
    """
    values.refuse_any(name, k, k >= _TOO_LARGE, "under 2^30 for a fixed-point multiplier", "channel")
    fraction, exponent = np.frexp(k)
    # Every step is exact, so the caller's rounding mode plays no part.
    m = (np.ldexp(fraction, 32).astype(np.int64) + 1) >> 1
    carry = m >> 31
    m, s = m >> carry, -exponent - carry
    return np.where(s > 31, 0, m).astype(np.int32), np.where(s > 31, 0, s).astype(np.int32)


@round_to_nearest()
def quantize_multiplier(scale: ArrayLike) -> tuple[Any, Any]:
    """Converts a real scale to `(multiplier, right_shift)`. A number gives ints, and an array gives int32 arrays."""
    multiplier, right_shift = split_scales("scale", values.scales("scale", scale))
    return (multiplier, right_shift) if multiplier.ndim else (int(multiplier), int(right_shift))
