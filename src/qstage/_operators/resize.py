"""RESIZE_NEAREST_NEIGHBOR."""

from dataclasses import dataclass

import numpy as np

from .._base.errors import NotComputedError
from .._base.values import Array
from .._graph import limits
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._program.steps import Step, resize_step
from .._runtimes.runtime import BUILTIN, Quirk
from .bound import BoundNode
from .moves import INTEGERS
from .registry import arithmetic


@dataclass(frozen=True)
class Resize(Operation):
    size: tuple[int, ...]  # the output's height and width
    align_corners: bool
    half_pixel_centers: bool
    plain_operands: bool = True

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [x] = inputs
        x.check_rank(4)
        limits.check("its output's height or width", max(self.size), limits.RESIZED_SIDE)
        return [(x.shape[0], *self.size, x.shape[3])]


@dataclass(frozen=True)
class ResizeNearest(Resize):
    pass


def _nearest_in_fixed_point(node: BoundNode[ResizeNearest], axis: int) -> Array:
    """Give each output's input index: (i * ratio) >> 16, where the ratio is floor(inputs * 2^16 / outputs) + 1."""
    size, outputs = node.input.shape[axis], node.output.shape[axis]
    if size >= 2**14:
        raise NotComputedError(f"it resizes {size} pixels; they must be under 2^14, or the runtime may overflow")
    ratio = (size << 16) // outputs + 1
    return np.asarray(np.minimum(np.arange(outputs, dtype=np.int64) * ratio >> 16, size - 1))


def _has_no_options(node: BoundNode[ResizeNearest]) -> bool:
    return not (node.op.align_corners or node.op.half_pixel_centers)


def _fixed_point_steps(node: BoundNode[ResizeNearest]) -> list[Step]:
    return [resize_step(node.input, node.output, _nearest_in_fixed_point(node, 1), _nearest_in_fixed_point(node, 2))]


@arithmetic(ResizeNearest, {BUILTIN: "int8 uint8"}, _fixed_point_steps, when=_has_no_options)
def nearest_in_fixed_point(node: BoundNode[ResizeNearest], x: Array) -> Array:
    return x[:, _nearest_in_fixed_point(node, 1)][:, :, _nearest_in_fixed_point(node, 2)]


def _nearest(node: BoundNode[ResizeNearest], axis: int) -> Array:
    """Give each output's input index: (i + offset) * ratio in float32, rounded if corners align, and else floored."""
    op, size, outputs = node.op, node.input.shape[axis], node.output.shape[axis]
    if op.half_pixel_centers and node.has(Quirk.SOME_BUILDS_IGNORE_HALF_PIXELS):
        raise NotComputedError(f"it has half-pixel centers, which some builds of {node.target.like} ignore")
    gap = 1 if op.align_corners and outputs > 1 else 0
    ratio = np.float32(size - gap) / np.float32(outputs - gap)
    places = (np.arange(outputs).astype(np.float32) + np.float32(0.5 if op.half_pixel_centers else 0)) * ratio
    indices = np.floor(places.astype(np.float64) + (0.5 if op.align_corners else 0))
    return np.asarray(np.minimum(indices, size - 1).astype(np.int32))


def _nearest_steps(node: BoundNode[ResizeNearest]) -> list[Step]:
    return [resize_step(node.input, node.output, _nearest(node, 1), _nearest(node, 2))]


@arithmetic(ResizeNearest, INTEGERS, _nearest_steps)
def nearest(node: BoundNode[ResizeNearest], x: Array) -> Array:
    return x[:, _nearest(node, 1)][:, :, _nearest(node, 2)]
