"""MUL."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._base.values import Array
from .._native import lib
from .._program.elementwise_steps import float_pair_step
from .._program.steps import Step, all_values, table_step
from .._runtimes.runtime import (
    CMSIS_NN_SINGLE,
    LITERT_REF,
    MICRO,
    ORT,
    ORT_ARM64,
    ORT_X86,
    XNNPACK_ARM64,
    XNNPACK_X86,
    Quirk,
)
from .._stage.base import Stage
from .._stage.stages import FixedPointScale, FloatScale
from ..reference import requantize
from .bound import BoundNode
from .broadcast import Binary, broadcast_steps, combine_steps, pair_steps
from .default_elementwise import builtin_as_reference
from .delegated_moves import fits_xnnpack
from .fixed_point import centered, check_int16_zero_points, fixed_point_stage
from .float_math import fma
from .kernels import Kernel, describes, pair_parameters, stage_parameters
from .ort_reals import check_fits_int32
from .registry import arithmetic
from .unary import quantized_to_even, real_of


@dataclass(frozen=True)
class Mul(Binary):
    TAKES_SCALE_0 = True
    ON_INTEGERS = np.multiply


def _stage(node: BoundNode[Mul], rule: str) -> FixedPointScale:
    check_int16_zero_points(node)
    real = np.float32 if node.has(Quirk.MUL_SCALE_IN_FLOAT32) else np.float64
    a, b, y = (real(tensor.scale) for tensor in (*node.inputs, node.output))
    return fixed_point_stage(rule, float(a * b / y), node.output, node.clamp)


def _product(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    return np.asarray(centered(a, node.inputs[0]) * centered(b, node.inputs[1]))


def _product_steps(rule: str, node: BoundNode[Mul]) -> list[Step]:
    stage = _stage(node, rule)
    if node.output.type_name == "int16":
        return pair_steps(node, lib.QS_PAIR_PRODUCT, y_factor=(stage.multiplier, stage.right_shift))
    return combine_steps(node.inputs, node.output, lib.QS_PRODUCT, stage)


@arithmetic(Mul, {MICRO: "int8 int16", LITERT_REF: "int8 uint8 int16"}, partial(_product_steps, "double"))
def requantized_product(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    """Multiply the inputs, each minus its zero point, and requantize the product."""
    return requantize(_product(node, a, b), _stage(node, "double"))


@arithmetic(Mul, {CMSIS_NN_SINGLE: "int8"}, partial(_product_steps, "single"))
def product_with_single_rounding(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    return requantize(_product(node, a, b), _stage(node, "single"))


def _kernel(rule: str, node: BoundNode[Mul]) -> Kernel:
    return Kernel("mul", pair_parameters(node) | stage_parameters(_stage(node, rule)))


describes(requantized_product)(partial(_kernel, "double"))
describes(product_with_single_rounding)(partial(_kernel, "single"))


# ---- LiteRT's default interpreter ----

_LEAST_XNNPACK_SCALE = 2**-16


def _float_scale(node: BoundNode[Mul]) -> float:
    a, b, y = (np.float32(tensor.scale) for tensor in (*node.inputs, node.output))
    return float(a * b / y)


def _is_delegated(node: BoundNode[Mul]) -> bool:
    return fits_xnnpack(node) and _LEAST_XNNPACK_SCALE <= _float_scale(node) < 256


def _is_delegated_square(node: BoundNode[Mul]) -> bool:
    return node.inputs[0] is node.inputs[1] and _is_delegated(node)


def _square_steps(node: BoundNode[Mul]) -> list[Step]:
    values = all_values(node.input)
    return [table_step(node.input, node.output, square_in_float(node, values, values))]


@arithmetic(Mul, {XNNPACK_X86: "int8 uint8", XNNPACK_ARM64: "int8 uint8"}, _square_steps, _is_delegated_square)
def square_in_float(node: BoundNode[Mul], x: Array, _same: Array) -> Array:
    """XNNPACK turns the product of a tensor with itself into a function of one value."""
    return np.asarray(np.clip(quantized_to_even(node, np.square(real_of(node, x))), *node.clamp))


def _x86_stage(node: BoundNode[Mul]) -> FloatScale:
    y = node.output
    return FloatScale(scale=_float_scale(node), zero_point=y.zero_point, dtype=y.dtype, clamp=node.clamp)


def _arm64_stage(node: BoundNode[Mul]) -> FixedPointScale:
    return fixed_point_stage("single", _float_scale(node), node.output, node.clamp)


def _staged_steps(stage_of: Callable[[BoundNode[Mul]], Stage], node: BoundNode[Mul]) -> list[Step]:
    return combine_steps(node.inputs, node.output, lib.QS_PRODUCT, stage_of(node))


@arithmetic(Mul, {XNNPACK_X86: "int8 uint8"}, partial(_staged_steps, _x86_stage), _is_delegated)
def product_scaled_in_float(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    return requantize(_product(node, a, b), _x86_stage(node))


@arithmetic(Mul, {XNNPACK_ARM64: "int8 uint8"}, partial(_staged_steps, _arm64_stage), _is_delegated)
def product_with_a_float_scale_and_single_rounding(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    return requantize(_product(node, a, b), _arm64_stage(node))


# With a large scale, the built-in kernel for bytes wraps around.
builtin_as_reference(Mul, "int8 uint8", requantized_product, lambda node: _float_scale(node) < _LEAST_XNNPACK_SCALE)
builtin_as_reference(Mul, "int16", requantized_product)


# ---- ONNX Runtime ----


def _ort_scale(node: BoundNode[Mul]) -> float:
    check_fits_int32(255**2 * _float_scale(node))
    return _float_scale(node)


def _ort_stage(node: BoundNode[Mul]) -> FloatScale:
    y = node.output
    return FloatScale(scale=_ort_scale(node), zero_point=y.zero_point, dtype=y.dtype, rounding="f32_zp")


@arithmetic(Mul, {ORT_X86: "int8 uint8"}, partial(_staged_steps, _ort_stage))
def product_rounded_with_its_zero_point(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    return requantize(_product(node, a, b), _ort_stage(node))


def _fused_steps(node: BoundNode[Mul]) -> list[Step]:
    y = node.output
    steps, full = broadcast_steps(node.inputs, y)
    return [*steps, float_pair_step(full, y, lib.QS_FUSED_PRODUCT, a_scale=_ort_scale(node), offset=y.zero_point)]


@arithmetic(Mul, {ORT_ARM64: "int8 uint8"}, _fused_steps)
def product_fused_with_its_zero_point(node: BoundNode[Mul], a: Array, b: Array) -> Array:
    y = node.output
    return np.asarray(np.clip(np.rint(fma(_product(node, a, b), _ort_scale(node), y.zero_point)), *y.range))


@arithmetic(Mul, {ORT: "float32"})
def float_product(_node: BoundNode[Mul], a: Array, b: Array) -> Array:
    return np.asarray(a * b)
