"""Turns float operators between a DEQUANTIZE and a QUANTIZE into one table, if all depend on one tensor of bytes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._operators.broadcast import Binary
from .._operators.convert import Dequantize, Quantize
from .._operators.registry import arithmetic_of
from .._operators.unary import Unary
from .._program.elementwise_steps import channel_table_step
from .._program.steps import Step, all_values, table_step
from .operator import Operator

_MOST_CHANNELS = 2**12  # their tables take 1 MB
_MOST_VALUES = 2**24  # of all tables together, those in float32 included


class _Function(NamedTuple):
    """A tensor's values, with a row for each byte of its source, and one column or one for each channel."""

    source: Tensor | None  # None for a constant, which has one row
    values: Array


def _constant(x: Tensor) -> _Function | None:
    varies_by_channel_alone = x.size == max(x.shape[-1:], default=1) <= _MOST_CHANNELS
    return _Function(None, x.values.reshape(1, -1)) if x.is_constant and varies_by_channel_alone else None


def _result(operator: Operator, functions: dict[Tensor, _Function]) -> _Function | None:
    node = operator.node
    if operator.refusal or not isinstance(node.op, Unary | Binary):
        return None
    x = node.input
    if isinstance(node.op, Dequantize) and x.dtype.itemsize == 1:
        operands = [_constant(x) if x.is_constant else _Function(x, all_values(x)[:, None])]
    elif x.dtype.kind == "f":
        operands = [functions.get(each) or _constant(each) for each in node.inputs]
    else:
        return None
    known = [each for each in operands if each]
    source, *others = {each.source for each in known if each.source} or [None]
    if len(known) < len(operands) or others or (source and source.size != node.output.size):
        return None
    return _Function(source, arithmetic_of(node).specification(node, *(each.values for each in known)))


def as_tables(operators: Sequence[Operator], outputs: Sequence[Tensor]) -> dict[Operator, list[Step]]:
    """Give a table to each such QUANTIZE, and no steps to the operators that only those read."""
    functions: dict[Tensor, _Function] = {}
    replaced: dict[Operator, list[Step]] = {}
    room = _MOST_VALUES
    with np.errstate(all="ignore"):
        for operator in operators:
            if room < 0 or not (result := _result(operator, functions)):
                continue
            y, (x, entries) = operator.output, result
            room -= entries.size
            if not isinstance(operator.node.op, Quantize):
                functions[y] = result
            elif x and y.dtype.itemsize == 1:
                by_channel = entries.shape[1] > 1
                replaced[operator] = [
                    channel_table_step(x, y, entries) if by_channel else table_step(x, y, entries[:, 0])
                ]
    needed = set(outputs)
    for operator in reversed(operators):
        if replaced and operator.results and operator.output in functions and operator.output not in needed:
            replaced[operator] = []
        needed.update(x for step in replaced.get(operator, operator.steps) for x in step.inputs)
    return replaced
