"""RELU, RELU6, RELU_N1_TO_1, LEAKY_RELU, PRELU and HARD_SWISH."""

from dataclasses import dataclass
from functools import partial
from math import isfinite

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.tensor import Shape, Tensor
from .._native import lib
from .._program.steps import Step
from .._runtimes.runtime import BUILTIN, BUILTIN_ARM64, BUILTIN_X86, LITERT_REF, MICRO, XNNPACK
from .bound import BoundNode
from .broadcast import Binary, pair_steps, zero_points_of
from .default_elementwise import as_two_tables, scale_ratio, with_scalar_tail
from .delegated_moves import fits_xnnpack
from .fixed_point import away, centered, check_int16_zero_points, multiplier_of, rescale, round_away, saturated, up
from .registry import arithmetic, as_table
from .unary import Unary

_LITERT_TYPES = dict.fromkeys([LITERT_REF, BUILTIN], "int8 uint8 int16")
_TYPES = {MICRO: "int8 int16"} | _LITERT_TYPES


def _factor(x: Tensor, y: Tensor, slope: float = 1) -> tuple[int, int]:
    """Split x.scale * slope / y.scale into a signed multiplier and a right shift."""
    multiplier, shift = multiplier_of(x.scale * abs(slope) / y.scale)
    return -multiplier if slope < 0 else multiplier, shift


def _stored(steps: Array, y: Tensor) -> Array:
    """Add the zero point, and clamp to the type."""
    return np.asarray(np.clip(steps + y.zero_point, *y.range))


# ---- RELU, RELU6 and RELU_N1_TO_1 ----


@dataclass(frozen=True)
class Relu(Unary):
    pass


@dataclass(frozen=True)
class Relu6(Unary):
    pass


@dataclass(frozen=True)
class ReluN1To1(Unary):
    pass


def _bound(real: float, tensor: Tensor) -> int:
    """Quantize an end of the rectifier's range."""
    return int(_stored(round_away(np.asarray(np.float32(real) / np.float32(tensor.scale))), tensor))


@arithmetic(Relu, _TYPES, as_table)
def rescaled_relu(node: BoundNode[Unary], x: Array) -> Array:
    check_int16_zero_points(node)
    steps = rescale(centered(x, node.input), *_factor(node.input, node.output))
    return _stored(np.maximum(steps, 0), node.output)


@arithmetic(Relu6, _LITERT_TYPES, as_table)
def rescaled_relu6(node: BoundNode[Relu6], x: Array) -> Array:
    return np.asarray(np.minimum(rescaled_relu(node, x), _bound(6, node.output)))


@arithmetic(Relu6, {MICRO: "int8 int16"}, as_table)
def clamped_to_six(node: BoundNode[Relu6], x: Array) -> Array:
    """Clamp the stored values to the input's 0 and 6. The output's scale and zero point play no part."""
    return np.asarray(np.clip(x, node.input.zero_point, _bound(6, node.input)))


@arithmetic(ReluN1To1, dict.fromkeys([LITERT_REF, BUILTIN], "int8 uint8"), as_table)
def rescaled_and_clamped_to_one(node: BoundNode[ReluN1To1], x: Array) -> Array:
    y = node.output
    steps = rescale(centered(x, node.input), *_factor(node.input, y))
    return np.asarray(np.clip(steps + y.zero_point, _bound(-1, y), _bound(1, y)))


# ---- LEAKY_RELU ----


@dataclass(frozen=True)
class LeakyRelu(Unary):
    alpha: float


@arithmetic(LeakyRelu, _TYPES, as_table)
def leaky_relu(node: BoundNode[LeakyRelu], x: Array) -> Array:
    """Requantize, with alpha as part of the scale where x is negative."""
    check_int16_zero_points(node, unless_allowed=True)
    if not isfinite(node.op.alpha):
        raise ValidationError(f"its alpha is {node.op.alpha}; it must be finite")
    d = centered(x, node.input)
    above = rescale(d, *_factor(node.input, node.output))
    below = rescale(d, *_factor(node.input, node.output, node.op.alpha))
    return _stored(np.where(d >= 0, above, below), node.output)


def _slopes(node: BoundNode[LeakyRelu]) -> tuple[np.float32, np.float32]:
    """Give the output's steps for each step of the input, above zero and below it."""
    above = scale_ratio(node.input, node.output)
    return above, above * np.float32(node.op.alpha)


def _slopes_fit_xnnpack(node: BoundNode[LeakyRelu]) -> bool:
    above, below = _slopes(node)
    return fits_xnnpack(node) and bool(2**-8 <= above <= 128 and 2**-8 - 128 <= below <= 128 and abs(below) >= 2**-8)


