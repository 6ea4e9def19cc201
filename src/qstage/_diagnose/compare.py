"""Holds each operator of a device's dump to what qstage makes of the device's own input to it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from math import prod
from typing import NamedTuple, Protocol

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute
from .._models.operator import Operator
from .._operators.layers import input_shape
from .causes import Diagnosis
from .evidence import Finding
from .operator_faults import Case, Faults
from .worked import first_wrong, where

_MOST_TRIES = 9


class Source(Protocol):
    """What a device left behind. Each array has `samples` times its tensor's values, or is None if it is missing."""

    samples: int

    def model_input(self, position: int) -> Array | None: ...
    def output(self, operator: Operator) -> Array | None: ...
    def layer_input(self, operator: Operator) -> Array | None: ...
    def accumulators(self, operator: Operator) -> Array | None: ...
    def set_aside(self, name: str, operator: Operator) -> None: ...


class Fault(NamedTuple):
    diagnosis: Diagnosis
    where: str
    worked: list[str]  # one wrong element
    unseen: list[int]  # operators before it that the dump lacks, where the fault may lie too
    errors: Array | None  # the device's values less qstage's, kept for the first wrong operator alone
    turned: bool  # the dump has the channels first as well, and all this is of its values in the model's order
    in_accumulators: bool = False  # the dumped accumulators differ, and no dumped output does


class Outcome(NamedTuple):
    operator: Operator
    mismatches: int | None = None  # None if it was not compared, and then `reason` says why
    max_error: float | None = None
    reason: str = ""
    fault: Fault | None = None
    skipped: bool = False  # its output is in the dump, but qstage does not compute it


class _Known(NamedTuple):
    """What the device may have held in a tensor, the likeliest first."""

    arrays: list[Array]
    origins: dict[Tensor, Array]  # the dumped tensors that it was computed from, or itself
    unseen: list[Operator]  # and the operators between


class _Reading(NamedTuple):
    """One way to take an operator's files."""

    inputs: Sequence[Array]
    expected: Array
    seen: Array
    turned: bool = False

    @property
    def mismatches(self) -> int:
        return int(np.count_nonzero(self.expected != self.seen))


def _turned(array: Array, tensor: Tensor) -> Array:
    """Values that were dumped with the channels first, in the model's order."""
    if len(tensor.shape) < 3:
        return array
    by_channel = array.reshape(-1, tensor.shape[-1], prod(tensor.shape[1:-1]))
    return np.ascontiguousarray(by_channel.swapaxes(1, 2)).reshape(array.shape)


