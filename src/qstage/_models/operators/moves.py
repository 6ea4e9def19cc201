"""Operators that only move values."""

import numpy as np

from ..._base.errors import ValidationError
from ..._base.values import Array
from .. import limits
from ..graph import Node, NotComputedError, Tensor
from ..steps import Step, all_bytes, copy_step, fill_step, make_step, table_step
from .target import Target, axis_of, check_same_type, constant_integers


def reshape(node: Node, _: Target) -> list[Step]:
    """SQUEEZE too. The output's own shape says all."""
    x, _shape, y = node.operands(1, 1)
    if x.size != y.size:
        raise ValidationError(f"it takes {x.shape} to {y.shape}; their sizes must be equal")
    return [copy_step(x, y)]


def transpose(node: Node, _: Target) -> list[Step]:
    x, permutation, y = node.operands(2)
    if permutation.type_name == "int64":
        raise NotComputedError("its permutation is int64, which the runtimes misread; it must be int32")
    order = [axis_of(axis, len(x.shape)) for axis in constant_integers("axes", permutation, limits.RANK)]
    if sorted(order) != list(range(len(x.shape))):
        raise ValidationError(f"its axes are {order}; they must name each of {len(x.shape)} once")
    y.check_shape(tuple(x.shape[axis] for axis in order))
    return [copy_step(x, y, lambda array: array.transpose(order), np.asarray)]


def paddings_of(node: Node) -> list[tuple[int, int]]:
    """Before and after each axis."""
    x, paddings, _ = node.operands(2)
    flat = constant_integers("paddings", paddings, 2 * limits.RANK)
    if len(flat) != 2 * len(x.shape) or min(flat, default=0) < 0:
        raise ValidationError(f"its paddings are {flat}; they must be two sizes for each of {len(x.shape)} axes")
    return list(zip(flat[::2], flat[1::2], strict=True))


def pad(node: Node, _: Target) -> list[Step]:
    x, _paddings, y = node.operands(2)
    y.check_quantized()
    pairs = list(zip(paddings_of(node), x.shape, strict=True))
    y.check_shape(tuple(before + size + after for (before, after), size in pairs))
    inside = tuple(slice(before, before + size) for (before, _after), size in pairs)
    return [fill_step(y, y.zero_point), copy_step(x, y, np.asarray, lambda array: array[inside] if inside else array)]


def _rescaled(x: Tensor, y: Tensor) -> Array:
    """away(x * k - zx * k) + zy in float32, where k = sx * (1 / sy)."""
    x.check_quantized()
    y.check_quantized()
    if x.type_name != "uint8":
        raise NotComputedError("its int8 inputs and its output differ in scale or zero point")
    k = np.float32(x.scale) * (np.float32(1) / np.float32(y.scale))
    if not k < 2**20:
        raise NotComputedError(f"its tensor {x.index} has {k:.9g} times the output's scale; it must be under 2^20")
    steps = (all_bytes(x).astype(np.float32) * k + np.float32(-x.zero_point) * k).astype(np.float64)
    return np.asarray(np.clip(np.trunc(steps + np.copysign(0.5, steps)) + y.zero_point, 0, 255))


def concatenate(node: Node, _: Target) -> list[Step]:
    *parts, y = node.operands(max(len(node.inputs), 1))
    check_same_type(y, *parts)
    if node.activation is not None:
        raise NotComputedError("it has a fused activation")
    axis, start, steps = axis_of(node.options["Axis"], len(y.shape)), 0, []
    for part in parts:
        part.check_rank(len(y.shape))
        y.check_shape((*part.shape[:axis], y.shape[axis], *part.shape[axis + 1 :]))
    y.check_shape((*y.shape[:axis], sum(part.shape[axis] for part in parts), *y.shape[axis + 1 :]))
    for part in parts:
        source = part
        if (part.scale, part.zero_point) != (y.scale, y.zero_point):
            source = Tensor("", part.shape, y.type_name)
            steps.append(table_step(part, source, _rescaled(part, y)))
        place = (slice(None),) * axis + (slice(start, start + part.shape[axis]),)
        steps.append(copy_step(source, y, np.asarray, lambda array: array[place]))  # noqa: B023 (it is called at once)
        start += part.shape[axis]
    return steps


def _nearest(size: int, outputs: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    """The input index of each output: (i + offset) * ratio in float32, rounded if corners align, and else floored."""
    shorter = align_corners and outputs > 1
    ratio = np.float32(size - shorter) / np.float32(outputs - shorter)
    places = (np.arange(outputs).astype(np.float32) + np.float32(half_pixel_centers / 2)) * ratio
    return np.minimum(np.floor(places.astype(np.float64) + align_corners / 2), size - 1).astype(np.int32)


def resize(node: Node, target: Target) -> list[Step]:
    x, size, y = node.operands(2)
    x.check_rank(4)
    y.check_rank(4)
    y.check_shape((x.shape[0], *constant_integers("sizes", size, 2), x.shape[3]))
    limits.check("its output's height or width", max(y.shape[1:3]), limits.RESIZED_SIDE)
    corners, centers = node.options["AlignCorners"], node.options["HalfPixelCenters"]
    if centers and target.like == "tflite-micro@2026.09":
        raise NotComputedError(f"it has half-pixel centers, which some builds of {target.like} ignore")
    rows, columns = (_nearest(x.shape[axis], y.shape[axis], corners, centers) for axis in (1, 2))
    fields = {"rows": rows, "columns": columns, "input_height": x.shape[1], "input_width": x.shape[2]}
    fields |= {"height": y.shape[1], "width": y.shape[2], "pixel_bytes": y.shape[3] * y.dtype.itemsize}
    return [make_step("resize", fields, (x,), y, y.shape[0] * y.shape[1], 4 * y.size)]
