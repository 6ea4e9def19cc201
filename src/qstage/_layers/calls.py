"""Prepares a layer for the kernels, for one memory layout of its input and output."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._base.memory import BYTES, address, check_addressable, merge_axes
from .._base.threads import is_one_part, run_in_parts
from .._base.values import INT64, Array
from .._native import ffi, lib
from .._stage.base import Stage
from .geometry import Extent
from .packing import Packed
from .rows import Rows

REMEMBERED_LAYOUTS = 16
_MACS_PER_COST = 32  # multiply-adds that take about as long as one element of the output stage
_NO_MEMORY = "not enough memory for a layer's working copy of a few input rows"
_DTYPES = {"B": lib.QS_UINT8, "b": lib.QS_INT8, "h": lib.QS_INT16}
_buffer, _run_layer, _NULL = ffi.from_buffer, lib.qs_run_layer, ffi.NULL


class Frame(NamedTuple):
    """The sizes and strides of an input and its output, as the kernels need them. Strides are in N, H, W, C order."""

    images: int
    y: Extent
    x: Extent
    input_strides: Sequence[int]
    output_strides: Sequence[int]
    padding_mode: str = "zeros"


def pointwise_frame(x: Array, out: Array) -> Frame | None:
    """Builds the frame for channels-last arrays in which each input pixel gives one output pixel.

    Axes are merged into rows that are as long as the strides allow. Returns None if more than three pixel axes remain.
    """
    axes = merge_axes(zip(x.shape[-2::-1], x.strides[-2::-1], out.strides[-2::-1], strict=True), 3)
    if len(axes) > 3:
        return None
    (images, rows, columns), x_strides, out_strides = zip(*axes[::-1], strict=True)
    extents = Extent(rows, rows), Extent(columns, columns)
    return Frame(images, *extents, (*x_strides, x.strides[-1]), (*out_strides, out.strides[-1]))


def layer_fields(frame: Frame, x: Array, out: Array) -> dict[str, Any]:
    """Returns the fields of a qs_layer that depend on the memory layout."""
    return {
        "input_dtype": _DTYPES[x.dtype.char],
        "images": frame.images,
        "y": frame.y,
        "x": frame.x,
        "padding_mode": getattr(lib, f"QS_{frame.padding_mode.upper()}"),
        "in": [stride // x.itemsize for stride in frame.input_strides],
        "out": [stride // out.itemsize for stride in frame.output_strides],
    }


def set_quantization(layer: Any, stage: Stage | None, zero_point: int, out: Array) -> None:
    """Sets the stage, accumulator width and zero point of a qs_layer. The caller must keep the stage alive."""
    layer.stage = ffi.NULL if stage is None else stage._native
    layer.wide = (out.dtype if stage is None else stage.acc_dtype) == INT64
    layer.zero_point = zero_point


def bias_pointer(bias: Array | None) -> Any:
    """Returns a pointer to an int64 copy of the bias, or NULL for no bias. The pointer keeps the copy alive."""
    return ffi.NULL if bias is None else ffi.from_buffer("int64_t[]", bias.astype(np.int64))


def cost_of(outputs: int, terms: int) -> int:
    return outputs * (1 + terms // _MACS_PER_COST)


def run_items(function: Any, owner: Any, x: Array, out: Array, rows: Rows | None, threads: int) -> None:
    """Runs a C function on all work items of `owner`, in parts if the job is large.

    `function` is qs_run_layer or qs_run_products. `owner` provides the struct `native`, the count `items` and `cost`.
    """
    fields = rows.fields() if rows else {}

    def work(begin: int, end: int) -> None:
        if not function(owner.native, address(x), address(out), ffi.new("qs_rows *", fields), begin, end):
            raise MemoryError(_NO_MEMORY)

    if is_one_part(owner.cost, threads):
        work(0, owner.items)
    else:
        run_in_parts(work, owner.items, owner.cost, threads)


class Call:
    """Holds a qs_layer for arrays with the layout of `x` and `out`, and keeps alive the memory that it points to."""

    def __init__(
        self,
        packed: Packed,
        stage: Stage | None,
        bias: Array | None,
        zero_point: int,
        frame: Frame,
        x: Array,
        out: Array,
    ) -> None:
        self.shape, self.dtype = out.shape, out.dtype
        self.native = ffi.new("qs_layer *", layer_fields(frame, x, out))
        set_quantization(self.native, stage, zero_point, out)
        self.native.weights = packed.native[0]
        prepared = ffi.new("char[]", lib.qs_plan_layer(self.native))
        check_addressable("the size in bytes of a working copy of a few input rows", self.native.scratch_bytes)
        lib.qs_prepare_layer(self.native, bias_pointer(bias), prepared)
        self._owned = packed, stage, prepared
        self.items, self.cost = self.native.items, cost_of(out.size, prod(packed.shape[1:]))
        self._direct = x.flags.c_contiguous and out.flags.c_contiguous and is_one_part(self.cost, 1)

    def run(self, x: Array, out: Array, rows: Rows | None, threads: int) -> None:
        if threads > 1 or rows or not self._direct:
            run_items(_run_layer, self, x, out, rows, threads)
        elif not _run_layer(self.native, _buffer(BYTES, x), _buffer(BYTES, out), _NULL, 0, self.items):
            raise MemoryError(_NO_MEMORY)
