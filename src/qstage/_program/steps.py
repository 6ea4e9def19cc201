"""The steps of a program. Each C step in csrc/model/steps/ has a constructor here, which refuses what the C lacks."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from operator import methodcaller
from typing import Any, NamedTuple, cast

import numpy as np

from .._base.values import Array
from .._graph.tensor import Shape, Tensor
from .._layers.calls import Call
from .._layers.geometry import Extent
from .._native import ffi, lib
from .._stage.base import Stage
from .._stage.walk import walk

View = Callable[[Array], Array]
Twins = Iterable[tuple[Tensor, Tensor]]

_BYTES = ("int8", "uint8")
_BYTES_AND_WORDS = (*_BYTES, "int16")
_ANY_SIZE = (*_BYTES_AND_WORDS, "int32", "int64", "float32")
_NUMPY_COST_OF_A_CALL, _NUMPY_COST_OF_A_VALUE = 50_000, 32


class NoSuchStepError(TypeError):
    """A C step was asked for a type, or a number of inputs, that it does not have."""


class CStep(NamedTuple):
    name: str  # its C function is qs_<name>_step
    parameters: Any
    inputs: tuple[Tensor, ...]
    output: Tensor
    items: int
    cost: int  # in the units of _base/threads.py
    owned: object = None  # the memory that the parameters point to
    scratch_bytes: int = lib.QS_STEP_SCRATCH

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return (self.output,)

    @property
    def fields(self) -> dict[str, Any]:
        """The values that `_c_step` filled its parameters from."""
        return cast("tuple[dict[str, Any], object]", self.owned)[0]


class NumpyStep(NamedTuple):
    function: Callable[..., Array | Sequence[Array]]  # from one sample of each input to the output, or to all outputs
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    scratch_bytes: int = 0
    more_cost: int = 0  # of work that grows faster than the tensors, such as a matrix product

    @property
    def cost(self) -> int:
        values = sum(each.size for each in self.inputs + self.outputs)
        return _NUMPY_COST_OF_A_CALL + _NUMPY_COST_OF_A_VALUE * values + self.more_cost


Step = CStep | NumpyStep


def _require(name: str, tensors: Sequence[Tensor], count: int, types: Sequence[str]) -> None:
    """Check that there are `count` tensors, all of one type, which is among `types`."""
    found = [tensor.type_name for tensor in tensors]
    if len(found) != count or len(set(found)) > 1 or found[0] not in types:
        raise NoSuchStepError(f"the {name} step got {found}; it takes {count} of one type among {list(types)}")


def _c_step(name: str, fields: dict[str, Any], inputs: Sequence[Tensor], y: Tensor, items: int, cost: int) -> CStep:
    """Fill the struct qs_<name>. Arrays and stages among the fields become pointers."""

    def as_field(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return ffi.from_buffer("int32_t[]" if value.dtype == np.int32 else "char[]", value)
        return value._native if isinstance(value, Stage) else value

    pointers = {field: as_field(value) for field, value in fields.items()}
    return CStep(name, ffi.new(f"qs_{name} *", pointers), tuple(inputs), y, items, cost, (fields, pointers))


def _dtype_code(tensor: Tensor) -> int:
    return int(getattr(lib, f"QS_{tensor.type_name.upper()}"))


def stand_in(tensor: Tensor, shape: Shape | None = None) -> Array:
    """Make an array that is laid out as the tensor is, for its strides alone. Its memory is never touched."""
    return np.empty(tensor.shape if shape is None else shape, tensor.dtype)


def layer_step(call: Call, x: Tensor, y: Tensor) -> CStep:
    _require("layer", [x], 1, _BYTES_AND_WORDS)
    _require("layer", [y], 1, [call.dtype.name])
    return CStep("layer", call.native, (x,), y, call.items, call.cost, call, call.native.scratch_bytes)


def copy_step(x: Tensor, y: Tensor, read: View = np.ravel, write: View = np.ravel) -> CStep:
    """Do `write(y)[...] = read(x)`, for two views of one shape."""
    _require("copy", [x, y], 2, _ANY_SIZE)
    wholes = stand_in(x), stand_in(y)
    views = read(wholes[0]), write(wholes[1])
    source, target = (view.ctypes.data - whole.ctypes.data for view, whole in zip(views, wholes, strict=True))
    order = walk(*views, 0)
    fields = {"axes": order["axes"], "rank": order["rank"], "size": x.dtype.itemsize, "from": source, "to": target}
    return _c_step("copy", fields, [x], y, views[0].size, 2 * views[0].size)


def in_file_order(steps: Sequence[Step], inputs: Twins, outputs: Twins) -> list[Step]:
    """Let steps take and give the file's order. Each pair is a tensor of the steps, and its twin in that order."""
    before = [
        copy_step(twin, x, np.asarray, methodcaller("transpose", x.file_axes)) for x, twin in inputs if x.file_axes
    ]
    after = [
        copy_step(y, twin, methodcaller("transpose", y.file_axes), np.asarray) for y, twin in outputs if y.file_axes
    ]
    return [*before, *steps, *after]


