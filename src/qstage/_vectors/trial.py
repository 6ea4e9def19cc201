"""Measures how well a placement agrees with the model, and so chooses between the ways to decode its blocks.

Each operator is computed from the device's own input to it. So a wrong one does not spoil the evidence of the rest.
"""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from math import prod

import numpy as np

from .._base.errors import ValidationError
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute_all
from .._models.history import fresh_states
from .._models.operator import Operator
from .arrangements import Arrangement, arrangements
from .blocks import Block
from .crc import crcs_of
from .decodings import Decoding
from .namings import Namings, Slot
from .placement import Placement

NONE, CLOSE, EXACT = 0, 1, 2  # the evidence that a block gives
_SAMPLED, _FEWEST_CLOSE = 2**14, 8
_MOST_TRIALS = 64

# The names of a block's decodings, and what tells one tool from another. Blocks with the same question get one answer,
# so that a fault in one of them, such as swapped bytes, cannot pass as another way to print it.
Question = tuple[tuple[str, ...], str]


def evidence_of(seen: Array, expected: Array) -> int:
    """A block of one repeated value is no evidence. A close one has under a quarter of the best constant's error."""
    seen, expected = seen.ravel(), expected.ravel()
    if (seen == seen[0]).all():
        return NONE
    if np.array_equal(seen, expected):
        return EXACT
    step = seen.size // _SAMPLED | 1
    with np.errstate(all="ignore"):
        seen, expected = seen[::step].astype(np.float64), expected[::step].astype(np.float64)
        is_close = 4 * abs(seen - expected).sum() < abs(expected - np.median(expected)).sum()
    return CLOSE if is_close and seen.size >= _FEWEST_CLOSE else NONE


