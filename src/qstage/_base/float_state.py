"""Protects NumPy's float arithmetic from the caller's floating-point settings."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._native import lib


@contextmanager
def round_to_nearest() -> Iterator[None]:
    """Switches to the IEEE 754 defaults, and restores the caller's settings afterwards.

    Ties round to even, subnormal numbers are kept, and overflow and underflow give no warning.
    """
    saved = lib.qs_round_to_nearest()
    try:
        with np.errstate(over="ignore", under="ignore"):
            yield
    finally:
        lib.qs_restore_rounding(saved)
