"""The operators that move or pick values."""

from typing import Any

from ...._base import values
from ...._base.errors import NotComputedError, ValidationError
from ...._graph import limits
from ...._operators import arg_max, bilinear, blocks, concatenate, folding, gather, moves, parts, resize, slices
from ..operands import FileNode, Kind

_INDEX_TYPES = {2: "int32", 4: "int64"}  # by their numbers in the schema


def _transpose(node: FileNode) -> tuple[Any, ...]:
    if node.operands["permutation"].type_name == "int64":
        raise NotComputedError("its permutation is int64, which the runtimes misread; it must be int32")
    return tuple(map(node.x.axis, node.integers("permutation"))), node.are_plain("permutation")


def _int32s(node: FileNode, name: str) -> tuple[int, ...]:
    if node.operands[name].type_name == "int64":
        raise NotComputedError(f"its operand `{name}` is int64, which the runtimes refuse or misread; it must be int32")
    return node.integers(name)


def _axis(node: FileNode) -> int:
    axes = node.integers("axis", 1)
    if not axes:
        raise ValidationError("its operand `axis` is empty; it must be one integer")
    return axes[0]


def _new_axis(node: FileNode, axis: int) -> int:
    """Count an axis from the first, in an output that has one more than the input."""
    rank = len(node.x.shape) + 1
    return values.integer("its axis", axis, -rank, rank - 1) % rank


def _count(name: str, stated: int, actual: int) -> int:
    if stated != actual:
        raise ValidationError(f"its options give it {stated} {name}; they must give the {actual} that it has")
    return actual


def _pairs(sizes: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
    if len(sizes) % 2:
        raise ValidationError(f"its paddings are {sizes}; they must be two sizes for each axis")
    return tuple(zip(sizes[::2], sizes[1::2], strict=True))


def _pad(node: FileNode) -> tuple[Any, ...]:
    return _pairs(node.integers("paddings")), node.are_plain("paddings")


def _blocks(node: FileNode) -> tuple[Any, ...]:
    return _int32s(node, "block"), _pairs(_int32s(node, "margins"))


def _strided_slice(node: FileNode) -> tuple[Any, ...]:
    options = node.options
    bounds = [_int32s(node, name) for name in ("begin", "end", "strides")]
    masks = options.BeginMask(), options.EndMask(), options.EllipsisMask(), options.NewAxisMask()
    return *bounds, *masks, options.ShrinkAxisMask(), bool(options.Offset()), node.are_plain("begin", "end", "strides")


def _slice(node: FileNode) -> tuple[Any, ...]:
    begin, size = (node.operands[name].type_name for name in ("begin", "size"))
    if begin != size:
        raise NotComputedError(f"its begin is {begin} and its size is {size}; they must have the same type")
    return node.integers("begin"), node.integers("size"), node.are_plain("begin", "size", types=("int32", "int64"))


def _split(node: FileNode) -> tuple[Any, ...]:
    return _axis(node), _count("outputs", node.options.NumSplits(), len(node.outputs)), node.are_plain("axis")


def _split_by_sizes(node: FileNode) -> tuple[Any, ...]:
    _count("outputs", node.options.NumSplits(), len(node.outputs))
    return _axis(node), node.integers("sizes", limits.OPERANDS)


def _unpack(node: FileNode) -> tuple[Any, ...]:
    return node.options.Axis(), _count("outputs", node.options.Num(), len(node.outputs))


def _pack(node: FileNode) -> tuple[Any, ...]:
    _count("inputs", node.options.ValuesCount(), len(node.operands))
    return (_new_axis(node, node.options.Axis()),)


def _expand_dims(node: FileNode) -> tuple[Any, ...]:
    return (_new_axis(node, _axis(node)),)


def _gather(node: FileNode) -> tuple[Any, ...]:
    batch_axes = node.options.BatchDims()
    if batch_axes < 0:
        batch_axes += len(node.operands["indices"].shape)
    return node.x.axis(node.options.Axis()), batch_axes


def _concatenate(node: FileNode) -> tuple[Any, ...]:
    if node.activation is not None:
        raise NotComputedError(f"it has the fused activation {node.activation}; it must have none")
    return (node.options.Axis(),)


def _resize(node: FileNode) -> tuple[Any, ...]:
    size = node.integers("size", 2)
    if len(size) != 2:
        raise ValidationError(f"its size is {size}; it must be a height and a width")
    return size, bool(node.options.AlignCorners()), bool(node.options.HalfPixelCenters()), node.are_plain("size")


def _arg_max(node: FileNode) -> tuple[Any, ...]:
    code, y = node.options.OutputType(), node.outputs[0]
    if y.type_name != _INDEX_TYPES.get(code):
        raise ValidationError(f"its output is {y.type_name}, but its options name type {code}; they must agree")
    return (node.x.axis(_axis(node)),)


def _reshape(node: FileNode) -> tuple[Any, ...]:
    """The delegate takes the shape [-1] for an old way to write a scalar, and leaves it to the built-in kernel."""
    shape = node.outputs[0].shape
    if "shape" not in node.operands:
        return shape, not (node.options.NewShapeLength() == 1 and node.options.NewShape(0) == -1)
    return shape, node.are_plain("shape") and not (node.operands["shape"].size == 1 and node.integers("shape") == (-1,))


def _squeeze(node: FileNode) -> tuple[Any, ...]:
    return node.outputs[0].shape, False  # XNNPACK never gets it


KINDS = {
    "RESHAPE": Kind(moves.Reshape, "x @shape?", "ReshapeOptions", _reshape),
    "SQUEEZE": Kind(moves.Reshape, "x @shape?", None, _squeeze),
    "TRANSPOSE": Kind(moves.Transpose, "x @permutation", None, _transpose),
    "PAD": Kind(moves.Pad, "x @paddings", None, _pad),
    "PADV2": Kind(moves.PadWithValue, "x @paddings value?", None, _pad),
    "EXPAND_DIMS": Kind(moves.ExpandDims, "x @axis", None, _expand_dims),
    "STRIDED_SLICE": Kind(slices.StridedSlice, "x @begin @end @strides", "StridedSliceOptions", _strided_slice),
    "SLICE": Kind(slices.Slice, "x @begin @size", None, _slice),
    "SPLIT": Kind(parts.Split, "@axis x", "SplitOptions", _split),
    "SPLIT_V": Kind(parts.SplitBySizes, "x @sizes @axis", "SplitVOptions", _split_by_sizes),
    "UNPACK": Kind(parts.Unpack, "x", "UnpackOptions", _unpack),
    "PACK": Kind(parts.Pack, "x*", "PackOptions", _pack),
    "GATHER": Kind(gather.Gather, "x indices", "GatherOptions", _gather),
    "SPACE_TO_BATCH_ND": Kind(blocks.SpaceToBatch, "x @block @margins", None, _blocks),
    "BATCH_TO_SPACE_ND": Kind(blocks.BatchToSpace, "x @block @margins", None, _blocks),
    "CONCATENATION": Kind(concatenate.Concatenate, "x*", "ConcatenationOptions", _concatenate),
    "RESIZE_NEAREST_NEIGHBOR": Kind(resize.ResizeNearest, "x @size", "ResizeNearestNeighborOptions", _resize),
    "RESIZE_BILINEAR": Kind(bilinear.ResizeBilinear, "x @size", "ResizeBilinearOptions", _resize),
    "ARG_MAX": Kind(arg_max.ArgMax, "x @axis", "ArgMaxOptions", _arg_max),
    "SHAPE": Kind(folding.ShapeOf),
}
