"""The operators that only move values."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ...._base.errors import ValidationError
from ...._graph import limits
from ...._graph.tensor import Shape
from ...._operators.gather import Gather
from ...._operators.moves import Reshape, Transpose
from ...._operators.parts import SplitBySizes
from ...._operators.slices import StridedSlice
from ..operands import FileNode, Kind, Layout


def _reshape(node: FileNode) -> Reshape:
    """A size of 0 keeps the input's, and -1 takes what the others leave."""
    given, old = node.integers("shape", most=limits.RANK), node.x.shape
    keeps = not node.integer("allowzero", 0)
    sizes = [old[axis] if size == 0 and keeps and axis < len(old) else size for axis, size in enumerate(given)]
    if sizes.count(-1) == 1 and 0 not in sizes:
        sizes[sizes.index(-1)] = node.x.size // -prod(sizes)
    if min(sizes, default=0) < 0 or prod(filter(None, sizes)) > limits.FILE_BYTES:
        raise ValidationError(f"it reshapes {old} to {given}, which is no shape")
    return Reshape(tuple(sizes))


def distinct_axes(axes: Sequence[int], rank: int) -> Shape:
    """Count each axis from the first."""
    if not all(-rank <= axis < rank for axis in axes) or len({axis % rank for axis in axes}) < len(axes):
        raise ValidationError(f"its axes are {tuple(axes)}; they must be different ones among {rank}")
    return tuple(axis % rank for axis in axes)


def _squeeze(node: FileNode) -> Reshape:
    shape = node.x.shape
    axes = distinct_axes(node.integers("axes", [axis for axis, size in enumerate(shape) if size == 1]), len(shape))
    return Reshape(tuple(size for axis, size in enumerate(shape) if axis not in axes))


def _unsqueeze(node: FileNode) -> Reshape:
    given, sizes = node.integers("axes"), iter(node.x.shape)
    rank = len(node.x.shape) + len(given)
    axes = distinct_axes(given, rank)
    return Reshape(tuple(1 if axis in axes else next(sizes) for axis in range(rank)))


def _flatten(node: FileNode) -> Reshape:
    shape, axis = node.x.shape, node.integer("axis", 1)
    axis = axis if axis == len(shape) else node.x.axis(axis)
    return Reshape((prod(shape[:axis]), prod(shape[axis:])))


def _transpose(node: FileNode) -> Transpose:
    return Transpose(node.integers("perm", range(len(node.x.shape))[::-1]))


def _range(size: int, start: int, end: int, step: int) -> range:
    """Clamp as ONNX does. Unlike Python, a backward slice that starts before the axis takes its first value."""
    start, end = (bound + size if bound < 0 else bound for bound in (start, end))
    if step > 0:
        return range(min(max(start, 0), size), min(max(end, 0), size), min(step, size + 1))
    return range(min(max(start, 0), size - 1), min(max(end, -1), size - 1), max(step, -size - 1))


def _slice(node: FileNode) -> StridedSlice:
    shape, starts, ends = node.x.shape, node.integers("starts"), node.integers("ends")
    axes = distinct_axes(node.integers("axes", range(len(starts))), len(shape))
    steps = node.integers("steps", [1] * len(starts))
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
        raise ValidationError("its starts, ends, axes and steps must be equally long, with no step 0")
    taken = [range(size) for size in shape]
    for axis, start, end, step in zip(map(node.axis, axes), starts, ends, steps, strict=True):
        if step < 0 and end in (2**31 - 1, 2**63 - 1):  # ONNX Runtime takes these for "to the end", either way
            end = -shape[axis] - 1
        taken[axis] = _range(shape[axis], start, end, step)
    to_the_start = sum(1 << axis for axis, part in enumerate(taken) if part.stop < 0)
    begin, stop, strides = (tuple(getattr(part, name) for part in taken) for name in ("start", "stop", "step"))
    return StridedSlice(begin, stop, strides, 0, to_the_start, 0, 0, 0, offset=False)


def _split(node: FileNode) -> SplitBySizes:
    """With no sizes the parts are equal, except that the last may be shorter."""
    axis, count = node.axis(node.integer("axis", 0)), node.output_count
    size = -(-node.x.shape[axis] // count)
    return SplitBySizes(axis, node.integers("split", [*[size] * (count - 1), -1], most=limits.OPERANDS))


def _gather(node: FileNode) -> Gather:
    axis, indices = node.x.axis(node.integer("axis", 0)), node.operands["indices"]
    if indices.type_name not in ("int32", "int64"):
        raise ValidationError(f"its indices are {indices.type_name}; they must be int32 or int64")
    if indices.data is not None:
        from_first = np.where(indices.values < 0, indices.values + node.x.shape[axis], indices.values)
        node.operands["indices"] = node.with_values(indices, from_first.astype(indices.dtype))
    return Gather(axis, batch_axes=0)


KINDS = {
    "Identity": Kind(lambda node: Reshape(node.x.shape)),
    "Reshape": Kind(_reshape, "x @shape", Layout.FILE),
    "Squeeze": Kind(_squeeze, "x @axes?", Layout.FILE),
    "Unsqueeze": Kind(_unsqueeze, "x @axes?", Layout.FILE),
    "Flatten": Kind(_flatten, "x", Layout.FILE),
    "Transpose": Kind(_transpose, "x", Layout.FILE),
    "Gather": Kind(_gather, "x indices", Layout.FILE),
    "Slice": Kind(_slice, "x @starts @ends @axes? @steps?"),
    "Split": Kind(_split, "x @split?"),
}
