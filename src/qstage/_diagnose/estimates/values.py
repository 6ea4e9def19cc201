"""Proposes that one kind of number is wrong in the same way everywhere: too narrow, unsigned, shifted, and so on."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..._base.values import Array
from .maps import Map, value_maps
from .problem import Problem
from .run import Change, Run

_ACCUMULATOR = "Check the type of the accumulator, and each cast between the sum and the multiplier."
_INPUT = "Check the type of the input pointer, and how each input is widened before the multiply."
_WEIGHT = "Check the type of the weight pointer, how each weight is widened, and the tool that packed the weights."

# For each step: its name in a sentence, the cause, and what to look at. The earlier of two equal faults is named.
_STEPS = {
    "bias": ("the bias", "bias", "Check the type of the bias array, and where the kernel adds it."),
    "shift": ("the right shift", "parameters", "Check the type and the sign of the shift. In CMSIS-NN, + means left."),
    "acc": ("the accumulator", "accumulator", _ACCUMULATOR),
    "sum": ("the sum before the bias", "accumulator", _ACCUMULATOR),
    "multiplier": ("the multiplier", "parameters", "Check the type of the multiplier, which has 31 fraction bits."),
    "weight": ("each weight", "weights", _WEIGHT),
    "stored_input": ("each input", "accumulator", _INPUT),
    "input": ("each input, padding included,", "accumulator", _INPUT),
    "centered_input": ("each input minus its zero point", "accumulator", _INPUT),
    "centered_weight": ("each weight minus its zero point", "weights", _WEIGHT),
    "product": ("each product", "accumulator", "Check the width of the multiplier's result, before it is added."),
    "scaled": ("the scaled value", "wrap", "Check each cast between the shift and the output's zero point."),
    "unclamped": ("the value before the clamp", "wrap", "Check each cast between the zero point and the clamp."),
    "output": ("each output", "memory", "Check the store of the output, and the code that dumps it."),
}
_OF_OPERANDS = {"weight", "stored_input", "input", "centered_input", "centered_weight", "product"}


def _edit(fault: Map, value: Array, run: Run) -> Array:
    return fault.apply(value.astype(np.int64, copy=False)).astype(np.int64, copy=False)


def _type_of(problem: Problem, step: str) -> np.dtype[Any]:
    operands = problem.layer.operands
    if operands and step in _OF_OPERANDS:
        stored = operands.weights.dtype if "weight" in step else operands.x.dtype
        return np.dtype(f"i{2 * stored.itemsize}") if step == "product" or "centered" in step else stored
    return problem.seen.dtype if step == "output" else np.dtype("i1" if step == "shift" else "i4")


def _cause(problem: Problem, step: str, fault: Map) -> str:
    if step == "stored_input" and problem.hidden:
        return "upstream"
    moves_zero = (fault.words.startswith("adds") and step in ("scaled", "unclamped", "output")) or (
        "input" in step and fault.words.startswith(("adds", "flips bit 7"))
    )
    return "zero-point" if moves_zero else _STEPS[step][1]


def wrong_values(problem: Problem) -> Iterator[Change]:
    operands, run = problem.layer.operands, problem.probe.run
    for rank, (step, (name, _, look_at)) in enumerate(_STEPS.items()):
        if step in _OF_OPERANDS and not operands:
            continue
        if step == "centered_weight" and operands and not operands.weight_zero_points.any():
            continue
        values, dtype = run[step].astype(np.int64), _type_of(problem, step)
        used = int(abs(values).max()).bit_length() + 1
        for fault in value_maps(max(8 * dtype.itemsize, used - 1), used, dtype.kind == "i"):
            edits, bits = {step: partial(_edit, fault)}, fault.bits + rank / 16
            yield Change(_cause(problem, step, fault), fault.words.format(name), edits, look_at, bits)
