"""The constructors of the C steps for int16, and for the rarer elementwise operators."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._layers.geometry import Extent
from .steps import _BYTES, _BYTES_AND_WORDS, CStep, _c_step, _dtype_code, _require


def pair_step(inputs: Sequence[Tensor], y: Tensor, form: int, clamp: tuple[int, int], **rest: Any) -> CStep:
    """Combine two tensors of the output's size. `rest` are the fields of qs_pair that the form uses."""
    _require("pair", [*inputs, y], 3, _BYTES_AND_WORDS)
    assert all(tensor.size == y.size for tensor in inputs)
    fields = {"form": form, "dtype": _dtype_code(y), "low": clamp[0], "high": clamp[1]}
    return _c_step("pair", fields | rest, inputs, y, y.size, 16 * y.size)


def pool16_step(x: Tensor, y: Tensor, averages: bool, window: tuple[Extent, Extent], clamp: tuple[int, int]) -> CStep:
    _require("pool16", [x, y], 2, ["int16"])
    channels, cells = x.shape[3], prod(min(extent.kernel, extent.input) for extent in window)
    fields = {"averages": averages, "y": window[0], "x": window[1], "channels": channels}
    fields |= {"low": clamp[0], "high": clamp[1]}
    return _c_step("pool16", fields, [x], y, y.size // channels, 4 * (cells + 4) * y.size)


def softmax16_step(x: Tensor, y: Tensor, exponentials: Array) -> CStep:
    _require("softmax16", [x], 1, ["int8"])
    _require("softmax16", [y], 1, ["int16"])
    depth = x.shape[-1] if x.shape else 1
    fields = {"exponentials": exponentials.astype(np.int32), "depth": depth}
    return _c_step("softmax16", fields, [x], y, x.size // depth, 16 * x.size + 200 * x.size // depth)


def float_pair_step(inputs: Sequence[Tensor], y: Tensor, form: int, **reals: float) -> CStep:
    """Combine two tensors of the output's size in float32. `reals` are the fields of qs_float_pair that it uses."""
    _require("float_pair", [*inputs, y], 3, _BYTES)
    a, b = inputs
    assert a.size == b.size == y.size
    fields = {"form": form, "dtype": _dtype_code(y), "a_zero_point": a.zero_point, "b_zero_point": b.zero_point}
    return _c_step("float_pair", fields | reals, inputs, y, y.size, 2 * y.size)


def channel_table_step(x: Tensor, y: Tensor, entries: Array) -> CStep:
    """Look each value up in its channel's table. `entries` has a row for each of `all_values(x)`."""
    _require("channel_table", [x], 1, _BYTES)
    _require("channel_table", [y], 1, _BYTES)
    channels = y.shape[-1]
    assert entries.shape == (256, channels)
    assert x.size == y.size
    fields = {"entries": np.ascontiguousarray(entries.T, y.dtype), "channels": channels}
    return _c_step("channel_table", fields, [x], y, y.size // channels, 4 * y.size)
