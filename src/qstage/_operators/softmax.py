"""SOFTMAX, along the last axis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .._base import values
from .._base.errors import NotComputedError
from .._base.values import Array
from .._graph.node import Operation
from .._program.elementwise_steps import softmax16_step
from .._program.softmax_steps import float_softmax_step, word_softmax_step
from .._program.steps import Step, softmax_step
from .._runtimes.runtime import BUILTIN, BUILTIN_ARM64, BUILTIN_X86, LITERT_REF, MICRO
from .bound import BoundNode
from .fixed_point import (
    away,
    check_int16_sum,
    check_int16_zero_points,
    exp_of_negative,
    multiplier_of,
    reciprocal_of_one_plus,
    rescale,
    round_away,
    saturated,
    times,
    to_fixed_point,
    up,
)
from .kernels import Kernel, describes
from .registry import arithmetic
from .unary import check_output_quantization

_SUM_BITS = 12  # the integer bits of the sum of the exponentials


@dataclass(frozen=True)
class Softmax(Operation):
    RESCALES = True
    beta: float
    axes: tuple[int, ...] = (-1,)  # a row spans these, in this order. Only ONNX has others


def _beta(node: BoundNode[Softmax]) -> float:
    return float(values.scales("its beta", node.op.beta, positive=True))


# ---- From bytes ----


def _check_output(node: BoundNode[Softmax]) -> None:
    check_output_quantization(node.output, 256**node.output.dtype.itemsize, node.output.range[0])


def distances_below_largest(x: Array) -> Array:
    """Give how far each value is below its row's largest."""
    rows = np.atleast_1d(x).astype(np.int64)
    return np.asarray(rows.max(-1, keepdims=True) - rows)


def _input_factor(node: BoundNode[Softmax]) -> tuple[int, int, int]:
    """Give the multiplier and right shift from a distance to Q5.26, and the largest distance that counts."""
    return to_fixed_point(_beta(node) * node.input.scale, 5)


def _exponentials(node: BoundNode[Softmax]) -> Array:
    """Give exp(-beta * scale * distance) in Q0.31, for each distance below a row's largest value."""
    _check_output(node)
    multiplier, shift, radius = _input_factor(node)
    distances = np.arange(256, dtype=np.int64)
    scaled = rescale(-np.minimum(distances, radius), multiplier, shift)
    return np.where(distances <= radius, exp_of_negative(scaled, 5), 0)


def _softmax_steps(node: BoundNode[Softmax]) -> list[Step]:
    make_step = softmax16_step if node.output.type_name == "int16" else softmax_step
    return [make_step(node.input, node.output, _exponentials(node))]


@arithmetic(Softmax, {MICRO: "int8 int8>int16", LITERT_REF: "int8 uint8 int8>int16"}, _softmax_steps)
def fixed_point_softmax(node: BoundNode[Softmax], x: Array) -> Array:
    """Write the sum of the exponentials as (1 + f) * 2^n. An output of b bits is away(exp / (1 + f), n + 31 - b)."""
    exponentials = _exponentials(node)[distances_below_largest(x)]
    total = saturated(away(exponentials, _SUM_BITS).sum(-1, keepdims=True))
    headroom = 32 - np.frexp(total)[1].astype(np.int64)
    shares = times(exponentials, reciprocal_of_one_plus((total << headroom) - 2**31))
    bits = 8 * node.output.dtype.itemsize
    steps = away(shares, _SUM_BITS - headroom + 31 - bits)
    return np.asarray(np.minimum(steps, 2**bits - 1) + node.output.zero_point)


