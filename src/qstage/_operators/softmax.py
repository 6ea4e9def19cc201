"""SOFTMAX, along the last axis."""

from dataclasses import dataclass

import numpy as np

from .._base import values
from .._base.values import Array
from .._graph.node import Operation
from .._program.steps import Step, softmax_step
from .._runtimes.runtime import LITERT_REF, MICRO
from .bound import BoundNode
from .fixed_point import away, exp_of_negative, reciprocal_of_one_plus, rescale, saturated, times, to_fixed_point
from .registry import arithmetic
from .unary import check_output_quantization

_SUM_BITS = 12  # the integer bits of the sum of the exponentials


@dataclass(frozen=True)
class Softmax(Operation):
    RESCALES = True
    beta: float


def _exponentials(node: BoundNode[Softmax]) -> Array:
    """Give exp(-beta * scale * distance) in Q0.31, for each distance below a row's largest value."""
    check_output_quantization(node.output, 256, node.output.range[0])
    beta = float(values.scales("its beta", node.op.beta, positive=True))
    multiplier, shift, radius = to_fixed_point(beta * node.input.scale, 5)
    distances = np.arange(256, dtype=np.int64)
    scaled = rescale(-np.minimum(distances, radius), multiplier, shift)
    return np.where(distances <= radius, exp_of_negative(scaled, 5), 0)


def _softmax_steps(node: BoundNode[Softmax]) -> list[Step]:
    return [softmax_step(node.input, node.output, _exponentials(node))]


@arithmetic(Softmax, {MICRO: "int8", LITERT_REF: "int8 uint8"}, _softmax_steps)
def fixed_point_softmax(node: BoundNode[Softmax], x: Array) -> Array:
    """Write the sum of the exponentials as (1 + f) * 2^n. Each output is then away(exp / (1 + f), n + 23)."""
    rows = np.atleast_1d(x).astype(np.int64)
    exponentials = _exponentials(node)[rows.max(-1, keepdims=True) - rows]
    total = saturated(away(exponentials, _SUM_BITS).sum(-1, keepdims=True))
    headroom = 32 - np.frexp(total)[1].astype(np.int64)
    shares = times(exponentials, reciprocal_of_one_plus((total << headroom) - 2**31))
    return np.asarray(np.minimum(away(shares, _SUM_BITS - headroom + 23), 255) + node.output.zero_point)
