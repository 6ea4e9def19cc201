"""ADD and SUB in LiteRT's default interpreter."""

from math import frexp

import numpy as np

from .._base.values import INT32_MAX, Array
from .._graph.tensor import Tensor
from .._native import lib
from .._program.steps import Step, all_values, weighted_sum_step
from .._runtimes.runtime import BUILTIN, XNNPACK
from .._stage.stages import FixedPointScale
from .add import Add, middle_of, rescaled_sum
from .bound import BoundNode
from .broadcast import broadcast_steps, combine_steps
from .default_elementwise import as_reference, builtin_as_reference, scale_ratio, with_scalar_tail
from .delegated_moves import fits_xnnpack
from .fixed_point import centered, rescale, times, up
from .registry import arithmetic
from .sub import Sub, Sum, by_common_scale, only_shifts, shifted_or_rescaled

# ---- XNNPACK ----

_WEIGHT_BITS = 21


def _is_delegated(node: Sum) -> bool:
    return fits_xnnpack(node) and all(2**-10 <= scale_ratio(x, node.output) < 256 for x in node.inputs)


def _weights(node: Sum) -> tuple[int, int, int]:
    """Give the signed weight of each input, and the number of their fraction bits."""
    ratios = [float(scale_ratio(x, node.output)) for x in node.inputs]
    shift = _WEIGHT_BITS - frexp(max(ratios))[1]
    a_weight, b_weight = (round(ratio * 2**shift) for ratio in ratios)
    return a_weight, -b_weight if isinstance(node.op, Sub) else b_weight, shift


def _weighted_sum_steps(node: Sum) -> list[Step]:
    """Use the one-pass step if it has the shift, and if the sum still fits int32 with the zero point in it."""
    (a, b), y, middle = node.inputs, node.output, middle_of(node)
    a_weight, b_weight, shift = _weights(node)
    weights = {"a_weight": a_weight, "b_weight": b_weight}
    addend = ((y.zero_point - middle) << shift) + (1 << (shift - 1))
    addend -= (a.zero_point - middle) * a_weight + (b.zero_point - middle) * b_weight
    if shift >= lib.QS_LEAST_SHIFT and abs(addend) + 128 * (a_weight + abs(b_weight)) <= INT32_MAX:
        low, high = (bound - middle for bound in node.clamp)
        steps, full = broadcast_steps(node.inputs, y)
        return [*steps, weighted_sum_step(full, y, **weights, addend=addend, shift=shift, low=low, high=high)]
    stage = FixedPointScale(
        multiplier=2**30,
        right_shift=shift - 1,
        zero_point=y.zero_point,
        dtype=y.dtype,
        clamp=node.clamp,
        rounding="single",
    )
    return combine_steps(node.inputs, y, lib.QS_SUM_OF_PRODUCTS, stage, **weights)


@arithmetic(Add, {XNNPACK: "int8 uint8"}, _weighted_sum_steps, _is_delegated)
@arithmetic(Sub, {XNNPACK: "int8 uint8"}, _weighted_sum_steps, _is_delegated)
def weighted_sum_with_one_rounding(node: Sum, a: Array, b: Array) -> Array:
    """Multiply each input by its scale over the output's, as an integer of at most 21 bits. Round only the sum."""
    a_weight, b_weight, shift = _weights(node)
    total = centered(a, node.inputs[0]) * a_weight + centered(b, node.inputs[1]) * b_weight
    return np.asarray(np.clip(up(total, shift) + node.output.zero_point, *node.clamp))


# ---- The built-in kernels ----
# SUB is the reference kernel. ADD has vector loops, which shift each input at other points than its scalar loop.

_ADD_LANES = {"int8": 16, "uint8": 8, "int16": 16}


def _vector_sum(node: BoundNode[Add], a: Array, b: Array, shifts_first: bool) -> Array:
    """Add as a vector loop does. Each input's right shift truncates, before or after the multiplication."""
    factors = by_common_scale(node)

    def term(d: Array, multiplier: int, shift: int) -> Array:
        raised = d << factors.headroom
        return times(raised >> shift, multiplier) if shifts_first else times(raised, multiplier) >> shift

    first = term(centered(a, node.inputs[0]), *factors.a_factor)
    second = term(centered(b, node.inputs[1]), *factors.b_factor)
    steps = rescale(first + second, *factors.y_factor)
    return np.asarray(np.clip(steps + node.output.zero_point, *as_reference(node).clamp))


def _possible_values(x: Tensor) -> Array:
    return np.unique(x.values) if x.is_constant else all_values(x)


def _can_wrap(node: BoundNode[Add]) -> bool:
    """Tell whether a sum of bytes can exceed int16, to which the vector loops cut it before they clamp."""
    y = node.output
    if y.type_name == "int16":
        return False
    largest = sum(abs(centered(_possible_values(x), x)).max() * x.scale for x in node.inputs) / y.scale
    return bool(largest + abs(y.zero_point) >= 2**15 - 1)


def _broadcasts(node: BoundNode[Add]) -> bool:
    return any(x.size < node.output.size for x in node.inputs)


def _all_loops_agree(node: BoundNode[Add]) -> bool:
    """Tell whether every pair of bytes gives the reference's sum, whichever loop the shapes send it to."""
    if _can_wrap(node):
        return False
    a, b = _possible_values(node.inputs[0])[:, None], _possible_values(node.inputs[1])
    expected = rescaled_sum(as_reference(node), a, b)
    return all(np.array_equal(_vector_sum(node, a, b, shifts_first), expected) for shifts_first in (True, False))


builtin_as_reference(Sub, "int8 uint8 int16", shifted_or_rescaled)
builtin_as_reference(Add, "int8 uint8", rescaled_sum, _all_loops_agree)
builtin_as_reference(Add, "int16", shifted_or_rescaled, lambda node: _broadcasts(node) or only_shifts(node))


@arithmetic(Add, {BUILTIN: "int8 uint8 int16"}, when=lambda node: not _broadcasts(node) and not _can_wrap(node))
def rescaled_sum_with_truncating_shifts(node: BoundNode[Add], a: Array, b: Array) -> Array:
    in_tail = shifted_or_rescaled(as_reference(node), a, b)
    in_vectors = _vector_sum(node, a, b, shifts_first=node.output.type_name != "uint8")
    return with_scalar_tail(_ADD_LANES[node.output.type_name], in_vectors, in_tail)