@describes(fixed_point_softmax)
def _kernel(node: BoundNode[Softmax]) -> Kernel:
    (multiplier, shift, radius), depth = _input_factor(node), max(node.input.shape[-1:], default=1)
    factor = {"input_multiplier": multiplier, "left_shift": -shift, "diff_min": -radius}
    return Kernel("softmax", {"rows": node.input.size // depth, "depth": depth} | factor)


# ---- From bytes, in LiteRT's default interpreter ----


def _float_exponentials(node: BoundNode[Softmax]) -> Array:
    """Give exp(-(scale * beta) * distance) in float32, for each distance below a row's largest value."""
    _check_output(node)
    factor = node.input.scale * _beta(node)
    if not factor < 2**120:
        raise NotComputedError(f"its beta times its input's scale is {factor:.9g}; it must be under 2^120")
    powers = -np.float32(factor) * np.arange(256, dtype=np.float32)
    return np.asarray(np.exp(powers.astype(np.float64)), np.float32)


def _half(node: BoundNode[Softmax]) -> np.float32:
    """Give what is added to a float32 share before it is truncated. The float just under 1/2 rounds halves away."""
    return np.float32(0.5 if node.output.type_name == "uint8" else 0.5 - 2**-25)


def _float_steps(node: BoundNode[Softmax]) -> list[Step]:
    return [float_softmax_step(node.input, node.output, _float_exponentials(node), float(_half(node)))]


@arithmetic(Softmax, {BUILTIN_X86: "int8 uint8", BUILTIN: "int8>int16"}, _float_steps)
def float32_softmax(node: BoundNode[Softmax], x: Array) -> Array:
    """Add up the exponentials from first to last, and round exp * (1 / (sum * sy)). All of it is float32."""
    y, exponentials = node.output, _float_exponentials(node)[distances_below_largest(x)]
    total = np.cumsum(exponentials, -1, np.float32)[..., -1:]
    shares = exponentials * (np.float32(1) / (total * np.float32(y.scale)))
    return np.asarray(np.minimum((shares + _half(node)).astype(np.int64) + y.zero_point, y.range[1]))


def _word_exponentials(node: BoundNode[Softmax]) -> Array:
    """Give each float32 exponential in units of 1 / 65535."""
    depth = max(node.input.shape[-1:], default=1)
    if depth > 2**15:
        raise NotComputedError(f"its rows have {depth} values; they must have at most 2^15, or the sum may overflow")
    return round_away(_float_exponentials(node) * np.float32(65535)).astype(np.int64)


def _word_steps(node: BoundNode[Softmax]) -> list[Step]:
    return [word_softmax_step(node.input, node.output, _word_exponentials(node))]


@arithmetic(Softmax, {BUILTIN_ARM64: "int8 uint8"}, _word_steps)
def softmax_with_16_bit_table(node: BoundNode[Softmax], x: Array) -> Array:
    """Requantize each exponential by the rule `double`, with the float32 scale 1 / (sum * sy)."""
    y, exponentials = node.output, _word_exponentials(node)[distances_below_largest(x)]
    total = exponentials.sum(-1, keepdims=True).astype(np.float32)
    fraction, exponent = np.frexp((np.float32(1) / (total * np.float32(y.scale))).astype(np.float64))
    steps = away(times(exponentials, (fraction * 2**31).astype(np.int64)), -exponent.astype(np.int64))
    return np.asarray(np.minimum(steps + y.zero_point, y.range[1]))


# ---- From int16 ----


def _sampled(function: Callable[[Array], Array], width: int, zero_point: int, real: Any) -> Array:
    """Sample a function in Q0.15 at 513 points, which span all int16 inputs of the scale width / 65535.

    Each entry but the last is corrected by half of what interpolation loses after it. It computes in the type `real`.
    """
    scale, output_scale = real(width / 65535), real(2 / 65535)
    first, last = (scale * real(end - zero_point) for end in (-32768, 32767))
    to_steps = real(65536) / (output_scale * real(32767) + output_scale * real(32768))
    step = (last - first) / real(512)
    points = first + np.arange(513, dtype=real) * step
    here, after = round_away(function(points[:-1]) * to_steps), function(points[1:]) * to_steps
    interpolated = round_away((after + here.astype(real)) / real(2))
    middle = round_away(function(points[:-1] + step / real(2)) * to_steps)
    end = round_away(function(np.array([last])) * to_steps)
    return saturated(np.append(here - round_away((interpolated - middle) / 2), end).astype(np.int64), 16)


@cache
def _int16_tables(real: Any) -> tuple[Array, Array]:
    """Give the tables of exp(x) on [-10, 0], and of 1 / (1 + x) on [0, 1]."""
    exponentials = _sampled(lambda x: np.exp(x.astype(np.float64)).astype(real), 10, 32767, real)
    return exponentials, _sampled(lambda x: real(1) / (real(1) + x), 1, -32768, real)


def _interpolated(table: Array, x: Array) -> Array:
    place = saturated(x, 16) + 32768
    index, fraction = place >> 7, place & 127
    return np.asarray(table[index] + up((table[index + 1] - table[index]) * fraction, 7))


def _interpolated_softmax(node: BoundNode[Softmax], x: Array, scale_times_beta: float, table_type: Any) -> Array:
    """Write the sum of the exponentials as (1 + f) * 2^n. Look up both them and 1 / (1 + f), and multiply."""
    check_output_quantization(node.output, 32768, 0)
    check_int16_zero_points(node)
    rows = np.atleast_1d(x).astype(np.int64)
    check_int16_sum(node.input, rows.shape[-1])
    exp_table, reciprocal_table = _int16_tables(table_type)
    factor = multiplier_of(scale_times_beta / (10 / 65535))
    exponentials = _interpolated(exp_table, rescale(rows - rows.max(-1, keepdims=True), *factor) + 32767)
    total = exponentials.sum(-1, keepdims=True)
    bits = np.frexp(total)[1].astype(np.int64)
    one_plus_f = up(total << (31 - bits), 14)  # in Q1.16
    reciprocal = _interpolated(reciprocal_table, one_plus_f - 2**16 - 2**15)
    return np.asarray(np.minimum(up(exponentials * reciprocal, bits - 1), 32767))


@arithmetic(Softmax, {MICRO: "int16"})
def with_float32_tables(node: BoundNode[Softmax], x: Array) -> Array:
    return _interpolated_softmax(node, x, node.input.scale * _beta(node), np.float32)


@arithmetic(Softmax, {LITERT_REF: "int16", BUILTIN: "int16"})
def with_float64_tables(node: BoundNode[Softmax], x: Array) -> Array:
    return _interpolated_softmax(node, x, float(np.float32(node.input.scale) * np.float32(_beta(node))), np.float64)
