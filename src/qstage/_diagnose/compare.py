"""Compares each operator's output in a dump with qstage's. Both compute it from the device's own input."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute_all
from .._models.history import fresh_states, streamed_states
from .._models.operator import Operator
from .._vectors.arrangements import OFFSET
from .._vectors.crc import crcs_of
from .case import Case, Log, Source
from .checksums import output_with
from .operator_faults import Faults
from .outcomes import NOT_RUN, Outcome, Verdicts, with_note
from .readings import Known, plausible, possible_inputs

_LOST = "its input is wrong, and the dump has only a CRC of it"
_RIGHT_SUMS = "Its dumped accumulators are right, so the fault is in the stage."
_WRONG_SUMS = "Its dumped accumulators differ too, so there is a fault before the stage."


def _ancestry(known: list[Known]) -> tuple[dict[Tensor, Array], list[Operator]]:
    """Find the dumped tensors that these inputs were computed from, and the operators between."""
    origins = {tensor: array for each in known for tensor, array in each.origins.items()}
    return origins, sorted({before for each in known for before in each.unseen}, key=lambda before: before.index)


class _Walk:
    def __init__(self, model: CompiledModel, source: Source, explains: bool) -> None:
        self.model, self.source, self.verdicts = model, source, Verdicts(Faults(model, source), explains)
        self.log = source if isinstance(source, Log) else None
        self.known: dict[Tensor, Known] = {}
        self.lost: set[Operator] = set()  # those with a wrong CRC, whose values are not known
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
        self.known[tensor] = Known(shaped, {tensor: shaped[0]}, [])

    def note_computed(self, operator: Operator, position: int, known: list[Known]) -> Sequence[Array]:
        """Compute a result that the dump lacks. Return the inputs that it was computed from."""
        result, (origins, unseen) = operator.results[position], _ancestry(known)
        inputs = [each.arrays[0] for each in known]
        shaped = self.recompute(operator, position, inputs).reshape(self.source.samples, *result.shape)
        self.known[result] = Known([shaped], origins, [*unseen, operator])
        return inputs

    def inputs_of(self, operator: Operator, given: Array | None) -> list[Known] | None:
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
        return [Known(arrays, {tensor: arrays[0]}, [])]

    def recompute(self, operator: Operator, position: int, inputs: Sequence[Array]) -> Array:
        return np.atleast_1d(recompute_all(operator, inputs, self.source.samples)[position])

    def note_restored(self, operator: Operator) -> None:
        """The device went on from the right results, whatever it had computed."""
        known = None if operator.refusal else self.inputs_of(operator, self.source.layer_input(operator))
        if known is not None:
            results = recompute_all(operator, [each.arrays[0] for each in known], self.source.samples)
            for tensor, array in zip(operator.results, results, strict=True):
                self.note_dumped(tensor, array)

    def step(self, operator: Operator) -> Outcome:
        outcome = self.compare_operator(operator)
        if self.log and self.log.was_restored(operator):
            self.note_restored(operator)
        if self.log and self.log.did_not_run(operator) and not outcome.fault:
            return Outcome(operator, reason=NOT_RUN, skipped=True)
        return outcome

    def compare_operator(self, operator: Operator) -> Outcome:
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
            has_crc = self.log and any(self.log.crcs(operator, position) for position in range(len(dumped)))
            skipped = bool((present or has_crc) and operator.refusal)
            return Outcome(operator, reason=operator.refusal or "input not in the dump", skipped=skipped)
        compared = [self.compare_output(operator, position, known, array) for position, array in enumerate(dumped)]
        # Report the first result that is wrong, or else the first that is in the dump.
        outcome, inputs = min(compared, key=lambda each: (not each[0].fault, each[0].mismatches is None))
        if outcome.reason != _LOST and (acc := self.source.accumulators(operator)) is not None:
            of_sums = self.verdicts.compare_accumulators(operator, inputs, acc)
            outcome = with_note(outcome, _WRONG_SUMS if of_sums.fault else _RIGHT_SUMS) if outcome.fault else of_sums
        if given is not None and not outcome.fault and not self.accounts_for(given, outcome, known, inputs):
            self.source.set_aside("input", operator)
        return outcome

    @staticmethod
    def accounts_for(given: Array, outcome: Outcome, known: list[Known], inputs: Sequence[Array]) -> bool:
        """Tell whether a layer's own input file agrees with the tensor before it or, if that is unknown, was used."""
        before = [array for array in known[0].arrays if not np.shares_memory(array, given)]
        used = [inputs[0]] if outcome.mismatches is not None else []
        return any(np.array_equal(array.ravel(), given.ravel()) for array in before or used)

    def compare_output(
        self, operator: Operator, position: int, known: list[Known], dumped: Array | None
    ) -> tuple[Outcome, Sequence[Array]]:
        """Return the outcome, and the inputs that it was computed from."""
        _, unseen = _ancestry(known)
        if dumped is None and self.log and (crcs := self.log.crcs(operator, position)):
            return self.compare_crcs(operator, position, known, crcs)
        if dumped is None:
            return Outcome(operator, reason="output not in the dump"), self.note_computed(operator, position, known)
        outcome, inputs = self.compare_values(operator, position, known, dumped)
        if outcome.fault and self.lost.intersection(unseen):
            return Outcome(operator, reason=_LOST), inputs
        return outcome, inputs

    def compare_values(
        self, operator: Operator, position: int, known: list[Known], dumped: Array
    ) -> tuple[Outcome, Sequence[Array]]:
        result, (origins, unseen) = operator.results[position], _ancestry(known)
        readings = plausible(operator, result, known, dumped, partial(self.recompute, operator, position))
        inputs, expected, seen, arrangement = readings[0]
        values_match = np.array_equal(expected, seen)
        possible_outputs = [seen]
        if not values_match:  # if only the dump is wrong, the next operator got the right values
            possible_outputs.append(expected)
        if arrangement:  # the next operator may have got the values as they are in the dump
            possible_outputs.append(dumped)
        self.note_dumped(result, *possible_outputs)
        if self.log and (padding := self.log.padding(operator, position)):
            arrangement, dumped = padding[0], padding[1][: expected.size]
        if not values_match:
            cases = [Case(operator, each.inputs, each.expected, seen, origins, unseen, position) for each in readings]
            if arrangement == OFFSET:  # a wrong zero point of -128 is close to that, and may give every byte
                own = [each.arrays[0] for each in known]
                plain = cases[0]._replace(
                    inputs=own, expected=self.recompute(operator, position, own), seen=dumped.reshape(seen.shape)
                )
                if self.verdicts.explain([plain])[1].findings:
                    return self.verdicts.wrong_output([plain], None), own
            return self.verdicts.wrong_output(cases, arrangement), inputs
        if arrangement:
            case = Case(operator, inputs, expected, dumped.reshape(expected.shape), origins, unseen, position)
            return self.verdicts.only_arranged(case, arrangement), inputs
        return Outcome(operator, 0, 0), inputs

    def compare_crcs(
        self, operator: Operator, position: int, known: list[Known], crcs: list[int]
    ) -> tuple[Outcome, Sequence[Array]]:
        """Compare an output of which the dump has only the CRC, or one CRC for each sample."""
        result, (origins, unseen) = operator.results[position], _ancestry(known)
        for inputs in possible_inputs(known):
            expected = self.recompute(operator, position, inputs)
            if crcs_of(expected, len(crcs), result) == crcs:
                self.note_dumped(result, expected)
                return Outcome(operator, 0, 0), inputs
        inputs = self.note_computed(operator, position, known)
        if self.lost.intersection(unseen):
            return Outcome(operator, reason=_LOST), inputs
        expected = self.recompute(operator, position, inputs)
        case = Case(operator, inputs, expected, expected, origins, unseen, position)
        if self.verdicts.explains and (output := output_with(crcs, self.verdicts.faults, case)) is not None:
            outcome, inputs = self.compare_values(operator, position, known, output)
            return with_note(outcome, "The dump has only a CRC. These are the values that give it."), inputs
        self.lost.add(operator)
        pairs = zip(crcs, crcs_of(expected, len(crcs), result), strict=True)
        return self.verdicts.wrong_crc(case, *next(pair for pair in pairs if pair[0] != pair[1])), inputs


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
