"""Runs one model with the arithmetic of two runtimes, and measures how far they drift apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .._base.tally import Tally
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute_all
from .._models.operator import Operator

Values = dict[Tensor, Array]


@dataclass
class OperatorDrift:
    first: Operator
    second: Operator
    own: Tally = field(default_factory=Tally)  # both runtimes get the first runtime's input to the operator
    accumulated: Tally = field(default_factory=Tally)  # each runtime gets its own input


@dataclass
class OutputDrift:
    tensor: Tensor
    tally: Tally = field(default_factory=Tally)
    top_class_changes: int = 0

    @property
    def holds_scores(self) -> bool:
        """Tell whether the output is one vector, as a classifier's is."""
        return sum(size > 1 for size in self.tensor.shape) == 1


class Drift:
    """The differences between two compilations of one graph, over all samples so far."""

    def __init__(self, first: CompiledModel, second: CompiledModel) -> None:
        self.first, self.second, self.samples = first, second, 0
        self.operators = [OperatorDrift(*pair) for pair in zip(first.operators, second.operators, strict=True)]
        self.outputs = [OutputDrift(tensor) for tensor in first.outputs]
        self._last_readers = {tensor: operator for operator in first.operators for tensor in operator.inputs}
        self._kept = {*first.outputs, *(state.after for state in first.states)}

    @property
    def first_difference(self) -> OperatorDrift | None:
        return next((each for each in self.operators if each.own.mismatches), None)

    def _step(self, drift: OperatorDrift, ours: Values, theirs: Values) -> None:
        operator = drift.first
        our_inputs, their_inputs = ([values[tensor] for tensor in operator.inputs] for values in (ours, theirs))
        our_results = recompute_all(operator, our_inputs)
        from_our_inputs = recompute_all(drift.second, our_inputs)
        their_results = recompute_all(drift.second, their_inputs)
        for tensor, our, alone, their in zip(
            operator.results, our_results, from_our_inputs, their_results, strict=True
        ):
            drift.own.add(our, alone)
            drift.accumulated.add(our, their)
            ours[tensor], theirs[tensor] = our, their
        for tensor in operator.inputs:
            if self._last_readers[tensor] is operator and tensor not in self._kept:
                del ours[tensor], theirs[tensor]

    def run(self, samples: Iterable[Sequence[Array]], stream: bool) -> None:
        """Add these samples. In a stream, each runtime carries its own state from one to the next."""
        states = self.first.states
        our_state = their_state = {state.before: state.first for state in states}
        for inputs in samples:
            given = dict(zip(self.first.inputs, inputs, strict=True))
            ours, theirs = given | our_state, given | their_state
            for drift in self.operators:
                if drift.first.results:
                    self._step(drift, ours, theirs)
            for output in self.outputs:
                our, their = ours[output.tensor], theirs[output.tensor]
                output.tally.add(our, their)
                output.top_class_changes += int(our.argmax() != their.argmax())
            if stream:
                our_state = {state.before: ours[state.after] for state in states}
                their_state = {state.before: theirs[state.after] for state in states}
            self.samples += 1
