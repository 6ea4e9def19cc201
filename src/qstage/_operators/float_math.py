"""The float32 arithmetic whose result depends on how a runtime was compiled."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.values import Array
from .._runtimes.runtime import Quirk
from .bound import BoundNode


def fma(a: ArrayLike, b: ArrayLike, c: ArrayLike) -> Array:
    """Compute a * b + c in float32 with one rounding, as C's fmaf does.

    The product is exact in float64, but the sum is not, and could round onto a tie of float32. An inexact sum is
    therefore moved to the neighbour whose last bit is set. That is never a tie, and is on the exact sum's side of each.
    """
    left, right, addend = (np.asarray(each, np.float32).astype(np.float64) for each in (a, b, c))
    with np.errstate(invalid="ignore", over="ignore"):
        product = left * right
        total = np.asarray(product + addend)
        added = total - product
        error = (product - (total - added)) + (addend - added)  # exact, by Knuth's two-sum
        moves = np.isfinite(total) & (error != 0) & (total.view(np.int64) % 2 == 0)
        return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total).astype(np.float32)


def multiply_add(node: BoundNode[Any], a: ArrayLike, b: ArrayLike, c: ArrayLike) -> Array:
    """Compute a * b + c in float32, with one rounding or two, as the node's runtime does."""
    if node.has(Quirk.FUSES_MULTIPLY_ADD):
        return fma(a, b, c)
    return np.asarray(np.asarray(a, np.float32) * np.asarray(b, np.float32) + np.asarray(c, np.float32))
