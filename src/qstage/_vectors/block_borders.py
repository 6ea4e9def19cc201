"""Moves the borders of blocks where the sizes of the model's tensors show that the labels put them wrongly.

A block is joined with a later one if only the two together are a tensor. It is cut if it holds several tensors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from .._base.errors import ValidationError, blaming
from .._base.values import Array
from .block_tables import line_ends
from .blocks import FEW, Block, Run, check_block_count
from .namings import Namings, Slot

_LOOK_AHEAD = 16  # blocks


class _Lines:
    """A block's lines, and the number of values up to the end of each."""

    def __init__(self, block: Block) -> None:
        self.block, table = block, block.tables[0]
        self.numbers = np.concatenate([np.arange(run.first, run.first + run.lines) for run in block.runs])
        self.texts = "\n".join(run.prefixes for run in block.runs), "\n".join(run.values for run in block.runs)
        self.starts = [np.append(0, line_ends(text) + 1) for text in self.texts]
        self.totals = np.cumsum(table.counts, dtype=np.int64) * table.word_bytes
        if len(self.totals) != len(self.numbers):  # lines of * were written out, so the lines no longer correspond
            self.totals = np.zeros(len(self.numbers), np.int64)
        # A tensor is likely to end before other text, and where the lines change their length.
        is_break = np.diff(self.numbers) > 1
        if len(table.counts) == len(self.numbers):
            is_break |= np.diff(table.counts) != 0
        self.breaks: Array = self.totals[np.append(is_break, True)]

    def ends_at(self, total: int, at_break: bool) -> bool:
        totals = self.breaks if at_break else self.totals
        place = np.searchsorted(totals, total)
        return bool(place < len(totals) and totals[place] == total)

    def piece(self, begin: int, end: int) -> Block:
        """Make a block of the lines that hold the values from `begin` to `end`."""
        first, last = map(int, np.searchsorted(self.totals, [begin, end], "right"))
        texts = [text[starts[first] : starts[last] - 1] for text, starts in zip(self.texts, self.starts, strict=True)]
        line = int(self.numbers[first])
        piece = replace(self.block, line=line, runs=[Run(line, last - first, *texts)])
        piece.ends_text &= last == len(self.numbers)
        return replace(piece, label=None, heading=line, is_rest=True, is_required=False) if begin else piece


class Borders:
    def __init__(self, namings: Namings, samples: int | None, has_input: bool) -> None:
        self._namings, self._batches, self._has_input = namings, {1, samples or 1}, has_input
        self._any_size = {size for slot in namings.in_order for size in self._sizes(slot)}

    def _sizes(self, slot: Slot | None) -> set[int]:
        if not slot or not slot.tensor:
            return set()
        return {batch * size for batch in self._batches for size in (slot.tensor.size, slot.tensor.nbytes)}

    def _named(self, block: Block) -> Slot | None:
        try:
            return self._namings.as_named(block)
        except ValidationError:
            return None

    def _is_whole(self, block: Block) -> bool:
        return not self._any_size.isdisjoint(block.lengths)

    def _continuation(self, block: Block, later: Sequence[Block]) -> list[Block]:
        """Find the blocks that complete one: the lines after its label's own line, or those after an interruption."""
        wanted = self._sizes(self._named(block))
        if not block.runs or not wanted.isdisjoint(block.lengths):
            return []
        later = [each for each in later if each.runs and (each.heading == block.heading or each.shape == block.shape)]
        later = [each for each in later if self._sizes(self._named(each)).isdisjoint(each.lengths)]
        has_one_line = len(block.runs) == block.runs[0].lines == 1
        for each in later if has_one_line else ():
            total = block.length + each.length
            follows = each.heading == block.heading and each.line > block.line
            if follows and (total in wanted or (total in self._any_size and not self._is_whole(each))):
                return [each]
        found, total = [], block.length
        for each in later:
            if each.shape == block.shape:
                if each.label and each.label.says_which and self._is_whole(each):
                    break
                found.append(each)
                total += each.length
                if total in wanted:
                    return found
        return []

    def _joined(self, blocks: list[Block]) -> Iterator[Block]:
        taken: set[Block] = set()
        for place, block in enumerate(blocks):
            if block in taken:
                continue
            later = (each for each in blocks[place + 1 : place + _LOOK_AHEAD] if each not in taken)
            if block.runs and block.length > 1 and (more := self._continuation(block, list(later))):
                taken.update(more)
                runs = [run for each in (block, *more) for run in each.runs]
                required = next((each for each in more if each.is_required), block)
                block = replace(block, runs=runs, is_required=required.is_required, refusal=required.refusal)
                block.ends_text = more[-1].ends_text
            yield block

    def _cut(self, block: Block) -> Iterator[Block]:
        """Cut a block into the tensors that the model computes one after another."""
        named = self._named(block)
        is_batch = named and named.tensor and any(length % named.tensor.size == 0 for length in block.lengths)
        if not block.runs or block.is_prose or block.length <= FEW or self._is_whole(block) or is_batch:
            yield block
            return
        lines, begin, slots = _Lines(block), 0, self._namings.in_order
        if self._has_input:
            slots = [slot for slot in slots if slot.operator]
        place, total = 0, int(lines.totals[-1])
        if block.label and (block.label.says_which or named):
            at_break = bool(named and named.operator)  # outputs with no labels may follow the model's input directly
            begin = next((size for size in sorted(self._sizes(named)) if lines.ends_at(size, at_break)), 0)
            if not begin:
                yield block
                return
            yield lines.piece(0, begin)
            place = slots.index(named) + 1 if named in slots else 0
        while begin < total and (found := self._next_tensor(lines, begin, slots, place)):
            place, size = found
            yield lines.piece(begin, begin + size)
            begin += size
        if not begin:
            yield block
        elif begin < total:
            yield lines.piece(begin, total)

    def _next_tensor(self, lines: _Lines, begin: int, slots: list[Slot], place: int) -> tuple[int, int] | None:
        """Find the size of the tensor that starts at `begin`, and the place of the slot after it."""
        tries = [*((step, True) for step in range(len(slots))), (0, False)]
        for step, at_break in tries:
            at = (place + step) % len(slots)
            for size in sorted(self._sizes(slots[at]), reverse=True):
                if lines.ends_at(begin + size, at_break):
                    return at + 1, size
        return None

    def _without_spent_labels(self, blocks: list[Block]) -> Iterator[Block]:
        """Once a block has the size that its label asks for, that label does not reach later blocks of other sizes."""
        spent: set[object] = set()
        for block in blocks:
            heading = block.path, block.heading, block.label  # one line may have several labels
            if block.runs and not self._sizes(self._named(block)).isdisjoint(block.lengths):
                spent.add(heading)
            elif block.length > FEW and heading in spent and not block.is_required:
                block.label = None
            yield block

    def mend(self, blocks: list[Block]) -> list[Block]:
        joined = (each for _, group in groupby(blocks, lambda block: block.path) for each in self._joined(list(group)))
        pieces: list[Block] = []
        for block in self._without_spent_labels(list(joined)):
            with blaming(str(block.path)):
                for piece in self._cut(block):
                    pieces.append(piece)
                    check_block_count(len(pieces))
        return pieces
