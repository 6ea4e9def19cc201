"""Places the tensors between a program's inputs and outputs. Those that are never alive together share memory."""

from bisect import insort
from collections.abc import Container, Sequence
from typing import NamedTuple

from .._graph.tensor import Tensor
from .steps import Step

CACHE_LINE = 64


class _Taken(NamedTuple):
    start: int
    end: int
    last_use: int  # the number of the last step that needs it


def _whole_lines(size: int) -> int:
    return -(-size // CACHE_LINE) * CACHE_LINE


def _first_gap(taken: Sequence[_Taken], start: int, length: int) -> int:
    for each in taken:
        if start + length <= each.start:
            break
        start = each.end
    return start


def plan_arena(steps: Sequence[Step], elsewhere: Container[Tensor]) -> tuple[dict[Tensor, int], int]:
    """Return the offset of each tensor, and the size of the arena. The steps' scratch memory comes first."""
    last_use = {tensor: number for number, step in enumerate(steps) for tensor in (*step.inputs, *step.outputs)}
    scratch = size = _whole_lines(max((step.scratch_bytes for step in steps), default=0))
    offsets: dict[Tensor, int] = {}
    taken: list[_Taken] = []  # sorted by address
    for number, step in enumerate(steps):
        taken = [each for each in taken if each.last_use >= number]
        for tensor in step.outputs:
            if tensor not in elsewhere and tensor not in offsets:
                length = _whole_lines(tensor.nbytes)
                offsets[tensor] = start = _first_gap(taken, scratch, length)
                insort(taken, _Taken(start, start + length, last_use[tensor]))
                size = max(size, start + length)
    return offsets, size
