"""The formulas that runtimes use to convert a layer's real scales, bounds and bias to a stage's parameters.

sx, sw and sy are the input, weight and output scales.
"""

from typing import Any

import numpy as np

from .._base import values
from .._base.values import Array

# The ways to combine the input, weight and output scales, which come as float32.


def in_f64(sx: Array, sw: Array, sy: Array) -> Array:
    return np.asarray(sx.astype(np.float64) * sw.astype(np.float64) / sy.astype(np.float64))


def in_f32(sx: Array, sw: Array, sy: Array) -> Array:
    return np.asarray(sx * sw / sy)


def product_in_f32(sx: Array, sw: Array, sy: Array) -> Array:
    return np.asarray((sx * sw).astype(np.float64) / sy.astype(np.float64))


def by_reciprocal(sx: Array, sw: Array, sy: Array) -> Array:
    return np.asarray(sx * sw * (1 / sy))


def in_f32_flushed(sx: Array, sw: Array, sy: Array) -> Array:
    """Combines the scales in float32, and replaces a result under 1e-5 with 0."""
    k = in_f32(sx, sw, sy)
    return np.where(k < np.float32(1e-5), np.float32(0), k)


# The ways to quantize an activation's real bound b. The zero point z comes as float32 too.


def away(b: Array, sy: Array, z: Array) -> Array:
    """Quantizes a bound, with ties away from zero."""
    steps = (b / sy).astype(np.float64)
    return np.asarray(np.trunc(steps + np.copysign(0.5, steps)) + z)


def even(b: Array, sy: Array, z: Array) -> Array:
    """Quantizes a bound, with ties to even. The zero point is added after rounding."""
    return np.asarray(np.rint(b / sy) + z)


def even_zp(b: Array, sy: Array, z: Array) -> Array:
    """Quantizes a bound, with ties to even. The zero point is added before rounding."""
    return np.asarray(np.rint(b / sy + z))


def even_zp_reciprocal(b: Array, sy: Array, z: Array) -> Array:
    """Quantizes a bound as `even_zp` does, but multiplies by 1 / sy instead of dividing by sy."""
    steps = np.where(b == 0, b, b * (1 / sy))  # a tiny sy has no finite reciprocal
    return np.asarray(np.rint(steps + z))


# The ways to add a real bias b, given p = sx * sw. Both come as float32, and the result is arguments of FloatScale.

_IN_STEPS = "real_bias / (input_scale * weight_scale)"


def as_float(b: Array, p: Array) -> dict[str, Any]:
    """Converts a real bias to a float32 offset of the accumulator, as FBGEMM does."""
    steps = b * (1 / p) if p.size == 1 else b / p
    values.refuse_any(_IN_STEPS, steps, ~np.isfinite(steps), "finite in float32", "channel")
    if p.size == 1:
        return {"real_offset": b, "real_offset_scale": (1 / p).item()}
    return {"real_offset": steps}


def as_integer(b: Array, p: Array) -> dict[str, Any]:
    """Rounds a real bias to an int32 offset of the accumulator, as QNNPACK does."""
    steps = np.rint(b * (1 / p))
    fits = (steps >= -(2.0**31)) & (steps < 2.0**31)
    values.refuse_any(_IN_STEPS, steps, ~fits, "within int32", "channel")
    return {"offset": steps.astype(np.int32)}
