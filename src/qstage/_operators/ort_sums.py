"""ONNX Runtime's QLinearAdd."""

from math import frexp

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._native import lib
from .._program.elementwise_steps import float_pair_step
from .._program.steps import NoSuchStepError, Step, all_values
from .._runtimes.runtime import ORT_ARM64, ORT_X86
from .._stage.stages import FixedPointScale
from ..reference import requantize
from .add import Add
from .bound import BoundNode
from .broadcast import broadcast_steps, combine_steps
from .default_elementwise import scale_ratio
from .fixed_point import away, centered
from .float_math import fma
from .ort_reals import check_fits_int32, real_values
from .registry import arithmetic

_WEIGHT_BITS = 22


def _operands(node: BoundNode[Add]) -> tuple[Tensor, ...]:
    return node.inputs[::-1] if node.op.swaps else node.inputs


# ---- On x86 ----


def _ratios_and_offset(node: BoundNode[Add]) -> tuple[float, float, float]:
    """Give ra = sa / sy, rb = sb / sy and c = zy - fma(ra, za, rb * zb)."""
    (a, b), y = _operands(node), node.output
    a_ratio, b_ratio = scale_ratio(a, y), scale_ratio(b, y)
    check_fits_int32(255 * float(a_ratio + b_ratio))
    offset = np.float32(y.zero_point) - fma(a_ratio, a.zero_point, b_ratio * np.float32(b.zero_point))
    return float(a_ratio), float(b_ratio), float(offset)


def _fused_steps(node: BoundNode[Add]) -> list[Step]:
    a_ratio, b_ratio, offset = _ratios_and_offset(node)
    steps, full = broadcast_steps(_operands(node), node.output)
    step = float_pair_step(full, node.output, lib.QS_FUSED_SUM, a_scale=a_ratio, b_scale=b_ratio, offset=offset)
    return [*steps, step]


@arithmetic(Add, {ORT_X86: "int8 uint8"}, _fused_steps)
def sum_of_two_fused_products(node: BoundNode[Add], *arrays: Array) -> Array:
    """Round fma(a, ra, fma(b, rb, c)) with ties to even, where a and b are the stored values."""
    a, b = arrays[::-1] if node.op.swaps else arrays
    a_ratio, b_ratio, offset = _ratios_and_offset(node)
    return np.asarray(np.clip(np.rint(fma(a, a_ratio, fma(b, b_ratio, offset))), *node.output.range))


# ---- On arm64 ----


def _weights(node: BoundNode[Add]) -> tuple[int, int, int]:
    """Give the weight of each input, and the number of their fraction bits."""
    a_ratio, b_ratio = (float(scale_ratio(x, node.output)) for x in node.inputs)
    shift = _WEIGHT_BITS - frexp(max(a_ratio, b_ratio))[1]
    return round(a_ratio * 2**shift), round(b_ratio * 2**shift), shift


def _has_weights(node: BoundNode[Add]) -> bool:
    if not all(2**-14 <= scale_ratio(x, node.output) < 256 for x in node.inputs):
        return False
    *weights, shift = _weights(node)
    return shift <= 31 and max(weights) < 2**_WEIGHT_BITS


def _total(node: BoundNode[Add], a: Array, b: Array) -> Array:
    a_weight, b_weight, _ = _weights(node)
    return np.asarray(centered(a, node.inputs[0]) * a_weight + centered(b, node.inputs[1]) * b_weight)


def _weighted_steps(node: BoundNode[Add]) -> list[Step]:
    """Use the rule `double` with its largest multiplier, which is just under 1, if that changes no output."""
    (a_weight, b_weight, shift), y = _weights(node), node.output
    stage = FixedPointScale(multiplier=2**31 - 1, right_shift=shift, zero_point=y.zero_point, dtype=y.dtype)
    pairs = all_values(y)[:, None], all_values(y)
    if not np.array_equal(requantize(_total(node, *pairs), stage), weighted_sum_with_ties_away(node, *pairs)):
        raise NoSuchStepError("a sum beyond 2^30 is a tie")
    return combine_steps(node.inputs, y, lib.QS_SUM_OF_PRODUCTS, stage, a_weight=a_weight, b_weight=b_weight)


@arithmetic(Add, {ORT_ARM64: "int8 uint8"}, _weighted_steps, _has_weights)
def weighted_sum_with_ties_away(node: BoundNode[Add], a: Array, b: Array) -> Array:
    """Multiply each input by its scale over the output's, as an integer of at most 22 bits. Round only the sum."""
    y, (_, _, shift) = node.output, _weights(node)
    return np.asarray(np.clip(away(_total(node, a, b), shift) + y.zero_point, *y.range))


@arithmetic(Add, {ORT_ARM64: "int8 uint8"})
def sum_of_real_values(node: BoundNode[Add], *arrays: Array) -> Array:
    """Round fma(sa, a - za, sb * (b - zb)) / sy + zy with ties to even."""
    (a, b), (first, second), y = arrays[::-1] if node.op.swaps else arrays, _operands(node), node.output
    check_fits_int32(255 * (first.scale + second.scale) / y.scale)
    steps = fma(first.scale, centered(a, first), real_values(b, second)) / np.float32(y.scale)
    return np.asarray(np.clip(np.rint(steps + np.float32(y.zero_point)), *y.range))
