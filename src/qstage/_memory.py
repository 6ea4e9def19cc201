"""Addresses, and the checks that make an array safe to write."""

from typing import Any

import numpy as np

from ._errors import ValidationError
from ._native import ffi
from ._values import Array

# Deciding whether two strided arrays meet is NP-hard; this much work takes milliseconds.
_MAX_WORK = 1_000_000


def address(array: Array) -> Any:
    """A pointer to the first element. It keeps nothing alive."""
    return ffi.cast("void *", array.ctypes.data)


def _may_overlap(a: Array, b: Array) -> bool:
    return bool(np.may_share_memory(a, b, _MAX_WORK))  # type: ignore[arg-type, call-arg, unused-ignore]


def _overlaps_itself(array: Array) -> bool:
    # If two indices meet, they still do when shifted so that the first axis on which they differ has a 0.
    while array.ndim and array.size:
        if _may_overlap(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False


def check_output_matches(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if out.dtype != dtype:
        raise ValidationError(f"out has dtype {out.dtype}; it must be {dtype}")
    if out.shape != shape:
        raise ValidationError(f"out has shape {out.shape}; it must be {shape}")


def check_writable(out: Array, **inputs: object) -> None:
    flags = out.flags
    if not flags.forc and _overlaps_itself(np.asarray(out)):
        raise ValidationError(f"out overlaps itself (strides {out.strides}); its elements must be distinct")
    if not flags.writeable:
        raise ValidationError("out is read-only; it must be writable")
    if not flags.aligned:
        raise ValidationError(f"out is unaligned; it must be aligned for {out.dtype}")
    for name, array in inputs.items():
        if isinstance(array, np.ndarray) and _may_overlap(out, array):
            raise ValidationError(f"out overlaps {name}; it must be separate memory")
