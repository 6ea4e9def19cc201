"""The fault behind one operator's wrong bytes, within its model."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from .._base.errors import ValidationError
from .._base.values import Array
from .._models.graph import NotComputedError, Tensor
from .._models.model import Model
from .._models.operator import Operator
from .._models.operators.layers import input_shape, stage_of
from .._models.operators.table import build_between
from .._runtimes.table import TABLE
from .causes import Diagnosis, by_position, diagnose, diagnosis_of
from .evidence import Evidence, Finding, ScaleStage
from .layer_faults import Layer, layer_faults
from .other_rules import RULES, Pair, other_rules
from .worked import first_wrong, worked_element

_RUN_WHOLE = ("tflite-micro", "litert-ref")


class Case(NamedTuple):
    operator: Operator
    inputs: Sequence[Array]
    expected: Array
    seen: Array
    origins: dict[Tensor, Array]  # the dumped tensors that its inputs were computed from,
    unseen: list[Operator]  # through these


def flags(like: str, rounding: str | None) -> str:
    return f"--like {like}" + (f" --rounding {rounding}" if rounding else "")


class Faults:
    def __init__(self, model: Model, samples: int) -> None:
        self.model, self.samples = model, samples
        self.found_runtimes: list[Pair] = []  # those that explained earlier layers, the latest first

    @cached_property
    def other_models(self) -> list[Model]:
        """The same file under each name that runs whole models, and with each rule."""
        like, _, backend = self.model._target
        pairs: list[tuple[str, str | None]] = [(name, None) for name in TABLE if name.partition("@")[0] in _RUN_WHOLE]
        pairs += [(like, rule) for rule in RULES]
        models = []
        for name, rule in pairs:
            with warnings.catch_warnings(), suppress(ValidationError):
                warnings.simplefilter("ignore", UserWarning)
                models.append(Model(self.model._content, like=name, rounding=rule, backend=backend))
        return models

    def rerun(self, other: Model, case: Case) -> Array | None:
        """The operator's output, from the dumped tensors on, in another load of the same file."""
        arrays = {tensor.index: array for tensor, array in case.origins.items()}
        for operator in (other.operators[each.index] for each in [*case.unseen, case.operator]):
            if operator.refusal:
                return None
            y = other._recompute(operator, [arrays[tensor.index] for tensor in operator.inputs], self.samples)
            arrays[operator.output.index] = y.reshape(self.samples, *operator.output.shape)
        return y

    def other_runtimes(self, case: Case) -> Iterator[Finding]:
        for other in self.other_models:
            like, rule, _ = other._target
            y = self.rerun(other, case)
            if y is not None and np.array_equal(y.reshape(case.seen.shape), case.seen):
                yield Finding(
                    "rounding", f"uses the rule {rule}" if rule else f"rounds as {like} does", flags(like, rule)
                )
                return

    def without_activation(self, case: Case) -> Iterator[Finding]:
        node = case.operator.node
        if node.options.get("FusedActivationFunction"):
            bare = node._replace(options=node.options | {"FusedActivationFunction": 0})
            operator = replace(case.operator, steps=tuple(build_between(bare, self.model._target)))
            if np.array_equal(self.model._recompute(operator, case.inputs, self.samples), case.seen):
                yield Finding(
                    "activation", f"omits the activation, {node.activation}", "take the activation out of the file"
                )

    def stage_under(self, operator: Operator, like: str, rounding: str | None) -> ScaleStage:
        try:
            return cast(
                "ScaleStage", stage_of(operator.node, self.model._target._replace(like=like, rounding=rounding))
            )
        except NotComputedError as reason:
            raise ValidationError(str(reason)) from None

    def advice(self, like: str, rounding: str | None) -> str:
        """Give the flags for this runtime. One that computes only the layers leaves the rest of a dump unchecked."""
        is_partial = like.partition("@")[0] not in _RUN_WHOLE and not all(each.layer for each in self.model.operators)
        return f"{flags(like, rounding)} --partial" if is_partial else flags(like, rounding)

    def explain_layer(self, layer: Layer, case: Case) -> tuple[Diagnosis, list[str]]:
        x = case.inputs[0].reshape(-1, *input_shape(layer, case.operator.inputs[0])[1:])
        stage = cast("ScaleStage", layer.stage)
        evidence = Evidence(layer.accumulate(x).astype(stage.acc_dtype, copy=False), case.seen, stage, layer.bias)
        rules = partial(other_rules, partial(self.stage_under, case.operator), self.model._target.like, self.advice)
        # A device rounds all its layers alike, and the full search takes a hundred times as long.
        for finding, rule in rules(self.found_runtimes):
            if evidence.bears_out(rule):
                return Diagnosis([finding], []), worked_element(evidence)
        diagnosis = diagnose(evidence, rules(), layer_faults(layer, x, case.seen))
        self.found_runtimes[:0] = [finding.runtime for finding in diagnosis.findings if finding.runtime]
        return diagnosis, worked_element(evidence)

    def explain(self, case: Case) -> tuple[Diagnosis, list[str]]:
        """With the lines of one wrong element."""
        if case.operator.layer is not None and case.inputs:
            diagnosis, worked = self.explain_layer(case.operator.layer, case)
            if case.unseen and not diagnosis.findings:
                diagnosis = diagnosis._replace(findings=list(self.other_runtimes(case)))
            return diagnosis, worked
        at = first_wrong(case.expected != case.seen)
        findings = [*self.other_runtimes(case), *self.without_activation(case), *by_position(case.expected, case.seen)]
        return diagnosis_of(findings), [
            f"At {at}, the output is {case.expected[at]}, and the device has {case.seen[at]}."
        ]