@arithmetic(LeakyRelu, {XNNPACK: "int8 uint8"}, as_table, _slopes_fit_xnnpack)
def slopes_with_8_fraction_bits(node: BoundNode[LeakyRelu], x: Array) -> Array:
    above, below = (round(256 * float(slope)) for slope in _slopes(node))
    d = centered(x, node.input)
    return _stored(up(d * np.where(d > 0, above, below), 8), node.output)


# ---- PRELU ----


@dataclass(frozen=True)
class Prelu(Binary):
    MIXES_TYPES = True

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        x, alpha = inputs
        if super().output_shapes(x, alpha) != [x.shape]:
            raise NotComputedError(f"its alpha has shape {alpha.shape}; it must broadcast to its input's {x.shape}")
        return [x.shape]


def _prelu_factors(node: BoundNode[Prelu]) -> tuple[tuple[int, int], tuple[int, int]]:
    """Give the factor for x >= 0, and the one for x * alpha."""
    (x, alpha), y = node.inputs, node.output
    expected = "int8" if x.type_name == "int16" else x.type_name
    if alpha.type_name != expected:
        raise NotComputedError(f"its alpha is {alpha.type_name}; for an input of {x.type_name} it must be {expected}")
    return _factor(x, y), _factor(x, y, alpha.scale)


def _prelu_steps(node: BoundNode[Prelu]) -> list[Step]:
    above, below = _prelu_factors(node)
    return pair_steps(node, lib.QS_PAIR_PRELU, **zero_points_of(node), a_factor=above, y_factor=below)


@arithmetic(Prelu, _TYPES, _prelu_steps)
def prelu(node: BoundNode[Prelu], x: Array, alpha: Array) -> Array:
    """Requantize x where it is not negative, and x * alpha elsewhere."""
    above, below = _prelu_factors(node)
    d, slope = centered(x, node.inputs[0]), centered(alpha, node.inputs[1])
    return _stored(np.where(d >= 0, rescale(d, *above), rescale(d * slope, *below)), node.output)


# ---- HARD_SWISH ----


@dataclass(frozen=True)
class HardSwish(Unary):
    pass


def _factor_in_16_bits(x: Tensor, scale: float, least_shift: int) -> tuple[int, int]:
    """Give the Q0.15 multiplier and the right shift from steps of x.scale / 128 to steps of `scale`."""
    combined = float(np.float32(x.scale) / np.float32(128) / np.float32(scale))
    multiplier, shift = multiplier_of(combined)
    if not multiplier or not least_shift <= shift <= 15:
        raise NotComputedError(f"its combined scale is {combined:.9g}; it must be from 2^-16 to under 2^{-least_shift}")
    return min((multiplier + 2**15) >> 16, 2**15 - 1), shift


def _hard_swish(node: BoundNode[HardSwish], x: Array, in_neon: bool = False) -> Array:
    """Compute x * gate in int16, where gate = (clamp(x / 3, -1, 1) + 1) / 2.

    The scalar code truncates that product, and its shifts round ties away from zero. NEON floors it, and rounds up.
    """
    shifted = up if in_neon else away
    fine = centered(x, node.input) << 7
    multiplier, shift = _factor_in_16_bits(node.input, 3 / 32768, least_shift=-30)
    if shift < 0:  # the last doubling comes after the product, so that an early saturation does not show
        third = saturated(2 * up(saturated(fine << (-shift - 1), 16) * multiplier, 15), 16)
    else:
        third = shifted(up(fine * multiplier, 15), shift)
    gate = (third + 2**15) >> 1
    multiplier, shift = _factor_in_16_bits(node.input, node.output.scale, least_shift=0)
    product = gate * up(fine * multiplier, 15)
    high_half = product >> 15 if in_neon else np.sign(product) * (abs(product) >> 15)
    return _stored(shifted(high_half, shift), node.output)


@arithmetic(HardSwish, {MICRO: "int8", LITERT_REF: "int8 uint8", BUILTIN_X86: "int8 uint8"}, as_table)
def hard_swish(node: BoundNode[HardSwish], x: Array) -> Array:
    return _hard_swish(node, x)


_NEON_LANES = 8
_in_neon = partial(_hard_swish, in_neon=True)


@arithmetic(HardSwish, {BUILTIN_ARM64: "int8 uint8"}, partial(as_two_tables, _NEON_LANES, _in_neon, hard_swish))
def hard_swish_with_ties_up(node: BoundNode[HardSwish], x: Array) -> Array:
    return with_scalar_tail(_NEON_LANES, _in_neon(node, x), hard_swish(node, x))
