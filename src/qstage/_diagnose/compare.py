"""Compares each operator's output in a dump with qstage's. Both compute it from the device's own input."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from math import prod
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute_all
from .._models.history import fresh_states, streamed_states
from .._models.operator import Operator
from .case import Case, Source
from .causes import Diagnosis
from .evidence import Finding
from .operator_faults import Faults
from .other_rules import Pair
from .worked import first_wrong, where

_MOST_TRIES = 9


class Fault(NamedTuple):
    diagnosis: Diagnosis
    where: str
    worked: list[str]  # one wrong element
    unseen: list[int]  # operators before it that the dump lacks, where the fault may lie too
    errors: Array | None  # the device's values minus qstage's, kept only for the first wrong operator
    channels_first: bool  # the dump is also channels-first; the other fields describe it after reordering
    in_accumulators: bool = False  # the dumped accumulators differ, and no dumped output does
    position: int = 0  # which of the operator's results it is in
    pairs: Sequence[Pair] = ()  # for the first wrong operator: the whole-model runtimes and rules that give its output
    case: Case | None = None  # kept only for the first wrong operator, for the plot


class Outcome(NamedTuple):
    operator: Operator
    mismatches: int | None = None  # None if it was not compared, and then `reason` says why
    max_error: float | None = None
    reason: str = ""
    fault: Fault | None = None
    skipped: bool = False  # its output is in the dump, but qstage does not compute it


class _Known(NamedTuple):
    """The values that the device may have had in a tensor, the most likely first."""

    arrays: list[Array]
    origins: dict[Tensor, Array]  # the dumped tensors that it was computed from, or itself
    unseen: list[Operator]  # and the operators between


class _Reading(NamedTuple):
    """One interpretation of an operator's files: which inputs it got, and whether the dump is channels-first."""

    inputs: Sequence[Array]
    expected: Array
    seen: Array
    channels_first: bool = False

    @property
    def mismatches(self) -> int:
        return int(np.count_nonzero(self.expected != self.seen))


def _to_channels_last(array: Array, tensor: Tensor) -> Array:
    """Reorder values that were dumped channels-first into the model's order."""
    if len(tensor.shape) < 3:
        return array
    by_channel = array.reshape(-1, tensor.shape[-1], prod(tensor.shape[1:-1]))
    return np.ascontiguousarray(by_channel.swapaxes(1, 2)).reshape(array.shape)


