"""ADD."""

from dataclasses import dataclass, replace
from itertools import product
from math import ceil, floor

import numpy as np

from .._base.values import INT32_MAX, Array
from .._native import lib
from .._program.program import Program
from .._program.steps import Step, all_values
from .._runtimes.runtime import LITERT_REF, MICRO
from .._stage.stages import FixedPointScale, IntegerScale
from ..reference import requantize
from .bound import BoundNode
from .broadcast import Binary, combine_steps
from .fixed_point import centered, double_stage, multiplier_of, rescale
from .registry import arithmetic, steps_of

_HEADROOM = 20  # bits
_FEWEST_BITS = 16  # of the fraction of a weight


@dataclass(frozen=True)
class Add(Binary):
    ON_INTEGERS = np.add


def _common_scale(node: BoundNode[Add]) -> float:
    return 2 * max(tensor.scale for tensor in node.inputs)


def _output_stage(node: BoundNode[Add]) -> FixedPointScale:
    return double_stage(_common_scale(node) / (2**_HEADROOM * node.output.scale), node.output, node.clamp)


def _rescaled_sum_steps(node: BoundNode[Add]) -> list[Step]:
    a, b = sorted(node.inputs, key=lambda tensor: tensor.scale)  # so that b only has to be halved
    multiplier, shift = multiplier_of(a.scale / _common_scale(node))
    stage = _output_stage(node)
    return combine_steps([a, b], node.output, lib.QS_RESCALED_SUM, stage, multiplier=multiplier, shift=shift)


@arithmetic(Add, {MICRO: "int8", LITERT_REF: "int8 uint8"}, _rescaled_sum_steps)
def rescaled_sum(node: BoundNode[Add], *arrays: Array) -> Array:
    """Rescale both inputs to twice the larger input scale, with 20 more bits. Add them, and requantize the sum."""
    a, b = (
        rescale(centered(x, tensor) << _HEADROOM, *multiplier_of(tensor.scale / _common_scale(node)))
        for x, tensor in zip(arrays, node.inputs, strict=True)
    )
    return requantize(a + b, _output_stage(node))


def _outputs_for_all_pairs(node: BoundNode[Add]) -> Array:
    a, b, y = (tensor.temporary((256, 256)) for tensor in (*node.inputs, node.output))
    program = Program(steps_of(replace(node, inputs=(a, b), outputs=(y,))), [a, b], [y], node.target.backend)
    return program(np.broadcast_arrays(all_values(a)[:, None], all_values(b)))[0].astype(np.int64)


def as_weighted_sum(node: BoundNode[Add]) -> list[Step] | None:
    """Search for integers with which a quicker formula gives the same byte for all 65,536 pairs of inputs.

    The formula is clamp(((a - za) * wa + (b - zb) * wb + addend) >> shift).
    """
    (a, b), y = node.inputs, node.output
    if y.dtype.itemsize != 1:
        return None
    xa, xb = (centered(all_values(each), each) for each in (a, b))
    ka, kb = a.scale / y.scale, b.scale / y.scale
    shift = 31 - ceil(abs(xa).max() * ka + abs(xb).max() * kb + abs(y.zero_point) + 1).bit_length()
    if shift < _FEWEST_BITS:
        return None
    outputs, (low, high) = _outputs_for_all_pairs(node), node.clamp
    starts, above_low, below_high = outputs << shift, outputs > low, outputs < high
    for wa, wb in product(*({floor(k * 2**shift), ceil(k * 2**shift)} for k in (ka, kb))):
        sums = np.add.outer(xa * wa, xb * wb)
        # The addend must take each sum to the start of its output's step, and not to the start of the next.
        lacking = starts - sums
        addend = int(lacking.max(initial=y.zero_point << shift, where=above_low))
        too_much = int(lacking.min(initial=INT32_MAX, where=below_high)) + (1 << shift)
        if addend < too_much and abs(sums + addend).max() <= INT32_MAX:
            stage = IntegerScale(multiplier=1, right_shift=shift, dtype=y.dtype, clamp=(low, high))
            return combine_steps([a, b], y, lib.QS_WEIGHTED_SUM, stage, a_weight=wa, b_weight=wb, addend=addend)
    return None
