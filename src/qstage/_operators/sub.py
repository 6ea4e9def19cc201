"""SUB, and ADD in int16, which differ only in a sign."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import log2
from typing import NamedTuple

import numpy as np

from .._base.errors import NotComputedError
from .._base.values import Array
from .._native import lib
from .._program.steps import Step
from .._runtimes.runtime import LITERT_REF, MICRO, ORT
from .add import Add
from .bound import BoundNode
from .broadcast import Binary, pair_steps, zero_points_of
from .fixed_point import centered, check_int16_zero_points, exponent_of, multiplier_of, rescale
from .kernels import Kernel, describes, factor_parameters, pair_parameters
from .registry import arithmetic

_MOST_SHIFT = 15  # of an int16


@dataclass(frozen=True)
class Sub(Binary):
    ON_INTEGERS = np.subtract
    may_shift: bool = False  # the file's pot_scale_int16


Sum = BoundNode[Add | Sub]


class _Factors(NamedTuple):
    """The integers of y_factor(a_factor(a * 2^headroom) +- b_factor(b * 2^headroom)), as `rescale` takes them."""

    headroom: int
    a_factor: tuple[int, int]
    b_factor: tuple[int, int]
    y_factor: tuple[int, int]


def by_common_scale(node: Sum) -> _Factors:
    """Rescale both inputs to twice the larger input scale, with as many more bits as int32 has room for."""
    check_int16_zero_points(node, unless_allowed=True)
    (a, b), y = node.inputs, node.output
    headroom, common = 15 if y.type_name == "int16" else 20, 2 * max(a.scale, b.scale)
    if common >= 2**headroom * y.scale:
        raise NotComputedError(f"its output's scale is {y.scale:.9g}; it must be above {common / 2**headroom:.9g}")
    scales = a.scale / common, b.scale / common, common / (2**headroom * y.scale)
    return _Factors(headroom, *map(multiplier_of, scales))


def only_shifts(node: Sum) -> bool:
    """Tell whether the file allows a sum by shifts, and all three int16 scales are powers of two."""
    exponents = [exponent_of(tensor.scale) for tensor in (*node.inputs, node.output)]
    return node.op.may_shift and node.output.type_name == "int16" and None not in exponents


def _by_shifts_if_possible(node: Sum) -> _Factors:
    """Only shift one input to the right, if `only_shifts` allows it."""
    if not only_shifts(node):
        return by_common_scale(node)
    (a, b), y = node.inputs, node.output
    a_exponent, b_exponent, y_exponent = (round(log2(tensor.scale)) for tensor in (a, b, y))
    check_int16_zero_points(node)
    a_shift, b_shift = y_exponent - a_exponent, y_exponent - b_exponent
    if min(a_shift, b_shift) != 0 or max(a_shift, b_shift) > _MOST_SHIFT:
        raise NotComputedError(
            f"with pot_scale_int16, its inputs have scales 2^{a_exponent} and 2^{b_exponent}; one must be the "
            f"output's 2^{y_exponent}, and the other from 2^{y_exponent - _MOST_SHIFT} to that"
        )
    if isinstance(node.op, Add) and min(a.size, b.size) < y.size:
        raise NotComputedError(
            f"with pot_scale_int16, its inputs have shapes {a.shape} and {b.shape}; they must be equal, "
            "since the runtime does not broadcast them and aborts"
        )
    # Doubling and then multiplying by a half is exact, so only the shifts round.
    return _Factors(1, (2**30, a_shift), (2**30, b_shift), multiplier_of(1))


def _steps(factors_of: Callable[[Sum], _Factors], node: Sum) -> list[Step]:
    form = lib.QS_PAIR_DIFFERENCE if isinstance(node.op, Sub) else lib.QS_PAIR_SUM
    return pair_steps(node, form, **zero_points_of(node), **factors_of(node)._asdict())


def _signed_sum(node: Sum, factors: _Factors, a: Array, b: Array) -> Array:
    first = rescale(centered(a, node.inputs[0]) << factors.headroom, *factors.a_factor)
    second = rescale(centered(b, node.inputs[1]) << factors.headroom, *factors.b_factor)
    total = first - second if isinstance(node.op, Sub) else first + second
    return np.asarray(np.clip(rescale(total, *factors.y_factor) + node.output.zero_point, *node.clamp))


@arithmetic(Add, {MICRO: "int16"}, partial(_steps, by_common_scale))
@arithmetic(Sub, {MICRO: "int8 int16"}, partial(_steps, by_common_scale))
def rescaled(node: Sum, a: Array, b: Array) -> Array:
    return _signed_sum(node, by_common_scale(node), a, b)


@arithmetic(Add, {LITERT_REF: "int16"}, partial(_steps, _by_shifts_if_possible))
@arithmetic(Sub, {LITERT_REF: "int8 uint8 int16"}, partial(_steps, _by_shifts_if_possible))
def shifted_or_rescaled(node: Sum, a: Array, b: Array) -> Array:
    return _signed_sum(node, _by_shifts_if_possible(node), a, b)


@arithmetic(Sub, {ORT: "float32"})
def float_difference(_node: Sum, a: Array, b: Array) -> Array:
    return np.asarray(a - b)


def _kernel(factors_of: Callable[[Sum], _Factors], node: Sum) -> Kernel:
    headroom, a, b, y = factors_of(node)
    inputs = pair_parameters(node) | factor_parameters("a", *a) | factor_parameters("b", *b) | {"left_shift": headroom}
    output = {"rounding": "double", **factor_parameters("output", *y), "output_zero_point": node.output.zero_point}
    return Kernel("sub" if isinstance(node.op, Sub) else "add", inputs | output | {"clamp": list(node.clamp)})


describes(rescaled)(partial(_kernel, by_common_scale))
describes(shifted_or_rescaled)(partial(_kernel, _by_shifts_if_possible))
