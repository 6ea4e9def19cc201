"""Guesses that the device computes an operator's plain formula in floats, and then rounds it in one of the usual ways.

That is how many tables are made. It also finds truncation and wrapping in any operator that has a formula.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from .._base.values import Array
from .._operators.add import Add
from .._operators.convert import Quantize
from .._operators.fixed_point import round_away
from .._operators.mean import Mean
from .._operators.mul import Mul
from .._operators.rectifiers import HardSwish, LeakyRelu, Prelu, Relu, Relu6, ReluN1To1
from .._operators.softmax import Softmax
from .._operators.sub import Sub
from .._operators.unary import Logistic, Tanh
from .evidence import Finding
from .variants import Subject, Variant


def _softmax(op: Softmax, x: Array) -> Array:
    powers = np.exp(op.beta * (x - x.max(-1, keepdims=True)))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


_FORMULAS: dict[type, Callable[..., Any]] = {
    Add: lambda _, a, b: a + b,
    Sub: lambda _, a, b: a - b,
    Mul: lambda _, a, b: a * b,
    Mean: lambda op, x: x.mean(op.axes),
    Softmax: _softmax,
    Logistic: lambda _, x: 1 / (1 + np.exp(-x)),
    Tanh: lambda _, x: np.tanh(x),
    Relu: lambda _, x: x.clip(0, None),
    Relu6: lambda _, x: x.clip(0, 6),
    ReluN1To1: lambda _, x: x.clip(-1, 1),
    LeakyRelu: lambda op, x: np.where(x < 0, x * op.alpha, x),
    Prelu: lambda _, x, alpha: np.where(x < 0, x * alpha, x),
    HardSwish: lambda _, x: x * (x + 3).clip(0, 6) / 6,
    Quantize: lambda _, x: x,
}

# The cause, what the device does, and the function.
ROUNDINGS: list[tuple[str, str, Callable[[Array], Array]]] = [
    ("rounding", "rounds ties away from zero", round_away),
    ("rounding", "rounds ties to even", np.rint),
    ("rounding", "rounds ties up", lambda steps: np.floor(steps + 0.5)),
    ("truncation", "floors where it should round", np.floor),
    ("truncation", "truncates toward zero where it should round", np.trunc),
    ("truncation", "adds 0.5 and truncates toward zero, even below zero", lambda steps: np.trunc(steps + 0.5)),
]


def _steps(subject: Subject, real: type[np.floating[Any]]) -> Array:
    """Compute the output in steps of its scale, before rounding and without its zero point."""
    node = subject.node

    def formula(*arrays: Array) -> Array:
        reals = [
            x.astype(real) if x.dtype.kind == "f" else (x.astype(real) - real(tensor.zero_point)) * real(tensor.scale)
            for x, tensor in zip(arrays, node.inputs, strict=True)
        ]
        return np.asarray(_FORMULAS[type(node.op)](node.op, *reals) / real(node.output.scale))

    return subject.by_sample(formula)


def real_formulas(subject: Subject) -> Iterator[Variant]:
    node, y = subject.node, subject.node.output
    if type(node.op) not in _FORMULAS or not y.scale:
        return
    steps = cache(partial(_steps, subject))

    def output(real: Any, rounded: Callable[[Array], Array], early: int, bounds: tuple[int, int]) -> Array:
        """`early` is the part of the zero point that is added before rounding."""
        return np.asarray(np.clip(rounded(steps(real) + early) + (y.zero_point - early), *bounds).astype(np.int64))

    reals, earlies = (np.float32, np.float64), dict.fromkeys([0, y.zero_point])
    for early, real, (cause, what, rounded) in product(earlies, reals, ROUNDINGS):
        when = "after" if early else "before"
        how = f"compute the real formula in {real.__name__}, and round in that way {when} the zero point is added"
        finding = Finding(cause, f"computes in float and {what}" if cause == "rounding" else what, how)
        yield Variant(finding, partial(output, real, rounded, early, node.clamp))
        if cause == "rounding" and not early:
            what = f"keeps the low {8 * y.dtype.itemsize} bits where it should saturate"
            finding = Finding("wrap", what, f"compute the real formula, round it, and apply .astype('{y.dtype}')")
            yield Variant(finding, partial(output, real, rounded, 0, (-(2**31), 2**31)))
