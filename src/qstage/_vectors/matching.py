"""The second step of reading a dump: from blocks to operators.

Names and labels come first. If they fail or fit no content, one other naming may replace them for the whole dump, with
the content as its evidence. A single block is never moved to make it match.
"""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from .._base.errors import ValidationError
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .block_borders import Borders
from .blocks import FEW, Block
from .crc import crc_of
from .dump_files import TensorFile
from .namings import LEFT_OUT, Naming, Namings, Slot
from .placement import Decoder, Placement
from .trial import EXACT, Judge, Trial

_IN_ORDER = "with its blocks in the order of the operators"
_SETTLE = 'To settle it, label each block as in "op 3 output:", or name each file as in 3.bin, with the index from 0'


def place_of(block: Block) -> str:
    return f"{block.path}, line {block.line}" if block.line else str(block.path)


class Matcher:
    def __init__(
        self, model: CompiledModel, blocks: list[Block], given: dict[Tensor, Array], samples: int | None
    ) -> None:
        self._model, self._samples, self._has_input = model, samples, bool(given)
        self.namings, self.decode = Namings(model), Decoder()
        self._as_named = Naming("", self.namings.as_named)
        has_input = bool(given) or any(each.label and each.label.role == "input" for each in blocks)
        self.blocks = Borders(self.namings, samples, has_input).mend(blocks)
        self._judge = Judge(model, self.namings, given, self.blocks)
        self._places = {slot: place for place, slot in enumerate(self.namings.in_order)}

    def _place(self, naming: Naming) -> Placement:
        return Placement(naming, self.blocks, self._samples, self.decode, self._has_input)

    def _try(self, placement: Placement) -> list[Trial]:
        trials = self._judge.best_trials(placement)
        first = trials[0]
        if first.padded and not any(first.evidence.get(slot) for slot in first.padded):  # then only the size is wrong
            for slot in first.padded:
                for block in placement.values.pop(slot):
                    placement.reasons[block] = f"it has {block.length:,} values, which is more than {slot} has"
                    if block.is_required:
                        placement.refuse(block)
            return self._judge.best_trials(placement)
        return trials

    # ---- The order of the blocks ----

    def _fitting_places(self, samples: int) -> dict[int, list[int]]:
        places: dict[int, list[int]] = {}
        for slot, place in self._places.items():
            assert slot.tensor
            for length in {count * size for count in (1, samples) for size in (slot.tensor.size, slot.tensor.nbytes)}:
                places.setdefault(length, []).append(place)
        return places

    def _in_order(self, named: Placement, right: dict[int, list[int]]) -> dict[Block, Slot]:
        """Give each block the next slot of its size, or the next whose right bytes it has: `right` has their CRCs."""
        slots, fitting = self.namings.in_order, self._fitting_places(named.samples)
        found = {block: slot for block, slot in named.placed.items() if block.label and not block.label.says_which}
        has_input = self._has_input or any(not slot.operator for slot in found.values())
        start = last = sum(not slot.operator for slot in slots) - 1 if has_input else -1
        for block in self.blocks:
            if block in found:
                last = last if found[block].operator else start
                continue
            is_other = block.label is not None and block.label.role in ("input", "acc", "parameter")
            places = next((fitting[length] for length in block.lengths if length in fitting), [])
            if is_other or not places or (block.length == 1 and block.shape) or places[-1] <= start:
                continue
            if right:
                options = self.decode(block, slots[places[-1]], named.samples)
                places = next((right[crc] for each in options if (crc := crc_of(each.values)) in right), places)
            last = places[bisect_right(places, last if last < places[-1] else start)]  # or another inference starts
            found[block] = slots[last]
        return found

    def _orders(self, named: Trial) -> Iterator[tuple[Naming, bool]]:
        """Yield the namings by order, and whether each may overrule a name."""
        in_order = self._in_order(named.placement, {})
        yield Naming(_IN_ORDER, in_order.get), not named.score
        inputs = self._place(Naming("", {block: slot for block, slot in in_order.items() if not slot.operator}.get))
        if inputs.samples == named.placement.samples:
            right: dict[int, list[int]] = {}
            for slot, values in Trial(self._judge, inputs, {}).outputs(self._model.operators):
                if np.ptp(values.astype(np.float64)):
                    right.setdefault(crc_of(values), []).append(self._places[slot])
            yield Naming(_IN_ORDER, self._in_order(named.placement, right).get), False

    def _check_forced(self, trial: Trial) -> None:
        """Refuse an order in which a block with no evidence could as well stand in another slot."""
        slots, placement = self.namings.in_order, trial.placement
        taken = sorted(self._places[slot] for slot in placement.values if slot in self._places)
        for before, place, after in zip([-1, *taken], taken, [*taken[1:], len(slots)], strict=False):
            slot, block = slots[place], placement.values[slots[place]][0]
            if not slot.operator or trial.evidence.get(slot, EXACT) or (block.label and block.label.role):
                continue
            for other in slots[before + 1 : after]:
                if (
                    other != slot
                    and other.operator
                    and other.tensor
                    and slot.tensor
                    and other.tensor.size == slot.tensor.size
                ):
                    raise ValidationError(f"{place_of(block)}: it can be read as {slot}, or as {other}. {_SETTLE}")

    # ---- The choice ----

    def _placements(self, named: Trial) -> Iterator[tuple[Placement, bool]]:
        """Yield each different placement that finds a slot for every named file, and whether it may overrule a name."""
        required, tried = [block for block in self.blocks if block.is_required], [named.placement.slots]
        for naming, may_overrule in [*((each, True) for each in self.namings.others()), *self._orders(named)]:
            slots = {}
            for block in self.blocks:
                with suppress(ValidationError):
                    if slot := naming.slot(block):
                        slots[block] = slot
            if slots not in tried and all(block in slots for block in required):
                tried.append(slots)
                if not (placement := self._place(naming)).errors:
                    yield placement, may_overrule

    @staticmethod
    def _is_better(trial: Trial, named: Trial, may_overrule: bool) -> bool:
        placed, names = trial.placement.placed, named.placement
        if trial.placement.errors or any(block not in placed for block in names.placed if block.length > FEW):
            return False
        if trial.placement.naming.is_explicit:
            mends = bool(names.errors) or len(placed) > len(names.placed)
            return trial.score > named.score or (mends and trial.score == named.score)
        changed = {block: slot for block, slot in placed.items() if names.slots.get(block) != slot}
        overrules = any(names.slots[block].operator for block in changed if block in names.slots)
        confirmed = sum(bool(trial.evidence.get(slot)) for slot in set(changed.values()))
        return trial.score > named.score and (not overrules or (may_overrule and confirmed > 1))

    def _rivals(self, named: Trial) -> Iterator[list[Trial]]:
        """Yield the trials of each other naming that fits the whole dump, and fits it better."""
        for placement, may_overrule in self._placements(named):
            trials = self._try(placement)
            if self._is_better(trials[0], named, may_overrule):
                yield trials

    def _is_settled(self, named: Trial) -> bool:
        placement, placed = named.placement, named.placement.placed
        left = (each for each in self.blocks if each not in placed and placement.slots.get(each) != LEFT_OUT)
        return bool(named.score) and not placement.errors and not any(each.length > FEW or each.crc for each in left)

    def _choose(self, named: list[Trial]) -> list[Trial]:
        rivals = [] if self._is_settled(named[0]) else list(self._rivals(named[0]))
        if not rivals:
            return named
        most = max(trials[0].score for trials in rivals)
        best, *others = (trials for trials in rivals if trials[0].score == most)
        one = best[0].placement
        for other in (trials[0].placement for trials in others if not one.naming.is_explicit):
            block = next((each for each, slot in one.placed.items() if other.placed.get(each, slot) != slot), None)
            if block and other.naming.description != _IN_ORDER:
                raise ValidationError(
                    f"the dump can be read {one.naming.description}, or {other.naming.description}. Then "
                    f"{place_of(block)} is {one.slots[block]}, or {other.slots[block]}. {_SETTLE}"
                )
        if one.naming.description == _IN_ORDER:
            self._check_forced(best[0])
        return best

    def _check_decided(self, trials: list[Trial]) -> None:
        """Refuse a block whose bytes have two orders, or an input that may be a batch, if no content decides."""
        first = trials[0]
        for other in trials[1:]:
            for slot, (block, *_) in first.placement.values.items():
                one, two = first.decoded(slot), other.decoded(slot)
                if one and two and one.name != two.name and one.base == two.base and slot in first.evidence:
                    raise ValidationError(
                        f"{place_of(block)}: it can be read as {one.name}, or as {two.name}, and neither is close to "
                        "the right values. To settle it, print one number for each value"
                    )
        for slot in self.namings.inputs if not first.score and not self._samples else ():
            for block in first.placement.values.get(slot, []):
                if block.refusal and (isinstance(block, TensorFile) or first.placement.samples > 1):
                    raise ValidationError(block.refusal)

    def match(self) -> Trial:
        trials = self._choose(self._try(self._place(self._as_named)))
        if errors := trials[0].placement.errors:
            raise ValidationError(errors[0])
        self._check_decided(trials)
        if block := trials[0].cut_short:
            raise ValidationError(
                f"{place_of(block)}: only its last number differs, and the log may be cut inside that number. "
                "Capture the log again, or add a line end if it is complete"
            )
        return trials[0]
