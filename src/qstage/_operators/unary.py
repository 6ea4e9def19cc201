"""Functions of one value. Each runs as a table, which its specification fills."""

from dataclasses import dataclass
from functools import partial
from math import frexp

import numpy as np

from .._base.errors import NotComputedError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Tensor
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO, ORT, XNNPACK, XNNPACK_ARM64, XNNPACK_X86
from . import int16_functions
from .bound import BoundNode
from .delegated_moves import fits_xnnpack
from .fixed_point import (
    ONE,
    away,
    centered,
    check_int16_zero_points,
    exp_of_negative,
    exponent_of,
    reciprocal_of_one_plus,
    rescale,
    round_away,
    saturated,
    to_fixed_point,
    two_over_one_plus,
    up,
)
from .float_math import multiply_add
from .ort_reals import on_reals, rational_logistic, rational_tanh
from .registry import arithmetic, as_table

_ON_EACH_CPU = dict.fromkeys([XNNPACK_X86, XNNPACK_ARM64], "int8 uint8")
_LOGISTIC_EXPONENTS, _TANH_EXPONENTS = (-12,), (-12, -11)  # of the int16 scales that need no multiplier


@dataclass(frozen=True)
class Unary(Operation):
    RESCALES = True


def check_output_quantization(y: Tensor, steps: int, zero_point: int) -> None:
    """Check the output of a kernel that assumes the scale 1 / steps, and this zero point."""
    if abs(y.scale * steps - 1) > 0.001 or y.zero_point != zero_point:
        raise NotComputedError(
            f"the output must have scale 1/{steps} and zero point {zero_point}; "
            f"it has scale {y.scale:.6g} and zero point {y.zero_point}"
        )


def real_of(node: BoundNode[Operation], x: Array) -> Array:
    return np.asarray(np.float32(node.input.scale) * centered(x, node.input).astype(np.float32))


def _quantized(node: BoundNode[Unary], real: Array) -> Array:
    """Quantize as LiteRT does when it fills a table: by the reciprocal of the scale, in float32."""
    y = node.output
    return np.asarray(np.clip(round_away(real * (np.float32(1) / np.float32(y.scale))) + y.zero_point, *y.range))


def quantized_to_even(node: BoundNode[Operation], real: Array) -> Array:
    """Quantize as XNNPACK does when it fills a table: add the zero point in float32, and round with ties to even."""
    y = node.output
    steps = multiply_add(node, real, np.float32(1) / np.float32(y.scale), y.zero_point)
    return np.asarray(np.clip(np.rint(steps), *y.range))


def _is_delegated_and_inexact(node: BoundNode[Unary]) -> bool:
    """Tell whether a fused multiply-add can change `quantized_to_even`. It cannot if the scale is a power of two."""
    return fits_xnnpack(node) and frexp(node.output.scale)[0] != 0.5


def _is_interpolated(exact_exponents: tuple[int, ...], node: BoundNode[Unary]) -> bool:
    """At the exact exponents, the built-in int16 kernels use another approximation than the reference."""
    return exponent_of(node.input.scale) not in exact_exponents


def _rounded_from_float64(function: np.ufunc, real: Array) -> Array:
    """Compute a float32 function in float64, so that the last bit of no C library shows."""
    return np.asarray(function(real.astype(np.float64)).astype(np.float32))


def _int16_argument(node: BoundNode[Unary], x: Array, exact_exponents: tuple[int, ...]) -> Array:
    """Rescale x to the steps that int16_functions takes, by a multiplier that is truncated to 15 bits.

    A scale that is nearly 2^n counts as exactly that, if n is among `exact_exponents`.
    """
    check_int16_zero_points(node)
    check_output_quantization(node.output, 32768, 0)
    scale = node.input.scale
    if not 2**-40 <= scale <= 5:  # beyond these, the multiplier is 0 or the product overflows int32
        raise NotComputedError(f"its input's scale is {scale:.9g}; it must be from 2^-40 to 5")
    exponent = exponent_of(scale)
    if exponent is not None and exponent in exact_exponents:
        scale = 2.0**exponent
    multiplier, shift = scale * int16_functions.INPUT_STEPS, 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier *= 2
        shift += 1
    return up(x.astype(np.int64) * int(multiplier), shift)


# ---- LOGISTIC ----


@dataclass(frozen=True)
class Logistic(Unary):
    pass


