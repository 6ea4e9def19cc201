"""UNIDIRECTIONAL_SEQUENCE_LSTM on integers, with an int16 cell state.

Its inputs are x, four input weights, four recurrent weights, four biases, the hidden state and the cell state. Each
four are in the order of the gates: input, forget, cell, output. A gate is Q3.12 before its function, and Q0.15 after.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import log2
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._layers.linear import Linear
from .._program.recurrent_steps import lstm_steps
from .._program.steps import Step
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO
from .._stage.stages import FixedPointScale
from ..reference import requantize
from . import int16_functions, lstm_functions
from .bound import BoundNode
from .fixed_point import ONE, centered, multiplier_of, rescale, saturated, up
from .layer_checks import check_shape, check_symmetric, check_type
from .layers import step_of_layer
from .registry import arithmetic

Scale = tuple[int, int]  # a multiplier and a right shift

_GATES = 4
_LISTED_INPUTS = 24  # old files list 20, without those of layer normalization
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES, _STATES = slice(1, 5), slice(5, 9), slice(9, 13), slice(13, 15)
_GATE_EXPONENT = -12
_GATE_SCALE, _ACTIVATED_SCALE = 2.0**_GATE_EXPONENT, 2.0**-15
_INT16_MIN, _INT16_MAX = -(2**15), 2**15 - 1
_SMALLEST_SHIFT_OF_SCALE16 = -7
_POWER_OF_TWO_TOLERANCE = 1e-3  # LiteRT's, of the exponent


@dataclass(frozen=True)
class Lstm(Operation):
    MIXES_TYPES = True
    time_major: bool
    cell_clip: float  # there is none unless it is above 0
    has_tanh: bool  # as its fused activation
    hidden: Tensor | None  # the last of five intermediate tensors, whose quantization LiteRT uses
    listed_inputs: int  # in the file, with the missing ones

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        x, states = inputs[0], inputs[_STATES]
        x.check_rank(3)
        inputs[1].check_rank(2)
        sequences, cells = x.shape[1 if self.time_major else 0], inputs[1].shape[0]
        for w, r, bias in zip(inputs[_INPUT_WEIGHTS], inputs[_RECURRENT_WEIGHTS], inputs[_BIASES], strict=True):
            check_shape("input weights", w, (cells, x.shape[2]))
            check_shape("recurrent weights", r, (cells, cells))
            check_shape("bias", bias, (cells,))
        for state in states:
            if state.size != sequences * cells:
                raise ValidationError(f"its state has shape {state.shape}; it must have {sequences} x {cells} values")
        return [(*x.shape[:2], cells), *(state.shape for state in states)]


class _Parameters(NamedTuple):
    """All in which the runtimes differ. The names are those of qs_lstm."""

    input_scales: list[Scale]
    recurrent_scales: list[Scale]
    saturates_recurrent: bool  # the hidden state's share of a gate is cut to int16 before the input's is added
    forget_scale: Scale
    update_scale: Scale
    hidden_scale: Scale
    hidden_zero_point: int
    cell_low: int
    cell_high: int
    logistic: Array
    tanh: Array
    cell_tanh: Array


def _check_tensors(node: BoundNode[Lstm]) -> None:
    x, (hidden, cell) = node.input, node.inputs[_STATES]
    for w in *node.inputs[_INPUT_WEIGHTS], *node.inputs[_RECURRENT_WEIGHTS]:
        check_type("weights", w, "int8")
        check_symmetric("weights", w)
    for bias in node.inputs[_BIASES]:
        check_type("bias", bias, "int32" if x.type_name == "int8" else "int64")
    check_type("hidden state", hidden, x.type_name)
    check_type("cell state", cell, "int16")
    for role, tensor in ("input", x), ("hidden state", hidden), ("cell state", cell):
        tensor.check_quantized()
        if tensor.type_name == "int16":
            check_symmetric(f"int16 {role}", tensor)


def _cell_exponent(cell: Tensor, lowest: int, highest: int) -> int:
    exponent = round(log2(cell.scale))
    if not lowest <= exponent <= highest:
        raise NotComputedError(f"its cell state's scale is {cell.scale:.9g}; it must be from 2^{lowest} to 2^{highest}")
    return exponent


@cache  # there are a few dozen at most
def _table(function: Callable[..., Array], *arguments: int) -> Array:
    """Apply the function to every int16. A negative value indexes the table from its end."""
    return function(np.arange(2**16, dtype=np.uint16).view(np.int16).astype(np.int64), *arguments).astype(np.int16)


def _in_steps(x: Array, exponent: int) -> Array:
    """Rescale x from the scale 2^exponent to the steps that int16_functions takes."""
    return up(x * int16_functions.INPUT_STEPS, -exponent)


def _micro_logistic(x: Array) -> Array:
    return int16_functions.logistic(_in_steps(x, _GATE_EXPONENT))


def _micro_tanh(x: Array, exponent: int) -> Array:
    return int16_functions.tanh(_in_steps(x, exponent))


def _micro_parameters(node: BoundNode[Lstm]) -> _Parameters:
    _check_tensors(node)
    x, (hidden, cell), like = node.input, node.inputs[_STATES], node.target.like
    if node.op.listed_inputs != _LISTED_INPUTS:
        raise NotComputedError(f"it lists {node.op.listed_inputs} inputs; for {like} it must list {_LISTED_INPUTS}")
    if not node.op.has_tanh:
        raise NotComputedError(f"its fused activation is not TANH; for {like} it must be")
    if len(hidden.shape) != 2 or hidden.shape[1] != node.output.shape[2]:
        raise NotComputedError(f"its hidden state has shape {hidden.shape}; for {like} it must be (batch, cells)")
    clip = int(min(node.op.cell_clip / cell.scale, _INT16_MAX)) if node.op.cell_clip > 0 else None
    return _Parameters(
        input_scales=[multiplier_of(x.scale * w.scale / _GATE_SCALE) for w in node.inputs[_INPUT_WEIGHTS]],
        recurrent_scales=[multiplier_of(hidden.scale * w.scale / _GATE_SCALE) for w in node.inputs[_RECURRENT_WEIGHTS]],
        saturates_recurrent=True,
        forget_scale=multiplier_of(_ACTIVATED_SCALE),
        update_scale=multiplier_of(_ACTIVATED_SCALE**2 / cell.scale),
        hidden_scale=multiplier_of(_ACTIVATED_SCALE**2 / hidden.scale),
        hidden_zero_point=hidden.zero_point,
        cell_low=_INT16_MIN if clip is None else -clip,
        cell_high=_INT16_MAX if clip is None else clip,
        logistic=_table(_micro_logistic),
        tanh=_table(_micro_tanh, _GATE_EXPONENT),
        cell_tanh=_table(_micro_tanh, _cell_exponent(cell, -20, -1)),
    )


def _litert_parameters(node: BoundNode[Lstm]) -> _Parameters:
    _check_tensors(node)
    (hidden, cell), intermediate, like = node.inputs[_STATES], node.op.hidden, node.target.like
    if intermediate is None:
        raise NotComputedError(f"it does not have 5 intermediate tensors; for {like} it must")
    check_type("last intermediate tensor", intermediate, "int8")
    intermediate.check_quantized()
    exponent = _cell_exponent(cell, -15, -9)
    if abs(log2(cell.scale) - exponent) >= _POWER_OF_TWO_TOLERANCE:
        raise NotComputedError(f"its cell state's scale is {cell.scale:.9g}; for {like} it must be a power of two")

    def gate_scales(x: Tensor, weights: Sequence[Tensor]) -> list[Scale]:
        return [multiplier_of(float(np.float32(x.scale * w.scale)) / _GATE_SCALE) for w in weights]

    clip = int(min(float(np.float32(node.op.cell_clip / cell.scale)), _INT16_MAX)) if node.op.cell_clip > 0 else 0
    return _Parameters(
        input_scales=gate_scales(node.input, node.inputs[_INPUT_WEIGHTS]),
        recurrent_scales=gate_scales(hidden, node.inputs[_RECURRENT_WEIGHTS]),
        saturates_recurrent=False,
        # These two products are only shifted: the multiplier ONE changes no value under 2^30.
        forget_scale=(ONE, 15),
        update_scale=(ONE, 30 + exponent),
        hidden_scale=multiplier_of(float(np.float32(_ACTIVATED_SCALE**2 / intermediate.scale))),
        hidden_zero_point=intermediate.zero_point,
        cell_low=-clip or _INT16_MIN,
        cell_high=clip or _INT16_MAX,
        logistic=_table(lstm_functions.logistic),
        tanh=_table(lstm_functions.tanh, 15 + _GATE_EXPONENT),
        cell_tanh=_table(lstm_functions.tanh, 15 + exponent),
    )


def _gate_stage(node: BoundNode[Lstm], scales: list[Scale]) -> FixedPointScale:
    """Build the stage from the sums of all four gates to Q3.12."""
    multipliers, shifts = np.repeat(scales, node.output.shape[2], axis=0).T
    rule: dict[str, Any] = {}
    if node.input.type_name == "int16":
        rule = {"rounding": "scale16", "acc_dtype": "int64"}
        if shifts.min() < _SMALLEST_SHIFT_OF_SCALE16:
            raise NotComputedError("a gate's combined scale is 128 or more; with int16 input it must be less")
    return FixedPointScale(multiplier=multipliers, right_shift=shifts, dtype="int16", **rule)


def _lstm(node: BoundNode[Lstm], parameters: _Parameters, *arrays: Array) -> list[Array]:
    """Compute, for each time step:

    gates = W x + bias + R hidden
    cell = clip(logistic(forget gate) * cell + logistic(input gate) * tanh(cell gate))
    hidden = logistic(output gate) * tanh(cell)
    """
    w, r, bias = (np.concatenate(arrays[part]) for part in (_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES))
    hidden, cell = (state.reshape(-1, node.output.shape[2]).astype(np.int64) for state in arrays[_STATES])
    time_axis, outputs = 0 if node.op.time_major else 1, []
    input_stage = _gate_stage(node, parameters.input_scales)
    recurrent_stage = _gate_stage(node, parameters.recurrent_scales)

    def recurrent_share(hidden: Array) -> Array:
        sums = (centered(hidden, node.inputs[_STATES][0]) @ r.T).astype(recurrent_stage.acc_dtype)
        if parameters.saturates_recurrent:
            return requantize(sums, recurrent_stage).astype(np.int64)
        by_gate = zip(np.hsplit(sums.astype(np.int64), _GATES), parameters.recurrent_scales, strict=True)
        return np.hstack([rescale(part, *scale) for part, scale in by_gate])

    def product(a: Array, b: Array, scale: Scale) -> Array:
        return rescale(a.astype(np.int64) * b, *scale)

    input_sums = (centered(arrays[0], node.input) @ w.T).astype(input_stage.acc_dtype)
    for input_share in np.moveaxis(requantize(input_sums, input_stage, bias), time_axis, 0):
        gates = saturated(input_share + recurrent_share(hidden), 16)
        input_gate, forget_gate, cell_gate, output_gate = np.hsplit(gates, _GATES)
        kept = product(parameters.logistic[forget_gate], cell, parameters.forget_scale)
        added = product(parameters.logistic[input_gate], parameters.tanh[cell_gate], parameters.update_scale)
        cell = np.clip(saturated(kept, 16) + saturated(added, 16), parameters.cell_low, parameters.cell_high)
        hidden = product(parameters.logistic[output_gate], parameters.cell_tanh[cell], parameters.hidden_scale)
        hidden = np.clip(hidden + parameters.hidden_zero_point, *node.output.range)
        outputs.append(hidden)
    return [np.stack(outputs, time_axis), hidden, cell]


def _steps(parameters_of: Callable[[BoundNode[Lstm]], _Parameters], node: BoundNode[Lstm]) -> list[Step]:
    """Multiply the inputs of all time steps at once. Only the hidden state's product must wait for the step before."""
    fields, x, states = parameters_of(node)._asdict(), node.input, node.inputs[_STATES]
    w, r, bias = (
        np.concatenate([tensor.values for tensor in node.inputs[part]])
        for part in (_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES)
    )
    from_input = Tensor("", (*x.shape[:2], len(w)), "int16")
    from_input.check_size()
    input_stage = _gate_stage(node, fields.pop("input_scales"))
    recurrent_stage = _gate_stage(node, fields["recurrent_scales"]) if fields.pop("saturates_recurrent") else None
    backend = node.target.named_backend
    input_layer = Linear(w, input_stage, bias=bias, input_zero_point=x.zero_point, backend=backend)
    recurrent_layer = Linear(r, recurrent_stage, input_zero_point=states[0].zero_point, backend=backend)
    fields["rows_in_turn"] = 1 if node.op.time_major else x.shape[1]
    return [
        step_of_layer(input_layer, x, from_input),
        *lstm_steps(from_input, states, node.outputs, recurrent_layer, **fields),
    ]


@arithmetic(Lstm, {MICRO: "int8 int16"}, partial(_steps, _micro_parameters))
def micro_lstm(node: BoundNode[Lstm], *arrays: Array) -> list[Array]:
    return _lstm(node, _micro_parameters(node), *arrays)


@arithmetic(Lstm, {LITERT_REF: "int8", BUILTIN: "int8"}, partial(_steps, _litert_parameters))
def litert_lstm(node: BoundNode[Lstm], *arrays: Array) -> list[Array]:
    return _lstm(node, _litert_parameters(node), *arrays)
