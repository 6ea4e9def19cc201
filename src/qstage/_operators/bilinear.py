"""RESIZE_BILINEAR."""

from dataclasses import dataclass

import numpy as np

from .._base.errors import NotComputedError
from .._base.values import Array
from .._native import lib
from .._program.picking import Neighbours, bilinear_step
from .._program.steps import Step
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO, XNNPACK_ARM64, XNNPACK_X86
from .bound import BoundNode
from .delegated_moves import delegates_if_plain
from .fixed_point import up
from .float_math import multiply_add
from .registry import arithmetic
from .resize import Resize

_ONE = 2**10  # one pixel, in the integer arithmetic
_XNNPACK_BITS = 11  # of a weight


@dataclass(frozen=True)
class ResizeBilinear(Resize):
    pass


def _spans(node: BoundNode[ResizeBilinear], axis: int) -> tuple[int, int]:
    """Give the lengths of the input and of the output, whose ratio is the distance between two outputs."""
    if node.op.align_corners and node.op.half_pixel_centers:
        raise NotComputedError("it has both aligned corners and half-pixel centers; it may have only one")
    size, outputs = node.input.shape[axis], node.output.shape[axis]
    gap = 1 if node.op.align_corners and outputs > 1 else 0
    return size - gap, outputs - gap


def _neighbours(places: Array, size: int) -> tuple[Array, Array]:
    """Round each place down and up, to indices of the input."""
    lower = np.maximum(np.floor(places).astype(np.int64), 0)
    upper = np.minimum(np.ceil(places).astype(np.int64), size - 1)
    if lower[-1] >= size:
        raise NotComputedError(
            f"it resizes {size} pixels to {len(places)}; the runtimes round that ratio up so far that they read "
            f"pixel {lower[-1]}, and the last is {size - 1}"
        )
    return lower, upper


def _in_float(node: BoundNode[ResizeBilinear], axis: int) -> Neighbours:
    """Place output i at (i + offset) * ratio - offset in float32. The offset is 1/2 for half-pixel centers, else 0."""
    span, steps = _spans(node, axis)
    offset = np.float32(0.5 if node.op.half_pixel_centers else 0)
    ratio = np.float32(span) / np.float32(steps)
    places = (np.arange(node.output.shape[axis]).astype(np.float32) + offset) * ratio - offset
    lower, upper = _neighbours(places, node.input.shape[axis])
    return Neighbours(lower, upper, places - lower.astype(np.float32))


def _in_integers(node: BoundNode[ResizeBilinear], axis: int) -> Neighbours:
    """Place the outputs by the same formula, with the ratio rounded to a multiple of 2^-10."""
    span, steps = _spans(node, axis)
    if span >= 2**20:
        raise NotComputedError(f"it resizes {span} pixels; they must be under 2^20, or the runtimes may overflow")
    ratio = (_ONE * span + steps // 2) // steps
    first = ratio // 2 - _ONE // 2 if node.op.half_pixel_centers else 0
    places = first + np.arange(node.output.shape[axis], dtype=np.int64) * ratio
    lower, upper = _neighbours(places / _ONE, node.input.shape[axis])
    # At an edge both neighbours are one pixel, and any fraction gives the same sum.
    return Neighbours(lower, upper, np.where(lower == upper, 0, places - _ONE * lower).astype(np.int32))


def _weighted_sum(x: Array, rows: Neighbours, columns: Neighbours, one: int) -> Array:
    """Add up (pixel * its row's weight) * its column's weight: top left, bottom left, top right, bottom right."""
    down, across = rows.fractions[:, None, None], columns.fractions[:, None]
    terms = (
        x[:, row][:, :, column] * row_weight * column_weight
        for column, column_weight in ((columns.lower, one - across), (columns.upper, across))
        for row, row_weight in ((rows.lower, one - down), (rows.upper, down))
    )
    return np.asarray(sum(terms))


def _float_steps(node: BoundNode[ResizeBilinear]) -> list[Step]:
    return [bilinear_step(node.input, node.output, lib.QS_BLEND_IN_FLOAT, _in_float(node, 1), _in_float(node, 2))]


@arithmetic(ResizeBilinear, {LITERT_REF: "uint8"}, _float_steps)
def bilinear_in_float(node: BoundNode[ResizeBilinear], x: Array) -> Array:
    """Give floor(sum + 1/2), all in float32."""
    total = _weighted_sum(x.astype(np.float32), _in_float(node, 1), _in_float(node, 2), 1)
    return np.asarray(np.floor(total + np.float32(0.5)), x.dtype)


def _integer_steps(node: BoundNode[ResizeBilinear]) -> list[Step]:
    return [bilinear_step(node.input, node.output, lib.QS_BLEND_10_BITS, _in_integers(node, 1), _in_integers(node, 2))]


@arithmetic(ResizeBilinear, {MICRO: "int8", LITERT_REF: "int8 int16", BUILTIN: "int8 int16"}, _integer_steps)
def bilinear_in_integers(node: BoundNode[ResizeBilinear], x: Array) -> Array:
    """Give sum / 2^20, with ties rounded away from zero."""
    total = _weighted_sum(x.astype(np.int64), _in_integers(node, 1), _in_integers(node, 2), _ONE)
    return np.asarray(np.sign(total) * ((np.abs(total) + _ONE**2 // 2) // _ONE**2), x.dtype)


def _in_xnnpack(node: BoundNode[ResizeBilinear], axis: int) -> Neighbours:
    """Place output i at i * ratio + first in float32, within the input. Round each fraction to a multiple of 2^-11."""
    span, steps = _spans(node, axis)
    ratio, last = np.float32(span) / np.float32(steps), node.input.shape[axis] - 1
    if last >= 2**24:
        raise NotComputedError(f"it resizes {last + 1} pixels; they must be at most 2^24, which float32 can count")
    first = multiply_add(node, 0.5, ratio, -0.5) if node.op.half_pixel_centers else 0
    places = np.clip(multiply_add(node, np.arange(node.output.shape[axis]), ratio, first), 0, last).astype(np.float64)
    lower = places.astype(np.int64)
    fractions = np.rint((places - lower) * 2**_XNNPACK_BITS).astype(np.int32)
    return Neighbours(lower, np.minimum(lower + 1, last), fractions)


def _xnnpack_steps(node: BoundNode[ResizeBilinear]) -> list[Step]:
    return [bilinear_step(node.input, node.output, lib.QS_BLEND_11_BITS, _in_xnnpack(node, 1), _in_xnnpack(node, 2))]


@arithmetic(
    ResizeBilinear, dict.fromkeys([XNNPACK_X86, XNNPACK_ARM64], "int8 uint8"), _xnnpack_steps, when=delegates_if_plain
)
def bilinear_with_11_bit_weights(node: BoundNode[ResizeBilinear], x: Array) -> Array:
    """Give sum / 2^22, with ties rounded up."""
    total = _weighted_sum(x.astype(np.int64), _in_xnnpack(node, 1), _in_xnnpack(node, 2), 2**_XNNPACK_BITS)
    return np.asarray(up(total, 2 * _XNNPACK_BITS), x.dtype)
