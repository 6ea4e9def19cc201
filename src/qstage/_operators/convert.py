"""QUANTIZE and DEQUANTIZE."""

from dataclasses import dataclass

import numpy as np

from .._base.values import Array
from .._program.steps import Step, dequantize_step, quantize_step
from .._runtimes.runtime import LITERT_REF, MICRO
from ..reference import requantize
from .bound import BoundNode
from .fixed_point import centered, double_stage, round_away
from .registry import arithmetic, as_table
from .unary import Unary


@dataclass(frozen=True)
class Quantize(Unary):
    pass


@dataclass(frozen=True)
class Dequantize(Unary):
    pass


def _quantize_steps(node: BoundNode[Quantize]) -> list[Step]:
    return [quantize_step(node.input, node.output)]


@arithmetic(Quantize, {MICRO: "float32>int8", LITERT_REF: "float32>int8 float32>uint8"}, _quantize_steps)
def quantized_by_division(node: BoundNode[Quantize], x: Array) -> Array:
    """Round x / scale with ties away from zero. The runtimes leave NaN undefined; here it gives the lowest value."""
    y = node.output
    steps = round_away(x / np.float32(y.scale)) + y.zero_point
    return np.asarray(np.clip(np.nan_to_num(steps, nan=-np.inf), *y.range))


@arithmetic(Quantize, {MICRO: "int8 int8>uint8 uint8>int8", LITERT_REF: "int8 uint8 int8>uint8 uint8>int8"}, as_table)
def requantized(node: BoundNode[Quantize], x: Array) -> Array:
    return requantize(centered(x, node.input), double_stage(node.input.scale / node.output.scale, node.output))


def _dequantize_steps(node: BoundNode[Dequantize]) -> list[Step]:
    return [dequantize_step(node.input, node.output)]


@arithmetic(Dequantize, dict.fromkeys([MICRO, LITERT_REF], "int8>float32 uint8>float32"), _dequantize_steps)
def dequantized(node: BoundNode[Dequantize], x: Array) -> Array:
    return np.asarray((centered(x, node.input) * node.input.scale).astype(np.float32))
