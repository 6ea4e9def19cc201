"""Chooses the order in which the C driver visits a tensor's elements."""

from itertools import takewhile
from math import prod
from typing import Any

from .._base.memory import merge_axes
from .._base.values import Array
from .._native import ffi

_WIDEST_TILED_ROW = 2**16  # a part of a job still holds enough such rows to transpose


def _merged(acc: Array, out: Array, order: list[int], fewest: int) -> list[list[int]]:
    steps = ((acc.shape[axis], acc.strides[axis] // acc.itemsize, out.strides[axis] // out.itemsize) for axis in order)
    return merge_axes(steps, fewest)


def _innermost(acc: Array, out: Array, order: list[int]) -> list[int]:
    """Returns the longest prefix of `order` whose axes can be merged into one axis."""
    return [order[end] for end in range(len(order)) if len(_merged(acc, out, order[: end + 1], 1)) == 1]


def _order(acc: Array, out: Array) -> list[int]:
    """Returns the axes in the memory order of `out`, innermost first.

    If `acc` has a different innermost axis, the innermost axes of both arrays come first. The driver then transposes
    them one rectangle at a time.
    """
    long_axes = [axis for axis in range(acc.ndim) if acc.shape[axis] != 1]
    of_out = sorted(long_axes, key=lambda axis: abs(out.strides[axis]))
    of_acc = sorted((axis for axis in of_out if acc.strides[axis]), key=lambda axis: abs(acc.strides[axis]))
    if not of_acc or of_acc[0] == of_out[0]:
        return of_out
    first, second = _innermost(acc, out, of_acc), _innermost(acc, out, of_out)
    if prod(acc.shape[axis] for axis in first) > _WIDEST_TILED_ROW:
        first, second = second, first  # otherwise the outputs are transposed, which are fewer bytes
    return list(dict.fromkeys(first + second + of_out))


def walk(acc: Array, out: Array, channel_axis: int) -> dict[str, Any]:
    """Returns the fields of a qs_job that describe the order of the elements."""
    order = _order(acc, out)
    axes = _merged(acc, out, order, 2)
    channels = acc.shape[channel_axis] if acc.ndim else 1
    repeat = prod(acc.shape[axis] for axis in takewhile(channel_axis.__ne__, order))
    return {"axes": ffi.new("qs_axis[]", axes), "rank": len(axes), "channels": channels, "repeat": repeat}
