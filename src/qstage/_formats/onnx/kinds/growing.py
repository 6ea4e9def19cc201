"""The operators that make a tensor larger: Concat, Pad and Resize."""

from collections.abc import Collection

import numpy as np

from ...._base.errors import NotComputedError, ValidationError
from ...._graph import limits
from ...._graph.node import Operation
from ...._graph.tensor import Shape
from ...._operators.concatenate import Concatenate
from ...._operators.ort_padding import PadWithCells, PadWithConstant
from ...._operators.resample import PLACES, ROUNDINGS, ResampleLinear, ResampleNearest
from ..operands import FileNode, Kind, Shaped
from .elementwise import one_number
from .moves import distinct_axes

_FIRST_OPSET_WITH_RESIZE_MODES = 11


def _choice(node: FileNode, name: str, default: str, offered: Collection[str]) -> str:
    chosen = node.text(name, default)
    if chosen not in offered:
        node.refuse(f"its {name} is {chosen[:80]!r}; it must be one of: {', '.join(offered)}")
    return chosen


def _pad(node: FileNode) -> Operation:
    x, pads, rank = node.x, node.integers("pads"), len(node.x.shape)
    axes = distinct_axes(node.integers("axes", range(rank)), rank)
    if len(pads) != 2 * len(axes):
        raise ValidationError(f"its pads are {pads}; they must be two sizes for each of {len(axes)} axes")
    given = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
    paddings = node.permuted([given.get(axis, (0, 0)) for axis in range(rank)])
    sides = list(zip(x.shape, paddings, strict=True))
    mode = _choice(node, "mode", "constant", ("constant", "reflect", "edge"))
    if min(pads, default=0) < 0:
        node.refuse(f"its pads are {pads}; use Slice in place of the negative ones")
    if mode == "reflect" and any(max(padding) >= size for size, padding in sides):
        node.refuse(f"its pads are {pads}; to reflect, each must be smaller than its axis")
    if node.refusal:
        return Shaped((tuple(size + sum(padding) for size, padding in sides),))
    if mode != "constant":
        return PadWithCells(paddings, reflects=mode == "reflect")
    value = node.array("value")
    if value is not None and value.dtype != x.dtype and (x.dtype.kind, value.dtype.kind) != ("f", "f"):
        raise ValidationError(f"its input is {x.type_name}, but the value that it fills with is not")
    return PadWithConstant(paddings, value=one_number(node, "value", 0))


def _shape_and_ratios(node: FileNode) -> tuple[Shape, tuple[float, ...]]:
    """Work out in float32 whichever of the two is not given."""
    before = np.array(node.x.shape, np.float32)
    if sizes := node.integers("sizes", ()):
        shape = node.permuted(sizes)
        return shape, tuple((np.array(shape, np.float32) / before).tolist())
    scales = node.array("scales")
    if scales is None or scales.dtype != np.float32 or scales.shape != before.shape:
        raise ValidationError(f"it must have `sizes` or `scales`, with a number for each of {before.size} axes")
    if not ((scales > 0) & (scales <= limits.RESIZED_SIDE)).all():
        raise ValidationError(
            f"its scales are {scales.tolist()}; they must be above 0, and at most {limits.RESIZED_SIDE:,}"
        )
    ratios = node.permuted(scales.tolist())
    return tuple(map(int, np.array(ratios, np.float32) * before)), ratios


def _resize(node: FileNode) -> Operation:
    if node.opset < _FIRST_OPSET_WITH_RESIZE_MODES:
        raise NotComputedError(f"it is of opset {node.opset}; convert the model to opset 11 or later")
    if "axes" in node.attributes or node.text("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise NotComputedError("it has axes or keeps the aspect ratio; give it a size or a scale for every axis")
    shape, ratios = _shape_and_ratios(node)
    places = _choice(node, "coordinate_transformation_mode", "half_pixel", PLACES)
    if node.integer("antialias", 0):
        node.refuse("it is antialiased, which qstage does not compute")
    if _choice(node, "mode", "nearest", ("nearest", "linear")) == "nearest":
        return ResampleNearest(shape, ratios, places, _choice(node, "nearest_mode", "round_prefer_floor", ROUNDINGS))
    if len(shape) != 4 or (ratios[node.axis(0)], ratios[node.axis(1)]) != (1, 1):
        node.refuse("a linear one must work on the last two of four axes")
        return Shaped((shape,))
    return ResampleLinear(shape, ratios, places, (node.axis(2), node.axis(3)))


KINDS = {
    "Concat": Kind(lambda node: Concatenate(node.axis(node.integer("axis")), rescales=False), "x*"),
    "QLinearConcat": Kind(lambda node: Concatenate(node.axis(node.integer("axis"))), "= x#*"),
    "Pad": Kind(_pad, "x @pads? @value? @axes?"),
    "Resize": Kind(_resize, "x @roi? @scales? @sizes?"),
}