class Trial:
    """One placement with one answer to each question."""

    def __init__(self, judge: "Judge", placement: Placement, answers: Mapping[Question, int]) -> None:
        self._judge, self.placement, self._answers = judge, placement, answers
        self.questions: dict[Question, Block] = {}  # with the first block that raised each
        self.evidence: dict[Slot, int] = {}  # for each slot that could be compared
        self.padded: dict[Slot, Arrangement | None] = {}  # the slots with more values than their tensor
        self.cut_short: Block | None = None  # it differs only where the end of the log may have cut it

    def decoded(self, slot: Slot) -> Decoding | None:
        """Give all samples of a slot."""
        chosen = []
        for block, options in zip(self.placement.values.get(slot, []), self.placement.options(slot), strict=True):
            if not options:
                return None
            if len(options) > 1:
                if self._judge.prefers_hexadecimal(block):
                    options = sorted(options, key=lambda each: each.base != 16)
                question = tuple(each.name for each in options), "".join(table.mark for table in block.tables[:1])
                self.questions.setdefault(question, block)
                options = options[self._answers.get(question, 0) :]
            chosen.append(options[0])
        if len({(each.values.size, each.are_accumulators) for each in chosen}) > 1:
            raise ValidationError(
                f"{self.placement.values[slot][0].path}: its inferences give {slot} in different forms"
            )
        if len(chosen) > 1:
            return chosen[0]._replace(values=np.concatenate([each.values for each in chosen]))
        return next(iter(chosen), None)

    def _weigh(self, slot: Slot, inputs: list[Array] | None, expected: Array | None) -> Array | None:
        """Note a slot's evidence. Return the values that the device most likely had."""
        assert slot.operator and slot.tensor
        decoded, samples = self.decoded(slot), self.placement.samples
        if decoded is None:
            if expected is not None and (lines := self.placement.crcs.get(slot)):
                agrees = crcs_of(expected, len(lines), slot.tensor) == [line.crc for line in lines]
                self.evidence[slot] = evidence_of(expected, expected) if agrees else NONE
            return expected
        if decoded.are_accumulators or slot.name == "acc":
            if inputs is not None:
                self.evidence[slot] = evidence_of(decoded.values, slot.operator._accumulate(inputs))
            return expected
        best, best_values = -1, decoded.values
        for arrangement, values in arrangements(decoded.values, slot.tensor, samples):
            if (evidence := NONE if expected is None else evidence_of(values, expected)) > best:
                best, best_values = evidence, values
                if decoded.values.size != values.size:
                    self.padded[slot] = arrangement
            if best == EXACT:
                break
        if expected is not None:
            self.evidence[slot] = best
            block = self.placement.values[slot][-1]
            if at_risk := block.values_at_risk:
                differs = best_values.ravel() != expected.ravel()
                if differs.any() and not differs[:-at_risk].any():
                    self.cut_short = block
        return best_values

    def outputs(self, operators: tuple[Operator, ...]) -> Iterator[tuple[Slot, Array]]:
        """Walk through the operators, and yield the most likely values of each output."""
        judge, samples = self._judge, self.placement.samples
        known = fresh_states(judge.model, samples) | judge.given
        for slot in judge.namings.inputs:
            if slot.tensor and slot.tensor not in known and (decoded := self.decoded(slot)):
                known[slot.tensor] = decoded.values.reshape(samples, *slot.tensor.shape)
        beside = {(slot.operator, slot.name): slot for slot in self.placement.values}
        for operator in operators:
            slots = judge.namings.results[operator]
            own = beside.get((operator, "input"))
            if own and own.tensor and own.tensor not in known and (decoded := self.decoded(own)):
                known[own.tensor] = decoded.values.reshape(samples, *own.tensor.shape)
            can_run = slots and not operator.refusal and all(tensor in known for tensor in operator.inputs)
            inputs = [known[tensor] for tensor in operator.inputs] if can_run else None
            results = [None] * len(slots) if inputs is None else recompute_all(operator, inputs, samples)
            if (acc := beside.get((operator, "acc"))) and slots[0] not in self.placement.values:
                self._weigh(acc, inputs, None)
            for slot, expected in zip(slots, results, strict=True):
                if slot.tensor and (values := self._weigh(slot, inputs, expected)) is not None:
                    known[slot.tensor] = values.reshape(samples, *slot.tensor.shape)
                    yield slot, values
            for tensor in [*operator.inputs, *operator.results]:
                if judge.last_reader.get(tensor, operator) is operator:
                    known.pop(tensor, None)

    def run(self) -> "Trial":
        last = max((slot.operator.index for slot in self.placement.placed.values() if slot.operator), default=-1)
        for _ in self.outputs(self._judge.model.operators[: last + 1]):
            pass
        return self

    @property
    def score(self) -> int:
        return sum(self.evidence.values())


class Judge:
    def __init__(self, model: CompiledModel, namings: Namings, given: dict[Tensor, Array], blocks: list[Block]) -> None:
        self.model, self.namings, self.given = model, namings, given
        self.last_reader = {tensor: operator for operator in model.operators for tensor in operator.inputs}
        bases = [{form.base for form in block.forms} for block in blocks if block.runs and block.length > _FEWEST_CLOSE]
        self._is_hexadecimal = {16} in bases and {10} not in bases

    def prefers_hexadecimal(self, block: Block) -> bool:
        """Tell how to read digits such as 80 if the content does not decide."""
        has_addresses = len(block.tables) > 1 or any(table.word_bytes > 1 for table in block.tables)
        return self._is_hexadecimal or has_addresses or block.path.suffix.lower() in (".hex", ".mem", ".memh")

    def best_trials(self, placement: Placement) -> list[Trial]:
        """Try each combination of answers. Return the trials with the best score, the most usual first."""
        trials = [first := Trial(self, placement, {}).run()]
        if first.score == EXACT * len(first.evidence) > 0:
            return trials
        questions = list(first.questions)
        if prod(len(names) for names, _ in questions) > _MOST_TRIALS:
            raise ValidationError("the dump mixes too many ways to print values; print all tensors in the same way")
        for answers in islice(product(*(range(len(names)) for names, _ in questions)), 1, None):
            trials.append(Trial(self, placement, dict(zip(questions, answers, strict=True))).run())
        best = max(trial.score for trial in trials)
        return [trial for trial in trials if trial.score == best]
