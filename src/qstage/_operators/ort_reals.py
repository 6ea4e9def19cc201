"""How ONNX Runtime goes from bytes to float32 and back, and its approximations of functions."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from .._base.errors import NotComputedError
from .._base.values import Array
from .._graph.tensor import Tensor
from .bound import BoundNode
from .fixed_point import centered
from .float_math import fma

# The coefficients of two polynomials in x^2, from the highest power down.
_LOGISTIC = (
    (4.37031012579801e-11, 1.15627324459942e-07, 6.08574864600143e-05, 8.51377133304701e-03, 2.48287947061529e-01),
    (6.10247389755681e-13, 5.76102136993427e-09, 6.29106785017040e-06, 1.70198817374094e-03, 1.16817656904453e-01,
     9.93151921023180e-01),
)  # fmt: skip
_TANH = (
    (-2.76076847742355e-16, 2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08, 1.48572235717979e-05,
     6.37261928875436e-04, 4.89352455891786e-03),
    (1.19825839466702e-06, 1.18534705686654e-04, 2.26843463243900e-03, 4.89352518554385e-03),
)  # fmt: skip


def real_values(x: Array, tensor: Tensor) -> Array:
    return np.asarray(centered(x, tensor).astype(np.float32) * np.float32(tensor.scale))


def stored_values(real: Array, y: Tensor) -> Array:
    """Give rint(real / scale) + zero point, saturated. NaN gives the lowest value."""
    steps = np.rint(real / np.float32(y.scale)) + y.zero_point
    return np.asarray(np.clip(np.nan_to_num(steps, nan=-np.inf), *y.range), y.dtype)


def on_reals(node: BoundNode[Any], function: Callable[[Array], Array], x: Array) -> Array:
    """Apply a function to floats, or to bytes by way of their real values."""
    if node.input.dtype.kind == "f":
        return function(x)
    return stored_values(function(real_values(x, node.input)), node.output)


def check_fits_int32(largest_steps: float) -> None:
    if not largest_steps < 2**30:
        raise NotComputedError(f"its scales give results of up to {largest_steps:.3g} steps; they must be under 2^30")


def _rational(x: Array, bound: int, polynomials: Sequence[Sequence[float]]) -> Array:
    """Clamp x, and give P(x^2) * x / R(x^2). Each step of Horner's rule is one fused multiply-add."""
    x = np.clip(x, np.float32(-bound), np.float32(bound))
    square = x * x

    def horner(first: float, *others: float) -> Array:
        return reduce(lambda total, term: fma(total, square, term), others, np.asarray(first, np.float32))

    numerator, denominator = (horner(*coefficients) for coefficients in polynomials)
    return np.asarray(numerator * x / denominator)


def rational_logistic(x: Array) -> Array:
    return np.asarray(np.clip(_rational(x, 18, _LOGISTIC) + np.float32(0.5), 0, 1), np.float32)


def rational_tanh(x: Array) -> Array:
    return _rational(x, 9, _TANH)
