"""The constructors of the C steps of SVDF and LSTM."""

from typing import Any

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._layers.linear import Linear
from .._native import ffi
from .._stage.base import Stage
from .arena import CACHE_LINE
from .steps import CStep, Step, _c_step, _dtype_code, _require, copy_step, stand_in

_SIGNED = ("int8", "int16")
_COST_OF_A_CELL = 64
_SCRATCH_OF_A_CELL = 4 * (2 + 4)  # four gates, each as int16 and as an int32 sum


def svdf_shift_step(before: Tensor, newest: Tensor, after: Tensor) -> CStep:
    """Drop the oldest value of each filter's memory, and append its value in `newest` plus the zero point."""
    _require("svdf_shift", [before, newest, after], 3, _SIGNED)
    fields = {"memory": before.size // newest.size, "value_size": before.dtype.itemsize}
    fields["zero_point"] = before.zero_point
    return _c_step("svdf_shift", fields, [before, newest], after, newest.size, before.size // 4 + newest.size)


def svdf_sum_step(state: Tensor, y: Tensor, weights: Array, bias: Array, stage: Stage) -> CStep:
    """Give each unit's weighted sum of the state. `weights` has a row for each unit."""
    _require("svdf_sum", [state], 1, [weights.dtype.name])
    _require("svdf_sum", [y], 1, ["int8"])
    units, terms = weights.shape
    folded_bias = bias - state.zero_point * weights.sum(1, dtype=np.int64)
    words = ffi.from_buffer("int16_t[]", weights.astype(np.int16, order="C"))
    fields = {"weights": words, "bias": folded_bias.astype(np.int32), "units": units, "terms": terms}
    fields |= {"value_size": state.dtype.itemsize, "stage": stage}
    return _c_step("svdf_sum", fields, [state], y, y.size, state.size + 8 * y.size)


def _bytes_like(size: int) -> Tensor:
    return Tensor("", (size,), "uint8")


def _copy_into(x: Tensor, block: Tensor, start: int) -> CStep:
    step = copy_step(_bytes_like(x.nbytes), block, write=lambda whole: whole[start : start + x.nbytes])
    return step._replace(inputs=(x,))


def _copy_out_of(block: Tensor, start: int, y: Tensor) -> CStep:
    step = copy_step(block, _bytes_like(y.nbytes), read=lambda whole: whole[start : start + y.nbytes])
    return step._replace(output=y)


def lstm_steps(
    from_input: Tensor, states: tuple[Tensor, ...], results: tuple[Tensor, ...], recurrent: Linear, **rest: Any
) -> list[Step]:
    """Run all time steps, from the input's share of the gates and the hidden and cell states.

    `results` are the output and the next two states. `rest` are the other fields of qs_lstm. A C step has one output,
    so all three share a block of bytes, with copies before and after.
    """
    (hidden, cell), (y, next_hidden, next_cell) = states, results
    _require("lstm", [from_input, cell], 2, ["int16"])
    _require("lstm", [hidden, y], 2, _SIGNED)
    cells = y.shape[-1]
    shares = np.empty((1, 4 * cells), np.int16 if recurrent.stage else np.int32)
    call = recurrent._bind(stand_in(hidden, (1, cells)), shares)
    assert call, "contiguous arrays fit a frame"
    gates_offset = call.native.scratch_bytes + -call.native.scratch_bytes % CACHE_LINE
    fields = {"recurrent": call.native, "gates_offset": gates_offset, "dtype": _dtype_code(y)}
    fields |= {"sequences": cell.size // cells, "cells": cells}

    block, rows = _bytes_like(cell.nbytes + hidden.nbytes + y.nbytes), y.size // cells
    step = _c_step("lstm", fields | rest, [from_input], block, rows, rows * (call.cost + _COST_OF_A_CELL * cells))
    return [
        _copy_into(cell, block, 0),
        _copy_into(hidden, block, cell.nbytes),
        step._replace(owned=(step.owned, call), scratch_bytes=gates_offset + _SCRATCH_OF_A_CELL * cells),
        _copy_out_of(block, 0, next_cell),
        _copy_out_of(block, cell.nbytes, next_hidden),
        _copy_out_of(block, cell.nbytes + hidden.nbytes, y),
    ]
