"""Finds runs of wrong bytes that are copies of other bytes: of the same tensor, or of another one in the arena.

From the first wrong byte on, it takes the longest run that occurs in any tensor. It repeats that until no wrong byte is
left, as a compressor would.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .buffers import Buffers
from .evidence import Finding
from .regions import span_text

_MOST_COPIES, _LISTED = 16, 3
_SHORTEST, _FEWEST_VALUES = 8, 4  # a shorter or plainer run occurs anywhere


class Neighbour(NamedTuple):
    """A tensor that may share the memory."""

    name: str
    data: Array  # its bytes, with the shape (samples, addresses)
    is_later: bool = False


class _Copy(NamedTuple):
    start: int
    stop: int
    source: Neighbour
    origin: int

    def __str__(self) -> str:
        origins = span_text(self.origin, self.origin + self.stop - self.start)
        return f"Bytes {span_text(self.start, self.stop)} are bytes {origins} of {self.source.name}."


def _longest_copy(buffers: Buffers, start: int, source: Neighbour) -> _Copy:
    """Search the first wrong sample, and measure each match on all wrong samples."""
    text, wanted = source.data[buffers.wrong_samples[0]].tobytes(), buffers.seen[0, start:].tobytes()
    best, needed, origin = _Copy(start, start, source, 0), _SHORTEST, -1
    while needed <= len(wanted) and (origin := text.find(wanted[:needed], origin + 1)) >= 0:
        most = min(len(wanted), len(text) - origin)
        same = source.data[buffers.wrong_samples, origin : origin + most] == buffers.seen[:, start : start + most]
        lengths = np.where(same.all(1), most, same.argmin(1))
        if start + lengths.min() > best.stop:
            best = _Copy(start, start + int(lengths.min()), source, origin)
        needed = max(int(lengths[0]) + 1, needed + needed // 8)  # the growth bounds the time on repetitive data
    return best


def _copies(buffers: Buffers, sources: Sequence[Neighbour]) -> list[_Copy]:
    """Cover the wrong bytes with copies, or give an empty list."""
    copies: list[_Copy] = []
    left = buffers.addresses
    while left.size and len(copies) < _MOST_COPIES:
        copy = max((_longest_copy(buffers, int(left[0]), source) for source in sources), key=lambda each: each.stop)
        if len(np.unique(buffers.seen[:, copy.start : copy.stop])) < _FEWEST_VALUES:
            return []
        copies.append(copy)
        left = left[left >= copy.stop]
        # After dropped bytes the tensor ends early, and the rest is whatever follows it in memory.
        is_ended = copy.source is sources[0] and copy.origin + copy.stop - copy.start == buffers.size
        if is_ended and len(copies) > 1 and 8 * (buffers.size - copy.stop) < buffers.size:
            return copies
    return [] if left.size else copies


def copied_runs(buffers: Buffers, neighbours: Sequence[Neighbour]) -> Finding | None:
    own = Neighbour("the right output", buffers.all_expected)
    sources = [own, *neighbours]
    if buffers.samples > 1:
        sources.append(Neighbour("the previous sample's output", np.roll(buffers.all_expected, 1, 0)))
    copies = _copies(buffers, sources)
    if not copies:
        return None
    foreign = [copy.source for copy in copies if copy.source is not own]
    if later := [source.name for source in foreign if source.is_later]:
        what = f"dumped the buffer after it was reused for {later[0]}"
        look_at = "Dump each output before the next operator runs, or turn off buffer reuse."
    elif foreign:
        what = f"leaves bytes of {foreign[0].name} in its output"
        look_at = (
            "Check that the kernel writes every byte, and that the dump reads the right address, at the right time."
        )
    else:
        what = f"stores {len(copies)} run(s) of its output at the wrong address"
        look_at = "Check the address of each tile, and whether the transfer drops or repeats bytes."
    evidence = [str(copy) for copy in copies[:_LISTED]]
    if len(copies) > _LISTED:
        evidence.append(f"There are {len(copies) - _LISTED} more such runs.")
    cost = len(copies) * (2 * log(buffers.size) + log(sum(source.data.shape[1] for source in sources)))
    chance = buffers.chance(cost, np.arange(buffers.size) < copies[-1].stop)
    return Finding("memory", what, "copy those bytes", chance, evidence=" ".join(evidence), look_at=look_at)
