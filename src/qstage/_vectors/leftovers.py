"""Accounts for each file and block of a dump that was not compared, and tells whether it could be an output."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from .._base.values import Array
from .blocks import FEW, NO_VALUES, Block
from .crc import crcs_of
from .layout import HEADER, LAYER_PARAMETERS, OTHER_PARAMETERS
from .matching import Matcher, place_of
from .namings import LEFT_OUT, Slot
from .placement import Placement
from .strays import OutputCounts, Stray, could_hold
from .tensor_files import c_array_names

_EXPORTED = re.compile(  # the arrays of a header
    rf"model_input(?:_\d+)?|op\d+_(?:input|acc|(?:output|state)(?:_\d+)?|{LAYER_PARAMETERS}|{OTHER_PARAMETERS})"
)
_MANY = 16  # a block of this many values is a tensor or a part of one, whatever its size


class Leftovers:
    """`values_of` gives the values that the dump has for a slot. With `has_input`, the user replaces its inputs."""

    def __init__(
        self, matcher: Matcher, placement: Placement, values_of: Callable[[Slot], Array | None], has_input: bool
    ) -> None:
        self._matcher, self._placement, self._values_of, self._has_input = matcher, placement, values_of, has_input
        self._used = placement.placed
        sizes = [slot.tensor.size for slot in matcher.namings.in_order if slot.operator and slot.tensor]
        self._counts = OutputCounts(sizes, placement.samples)

    def add(self, blocks: Sequence[Block], reason: str) -> None:
        for block in blocks:
            self._used.pop(block, None)
            self._placement.reasons[block] = reason

    def _repeats_a_tensor(self, block: Block, slot: Slot) -> bool:
        """Tell whether a block only says again what the compared tensors say."""
        origin, samples = self._matcher.namings.of_tensor.get(slot.tensor), self._placement.samples
        if not origin or (not block.runs and block.has_values and block.line):
            return False
        if block.crc is not None and samples > 1:
            return False
        if block.crc is not None and origin not in self._placement.values and origin.is_result:
            return [block.crc] == [line.crc for line in self._placement.crcs.get(origin, [])]
        options = [] if block.crc is not None else self._matcher.decode(block, slot, samples)
        if (block.crc is None and not options) or (values := self._values_of(origin)) is None:
            return False
        assert slot.tensor
        return crcs_of(values, 1, slot.tensor) == [block.crc] or any(
            np.array_equal(each.values, values.ravel()) for each in options
        )

    def _is_accounted_for(self, block: Block) -> bool:
        slot = self._placement.slots.get(block)
        if slot is None or slot == LEFT_OUT:
            return False
        if block.is_remark:
            return slot.operator is not None
        if not slot.operator and self._has_input and block.is_required:
            return True
        is_one_of_several_inputs = slot.operator is not None and slot.name.startswith("input_")
        return (block in self._used and not is_one_of_several_inputs) or self._repeats_a_tensor(block, slot)

    def _could_be_output(self, block: Block) -> bool:
        slot = self._placement.slots.get(block)
        if slot == LEFT_OUT:
            return False
        is_missing = slot is not None and slot not in self._placement.values
        if block.problem == NO_VALUES:
            return is_missing and slot not in self._placement.crcs
        if block.is_required or block.is_rest or block.problem or not block.has_values:
            return True
        if is_missing and block.label and block.label.role and block.line == block.heading + 1:  # it was cut short
            return True
        if slot and self._matcher.decode(block, slot, 1):
            return True
        is_announced = slot and slot.operator and block.label and block.label.role and slot not in self._placement.crcs
        if is_announced and is_missing and block.length > FEW:  # even if other messages part all its lines
            return True
        is_long = block.length >= _MANY or (is_missing and block.length > FEW) or self._counts.is_one(block.length)
        return is_long and not block.is_prose

    def _by_file(self) -> dict[Path, list[Block]]:
        left: dict[Path, list[Block]] = {}
        for block in self._matcher.blocks:
            if not self._is_accounted_for(block):
                left.setdefault(block.path, []).append(block)
        return left

    def reasons(self) -> Iterator[str]:
        for block in (block for blocks in self._by_file().values() for block in blocks):
            reason = block.problem or self._placement.reasons.get(block)
            if reason and self._could_be_output(block):
                yield f"{place_of(block)} was not used: {reason}"

    def _of_unused_file(self, path: Path, name: str, blocks: list[Block]) -> Stray:
        if blocks and all(self._placement.slots.get(block) == LEFT_OUT for block in blocks):
            return Stray(name, False)
        labelled = (block for block in blocks if block.is_required or (block.line and block.label))
        is_tensor = any(map(self._could_be_output, labelled))
        return Stray(name, is_tensor or could_hold(path, self._counts))

    def strays(self, names: dict[Path, str]) -> Iterator[Stray]:
        """Yield the unused files among these, and the unused blocks of the others."""
        left, totals = self._by_file(), Counter(block.path for block in self._matcher.blocks)
        for path, name in names.items():
            blocks = left.get(path, [])
            if len(blocks) == totals[path] or any(not block.line for block in blocks):
                yield self._of_unused_file(path, name, blocks)
            elif path.name.lower() == HEADER and not blocks:
                yield from (
                    Stray(f"{name}: {each}", True) for each in c_array_names(path) if not _EXPORTED.fullmatch(each)
                )
            else:
                for block in blocks:
                    if (could_be_output := self._could_be_output(block)) or not (
                        block.is_prose or (block.has_values and not block.runs)
                    ):
                        label = f" ({block.label.text})" if block.label else ""
                        yield Stray(f"{name}: line {block.line}{label}", could_be_output)
