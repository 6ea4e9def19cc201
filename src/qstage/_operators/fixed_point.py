"""The fixed-point functions that several operators share, bit-exact with TFLite's integer kernels.

All take and return int64 arrays. Qm.n is a signed number with m integer bits and n fraction bits.
"""

from math import frexp, log2
from typing import Any

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import INT32_MAX, Array
from .._graph.tensor import Tensor
from .._runtimes.runtime import Quirk
from .._stage.multipliers import split_scales
from .._stage.stages import FixedPointScale
from ..reference import _away, _up
from .bound import BoundNode

ONE = INT32_MAX  # in Q0.31
_MOST_INT16_TERMS = 2**16
_EXP_OF_MINUS_AN_EIGHTH, _A_THIRD = 1895147668, 715827883
# exp(-1/4), exp(-1/2), exp(-1), ... exp(-16)
_EXP_OF_POWERS = 1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242


def centered(x: Array, tensor: Tensor) -> Array:
    """Subtract the tensor's zero point."""
    return np.asarray(x.astype(np.int64) - tensor.zero_point)


def check_int16_zero_points(node: BoundNode[Any], unless_allowed: bool = False) -> None:
    """Check that each int16 tensor has zero point 0. With `unless_allowed`, a runtime may have others."""
    if unless_allowed and node.has(Quirk.ALLOWS_INT16_ZERO_POINTS):
        return
    for tensor in *node.inputs, *node.outputs:
        if tensor.type_name == "int16" and tensor.zero_point:
            raise NotComputedError(f"its int16 tensor {tensor.index} has zero point {tensor.zero_point}; it must be 0")


def check_int16_sum(x: Tensor, count: int) -> None:
    """Check that a sum of `count` values of an int16 tensor fits the runtimes' int32."""
    if x.type_name == "int16" and count > _MOST_INT16_TERMS:
        raise NotComputedError(
            f"it adds up {count:,} int16 values; it must be at most {_MOST_INT16_TERMS:,}, or the runtime can overflow"
        )


def exponent_of(scale: float) -> int | None:
    """Give n if the scale is 2^n, within TFLite's tolerance, and else None."""
    exponent = round(log2(scale))
    return exponent if abs(log2(scale) - exponent) < 0.001 else None


def up(v: Array, bits: Array | int) -> Array:
    """Divide by 2^bits, with ties toward +infinity."""
    return _up(v, bits)


def away(v: Array, bits: Array | int) -> Array:
    """Divide by 2^bits, with ties away from zero."""
    return _away(v, np.asarray(bits))


def round_away(real: Array) -> Array:
    """Round to the nearest integer, with ties away from zero, as C's `round` does. The result is float64."""
    fraction, whole = np.modf(np.asarray(real, np.float64))
    return np.asarray(whole + np.trunc(2 * fraction))


def saturated(v: Array, bits: int = 32) -> Array:
    return np.asarray(np.clip(v, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1))


def times(a: Array, b: Array | int) -> Array:
    """Multiply by a Q0.31 number, as SQRDMULH does."""
    return np.asarray(np.minimum(up(a * np.asarray(b, np.int64), 31), INT32_MAX))


def rescale(x: Array, multiplier: int, right_shift: int) -> Array:
    """Apply the rule `double`, with no zero point and no clamp."""
    shifted = np.asarray(x << max(-right_shift, 0)).astype(np.int32).astype(np.int64)
    return away(times(shifted, multiplier), max(right_shift, 0))


def rescale_once(x: Array, multiplier: int, right_shift: int) -> Array:
    """Apply the rule `single`, with no zero point and no clamp."""
    return up(x * multiplier, 31 + right_shift)


def multiplier_of(scale: float) -> tuple[int, int]:
    """Split an operator's combined scale into a multiplier and a right shift."""
    try:
        multiplier, shift = split_scales("scale", np.array(scale))
    except ValidationError:
        raise NotComputedError(f"its combined scale is {scale:.9g}; it must be under 2^30") from None
    return int(multiplier), int(shift)


def fixed_point_stage(rule: str, scale: float, y: Tensor, clamp: tuple[int, int] | None = None) -> FixedPointScale:
    multiplier, shift = multiplier_of(scale)
    return FixedPointScale(
        multiplier=multiplier, right_shift=shift, zero_point=y.zero_point, dtype=y.dtype, clamp=clamp, rounding=rule
    )


def double_stage(scale: float, y: Tensor, clamp: tuple[int, int] | None = None) -> FixedPointScale:
    return fixed_point_stage("double", scale, y, clamp)


def to_fixed_point(scale: float, integer_bits: int) -> tuple[int, int, int]:
    """Return the multiplier and right shift from an input to 32 bits with these integer bits, and the input's limit."""
    fraction, left = frexp(min(scale * 2 ** (31 - integer_bits), INT32_MAX))
    if left < 1:
        raise NotComputedError(f"its input's scale is {scale:.9g}; it must be at least 2^{integer_bits - 31}")
    radius = ((2**integer_bits - 1) << (31 - integer_bits)) >> left
    return min(int(fraction * 2**31 + 0.5), INT32_MAX), -left, radius


def _exp_within_a_quarter(a: Array) -> Array:
    """For a in [-1/4, 0), with x = a + 1/8: exp(a) = exp(-1/8) * (1 + x + x^2 / 2 + x^3 / 6 + x^4 / 24)."""
    x = a + 2**28
    x2 = times(x, x)
    x3, x4 = times(x2, x), times(x2, x2)
    series = x + away(times(away(x4, 2) + x3, _A_THIRD) + x2, 1)
    return _EXP_OF_MINUS_AN_EIGHTH + times(series, _EXP_OF_MINUS_AN_EIGHTH)


def exp_of_negative(x: Array, integer_bits: int) -> Array:
    """Give exp(x) in Q0.31, for x <= 0: exp of the part within a quarter, times a constant for each bit of the rest."""
    quarter = 1 << (29 - integer_bits)
    rest = (x & (quarter - 1)) - quarter
    quarters = (rest - x) // quarter
    y = _exp_within_a_quarter(rest << integer_bits)
    for bit, factor in enumerate(_EXP_OF_POWERS[: integer_bits + 2]):
        y = np.where(quarters >> bit & 1, times(y, factor), y)
    return np.where(x == 0, ONE, y)


def two_over_one_plus(x: Array) -> Array:
    """Give 1 / d in Q2.29, where d = (1 + x) / 2 and x is Q0.31: three Newton steps from 48/17 - 32/17 * d."""
    d = up(x + ONE, 1)
    y = 1515870810 + times(d, -1010580540)
    for _ in range(3):
        y = y + saturated(4 * times(y, 2**29 - times(d, y)))
    return y


def reciprocal_of_one_plus(x: Array) -> Array:
    """Give 1 / (1 + x), from Q0.31 in [0, 1] to Q0.31."""
    return saturated(2 * two_over_one_plus(x))
