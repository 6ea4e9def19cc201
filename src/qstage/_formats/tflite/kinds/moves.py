"""The operators that move or pick values."""

from typing import Any

from ...._base.errors import NotComputedError, ValidationError
from ...._operators import folding, moves, resize
from ..operands import FileNode, Kind


def _transpose(node: FileNode) -> tuple[Any, ...]:
    if node.operands["permutation"].type_name == "int64":
        raise NotComputedError("its permutation is int64, which the runtimes misread; it must be int32")
    return (tuple(map(node.x.axis, node.integers("permutation"))),)


def _pad(node: FileNode) -> tuple[Any, ...]:
    sizes = node.integers("paddings")
    if len(sizes) % 2:
        raise ValidationError(f"its paddings are {sizes}; they must be two sizes for each axis")
    return (tuple(zip(sizes[::2], sizes[1::2], strict=True)),)


def _concatenate(node: FileNode) -> tuple[Any, ...]:
    if node.activation is not None:
        raise NotComputedError(f"it has the fused activation {node.activation}; it must have none")
    return (node.options.Axis(),)


def _resize(node: FileNode) -> tuple[Any, ...]:
    size = node.integers("size", 2)
    if len(size) != 2:
        raise ValidationError(f"its size is {size}; it must be a height and a width")
    return size, bool(node.options.AlignCorners()), bool(node.options.HalfPixelCenters())


def _output_shape(node: FileNode) -> tuple[Any, ...]:
    return (node.outputs[0].shape,)


KINDS = {
    "RESHAPE": Kind(moves.Reshape, "x @shape?", None, _output_shape),
    "SQUEEZE": Kind(moves.Reshape, "x @shape?", None, _output_shape),
    "TRANSPOSE": Kind(moves.Transpose, "x @permutation", None, _transpose),
    "PAD": Kind(moves.Pad, "x @paddings", None, _pad),
    "CONCATENATION": Kind(moves.Concatenate, "x*", "ConcatenationOptions", _concatenate),
    "RESIZE_NEAREST_NEIGHBOR": Kind(resize.ResizeNearest, "x @size", "ResizeNearestNeighborOptions", _resize),
    "SHAPE": Kind(folding.ShapeOf),
}