@arithmetic(Logistic, {MICRO: "int8"}, as_table)
def logistic_in_fixed_point(node: BoundNode[Logistic], x: Array) -> Array:
    """Compute 1 / (1 + exp(-|x|)) from Q4.27, and mirror it for a negative x."""
    check_output_quantization(node.output, 256, -128)
    multiplier, shift, radius = to_fixed_point(node.input.scale, 4)
    d = centered(x, node.input)
    scaled = rescale(np.clip(d, -radius, radius), multiplier, shift)
    upper = reciprocal_of_one_plus(exp_of_negative(-abs(scaled), 4))
    share = np.select([scaled > 0, scaled < 0], [upper, ONE - upper], 2**30)
    return np.select([d <= -radius, d >= radius], [-128, 127], np.minimum(up(share, 23), 255) - 128)


@arithmetic(Logistic, {LITERT_REF: "int8 uint8"}, as_table)
def logistic_in_float(node: BoundNode[Logistic], x: Array) -> Array:
    check_output_quantization(node.output, 256, node.output.range[0])
    one = np.float32(1)
    return _quantized(node, one / (one + _rounded_from_float64(np.exp, -real_of(node, x))))


@arithmetic(Logistic, {XNNPACK: "int8 uint8"}, as_table, fits_xnnpack)
@arithmetic(Logistic, _ON_EACH_CPU, as_table, _is_delegated_and_inexact)
def logistic_in_float_with_ties_to_even(node: BoundNode[Logistic], x: Array) -> Array:
    power = np.exp(np.minimum(real_of(node, x), 100).astype(np.float64))  # the limit keeps it finite
    return quantized_to_even(node, (power / (1 + power)).astype(np.float32))


@arithmetic(Logistic, {BUILTIN: "int16"}, as_table, partial(_is_interpolated, _LOGISTIC_EXPONENTS))
@arithmetic(Logistic, {MICRO: "int16", LITERT_REF: "int16"}, as_table)
def interpolated_logistic(node: BoundNode[Logistic], x: Array) -> Array:
    return int16_functions.logistic(_int16_argument(node, x, _LOGISTIC_EXPONENTS))


@arithmetic(Logistic, {ORT: "int8 uint8"}, as_table)
@arithmetic(Logistic, {ORT: "float32"})
def logistic_as_a_rational_function(node: BoundNode[Logistic], x: Array) -> Array:
    return on_reals(node, rational_logistic, x)


# ---- TANH ----


@dataclass(frozen=True)
class Tanh(Unary):
    pass


@arithmetic(Tanh, {MICRO: "int8"}, as_table)
def tanh_in_fixed_point(node: BoundNode[Tanh], x: Array) -> Array:
    """Compute 2 / (1 + exp(-2 |x|)) - 1 from Q4.27, and give it the sign of x."""
    check_output_quantization(node.output, 128, 0)
    multiplier, shift, radius = to_fixed_point(node.input.scale, 4)
    d = centered(x, node.input)
    scaled = rescale(np.clip(d, -radius, radius), multiplier, shift)
    magnitude = saturated(4 * (two_over_one_plus(exp_of_negative(-abs(scaled), 5)) - 2**29))
    steps = np.minimum(away(np.sign(scaled) * magnitude, 24), 127)
    return np.select([d <= -radius, d >= radius], [-128, 127], steps)


@arithmetic(Tanh, {LITERT_REF: "int8 uint8"}, as_table)
def tanh_in_float(node: BoundNode[Tanh], x: Array) -> Array:
    return _quantized(node, _rounded_from_float64(np.tanh, real_of(node, x)))


@arithmetic(Tanh, {XNNPACK: "int8 uint8"}, as_table, fits_xnnpack)
@arithmetic(Tanh, _ON_EACH_CPU, as_table, _is_delegated_and_inexact)
def tanh_in_float_with_ties_to_even(node: BoundNode[Tanh], x: Array) -> Array:
    return quantized_to_even(node, _rounded_from_float64(np.tanh, real_of(node, x)))


@arithmetic(Tanh, {BUILTIN: "int16"}, as_table, partial(_is_interpolated, _TANH_EXPONENTS))
@arithmetic(Tanh, {MICRO: "int16", LITERT_REF: "int16"}, as_table)
def interpolated_tanh(node: BoundNode[Tanh], x: Array) -> Array:
    return int16_functions.tanh(_int16_argument(node, x, _TANH_EXPONENTS))


@arithmetic(Tanh, {ORT: "float32"})
def tanh_as_a_rational_function(_node: BoundNode[Tanh], x: Array) -> Array:
    return rational_tanh(x)
