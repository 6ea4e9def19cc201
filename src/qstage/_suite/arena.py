"""Bounds the arena that TFLite Micro needs for a model in which every operator's output is a model output.

The sizes of its records were measured on a 64-bit host, and rounded up. They are smaller on a 32-bit device.
"""

from collections.abc import Sequence
from math import prod

from .._formats.tflite.write import OperatorSpec

_FIXED = 3072  # the allocator, the memory planner and the input
_PER_OPERATOR = 352  # its node, options and kernel data, and the full record of its output
_PER_TENSOR = 24
_PER_CHANNEL = 8  # a layer's multiplier and shift
_PLANNING_PER_OPERATOR = 200  # used only while the runtime plans, in the space that the outputs get afterwards
_ALIGNMENT = 16


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def arena_bytes(operators: Sequence[OperatorSpec]) -> int:
    records, outputs = _FIXED, 0
    for operator in operators:
        [y] = operator.outputs
        constants = sum(tensor is not None and tensor.data is not None for tensor in operator.inputs)
        records += _PER_OPERATOR + _PER_TENSOR * (1 + constants)
        records += _aligned(_PER_CHANNEL * y.shape[-1]) if constants else 0
        outputs += _aligned(prod(y.shape))
    return records + max(outputs, _PLANNING_PER_OPERATOR * len(operators))
