"""MUL."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._base.values import Array
from .._native import lib
from .._program.steps import Step
from .._runtimes.runtime import CMSIS_NN_SINGLE, LITERT_REF, MICRO, Quirk
from .._stage.stages import FixedPointScale
from ..reference import requantize
from .bound import BoundNode
from .broadcast import Binary, combine_steps, pair_steps
from .fixed_point import centered, check_int16_zero_points, fixed_point_stage
from .registry import arithmetic


@dataclass(frozen=True)
class Mul(Binary):
    TAKES_SCALE_0 = True
    ON_INTEGERS = np.multiply


def _stage(node: BoundNode[Mul], rule: str) -> FixedPointScale:
    check_int16_zero_points(node)
    real = np.float32 if node.has(Quirk.MUL_SCALE_IN_FLOAT32) else np.float64
    a, b, y = (real(tensor.scale) for tensor in (*node.inputs, node.output))
    return fixed_point_stage(rule, float(a * b / y), node.output, node.clamp)


def _product_steps(rule: str, node: BoundNode[Mul]) -> list[Step]:
    stage = _stage(node, rule)
    if node.output.type_name == "int16":
        return pair_steps(node, lib.QS_PAIR_PRODUCT, y_factor=(stage.multiplier, stage.right_shift))
    return combine_steps(node.inputs, node.output, lib.QS_PRODUCT, stage)


@arithmetic(Mul, {MICRO: "int8 int16", LITERT_REF: "int8 uint8 int16"}, partial(_product_steps, "double"))
def requantized_product(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    """Multiply the inputs, each minus its zero point, and requantize the product."""
    return requantize(centered(a, node.inputs[0]) * centered(b, node.inputs[1]), _stage(node, "double"))


@arithmetic(Mul, {CMSIS_NN_SINGLE: "int8"}, partial(_product_steps, "single"))
def product_with_single_rounding(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    return requantize(centered(a, node.inputs[0]) * centered(b, node.inputs[1]), _stage(node, "single"))
