"""Finds the fault behind the wrong output of one operator in a model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._models.compiled import CompiledModel, recompute_all
from .._models.operator import build_operator
from .._operators.bound import Activated
from .._operators.lstm import Lstm
from .._operators.registry import steps_of
from .._operators.svdf import Svdf
from .case import Case, Source, flags, whole_models
from .causes import Diagnosis, by_position, diagnosis_of
from .changed_nodes import attributes, borrowed_quantization, operands, other_arithmetics, zero_points
from .evidence import Finding
from .layer_search import LayerSearch
from .memory import memory_faults, memory_notes
from .neighbours import Arena
from .other_rules import RULES, Pair
from .pool_faults import pool_faults
from .real_formulas import real_formulas
from .staged_sums import staged_sums
from .variants import Subject, confirmed
from .worked import worked_value

# If several variants give the output, the first is named. One that is exact in integers comes before a float formula.
_METHODS = (
    other_arithmetics,
    staged_sums,
    real_formulas,
    pool_faults,
    zero_points,
    attributes,
    operands,
    borrowed_quantization,
)


def rounding_finding(pairs: Sequence[Pair]) -> Finding:
    """Name the first of these runtimes or rules, and mention the other runtimes."""
    (like, rule), *rest = pairs
    others = [name for name, other_rule in rest if not other_rule]
    also = f" ({', '.join(others)} would give the same output)" if others else ""
    return Finding("rounding", f"uses the rule {rule}" if rule else f"rounds as {like} does{also}", flags(like, rule))


def _unless_in_the_tail(diagnosis: Diagnosis, case: Case) -> Diagnosis:
    """Doubt a fault of memory that touches only the left-over channels. A wrong loop for them gives the same bytes."""
    tail = by_position(case.expected, case.seen)[1] if diagnosis.cause == "memory" else None
    return Diagnosis([], [tail, *diagnosis.findings], diagnosis.notes) if tail else diagnosis


class Faults:
    def __init__(self, model: CompiledModel, source: Source) -> None:
        self.model, self.samples = model, source.samples
        self.source, self.layer_search = source, LayerSearch(model)
        self.arena = Arena(model, source)

    def rerun(self, like: str, rounding: str | None, case: Case) -> Array | None:
        """Compute the operator's output for another runtime, starting from the dumped tensors."""
        target = self.model.target._replace(like=like, rounding=rounding)
        arrays = dict(case.origins)
        for index in (each.index for each in [*case.unseen, case.operator]):
            try:
                operator = build_operator(index, self.model.graph.nodes[index], target)
            except ValidationError:
                return None
            if operator.refusal:
                return None
            results = recompute_all(operator, [arrays[tensor] for tensor in operator.inputs], self.samples)
            for tensor, array in zip(operator.results, results, strict=True):
                arrays[tensor] = array.reshape(self.samples, *tensor.shape)
        return results[case.position]

    def reproduces(self, like: str, rounding: str | None, case: Case) -> bool:
        y = self.rerun(like, rounding, case)
        return y is not None and np.array_equal(y.reshape(case.seen.shape), case.seen)

    def whole_model_pairs(self, case: Case) -> list[Pair]:
        """List the runtimes that run whole models, and then the rules, that give this operator's output."""
        has_layers = any(each._acc_dtype for each in [*case.unseen, case.operator])
        pairs: list[Pair] = [(name, None) for name in whole_models(self.model.graph.format)]
        pairs += [(self.model.target.like, rule) for rule in RULES if has_layers]
        return [pair for pair in pairs if self.reproduces(*pair, case)]

    def without_activation(self, case: Case) -> Iterator[Finding]:
        node = case.operator.node
        if isinstance(node.op, Activated) and node.op.activation:
            bare = replace(node, op=replace(node.op, activation=None))
            try:
                operator = replace(case.operator, steps=tuple(steps_of(bare)))
            except NotComputedError:
                return
            if np.array_equal(recompute_all(operator, case.inputs, self.samples)[case.position], case.seen):
                what = f"omits the activation, {node.op.activation}"
                yield Finding("activation", what, "remove the activation from the model file")

    def with_memory(self, diagnosis: Diagnosis, case: Case) -> Diagnosis:
        """Look for a fault of memory, if no cause gives the output so far. Failing that, note the addresses."""
        if diagnosis.cause not in ("unknown", "upstream"):
            return _unless_in_the_tail(diagnosis, case)
        neighbours = self.arena.neighbours_of(case.operator)
        found = diagnosis_of(memory_faults(*case.as_dumped(), self.samples, neighbours))
        if found.findings:
            return _unless_in_the_tail(found, case)
        doubtful = diagnosis_of([*diagnosis.doubtful, *found.doubtful]).doubtful
        notes = dict.fromkeys([*memory_notes(*case.as_dumped(), self.samples), *diagnosis.notes])
        return diagnosis._replace(doubtful=doubtful, notes=list(notes))

    def between_layers(self, case: Case) -> list[Finding]:
        node = case.operator.node
        if not node.inputs or isinstance(node.op, Lstm | Svdf):  # the variants know nothing of weights and state
            return []
        subject = Subject(case, self.samples)
        return confirmed(subject, (variant for method in _METHODS for variant in method(subject)))

    def explain(self, case: Case) -> tuple[Diagnosis, list[str]]:
        """Diagnose one operator. Also return the lines that show one wrong element."""
        layer = case.operator.layer if case.inputs else None
        # After several operators, a rule or a fault in the last one may fit by chance. A whole runtime rarely does.
        pairs = self.whole_model_pairs(case) if case.unseen or not layer else []
        if layer and not pairs:
            diagnosis, worked = self.layer_search.explain(layer, case)
            return self.with_memory(diagnosis, case), worked
        findings: list[Finding | None] = [rounding_finding(pairs)] if pairs else []
        findings += self.without_activation(case)
        layout, tail = by_position(case.expected, case.seen)
        findings += [layout, *([] if findings or layout else self.between_layers(case)), tail]
        return self.with_memory(diagnosis_of(findings), case), worked_value(case)
