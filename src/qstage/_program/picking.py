"""The constructors of the C steps that pick or interpolate values."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._native import ffi, lib
from .steps import _ANY_SIZE, _BYTES, CStep, Step, _c_step, _dtype_code, _require, copy_step


def gather_step(x: Tensor, y: Tensor, axis: int, indices: Array) -> CStep:
    """Pick these indices along an axis. The resize step does it, on images of one row whose columns are that axis."""
    _require("resize", [x, y], 2, _ANY_SIZE)
    assert 0 <= indices.min() <= indices.max() < x.shape[axis]
    fields: dict[str, Any] = {"rows": np.zeros(1, np.int32), "columns": indices.astype(np.int32)}
    fields |= {"input_height": 1, "input_width": x.shape[axis], "height": 1, "width": indices.size}
    fields["pixel_bytes"] = prod(x.shape[axis + 1 :]) * x.dtype.itemsize
    return _c_step("resize", fields, [x], y, prod(x.shape[:axis]), 4 * y.size)


def gather_steps(x: Tensor, y: Tensor, indices: Sequence[Array]) -> list[Step]:
    """Pick indices along every axis, from the last to the first. An axis that keeps all its cells takes no step."""
    axes = [axis for axis, size in enumerate(x.shape) if not np.array_equal(indices[axis], np.arange(size))]
    steps: list[Step] = []
    source = x
    for axis in reversed(axes):
        target = y if axis == axes[0] else y.temporary((*x.shape[:axis], *y.shape[axis:]))
        target.check_size()
        steps.append(gather_step(source, target, axis, indices[axis]))
        source = target
    return steps or [copy_step(x, y)]


class Neighbours(NamedTuple):
    """For each output along one axis: the two inputs that it lies between, and how far it is past the lower one."""

    lower: Array
    upper: Array
    fractions: Array


def bilinear_step(x: Tensor, y: Tensor, form: int, rows: Neighbours, columns: Neighbours) -> CStep:
    """Interpolate an NHWC image. `form` is a qs_blend, which also sets the type of the fractions."""
    _require("bilinear", [x, y], 2, _BYTES)
    fields: dict[str, Any] = {"form": form, "dtype": _dtype_code(x), "channels": x.shape[3]}
    for name, axis, neighbours in ("y", 1, rows), ("x", 2, columns):
        assert neighbours.fractions.dtype == (np.float32 if form == lib.QS_BLEND_IN_FLOAT else np.int32)
        fields[name] = {
            "lower": ffi.from_buffer("int32_t[]", neighbours.lower.astype(np.int32)),
            "upper": ffi.from_buffer("int32_t[]", neighbours.upper.astype(np.int32)),
            "fractions": ffi.from_buffer(neighbours.fractions),
            "inputs": x.shape[axis],
            "outputs": y.shape[axis],
        }
    return _c_step("bilinear", fields, [x], y, y.shape[0] * y.shape[1], 8 * y.size + 32 * prod(y.shape[:3]))


def arg_max_step(x: Tensor, y: Tensor, depth: int) -> CStep:
    """Find the first largest of each `depth` adjacent values."""
    _require("arg_max", [x], 1, _BYTES)
    _require("arg_max", [y], 1, ["int32", "int64"])
    assert x.size == y.size * depth
    fields = {"dtype": _dtype_code(x), "depth": depth, "index_size": y.dtype.itemsize}
    return _c_step("arg_max", fields, [x], y, y.size, x.size + 64 * y.size)