class _Walk:
    def __init__(self, model: CompiledModel, source: Source, explains: bool) -> None:
        self.explains = explains
        self.model, self.source, self.faults = model, source, Faults(model, source)
        self.known: dict[Tensor, _Known] = {}
        self.found_one = False
        for position, tensor in enumerate(model.inputs):
            if (array := source.model_input(position)) is not None:
                self.note_dumped(tensor, array)
        for tensor, array in self.states().items():
            self.note_dumped(tensor, array)

    def states(self) -> dict[Tensor, Array]:
        if not self.source.stream:
            return fresh_states(self.model, self.source.samples)
        writers = {tensor: (each, place) for each in self.model.operators for place, tensor in enumerate(each.results)}

        def look_up(tensor: Tensor) -> Array | None:
            if tensor in writers:
                return self.source.output(*writers[tensor])
            return self.known[tensor].arrays[0] if tensor in self.known else None

        return streamed_states(self.model, self.source.samples, look_up)

    def note_dumped(self, tensor: Tensor, *arrays: Array) -> None:
        shaped = [array.reshape(self.source.samples, *tensor.shape) for array in arrays]
        self.known[tensor] = _Known(shaped, {tensor: shaped[0]}, [])

    def inputs_of(self, operator: Operator, given: Array | None) -> list[_Known] | None:
        """List the possible values of each input, or return None if an input is unknown.

        `given` is the layer's own input file. A test bench may have used it instead of the previous output.
        """
        known = [self.known.get(tensor) for tensor in operator.inputs]
        if given is None:
            return None if None in known else list(filter(None, known))
        [tensor], [before] = operator.inputs, known
        given = given.reshape(self.source.samples, *tensor.shape)
        dumped = before is not None and not before.unseen
        others = [] if before is None else before.arrays
        arrays = [*others, given] if dumped else [given, *others]
        return [_Known(arrays, {tensor: arrays[0]}, [])]

    def recompute(self, operator: Operator, position: int, inputs: Sequence[Array]) -> Array:
        return np.atleast_1d(recompute_all(operator, inputs, self.source.samples)[position])

    def readings(self, operator: Operator, position: int, known: list[_Known], seen: Array) -> Iterator[_Reading]:
        result = operator.results[position]
        for inputs in islice(product(*(each.arrays for each in known)), _MOST_TRIES):
            expected = self.recompute(operator, position, inputs)
            seen = seen.reshape(expected.shape)
            yield _Reading(inputs, expected, seen)
            yield _Reading(inputs, expected, _to_channels_last(seen, result), channels_first=True)
        if len(result.shape) >= 3:  # the inputs may be channels-first too
            pairs = zip(known, operator.inputs, strict=True)
            reordered = [_to_channels_last(each.arrays[0], tensor) for each, tensor in pairs]
            expected = self.recompute(operator, position, reordered)
            yield _Reading(reordered, expected, _to_channels_last(seen, result), channels_first=True)

    def plausible(self, operator: Operator, position: int, known: list[_Known], seen: Array) -> list[_Reading]:
        """List the distinct readings with at most twice the fewest mismatches, the most likely first."""
        found: list[_Reading] = []
        for reading in self.readings(operator, position, known, seen):
            if not reading.mismatches:
                return [reading]
            if not any(
                each.channels_first == reading.channels_first and np.array_equal(each.expected, reading.expected)
                for each in found
            ):
                found.append(reading)
        fewest = min(each.mismatches for each in found)
        close = [each for each in found if each.mismatches <= 2 * fewest]
        return [each for each in close if not each.channels_first] or close

    def explain(self, cases: list[Case]) -> tuple[Case, Diagnosis, list[str]]:
        """Diagnose the cases in order. Return the first that has a cause, or else the first of all."""
        if not self.explains:
            return cases[0], Diagnosis([], []), []
        tried = []
        for case in cases:
            tried.append((case, *self.faults.explain(case)))
            if tried[-1][1].findings:
                return tried[-1]
        return tried[0]

    def step(self, operator: Operator) -> Outcome:
        if not operator.results:
            return Outcome(operator, reason=operator.refusal or "it has no output")
        dumped = [self.source.output(operator, position) for position in range(len(operator.results))]
        given = self.source.layer_input(operator)
        known = None if operator.refusal else self.inputs_of(operator, given)
        if known is None:
            present = {
                tensor: array for tensor, array in zip(operator.results, dumped, strict=True) if array is not None
            }
            for tensor, array in present.items():
                self.note_dumped(tensor, array)
            skipped = bool(present and operator.refusal)
            return Outcome(operator, reason=operator.refusal or "input not in the dump", skipped=skipped)
        compared = [self.compare_output(operator, position, known, array) for position, array in enumerate(dumped)]
        # Report the first result that is wrong, or else the first that is in the dump.
        outcome, inputs = min(compared, key=lambda each: (not each[0].fault, each[0].mismatches is None))
        if not outcome.fault and (acc := self.source.accumulators(operator)) is not None:
            outcome = self.compare_accumulators(operator, inputs, acc)
        if given is not None and not outcome.fault and not self.accounts_for(given, outcome, known, inputs):
            self.source.set_aside("input", operator)
        return outcome

    @staticmethod
    def accounts_for(given: Array, outcome: Outcome, known: list[_Known], inputs: Sequence[Array]) -> bool:
        """Tell whether a layer's own input file agrees with the tensor before it or, if that is unknown, was used."""
        before = [array for array in known[0].arrays if not np.shares_memory(array, given)]
        used = [inputs[0]] if outcome.mismatches is not None else []
        return any(np.array_equal(array.ravel(), given.ravel()) for array in before or used)

    def compare_output(
        self, operator: Operator, position: int, known: list[_Known], dumped: Array | None
    ) -> tuple[Outcome, Sequence[Array]]:
        """Return the outcome, and the inputs that it was computed from."""
        result = operator.results[position]
        origins = {tensor: array for each in known for tensor, array in each.origins.items()}
        unseen = sorted({before for each in known for before in each.unseen}, key=lambda before: before.index)
        if dumped is None:
            inputs: Sequence[Array] = [each.arrays[0] for each in known]
            shaped = self.recompute(operator, position, inputs).reshape(self.source.samples, *result.shape)
            self.known[result] = _Known([shaped], origins, [*unseen, operator])
            return Outcome(operator, reason="output not in the dump"), inputs

        readings = self.plausible(operator, position, known, dumped)
        inputs, expected, seen, channels_first = readings[0]
        values_match = np.array_equal(expected, seen)
        possible_outputs = [seen]
        if not values_match:  # if only the dump is wrong, the next operator got the right values
            possible_outputs.append(expected)
        if channels_first:  # the next operator may have got the values in the dump's order
            possible_outputs.append(dumped)
        self.note_dumped(result, *possible_outputs)
        if values_match and not channels_first:
            return Outcome(operator, 0, 0), inputs
        # If the order is the only fault, diagnose the dump as it is, so that the cause is `layout`.
        to_diagnose = dumped.reshape(expected.shape) if values_match else seen
        cases = [
            Case(operator, each.inputs, each.expected, to_diagnose, origins, unseen, position) for each in readings
        ]
        return self.judge(cases, channels_first and not values_match), inputs

    def compare_accumulators(self, operator: Operator, inputs: Sequence[Array], dumped: Array) -> Outcome:
        layer = operator.layer
        sums = operator._accumulate(inputs).astype(dumped.dtype)
        errors = dumped.reshape(sums.shape).astype(np.float64) - sums
        if not errors.any():
            return Outcome(operator, 0, 0)
        at, findings = first_wrong(errors != 0), []
        if layer and layer.bias is not None and (errors == -layer.bias).all():
            findings.append(Finding("bias", "dumped its accumulators without the bias", "subtract the bias from acc"))
        worked = [f"At {at}, the accumulator must be {sums[at]}, but the device has {dumped.reshape(sums.shape)[at]}."]
        kept = None if self.found_one else errors
        fault = Fault(Diagnosis(findings, []), where(errors != 0), worked, [], kept, False, in_accumulators=True)
        self.found_one = True
        return Outcome(operator, int(np.count_nonzero(errors)), int(abs(errors).max()), fault=fault)

    def judge(self, cases: list[Case], channels_first: bool) -> Outcome:
        case, diagnosis, worked = self.explain(cases)
        wrong = case.expected != case.seen
        errors = case.seen.astype(np.float64 if case.seen.dtype.kind == "f" else np.int32) - case.expected
        unseen = [before.index for before in case.unseen]
        fault = Fault(
            diagnosis,
            where(wrong),
            worked,
            unseen,
            None if self.found_one else errors,
            channels_first,
            position=case.position,
            case=None if self.found_one else case,
            pairs=self.faults.whole_model_pairs(case) if diagnosis.cause == "rounding" and not self.found_one else (),
        )
        self.found_one = True
        return Outcome(case.operator, int(wrong.sum()), np.nan_to_num(abs(errors)).max().item(), fault=fault)


def compare(
    model: CompiledModel, source: Source, show: Callable[[str], None] = lambda _: None, explains: bool = True
) -> Iterator[Outcome]:
    """Yield the outcome of each operator, in order. Keep only the tensors that a later operator reads."""
    walk = _Walk(model, source, explains)
    last_reader = {tensor: operator for operator in model.operators for tensor in operator.inputs}
    for operator in model.operators:
        show(f"comparing operator {operator.index + 1} of {len(model.operators)}")
        yield walk.step(operator)
        for tensor in [*operator.inputs, *operator.results]:
            if last_reader.get(tensor, operator) is operator:
                walk.known.pop(tensor, None)
