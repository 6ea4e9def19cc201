"""Runs many binary searches at once, one for each element of an array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .values import Array


def first_true(test: Callable[[Array], Any], low: Array, high: Array) -> Array:
    """Find the smallest x in (low, high] for which `test(x)` is true, or `high` if there is none.

    The test must be false up to some x, and true from there on.
    """
    for _ in range(int((high - low).max(initial=0)).bit_length()):
        middle = (low + high + 1) >> 1
        passed = test(middle)
        low, high = np.where(passed, low, middle), np.where(passed, middle, high)
    return high
