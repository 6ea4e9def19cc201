"""Functions of one value. Each runs as a table, which its specification fills."""

from dataclasses import dataclass

import numpy as np

from .._base.errors import NotComputedError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Tensor
from .._runtimes.runtime import LITERT_REF, MICRO
from .bound import BoundNode
from .fixed_point import (
    ONE,
    away,
    centered,
    exp_of_negative,
    reciprocal_of_one_plus,
    rescale,
    round_away,
    saturated,
    to_fixed_point,
    two_over_one_plus,
    up,
)
from .registry import arithmetic, as_table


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


def _real(node: BoundNode[Unary], x: Array) -> Array:
    return np.asarray(np.float32(node.input.scale) * centered(x, node.input).astype(np.float32))


def _quantized(node: BoundNode[Unary], real: Array) -> Array:
    """Quantize as LiteRT does when it fills a table: by the reciprocal of the scale, in float32."""
    y = node.output
    return np.asarray(np.clip(round_away(real * (np.float32(1) / np.float32(y.scale))) + y.zero_point, *y.range))


def _rounded_from_float64(function: np.ufunc, real: Array) -> Array:
    """Compute a float32 function in float64, so that the last bit of no C library shows."""
    return np.asarray(function(real.astype(np.float64)).astype(np.float32))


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
    return _quantized(node, one / (one + _rounded_from_float64(np.exp, -_real(node, x))))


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
    return _quantized(node, _rounded_from_float64(np.tanh, _real(node, x)))
