"""QUANTIZE and DEQUANTIZE."""

from dataclasses import dataclass

import numpy as np

from .._base.values import Array
from .._program.steps import Step, dequantize_step, quantize_step
from .._runtimes.runtime import LITERT_REF, MICRO
from .bound import BoundNode
from .fixed_point import centered, check_int16_zero_points, multiplier_of, rescale, round_away
from .registry import arithmetic, as_table
from .unary import Unary

# Both runtimes have these.
_FROM_FLOAT = "float32>int8 float32>int16"
_BETWEEN_INTEGERS = "int8 int8>uint8 uint8>int8 int8>int16 int16 int16>int8 int16>int32 int32>int8 int32>int16"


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


def _dequantize_steps(node: BoundNode[Dequantize]) -> list[Step]:
    return as_table(node) if node.input.type_name == "int16" else [dequantize_step(node.input, node.output)]


@arithmetic(
    Dequantize, dict.fromkeys([MICRO, LITERT_REF], "int8>float32 uint8>float32 int16>float32"), _dequantize_steps
)
def dequantized(node: BoundNode[Dequantize], x: Array) -> Array:
    check_int16_zero_points(node, unless_allowed=True)
    return np.asarray((centered(x, node.input) * node.input.scale).astype(np.float32))
