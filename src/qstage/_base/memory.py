"""Addresses, strides, and the checks that make an array safe to write."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._native import ffi
from .errors import ValidationError
from .values import Array

# Deciding whether two strided arrays meet is NP-hard; this much work takes milliseconds.
_MAX_WORK = 1_000_000

BYTES = ffi.typeof("char[]")  # ffi.from_buffer is quicker when it need not look the type up


def check_addressable(name: str, size: int) -> None:
    """Rejects a size that could overflow in the C code.

    The C code adds and doubles sizes in ptrdiff_t, which has 32 bits on some machines.
    """
    if size > sys.maxsize // 2:
        raise ValidationError(f"{name} is {size:,}; on this machine it must be at most {sys.maxsize // 2:,}")


def address(array: Array) -> Any:
    """Returns a pointer to the first element. The pointer does not keep the array alive."""
    start = ffi.from_buffer(BYTES, array) if array.flags.c_contiguous else array.ctypes.data  # which is slower
    return ffi.cast("void *", start)


def owner(array: Array) -> Array:
    """Returns the last array in the chain of bases of `array`. Only a `resize` of that array can free the memory."""
    link: object = array
    while link is not None:
        if isinstance(link, np.ndarray):
            array = link
        link = link.obj if isinstance(link, memoryview) else getattr(link, "base", None)
    return array


def merge_axes(axes: Iterable[tuple[int, ...]], fewest: int) -> list[list[int]]:
    """Merges neighbouring axes that can be traversed as one axis.

    Each axis is (size, *steps), and the innermost comes first. Axes of size 1 are dropped. If fewer than `fewest` axes
    remain, outer axes of size 1 are added, each with two steps.
    """
    merged: list[list[int]] = []
    for size, *steps in axes:
        if merged and steps == [merged[-1][0] * step for step in merged[-1][1:]]:
            merged[-1][0] *= size
        elif size != 1:
            merged.append([size, *steps])
    return merged + [[1, 1, 1]] * (fewest - len(merged))


def _may_overlap(a: Array, b: Array) -> bool:
    return bool(np.may_share_memory(a, b, _MAX_WORK))  # type: ignore[arg-type, call-arg, unused-ignore]


def _overlaps_itself(array: Array) -> bool:
    # If two indices meet, they still do when shifted so that the first axis on which they differ has a 0.
    while array.ndim and array.size:
        if _may_overlap(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False


def check_writable(out: Array, **inputs: object) -> None:
    flags = out.flags
    if not flags.forc and _overlaps_itself(np.asarray(out)):
        raise ValidationError(f"out overlaps itself (strides {out.strides}); each element must have its own memory")
    if not flags.writeable:
        raise ValidationError("out is read-only; it must be writable")
    if not flags.aligned:
        raise ValidationError(f"out is unaligned; it must be aligned for {out.dtype}")
    for name, array in inputs.items():
        if isinstance(array, np.ndarray) and _may_overlap(out, array):
            raise ValidationError(f"out overlaps {name}; they must not share memory")
