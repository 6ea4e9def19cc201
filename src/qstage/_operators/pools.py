"""AVERAGE_POOL_2D and MAX_POOL_2D. Padding is not part of a window. Only ONNX Runtime's average rescales."""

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
from .._runtimes.runtime import LITERT_REF, MICRO, ORT, XNNPACK
from .bound import Activated, BoundNode
from .default_elementwise import builtin_as_reference
from .delegated_moves import delegates
from .fixed_point import check_int16_sum
from .kernels import Kernel, describes, window_parameters
from .layers import image_shape
from .ort_reals import check_fits_int32, real_values
from .registry import arithmetic


@dataclass(frozen=True)
class Pool(Activated):
    size: Pair
    stride: Pair
    padding: str | tuple[Pair, Pair]
    is_1d: bool = False  # its tensors have no axis for the height, which is 1

    def image_shape(self, x: Tensor) -> Shape:
        x.check_rank(3 if self.is_1d else 4)
        return image_shape(x)

    def extents(self, x: Tensor) -> tuple[Extent, Extent]:
        _, rows, columns, _ = self.image_shape(x)
        window = Window.parse(self.stride, 1, self.padding, "zeros")
        height, width = (values.integer("its filter's size", side, 1) for side in self.size)
        return window.extent(0, rows, height), window.extent(1, columns, width)

    def cells(self, x: Tensor) -> int:
        """Count the values in the largest window."""
        return prod(min(extent.kernel, extent.input) for extent in self.extents(x))

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [x] = inputs
        rows, columns = self.extents(x)
        limits.check("the number of values in its window", self.cells(x), limits.WINDOW_CELLS)
        sides = (columns.output,) if self.is_1d else (rows.output, columns.output)
        return [(x.shape[0], *sides, x.shape[-1])]


@dataclass(frozen=True)
class AveragePool(Pool):
    counts_padding: bool = False  # it divides by the size of the whole window


@dataclass(frozen=True)
class MaxPool(Pool):
    pass


def _spans(extent: Extent) -> list[slice]:
    starts = (output * extent.stride - extent.before for output in range(extent.output))
    return [slice(max(start, 0), start + extent.kernel) for start in starts]


def _reduced(node: BoundNode[Pool], x: Array, reduce: Callable[[Array], Array]) -> Array:
    """Apply `reduce` to each window, from (images, rows, columns, channels) to (images, channels)."""
    rows, columns = map(_spans, node.op.extents(node.input))
    images = x.reshape(-1, *node.op.image_shape(node.input)[1:])
    return np.stack([reduce(images[:, row, column]) for row in rows for column in columns], 1)


def _pooled(node: BoundNode[Pool], x: Array, reduce: Callable[[Array], Array]) -> Array:
    return np.asarray(np.clip(_reduced(node, x.astype(np.int64), reduce), *node.clamp))


def _pool_steps(reduction: int, node: BoundNode[Pool]) -> list[Step]:
    x, (low, high) = node.input, node.clamp
    if x.type_name == "int16":
        averages = isinstance(node.op, AveragePool)
        if averages:
            check_int16_sum(x, node.op.cells(x))
        return [pool16_step(x, node.output, averages, node.op.extents(x), node.clamp)]
    return [pool_step(x, node.output, reduction, node.op.extents(x), x.shape[-1], low=low, high=high)]


def _delegates(node: BoundNode[MaxPool]) -> bool:
    return delegates(node, all(stride <= side for stride, side in zip(node.op.stride, node.op.size, strict=True)))


@arithmetic(MaxPool, {XNNPACK: "int8 uint8"}, partial(_pool_steps, lib.QS_LARGEST), when=_delegates)
@arithmetic(MaxPool, {ORT: "int8 uint8"}, partial(_pool_steps, lib.QS_LARGEST))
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


def _kernel(name: str, node: BoundNode[Pool]) -> Kernel:
    return Kernel(name, window_parameters(node.op.extents(node.input)) | {"clamp": list(node.clamp)})


describes(largest)(partial(_kernel, "max_pool"))
describes(rounded_average)(partial(_kernel, "average_pool"))
builtin_as_reference(MaxPool, "int8 uint8 int16", largest)
builtin_as_reference(AveragePool, "int8 uint8 int16", rounded_average)


# ---- ONNX Runtime ----


@arithmetic(MaxPool, {ORT: "float32"})
def largest_float(node: BoundNode[MaxPool], x: Array) -> Array:
    return _reduced(node, x, lambda window: window.max((1, 2)))


def _divisor(node: BoundNode[AveragePool]) -> int:
    """Give what every sum is divided by, or 0 if that is the number of its cells."""
    x, y = node.input, node.output
    x.check_quantized()
    y.check_quantized()
    check_fits_int32(255 * x.scale / y.scale)
    return prod(node.op.size) if node.op.counts_padding else 0


def _real_average_steps(node: BoundNode[AveragePool]) -> list[Step]:
    x, y = node.input, node.output
    fields = {"scale": x.scale, "zero_point": x.zero_point, "output_scale": y.scale, "offset": y.zero_point}
    fields |= {"divisor": _divisor(node), "low": y.range[0], "high": y.range[1]}
    return [pool_step(x, y, lib.QS_REAL_AVERAGE, node.op.extents(x), x.shape[-1], **fields)]


@arithmetic(AveragePool, {ORT: "int8 uint8"}, _real_average_steps)
def average_of_real_values(node: BoundNode[AveragePool], x: Array) -> Array:
    """Add up the real values row by row, and round sum / cells / sy + zy with ties to even. All of it is float32."""
    y, divisor = node.output, _divisor(node)

    def average(window: Array) -> Array:
        cells = window.reshape(len(window), -1, window.shape[-1])
        return np.asarray(np.cumsum(cells, 1, np.float32)[:, -1] / np.float32(divisor or cells.shape[1]))

    steps = _reduced(node, real_values(x, node.input), average) / np.float32(y.scale) + np.float32(y.zero_point)
    return np.asarray(np.clip(np.rint(steps), *y.range))
