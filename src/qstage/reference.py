"""Requantization in plain NumPy. This is the specification that the kernels are tested against."""

import numpy as np
from numpy.typing import ArrayLike

from ._base.float_state import round_to_nearest
from ._base.values import INT32, Array, as_accumulators
from ._stage.base import Stage, check_stage
from ._stage.dequantize import Dequantize
from ._stage.stages import FixedPointScale, FloatScale, IntegerScale
from ._stage.validate import check_channels

__all__ = ["requantize"]


def _wrap(v: Array) -> Array:
    """Wraps v to the int32 range, as two's complement overflow does."""
    return v.astype(np.int32).astype(np.int64)


def _saturated_sum(acc: Array, bias: Array) -> Array:
    """Returns acc + bias, saturated to 48 bits.

    The sum of the halves cannot overflow int64, so it shows where the full sum could.
    """
    half = (acc >> 1) + (bias >> 1)
    return np.asarray(np.clip(np.where(np.abs(half >> 1) < 2**60, acc + bias, half), -(2**47), 2**47 - 1))


def _up(v: Array, n: Array | int) -> Array:
    """Rounds v / 2^n to the nearest integer, with ties toward +infinity. Returns v if n <= 0."""
    bits: Array = np.maximum(n, 0).astype(np.int64)
    return np.asarray((v + (1 << bits >> 1)) >> bits)


def _away(v: Array, n: Array) -> Array:
    """Rounds v / 2^n to the nearest integer, with ties away from zero. Returns v if n <= 0."""
    return np.asarray(np.sign(v) * _up(np.abs(v), n))


def _integer(stage: IntegerScale, x: Array) -> Array:
    offset, m, s = (np.array(p, np.int64) for p in (stage.offset, stage.multiplier, stage.right_shift))
    product = _wrap(_wrap(x + offset) * m)
    return product >> s if stage.rounding == "floor" else _away(product, s)


def _fixed_point(stage: FixedPointScale, x: Array) -> Array:
    m, s = (np.array(p, np.int64, ndmin=1) for p in (stage.multiplier, stage.right_shift))
    if stage.rounding == "single":
        return _up(x * m, 31 + s) + stage.zero_point
    if stage.rounding == "rndnu16":
        m15 = _up(m, 16)
        m15, s = np.where(m15 == 2**15, 2**14, m15), np.where(m15 == 2**15, s - 1, s)
        return _up(np.clip(_up(x << np.maximum(-s, 0), s), -(2**15), 2**15 - 1) * m15, 15) + stage.zero_point
    if stage.rounding == "scale16":
        return _up(x * np.minimum(_up(m, 16), 2**15 - 1), 15 + s) + stage.zero_point
    product = _wrap(x << np.maximum(-s, 0)) * m
    h = np.minimum(product >> 31 if stage.rounding == "floor_up" else _up(product, 31), 2**31 - 1)
    return (_away(h, s) if stage.rounding == "double" else _up(h, s)) + stage.zero_point


def _fused_sum(a: Array, b: Array, c: Array) -> Array:
    """Computes a * b + c in float32 with a single rounding, as a fused multiply-add does.

    The product is exact in float64. The float64 sum is rounded to odd, which avoids an error from rounding twice.
    """
    product, addend = a.astype(np.float64) * b.astype(np.float64), c.astype(np.float64)
    total = product + addend
    share = total - product
    error = (product - (total - share)) + (addend - share)
    even_and_inexact = (total.view(np.int64) % 2 == 0) & (error != 0)
    return np.where(even_and_inexact, np.nextafter(total, np.copysign(np.inf, error)), total).astype(np.float32)


def _dequantize(stage: Dequantize, x: Array) -> Array:
    k, b = (np.array(p, np.float32, ndmin=1) for p in (stage.scale, stage.real_bias or 0))
    return np.asarray(x.astype(np.float32) * k + (b + 0))  # which turns -0 into 0


def _float(stage: FloatScale, x: Array) -> Array:
    real = np.float32 if stage.rounding.startswith("f32") else np.float64
    k = np.minimum(stage.scale, 2.0**64).astype(real)  # finite in float32 too, so that 0 * k is 0
    if stage.offset:
        x = _wrap(x + np.array(stage.offset))
    if stage.real_offset is not None:
        offset, factor = (np.array(p, np.float32, ndmin=1) for p in (stage.real_offset, stage.real_offset_scale))
        x = _fused_sum(offset, factor, x.astype(np.float32))
    v: Array = np.multiply(x, k, dtype=real, casting="unsafe")
    z: Array = np.array([stage.zero_point], real)
    if stage.rounding.endswith("_zp"):
        return np.asarray(np.rint(v + z))
    if stage.rounding == "f64_away":
        fraction, whole = np.modf(v)
        return np.asarray(whole + np.trunc(2 * fraction) + z)
    return np.asarray(np.rint(v) + z)


def _unclamped(stage: Stage, x: Array) -> Array:
    """Applies the stage without its clamp. `x` is int64, includes the bias, and has its channels last."""
    if isinstance(stage, IntegerScale):
        return _integer(stage, x)
    if isinstance(stage, FixedPointScale):
        return _fixed_point(stage, x)
    if isinstance(stage, Dequantize):
        return _dequantize(stage, x)
    assert isinstance(stage, FloatScale)
    return _float(stage, x)


@round_to_nearest()
def requantize(acc: ArrayLike, stage: Stage, bias: ArrayLike | None = None, *, axis: int = -1) -> Array:
    """Computes the same result as `qstage.requantize`, in plain NumPy. It is much slower."""
    acc = as_accumulators("acc", acc, check_stage(stage).acc_dtype)
    bias = None if bias is None else as_accumulators("bias", bias, stage.acc_dtype)
    axis = check_channels(acc.shape, bias, stage, axis)

    channels_last = np.moveaxis(np.atleast_1d(acc), axis, -1)
    addend = np.zeros(1, np.int64) if bias is None else np.array(bias, np.int64, ndmin=1)
    x = _wrap(channels_last + addend) if stage.acc_dtype == INT32 else _saturated_sum(channels_last, addend)
    clamped: Array = np.clip(_unclamped(stage, x), *stage._bounds)
    return np.moveaxis(clamped, -1, axis).astype(stage.dtype, order="C").reshape(acc.shape)