class _Walk:
    def __init__(self, model: CompiledModel, source: Source) -> None:
        self.model, self.source, self.faults = model, source, Faults(model, source.samples)
        self.known: dict[Tensor, _Known] = {}
        self.found_one = False
        for position, tensor in enumerate(model.inputs):
            if (array := source.model_input(position)) is not None:
                self.note_dumped(tensor, array)

    def note_dumped(self, tensor: Tensor, *arrays: Array) -> None:
        shaped = [array.reshape(self.source.samples, *tensor.shape) for array in arrays]
        self.known[tensor] = _Known(shaped, {tensor: shaped[0]}, [])

    def inputs_of(self, operator: Operator, given: Array | None) -> list[_Known] | None:
        """A bench may have fed a layer the export's input, `given`, and not the output of the operator before."""
        known = [self.known.get(tensor) for tensor in operator.inputs]
        if given is None:
            return None if None in known else list(filter(None, known))
        [tensor], [before] = operator.inputs, known
        given = given.reshape(self.source.samples, *tensor.shape)
        dumped = before is not None and not before.unseen
        others = [] if before is None else before.arrays
        arrays = [*others, given] if dumped else [given, *others]
        return [_Known(arrays, {tensor: arrays[0]}, [])]

    def recompute(self, operator: Operator, inputs: Sequence[Array]) -> Array:
        return np.atleast_1d(recompute(operator, inputs, self.source.samples))

    def readings(self, operator: Operator, known: list[_Known], seen: Array) -> Iterator[_Reading]:
        for inputs in islice(product(*(each.arrays for each in known)), _MOST_TRIES):
            expected = self.recompute(operator, inputs)
            seen = seen.reshape(expected.shape)
            yield _Reading(inputs, expected, seen)
            yield _Reading(inputs, expected, _turned(seen, operator.output), turned=True)
        if len(operator.output.shape) >= 3:
            turned = [_turned(each.arrays[0], tensor) for each, tensor in zip(known, operator.inputs, strict=True)]
            yield _Reading(turned, self.recompute(operator, turned), _turned(seen, operator.output), turned=True)

    def plausible(self, operator: Operator, known: list[_Known], seen: Array) -> list[_Reading]:
        """The readings that come about as close as any, each once, the likeliest first."""
        found: list[_Reading] = []
        for reading in self.readings(operator, known, seen):
            if not reading.mismatches:
                return [reading]
            if not any(
                each.turned == reading.turned and np.array_equal(each.expected, reading.expected) for each in found
            ):
                found.append(reading)
        fewest = min(each.mismatches for each in found)
        close = [each for each in found if each.mismatches <= 2 * fewest]
        return [each for each in close if not each.turned] or close

    def explain(self, cases: list[Case]) -> tuple[Case, Diagnosis, list[str]]:
        """The first case that has a cause, or else the first."""
        tried = []
        for case in cases:
            tried.append((case, *self.faults.explain(case)))
            if tried[-1][1].findings:
                return tried[-1]
        return tried[0]

    def step(self, operator: Operator) -> Outcome:
        dumped = self.source.output(operator)
        given = self.source.layer_input(operator)
        known = None if operator.refusal else self.inputs_of(operator, given)
        if known is None:
            if dumped is not None:
                self.note_dumped(operator.output, dumped)
            skipped = dumped is not None and bool(operator.refusal)
            return Outcome(operator, reason=operator.refusal or "its input is not in the dump", skipped=skipped)
        outcome, inputs = self.compare_output(operator, known, dumped)
        if not outcome.fault and (acc := self.source.accumulators(operator)) is not None:
            outcome = self.compare_accumulators(operator, inputs[0], acc)
        if given is not None and not outcome.fault and not self.rests_on(given, outcome, known, inputs):
            self.source.set_aside("input", operator)
        return outcome

    @staticmethod
    def rests_on(given: Array, outcome: Outcome, known: list[_Known], inputs: Sequence[Array]) -> bool:
        """Tell whether a layer's own input file was used in a comparison, or agrees with the tensor before it."""
        held = [inputs[0]] if outcome.mismatches is not None else []
        others = [array for array in known[0].arrays if not np.shares_memory(array, given)]
        return any(np.array_equal(array.ravel(), given.ravel()) for array in held + others)

    def compare_output(
        self, operator: Operator, known: list[_Known], dumped: Array | None
    ) -> tuple[Outcome, Sequence[Array]]:
        """Return the outcome, and the inputs that it was computed from."""
        origins = {tensor: array for each in known for tensor, array in each.origins.items()}
        unseen = sorted({before for each in known for before in each.unseen}, key=lambda before: before.index)
        if dumped is None:
            inputs: Sequence[Array] = [each.arrays[0] for each in known]
            shaped = self.recompute(operator, inputs).reshape(self.source.samples, *operator.output.shape)
            self.known[operator.output] = _Known([shaped], origins, [*unseen, operator])
            return Outcome(operator, reason="its output is not in the dump"), inputs

        readings = self.plausible(operator, known, dumped)
        inputs, expected, seen, turned = readings[0]
        right = np.array_equal(expected, seen)
        held = [seen]
        if not right:  # if only the dump is wrong, the next operator got the right values
            held.append(expected)
        if turned:  # the next operator may have got the values in the dump's order
            held.append(dumped)
        self.note_dumped(operator.output, *held)
        if right and not turned:
            return Outcome(operator, 0, 0), inputs
        as_judged = dumped.reshape(expected.shape) if right else seen
        cases = [Case(operator, each.inputs, each.expected, as_judged, origins, unseen) for each in readings]
        return self.judge(cases, turned and not right), inputs

    def compare_accumulators(self, operator: Operator, x: Array, dumped: Array) -> Outcome:
        layer = operator.layer
        assert layer
        sums = layer.accumulate(x.reshape(-1, *input_shape(layer, operator.inputs[0])[1:])).astype(dumped.dtype)
        errors = dumped.reshape(sums.shape).astype(np.float64) - sums
        if not errors.any():
            return Outcome(operator, 0, 0)
        at, findings = first_wrong(errors != 0), []
        if layer.bias is not None and (errors == -layer.bias).all():
            findings.append(Finding("bias", "dumped its accumulators without the bias", "subtract the bias from acc"))
        worked = [f"At {at}, the accumulator is {sums[at]}, and the device has {dumped.reshape(sums.shape)[at]}."]
        kept = None if self.found_one else errors
        fault = Fault(Diagnosis(findings, []), where(errors != 0), worked, [], kept, False, in_accumulators=True)
        self.found_one = True
        return Outcome(operator, int(np.count_nonzero(errors)), int(abs(errors).max()), fault=fault)

    def judge(self, cases: list[Case], turned: bool) -> Outcome:
        case, diagnosis, worked = self.explain(cases)
        wrong = case.expected != case.seen
        errors = case.seen.astype(np.float64 if case.seen.dtype.kind == "f" else np.int32) - case.expected
        unseen = [before.index for before in case.unseen]
        fault = Fault(diagnosis, where(wrong), worked, unseen, None if self.found_one else errors, turned)
        self.found_one = True
        return Outcome(case.operator, int(wrong.sum()), np.nan_to_num(abs(errors)).max().item(), fault=fault)


def compare(model: CompiledModel, source: Source, show: Callable[[str], None] = lambda _: None) -> Iterator[Outcome]:
    """One outcome for each operator, in order. It holds only the tensors that some later operator reads."""
    walk = _Walk(model, source)
    last_reader = {tensor: operator for operator in model.operators for tensor in operator.inputs}
    for operator in model.operators:
        show(f"comparing operator {operator.index + 1} of {len(model.operators)}")
        yield walk.step(operator)
        for tensor in [*operator.inputs, *operator.outputs]:
            if last_reader.get(tensor, operator) is operator:
                walk.known.pop(tensor, None)
