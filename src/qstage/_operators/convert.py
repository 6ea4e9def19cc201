"""QUANTIZE and DEQUANTIZE."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._native import lib
from .._program.steps import Step, dequantize_step, quantize_by_reciprocal_step, quantize_step
from .._runtimes.runtime import (
    BUILTIN,
    BUILTIN_ARM64,
    BUILTIN_X86,
    LITERT_REF,
    MICRO,
    ORT,
    XNNPACK,
    XNNPACK_ARM64,
    XNNPACK_X86,
)
from ..reference import requantize
from .bound import BoundNode
from .default_elementwise import as_two_tables, scale_ratio, with_scalar_tail
from .delegated_moves import fits_xnnpack
from .fixed_point import (
    centered,
    check_int16_zero_points,
    fixed_point_stage,
    multiplier_of,
    rescale,
    round_away,
    up,
)
from .ort_reals import stored_values
from .registry import arithmetic, as_table
from .unary import Unary

# TFLite Micro and LiteRT both have these.
_FROM_FLOAT = "float32>int8 float32>int16"
_WIDE = "int8>int16 int16 int16>int8 int16>int32 int32>int8 int32>int16"
_BETWEEN_INTEGERS = f"int8 int8>uint8 uint8>int8 {_WIDE}"

_FLOAT_LANES, _BYTE_LANES = 8, 16  # of the vector loops in LiteRT's built-in kernel


@dataclass(frozen=True)
class Quantize(Unary):
    pass


@dataclass(frozen=True)
class Dequantize(Unary):
    pass


def _quantize_steps(node: BoundNode[Quantize]) -> list[Step]:
    return [quantize_step(node.input, node.output)]


@arithmetic(Quantize, {MICRO: _FROM_FLOAT, LITERT_REF: f"{_FROM_FLOAT} float32>uint8"}, _quantize_steps)
def quantized_by_division(node: BoundNode[Quantize], x: Array) -> Array:
    """Round x / scale with ties away from zero. The runtimes leave NaN undefined; here it gives the lowest value."""
    y = node.output
    steps = round_away(x / np.float32(y.scale)) + y.zero_point
    return np.asarray(np.clip(np.nan_to_num(steps, nan=-np.inf), *y.range))


def _to_even_steps(node: BoundNode[Quantize]) -> list[Step]:
    return [quantize_step(node.input, node.output, lib.QS_DIVIDE_TO_EVEN)]


@arithmetic(Quantize, {ORT: "float32>int8 float32>uint8"}, _to_even_steps)
def quantized_by_division_with_ties_to_even(node: BoundNode[Quantize], x: Array) -> Array:
    return stored_values(x, node.output)


def _steps_by_reciprocal(y: Tensor, x: Array) -> Array:
    """Round x * (1 / scale) with ties to even."""
    return np.asarray(np.rint(x * (np.float32(1) / np.float32(y.scale))))


def _quantized_by_reciprocal(y: Tensor, x: Array, for_nan: int) -> Array:
    steps = _steps_by_reciprocal(y, x) + y.zero_point
    return np.asarray(np.clip(np.nan_to_num(steps, nan=for_nan), *y.range))


def _has_a_delegated_scale(node: BoundNode[Quantize]) -> bool:
    return fits_xnnpack(node) and node.output.scale >= 2**-126  # a normal float32


def _x86_steps(node: BoundNode[Quantize]) -> list[Step]:
    return [quantize_by_reciprocal_step(node.input, node.output, node.output.range[1])]


def _arm64_steps(node: BoundNode[Quantize]) -> list[Step]:
    return [quantize_by_reciprocal_step(node.input, node.output, node.output.zero_point)]


@arithmetic(Quantize, {XNNPACK_X86: "float32>int8 float32>uint8"}, _x86_steps, _has_a_delegated_scale)
def quantized_by_reciprocal_with_nan_as_highest(node: BoundNode[Quantize], x: Array) -> Array:
    return _quantized_by_reciprocal(node.output, x, node.output.range[1])


@arithmetic(Quantize, {XNNPACK_ARM64: "float32>int8 float32>uint8"}, _arm64_steps, _has_a_delegated_scale)
def quantized_by_reciprocal_with_nan_as_zero(node: BoundNode[Quantize], x: Array) -> Array:
    return _quantized_by_reciprocal(node.output, x, node.output.zero_point)


def _int16_steps(node: BoundNode[Quantize], x: Array) -> Array:
    """Round as the built-in kernel does, with no clamp. Its scalar loop divides in float64."""
    check_int16_zero_points(node)
    in_tail = round_away(x.astype(np.float64) / node.output.scale)
    return with_scalar_tail(_FLOAT_LANES, _steps_by_reciprocal(node.output, x), in_tail)


@arithmetic(Quantize, {BUILTIN_X86: "float32>int16"})
def quantized_with_overflow_as_lowest(node: BoundNode[Quantize], x: Array) -> Array:
    steps = _int16_steps(node, x)
    return np.asarray(np.clip(np.where(steps < 2**31, steps, -np.inf), *node.output.range))


@arithmetic(Quantize, {BUILTIN_ARM64: "float32>int16"})
def quantized_with_nan_as_zero(node: BoundNode[Quantize], x: Array) -> Array:
    return np.asarray(np.clip(np.nan_to_num(_int16_steps(node, x)), *node.output.range))


@arithmetic(Quantize, {BUILTIN: f"{_WIDE} uint8>int16"}, as_table)
@arithmetic(
    Quantize, {MICRO: f"{_BETWEEN_INTEGERS} int8>int32", LITERT_REF: f"{_BETWEEN_INTEGERS} uint8 uint8>int16"}, as_table
)
def requantized(node: BoundNode[Quantize], x: Array) -> Array:
    """Subtract the input's zero point, apply the rule `double`, and add the output's zero point."""
    y = node.output
    if node.input.type_name == y.type_name:
        check_int16_zero_points(node, unless_allowed=True)
    steps = rescale(centered(x, node.input), *multiplier_of(node.input.scale / y.scale))
    return np.asarray(np.clip((steps + y.zero_point).astype(np.int32), *y.range))


def _has_a_delegated_ratio(node: BoundNode[Quantize]) -> bool:
    return fits_xnnpack(node) and bool(2**-8 <= scale_ratio(node.input, node.output) <= 128)


@arithmetic(Quantize, {XNNPACK: "int8 uint8"}, as_table, _has_a_delegated_ratio)
def requantized_with_8_fraction_bits(node: BoundNode[Quantize], x: Array) -> Array:
    y = node.output
    steps = up(centered(x, node.input) * round(256 * float(scale_ratio(node.input, y))), 8)
    return np.asarray(np.clip(steps + y.zero_point, *y.range))


def _by_double_up(node: BoundNode[Quantize], x: Array) -> Array:
    y = node.output
    return requantize(centered(x, node.input), fixed_point_stage("double_up", node.input.scale / y.scale, y))


@arithmetic(
    Quantize,
    {BUILTIN: "int8 uint8 int8>uint8 uint8>int8"},
    partial(as_two_tables, _BYTE_LANES, _by_double_up, requantized),
)
def requantized_with_ties_up_in_vectors(node: BoundNode[Quantize], x: Array) -> Array:
    return with_scalar_tail(_BYTE_LANES, _by_double_up(node, x), requantized(node, x))


def _dequantize_steps(node: BoundNode[Dequantize]) -> list[Step]:
    return as_table(node) if node.input.type_name == "int16" else [dequantize_step(node.input, node.output)]


@arithmetic(Dequantize, {ORT: "int8>float32 uint8>float32"}, _dequantize_steps)
@arithmetic(Dequantize, {XNNPACK: "int8>float32 uint8>float32"}, _dequantize_steps, fits_xnnpack)
@arithmetic(
    Dequantize,
    dict.fromkeys([MICRO, LITERT_REF, BUILTIN], "int8>float32 uint8>float32 int16>float32"),
    _dequantize_steps,
)
def dequantized(node: BoundNode[Dequantize], x: Array) -> Array:
    check_int16_zero_points(node, unless_allowed=True)
    return np.asarray((centered(x, node.input) * node.input.scale).astype(np.float32))
