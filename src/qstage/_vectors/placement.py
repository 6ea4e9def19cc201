"""Puts each block of a dump in the slot that one naming gives it, and sorts a log's blocks into inferences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from .._base.errors import ValidationError
from .blocks import FEW, Block
from .decodings import Decoding, decodings, samples_in, why_not
from .dump_files import TensorFile
from .namings import LEFT_OUT, Naming, Slot


class Claim(NamedTuple):
    block: Block
    slot: Slot

    @property
    def key(self) -> tuple[Slot, bool]:
        """What an inference has only once: the values of a slot, or a line about it."""
        return self.slot, self.block.has_values


class Decoder:
    """Remembers the decodings of texts, which are slow to read. Binary files are read again, to save memory."""

    def __init__(self) -> None:
        self._known: dict[object, list[Decoding]] = {}

    def __call__(self, block: Block, slot: Slot, samples: int) -> list[Decoding]:
        if not slot.tensor or (isinstance(block, TensorFile) and block.parsed is None and not block.c_array):
            return decodings(block, slot, samples)
        key = block, slot.operator, slot.name, samples
        if key not in self._known:
            self._known[key] = decodings(block, slot, samples)
        return self._known[key]


def _position(claim: Claim) -> int:
    return claim.slot.operator.index if claim.slot.operator else -1


def _inferences(claims: list[Claim]) -> Iterator[list[Claim]]:
    """Split a log where it comes back to its earliest tensor, or to any tensor that it has given already."""
    earliest = min(claims, key=_position).key
    inference: dict[tuple[Slot, bool], Claim] = {}
    for claim in claims:
        starts_again = claim.key == earliest and any(_position(each) > _position(claim) for each in inference.values())
        if claim.key in inference or starts_again:
            yield list(inference.values())
            inference = {}
        inference[claim.key] = claim
    yield list(inference.values())


class Placement:
    """`values` and `crcs` give each slot one block with all samples, or one block for each sample."""

    def __init__(
        self, naming: Naming, blocks: Sequence[Block], samples: int | None, decode: Decoder, has_input: bool
    ) -> None:
        self.naming, self._decode = naming, decode
        self.slots: dict[Block, Slot] = {}
        self.values: dict[Slot, list[Block]] = {}
        self.crcs: dict[Slot, list[Block]] = {}
        self.reasons: dict[Block, str] = {}  # why a block that has a label is not in its slot
        self.errors: list[str] = []
        for block in blocks:
            try:
                if slot := naming.slot(block):
                    self.slots[block] = slot
            except ValidationError as error:
                self.reasons[block] = "the model has no such operator or tensor"
                if block.is_required:
                    self.errors.append(str(error))
        self.not_run = {slot.operator for block, slot in self.slots.items() if block.not_run}
        self.restored = {slot.operator for block, slot in self.slots.items() if block.restored}
        claims = [Claim(block, slot) for block, slot in self.slots.items() if slot != LEFT_OUT and not block.is_remark]
        if has_input:  # it replaces the dump's own
            claims = [claim for claim in claims if claim.slot.operator or not claim.block.is_required]
        claims.sort(key=lambda claim: not claim.block.is_required)
        files = [list(group) for _, group in groupby(claims, lambda claim: claim.block.path)]
        logs = [self._complete_inferences(file) for file in files]
        self.samples = samples or self._count_samples(files, logs)
        for file, inferences in zip(files, logs, strict=True):
            if inferences:
                self._place_inferences(inferences)
            else:
                self._place_file(file)

    def _fitting(self, claims: list[Claim], samples: int) -> list[Claim]:
        """Keep the claims that fit their slot. Under one label, a block of a few numbers gives way to the others."""
        fitting = []
        for claim in claims:
            block, slot = claim
            is_crc = block.crc is not None and slot.name != "acc"
            if slot.tensor and (is_crc or self._is_read_late(claim) or self._decode(block, slot, samples)):
                fitting.append(claim)
            else:
                self.reasons[block] = why_not(block, slot, samples)
        last = {(block.heading, slot): block for block, slot in fitting if block.has_values}
        return [
            Claim(block, slot)
            for block, slot in fitting
            if not block.runs or block.length > FEW or last[block.heading, slot] is block
        ]

    @staticmethod
    def _is_read_late(claim: Claim) -> bool:
        """An export's own inputs and accumulators are large, and say nothing about the naming."""
        block, slot = claim
        return block.is_required and isinstance(block, TensorFile) and bool(slot.operator) and not slot.is_result

    def _complete_inferences(self, claims: list[Claim]) -> list[list[Claim]]:
        """List the inferences that have the most tensors. The list is empty if the file gives nothing twice."""
        if len({claim.key for claim in claims}) == len(claims):
            return []
        fitting = self._fitting(claims, 1)
        if len({claim.key for claim in fitting}) == len(fitting):
            return []
        inferences = list(_inferences(fitting))
        slots = [frozenset(claim.slot for claim in each) for each in inferences]
        counts = Counter(slots)
        fullest = max(counts, key=lambda each: (len(each), counts[each]))
        self.reasons |= {claim.block: "its inference has fewer or other tensors than the rest" for claim in fitting}
        return [inference for inference, held in zip(inferences, slots, strict=True) if held == fullest]

    def _count_samples(self, files: list[list[Claim]], logs: list[list[list[Claim]]]) -> int:
        """Count the samples of the model's input, or else of the first output."""
        claims = [(claim, len(log)) for file, log in zip(files, logs, strict=True) for claim in file]
        for (block, slot), inferences in sorted(
            claims, key=lambda each: (_position(each[0]), not each[0].slot.is_result)
        ):
            if slot.tensor and block.has_values and (count := inferences or samples_in(block, slot)):
                return count
        return max(map(len, logs), default=1) or 1

    def _put(self, claims: list[Claim]) -> None:
        (block, slot), held = claims[0], self.values if claims[0].block.has_values else self.crcs
        if slot not in held:
            held[slot] = [claim.block for claim in claims]
            for claim in claims:
                self.reasons.pop(claim.block, None)
            return
        other = held[slot][0]
        self.reasons |= {claim.block: f"{other.path.name} has {slot} already" for claim in claims}
        if block.is_required and other.is_required:
            self.errors.append(f"{other.path} and {block.path} are both {slot}; remove one")

    def _place_inferences(self, inferences: list[list[Claim]]) -> None:
        reason = f"the log has {len(inferences)} complete inference(s), and the input has {self.samples} sample(s)"
        by_key: dict[tuple[Slot, bool], list[Claim]] = {}
        for place, inference in enumerate(inferences):
            for claim in inference:
                if place < self.samples <= len(inferences):
                    by_key.setdefault(claim.key, []).append(claim)
                else:
                    self.reasons[claim.block] = reason
        for claims in by_key.values():
            if len(claims) == self.samples:
                self._put(claims)

    def _place_file(self, claims: list[Claim]) -> None:
        fitting = self._fitting(claims, self.samples)
        for claim in fitting:
            self._put([claim])
        for block, slot in claims:
            if block.is_required and slot.tensor and all(block is not each.block for each in fitting):
                self.refuse(block)

    def refuse(self, block: Block) -> None:
        """Note the error for a file that is named as a tensor, but does not fit."""
        is_plain = not block.runs or (len(block.tables) == 1 and not block.runs[0].prefixes.strip())
        self.errors.append(block.refusal if block.refusal and is_plain else f"{block.path}: {self.reasons[block]}")

    def options(self, slot: Slot) -> list[list[Decoding]]:
        """List the decodings of each block of a slot."""
        blocks = self.values.get(slot, [])
        return [self._decode(block, slot, self.samples // len(blocks)) for block in blocks]

    @property
    def placed(self) -> dict[Block, Slot]:
        return {block: slot for held in (self.values, self.crcs) for slot, blocks in held.items() for block in blocks}
