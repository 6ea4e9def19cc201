"""The stages that requantize accumulators to 8-bit or 16-bit integers. docs/rounding.md has the formulas."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base import values
from .._base.float_state import round_to_nearest
from .._base.values import INT32, INT32_MAX, INT32_MIN, LIMITS, Array
from .._native import lib
from .base import Stage, rules_of

Clamp = tuple[int | None, int | None]
ClampLike = Sequence[int | None] | Array | None

# From this scale on, every accumulator but 0 saturates. Capping there keeps all products finite.
SATURATING_SCALE = 2.0**17
WIDE_RULES = ("scale16", *rules_of(lib.QS_SCALE64))


def _integers(name: str, value: ArrayLike, low: int = INT32_MIN, high: int = INT32_MAX) -> Array:
    return values.per_channel(name, values.integers(name, value, low, high)).astype(np.int32)


def _cut_to_15_bits(m: Array) -> Array:
    """Rounds multipliers to 15 bits for the rule `scale16`: min(up(m, 16), 2^15 - 1) * 2^16."""
    return np.asarray(np.minimum((m.astype(np.int64) + 2**15) >> 16, 2**15 - 1) << 16, np.int32)


def _round_to_15_bits(m: Array, s: Array) -> tuple[Array, Array]:
    """Rounds multipliers to 15 bits for the rule `rndnu16`, and returns them with their shifts.

    The new multiplier is up(m, 16) * 2^16. If that reaches 2^31, it is halved and the shift becomes s - 1.
    """
    rounded = (m.astype(np.int64) + 2**15) >> 16 << 16
    carry = rounded >> 31
    return np.asarray(rounded >> carry, np.int32), np.asarray(s - carry, np.int32)


def _clamp(clamp: ClampLike, dtype: np.dtype[Any]) -> Clamp | None:
    if clamp is None:
        return None
    bounds = values.pair("clamp", clamp, "None or (low, high)")
    low, high = (
        None if bound is None else values.integer(f"the {end} end of clamp for {dtype}", bound, *LIMITS[dtype])
        for end, bound in zip(("low", "high"), bounds, strict=True)
    )
    if low is not None and high is not None and low > high:
        raise values.refusal("clamp", (low, high), "(low, high) with low <= high")
    return None if low is None and high is None else (low, high)


class RoundingStage(Stage):
    """The base class of the stages that have integer outputs."""

    _roundings: ClassVar[tuple[str, ...]]
    _omitted: ClassVar[dict[str, object]] = {"acc_dtype": "int32"}
    rounding: str
    clamp: Clamp | None

    def _set_output(self, rounding: str, dtype: DTypeLike, clamp: ClampLike, acc_dtype: DTypeLike = INT32) -> None:
        output = values.output_dtype(dtype)
        self._set(rounding=values.choice("rounding", rounding, self._roundings), dtype=output)
        self._set(clamp=_clamp(clamp, output), acc_dtype=values.accumulator_dtype(acc_dtype))
        if self.acc_dtype != INT32 and self.rounding not in WIDE_RULES:
            raise values.refusal("rounding", self.rounding, f"one of {', '.join(WIDE_RULES)} when acc_dtype is int64")
        given = zip(self.clamp or (None, None), LIMITS[output], strict=True)
        self._set(_bounds=tuple(limit if bound is None else bound for bound, limit in given))

    def _output_fields(self, zero_point: int) -> dict[str, object]:
        return {"zero_point": zero_point, "low": self._bounds[0], "high": self._bounds[1]}

    def _output_arguments(self) -> dict[str, Any]:
        return {
            "rounding": self.rounding,
            "dtype": self.dtype.name,
            "clamp": self.clamp,
            "acc_dtype": self.acc_dtype.name,
        }


class IntegerScale(RoundingStage):
    """A stage with an integer multiplier.

    It computes `((acc + bias + offset) * multiplier) >> right_shift` in int32, which wraps on overflow, and then
    clamps.
    """

    __module__ = "qstage"
    _roundings = rules_of(lib.QS_INTEGER)
    offset: int | tuple[int, ...]
    multiplier: int | tuple[int, ...]
    right_shift: int | tuple[int, ...]

    def __init__(
        self,
        *,
        offset: ArrayLike = 0,
        multiplier: ArrayLike,
        right_shift: ArrayLike,
        rounding: str = "floor",
        dtype: DTypeLike = "uint8",
        clamp: ClampLike = None,
    ) -> None:
        self._set_output(rounding, dtype, clamp)
        offsets, multipliers = _integers("offset", offset), _integers("multiplier", multiplier)
        shifts = _integers("right_shift", right_shift, 0, 31)
        self._set_parameters(offset=offsets, multiplier=multipliers, right_shift=shifts)
        self._compile(self.rounding, self._output_fields(0), offset=offsets, multiplier=multipliers, shift=shifts)


class FixedPointScale(RoundingStage):
    """A stage with a fixed-point multiplier, as in TFLite Micro and CMSIS-NN.

    It rounds `(acc + bias) * multiplier / 2**(31 + right_shift)`, adds `zero_point`, and then clamps.
    """

    __module__ = "qstage"
    _roundings = rules_of(lib.QS_FIXED_POINT)
    multiplier: int | tuple[int, ...]
    right_shift: int | tuple[int, ...]
    zero_point: int

    def __init__(
        self,
        *,
        multiplier: ArrayLike,
        right_shift: ArrayLike,
        zero_point: int = 0,
        rounding: str = "double",
        dtype: DTypeLike = "uint8",
        clamp: ClampLike = None,
        acc_dtype: DTypeLike = "int32",
    ) -> None:
        self._set_output(rounding, dtype, clamp, acc_dtype)
        multipliers, shifts = (
            _integers("multiplier", multiplier),
            _integers("right_shift", right_shift, -30, 31),
        )
        if self.rounding == "rndnu16":
            live = np.where(multipliers == 0, 2**30, multipliers)
            values.integers("a nonzero multiplier for rndnu16", live, 2**30, INT32_MAX)
        zero_point = values.integer("zero_point", zero_point)
        self._set_parameters(multiplier=multipliers, right_shift=shifts, zero_point=np.array(zero_point))
        if self.rounding == "rndnu16":
            multipliers, shifts = _round_to_15_bits(multipliers, shifts)
        if self.rounding == "scale16":
            values.integers("right_shift for scale16", shifts, -7, 31)
            multipliers = _cut_to_15_bits(values.integers("multiplier for scale16", multipliers, 0, INT32_MAX))
        self._compile(self.rounding, self._output_fields(zero_point), multiplier=multipliers, shift=shifts)


class FloatScale(RoundingStage):
    """A stage with a floating-point scale, as in ONNX Runtime and PyTorch.

    It rounds `(acc + bias + offset) * scale`, adds `zero_point`, and then clamps.

    With `real_offset`, it first adds `real_offset * real_offset_scale` to the sum, with a fused multiply-add in
    float32.
    """

    __module__ = "qstage"
    _roundings = rules_of(lib.QS_SCALE32, lib.QS_SCALE64)
    _omitted: ClassVar[dict[str, object]] = {
        "acc_dtype": "int32",
        "offset": 0,
        "real_offset": None,
        "real_offset_scale": 1,
    }
    scale: float | tuple[float, ...]
    zero_point: int
    offset: int | tuple[int, ...]
    real_offset: float | tuple[float, ...] | None
    real_offset_scale: float

    @round_to_nearest()
    def __init__(
        self,
        *,
        scale: ArrayLike,
        zero_point: int = 0,
        rounding: str = "f32",
        dtype: DTypeLike = "uint8",
        clamp: ClampLike = None,
        acc_dtype: DTypeLike = "int32",
        offset: ArrayLike = 0,
        real_offset: ArrayLike | None = None,
        real_offset_scale: float = 1.0,
    ) -> None:
        self._set_output(rounding, dtype, clamp, acc_dtype)
        scales = values.per_channel("scale", values.scales("scale", scale))
        zero_point = values.integer(f"zero_point for {self.dtype}", zero_point, *LIMITS[self.dtype])
        offsets = _integers("offset", offset)
        if self.acc_dtype != INT32 and offsets.any():
            raise values.refusal("offset", offset, "0 when acc_dtype is int64; add the offset to the bias instead")
        factor = values.reals("real_offset_scale", real_offset_scale)
        if factor.size != 1 or (real_offset is None and factor != 1):
            must = "1 when real_offset is None" if real_offset is None else "a single number"
            raise values.refusal("real_offset_scale", real_offset_scale, must)
        reals = (
            None if real_offset is None else values.per_channel("real_offset", values.reals("real_offset", real_offset))
        )
        self._set_parameters(
            scale=scales,
            zero_point=np.array(zero_point),
            offset=offsets,
            real_offset=reals,
            real_offset_scale=factor.reshape(()),
        )

        arrays = {"offset": offsets} if offsets.any() else {}
        fields, capped = self._output_fields(zero_point), np.minimum(scales, SATURATING_SCALE)
        if reals is not None:
            fields["real_bias_scale"] = values.finite_float32("real_offset_scale", factor).item()
            arrays["real_bias"] = self._checked_real_offsets(reals, scales)
            self._compile("f32_offset", fields, scale32=scales.astype(np.float32), **arrays)
        elif self.rounding.startswith("f32"):
            self._compile(self.rounding, fields, scale32=capped.astype(np.float32), **arrays)
        else:
            self._compile(self.rounding, fields, scale64=capped, **arrays)

    def _checked_real_offsets(self, reals: Array, scales: Array) -> Array:
        """Checks the real offsets and the scales, and returns the offsets as float32.

        With a real offset the sum is not an integer, so a large scale cannot be capped at SATURATING_SCALE. These
        limits keep the product within int64.
        """
        if self.rounding != "f32":
            raise values.refusal("rounding", self.rounding, "f32 when real_offset or PyTorch's real_bias is given")
        values.refuse_any(
            "scale", scales, scales > SATURATING_SCALE, "at most 2^17 when real_offset is given", "channel"
        )
        rounded = values.finite_float32("real_offset", reals)
        size = np.abs(reals * self.real_offset_scale)
        too_large = np.asarray((size > 2.0**100) | (size * scales > 2.0**60))
        must = "at most 2^100, and at most 2^60 when multiplied by scale"
        name = "abs(real_offset * real_offset_scale)"
        values.refuse_any(name, np.broadcast_to(size, too_large.shape), too_large, must, "channel")
        return rounded
