"""AVERAGE_POOL_2D and MAX_POOL_2D. Neither rescales, and padding is not part of a window."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from .._base import values
from .._base.values import Array
from .._graph import limits
from .._graph.tensor import Shape, Tensor
from .._layers.geometry import Extent, Pair, Window
from .._native import lib
from .._program.elementwise_steps import pool16_step
from .._program.steps import Step, pool_step
from .._runtimes.runtime import LITERT_REF, MICRO, XNNPACK
from .bound import Activated, BoundNode
from .default_elementwise import builtin_as_reference
from .delegated_moves import delegates
from .fixed_point import check_int16_sum
from .registry import arithmetic


@dataclass(frozen=True)
class Pool(Activated):
    size: Pair
    stride: Pair
    padding: str

    def extents(self, x: Tensor) -> tuple[Extent, Extent]:
        x.check_rank(4)
        window = Window.parse(self.stride, 1, self.padding, "zeros")
        height, width = (values.integer("its filter's size", side, 1) for side in self.size)
        return window.extent(0, x.shape[1], height), window.extent(1, x.shape[2], width)

    def cells(self, x: Tensor) -> int:
        """Count the values in the largest window."""
        return prod(min(extent.kernel, extent.input) for extent in self.extents(x))

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [x] = inputs
        rows, columns = self.extents(x)
        limits.check("the number of values in its window", self.cells(x), limits.WINDOW_CELLS)
        return [(x.shape[0], rows.output, columns.output, x.shape[3])]


@dataclass(frozen=True)
class AveragePool(Pool):
    pass


@dataclass(frozen=True)
class MaxPool(Pool):
    pass


def _spans(extent: Extent) -> list[slice]:
    starts = (output * extent.stride - extent.before for output in range(extent.output))
    return [slice(max(start, 0), start + extent.kernel) for start in starts]


def _pooled(node: BoundNode[Pool], x: Array, reduce: Callable[[Array], Array]) -> Array:
    """Apply `reduce` to each window, from (images, rows, columns, channels) to (images, channels), and clamp."""
    rows, columns = map(_spans, node.op.extents(node.input))
    pixels = [reduce(x[:, row, column].astype(np.int64)) for row in rows for column in columns]
    return np.asarray(np.clip(np.stack(pixels, 1), *node.clamp))


def _pool_steps(reduction: int, node: BoundNode[Pool]) -> list[Step]:
    x, (low, high) = node.input, node.clamp
    if x.type_name == "int16":
        averages = isinstance(node.op, AveragePool)
        if averages:
            check_int16_sum(x, node.op.cells(x))
        return [pool16_step(x, node.output, averages, node.op.extents(x), node.clamp)]
    return [pool_step(x, node.output, reduction, node.op.extents(x), x.shape[3], low=low, high=high)]


def _delegates(node: BoundNode[MaxPool]) -> bool:
    return delegates(node, all(stride <= side for stride, side in zip(node.op.stride, node.op.size, strict=True)))


@arithmetic(MaxPool, {XNNPACK: "int8 uint8"}, partial(_pool_steps, lib.QS_LARGEST), when=_delegates)
@arithmetic(MaxPool, {MICRO: "int8 int16", LITERT_REF: "int8 uint8 int16"}, partial(_pool_steps, lib.QS_LARGEST))
def largest(node: BoundNode[MaxPool], x: Array) -> Array:
    return _pooled(node, x, lambda window: window.max((1, 2)))


@arithmetic(AveragePool, {MICRO: "int8 int16", LITERT_REF: "int8 uint8 int16"}, partial(_pool_steps, lib.QS_AVERAGE))
def rounded_average(node: BoundNode[AveragePool], x: Array) -> Array:
    """Divide the sum of the stored values by their number, with ties away from zero."""

    def average(window: Array) -> Array:
        total, cells = window.sum((1, 2)), window.shape[1] * window.shape[2]
        return np.asarray(np.sign(total) * ((abs(total) + cells // 2) // cells))

    return _pooled(node, x, average)


builtin_as_reference(MaxPool, "int8 uint8 int16", largest)
builtin_as_reference(AveragePool, "int8 uint8 int16", rounded_average)
