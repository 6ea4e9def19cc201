"""Finds the fault behind the wrong output of one operator in a model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute_all
from .._models.operator import Operator, build_operator, stage_for
from .._operators.bound import Activated
from .._operators.registry import steps_of
from .._runtimes.table import TABLE
from .causes import Diagnosis, by_position, diagnose, diagnosis_of
from .evidence import Evidence, Finding, ScaleStage
from .layer_faults import Layer, layer_faults
from .other_rules import RULES, Pair, all_pairs, other_rules
from .worked import first_wrong, worked_element

_WHOLE_MODELS = [name for name, runtime in TABLE.items() if runtime.families]


class Case(NamedTuple):
    operator: Operator
    inputs: Sequence[Array]
    expected: Array
    seen: Array
    origins: dict[Tensor, Array]  # the dumped tensors that its inputs were computed from,
    unseen: list[Operator]  # through these
    position: int = 0  # which of the operator's results `expected` and `seen` are


def flags(like: str, rounding: str | None) -> str:
    return f"--like {like}" + (f" --rounding {rounding}" if rounding else "")


def rounding_finding(pairs: Sequence[Pair]) -> Finding:
    """Name the first of these runtimes or rules, and mention the other runtimes."""
    (like, rule), *rest = pairs
    others = [name for name, other_rule in rest if not other_rule]
    also = f" ({', '.join(others)} would give the same output)" if others else ""
    return Finding("rounding", f"uses the rule {rule}" if rule else f"rounds as {like} does{also}", flags(like, rule))


class Faults:
    def __init__(self, model: CompiledModel, samples: int) -> None:
        self.model, self.samples = model, samples
        self.found_runtimes: list[Pair] = []  # those that explained earlier layers, the latest first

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
        pairs: list[Pair] = [(name, None) for name in _WHOLE_MODELS]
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

    def stage_under(self, operator: Operator, like: str, rounding: str | None) -> ScaleStage:
        try:
            stage = stage_for(operator, self.model.target._replace(like=like, rounding=rounding))
        except NotComputedError as reason:
            raise ValidationError(str(reason)) from None
        if rounding is None and stage.dtype.name not in TABLE[like].outputs(stage.acc_dtype.name):
            raise ValidationError(f"{like} does not produce {stage.dtype}")
        return stage

    def advice(self, like: str, rounding: str | None) -> str:
        """Give the flags for this runtime. One that computes only the layers leaves the rest of a dump unchecked."""
        is_partial = not TABLE[like].families and not all(each.layer for each in self.model.operators)
        return f"{flags(like, rounding)} --partial" if is_partial else flags(like, rounding)

    def explain_layer(self, layer: Layer, case: Case) -> tuple[Diagnosis, list[str]]:
        x = case.operator._layer_input(case.inputs[0])
        stage = cast("ScaleStage", layer.stage)
        evidence = Evidence(layer.accumulate(x).astype(stage.acc_dtype, copy=False), case.seen, stage, layer.bias)
        rules = partial(other_rules, partial(self.stage_under, case.operator), self.model.target.like, self.advice)
        # A device rounds all its layers alike, and the full search takes a hundred times as long.
        for finding, rule in rules(self.found_runtimes):
            if evidence.bears_out(rule):
                return Diagnosis([finding], []), worked_element(evidence)
        diagnosis = diagnose(
            evidence, rules(all_pairs(self.model.target.like, _WHOLE_MODELS)), layer_faults(layer, x, case.seen)
        )
        self.found_runtimes[:0] = [finding.runtime for finding in diagnosis.findings if finding.runtime]
        return diagnosis, worked_element(evidence)

    def explain(self, case: Case) -> tuple[Diagnosis, list[str]]:
        """Diagnose one operator. Also return the lines that show one wrong element."""
        at = first_wrong(case.expected != case.seen)
        layer = case.operator.layer if case.inputs else None
        # After several operators, a rule or a fault in the last one may fit by chance. A whole runtime rarely does.
        pairs = self.whole_model_pairs(case) if case.unseen or not layer else []
        if layer and not pairs:
            return self.explain_layer(layer, case)
        findings: list[Finding | None] = [rounding_finding(pairs)] if pairs else []
        findings += [*self.without_activation(case), *by_position(case.expected, case.seen)]
        return diagnosis_of(findings), [
            f"At {at}, the output must be {case.expected[at]}, but the device has {case.seen[at]}."
        ]
