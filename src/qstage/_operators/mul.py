"""MUL."""

from dataclasses import dataclass

import numpy as np

from .._base.values import Array
from .._native import lib
from .._program.steps import Step
from .._runtimes.runtime import LITERT_REF, MICRO, Quirk
from .._stage.stages import FixedPointScale
from ..reference import requantize
from .bound import BoundNode
from .broadcast import Binary, combine_steps, pair_steps
from .fixed_point import centered, check_int16_zero_points, double_stage
from .registry import arithmetic


@dataclass(frozen=True)
class Mul(Binary):
    TAKES_SCALE_0 = True
    ON_INTEGERS = np.multiply


def _stage(node: BoundNode[Mul]) -> FixedPointScale:
    check_int16_zero_points(node)
    real = np.float32 if node.has(Quirk.MUL_SCALE_IN_FLOAT32) else np.float64
    a, b, y = (real(tensor.scale) for tensor in (*node.inputs, node.output))
    return double_stage(float(a * b / y), node.output, node.clamp)


def _product_steps(node: BoundNode[Mul]) -> list[Step]:
    stage = _stage(node)
    if node.output.type_name == "int16":
        return pair_steps(node, lib.QS_PAIR_PRODUCT, y_factor=(stage.multiplier, stage.right_shift))
    return combine_steps(node.inputs, node.output, lib.QS_PRODUCT, stage)


@arithmetic(Mul, {MICRO: "int8 int16", LITERT_REF: "int8 uint8 int16"}, _product_steps)
def requantized_product(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    """Multiply the inputs, each minus its zero point, and requantize the product."""
    return requantize(centered(a, node.inputs[0]) * centered(b, node.inputs[1]), _stage(node))