def fill_step(y: Tensor, value: float) -> CStep:
    _require("fill", [y], 1, _ANY_SIZE)
    return _c_step("fill", {"value": np.array([value], y.dtype), "size": y.dtype.itemsize}, [], y, y.size, y.size // 4)


def all_values(x: Tensor) -> Array:
    """List every value of the tensor's type, in the order of a table's entries."""
    _require("table", [x], 1, _BYTES_AND_WORDS)
    return np.arange(256**x.dtype.itemsize, dtype=f"u{x.dtype.itemsize}").view(x.dtype)


def table_step(x: Tensor, y: Tensor, entries: Array, tail_entries: Array | None = None, tail: int = 0) -> CStep:
    """Look each value up. `entries` has the output for each of `all_values(x)`.

    The last `tail` values are looked up in `tail_entries`.
    """
    _require("table", [x], 1, _BYTES_AND_WORDS)
    _require("table", [y], 1, [*_BYTES_AND_WORDS, "int32", "float32"])
    assert entries.shape == (256**x.dtype.itemsize,)
    fields = {
        "entries": entries.astype(y.dtype, copy=False),
        "index_size": x.dtype.itemsize,
        "entry_size": y.dtype.itemsize,
        "tail_start": y.size - tail,
    }
    if tail:
        assert tail_entries is not None
        assert tail_entries.shape == entries.shape
        fields["tail_entries"] = tail_entries.astype(y.dtype, copy=False)
    return _c_step("table", fields, [x], y, y.size, 2 * y.size)


def combine_step(inputs: Sequence[Tensor], y: Tensor, form: int, stage: Stage, **integers: int) -> CStep:
    """Combine two tensors of the output's size. `integers` are the fields of qs_combine that the form uses."""
    _require("combine", [*inputs, y], 3, _BYTES)
    a, b = inputs
    assert a.size == b.size == y.size
    fields = {"form": form, "stage": stage, "a_zero_point": a.zero_point, "b_zero_point": b.zero_point}
    return _c_step("combine", fields | integers, inputs, y, y.size, 2 * y.size)


def weighted_sum_step(inputs: Sequence[Tensor], y: Tensor, **integers: int) -> CStep:
    """Add two tensors of the output's size. `integers` are the fields of qs_weighted_sum."""
    _require("weighted_sum", [*inputs, y], 3, _BYTES)
    assert all(x.size == y.size for x in inputs)
    return _c_step("weighted_sum", {"dtype": _dtype_code(y)} | integers, inputs, y, y.size, y.size)


def pool_step(x: Tensor, y: Tensor, reduction: int, window: tuple[Extent, Extent], channels: int, **rest: Any) -> CStep:
    """Reduce each window. `rest` are the fields of qs_pool that the reduction uses."""
    _require("pool", [x, y], 2, _BYTES)
    fields = {"reduction": reduction, "dtype": _dtype_code(x), "y": window[0], "x": window[1], "channels": channels}
    cells, pixels = prod(min(extent.kernel, extent.input) for extent in window), y.size // channels
    return _c_step("pool", fields | rest, [x], y, pixels, cells * (y.size + 16 * pixels))


def resize_step(x: Tensor, y: Tensor, rows: Array, columns: Array) -> CStep:
    """Pick these rows and columns of an NHWC image."""
    _require("resize", [x, y], 2, _ANY_SIZE)
    fields: dict[str, Any] = {"rows": rows.astype(np.int32), "columns": columns.astype(np.int32)}
    fields |= {"input_height": x.shape[1], "input_width": x.shape[2], "height": y.shape[1], "width": y.shape[2]}
    fields["pixel_bytes"] = y.shape[3] * y.dtype.itemsize
    return _c_step("resize", fields, [x], y, y.shape[0] * y.shape[1], 4 * y.size)


def softmax_step(x: Tensor, y: Tensor, exponentials: Array) -> CStep:
    _require("softmax", [x, y], 2, _BYTES)
    depth = x.shape[-1] if x.shape else 1
    fields = {"dtype": _dtype_code(x), "exponentials": exponentials.astype(np.int32), "depth": depth}
    return _c_step("softmax", fields, [x], y, x.size // depth, 16 * x.size + 200 * x.size // depth)


def quantize_step(x: Tensor, y: Tensor, form: int = lib.QS_DIVIDE_AWAY, **rest: float) -> CStep:
    """Quantize floats to bytes. `rest` are the further fields of qs_quantize that the form uses."""
    _require("quantize", [x], 1, ["float32"])
    _require("quantize", [y], 1, _BYTES)
    fields = {"form": form, "scale": y.scale, "zero_point": y.zero_point, "low": y.range[0], "high": y.range[1]}
    return _c_step("quantize", fields | rest, [x], y, y.size, 8 * y.size)


def quantize_by_reciprocal_step(x: Tensor, y: Tensor, for_nan: int) -> CStep:
    reciprocal = float(np.float32(1) / np.float32(y.scale))
    return quantize_step(x, y, lib.QS_MULTIPLY_TO_EVEN, reciprocal=reciprocal, for_nan=for_nan)


def dequantize_step(x: Tensor, y: Tensor) -> CStep:
    _require("dequantize", [x], 1, _BYTES)
    _require("dequantize", [y], 1, ["float32"])
    fields = {"dtype": _dtype_code(x), "scale": x.scale, "zero_point": x.zero_point}
    return _c_step("dequantize", fields, [x], y, y.size, y.size)
