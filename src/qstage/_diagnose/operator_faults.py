"""Finds the fault behind the wrong output of one operator in a model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute_all
from .._models.operator import Operator, stage_for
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


class Faults:
    def __init__(self, model: CompiledModel, samples: int) -> None:
        self.model, self.samples = model, samples
        self.found_runtimes: list[Pair] = []  # those that explained earlier layers, the latest first
        self._other_models: dict[Pair, CompiledModel | None] = {}

    def other_model(self, like: str, rounding: str | None) -> CompiledModel | None:
        """Compile the graph for another runtime, once."""
        if (like, rounding) not in self._other_models:
            self._other_models[like, rounding] = None
            with suppress(ValidationError):
                self._other_models[like, rounding] = self.model.with_runtime(like, rounding)
        return self._other_models[like, rounding]

    def rerun(self, other: CompiledModel, case: Case) -> Array | None:
        """Compute the operator's output for another runtime, starting from the dumped tensors."""
        arrays = dict(case.origins)
        for operator in (other.operators[each.index] for each in [*case.unseen, case.operator]):
            if operator.refusal:
                return None
            results = recompute_all(operator, [arrays[tensor] for tensor in operator.inputs], self.samples)
            for tensor, array in zip(operator.results, results, strict=True):
                arrays[tensor] = array.reshape(self.samples, *tensor.shape)
        return results[case.position]

    def reproduces(self, like: str, rounding: str | None, case: Case) -> bool:
        other = self.other_model(like, rounding)
        y = self.rerun(other, case) if other else None
        return y is not None and np.array_equal(y.reshape(case.seen.shape), case.seen)

    def other_runtimes(self, case: Case) -> list[Finding]:
        """Try each runtime that runs whole models, on all operators since the dumped tensors."""
        names = [name for name in _WHOLE_MODELS if self.reproduces(name, None, case)]
        if not names:
            return []
        first, *others = names
        also = f" ({', '.join(others)} would give the same output)" if others else ""
        return [Finding("rounding", f"rounds as {first} does{also}", flags(first, None))]

    def other_rule_in_every_layer(self, case: Case) -> list[Finding]:
        like, has_layers = self.model.target.like, any(each._acc_dtype for each in [*case.unseen, case.operator])
        rule = next((rule for rule in RULES if has_layers and self.reproduces(like, rule, case)), None)
        return [Finding("rounding", f"uses the rule {rule}", flags(like, rule))] if rule else []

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
        is_layer = case.operator.layer is not None and bool(case.inputs)
        # After several operators, a rule or a fault in the last one may fit by chance. A whole runtime rarely does.
        findings: list[Finding | None] = [*self.other_runtimes(case)] if case.unseen or not is_layer else []
        if not findings and is_layer:
            diagnosis, worked = self.explain_layer(cast("Layer", case.operator.layer), case)
            if case.unseen and not diagnosis.findings:
                diagnosis = diagnosis._replace(findings=self.other_rule_in_every_layer(case))
            return diagnosis, worked
        if not findings:
            findings += self.other_rule_in_every_layer(case)
        findings += [*self.without_activation(case), *by_position(case.expected, case.seen)]
        return diagnosis_of(findings), [
            f"At {at}, the output must be {case.expected[at]}, but the device has {case.seen[at]}."
        ]
