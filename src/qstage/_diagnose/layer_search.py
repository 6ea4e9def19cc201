"""Finds the fault behind the wrong output of one layer in a model."""

from functools import partial
from typing import cast

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._models.compiled import CompiledModel
from .._models.operator import Operator, stage_for
from .._runtimes.table import TABLE
from .case import Case, flags, whole_models
from .causes import Diagnosis, diagnose, diagnosis_of
from .estimates.arrays import LayerArrays, Operands
from .estimates.search import Estimator
from .evidence import Evidence, ScaleStage
from .layer_faults import Layer, layer_faults
from .memory import memory_faults
from .other_rules import Pair, all_pairs, other_rules
from .worked import worked_element

# A displaced window can look like a displaced buffer with foreign bytes at its end. The window explains those too.
_BEFORE_MEMORY = "geometry", "weights", "parameters"
_COUNTS_CHANNELS_LAST = "In this cause, addresses and positions of weights refer to the order with the channels last."
_ALL_SATURATE = "Every output is at a bound of the clamp. Any fault that makes the values far too large can do that."


class LayerSearch:
    def __init__(self, model: CompiledModel) -> None:
        self.model = model
        self.found_runtimes: list[Pair] = []  # those that explained earlier layers, the latest first
        self.estimator = Estimator()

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
        has_only_layers = like not in whole_models(self.model.graph.format)
        is_partial = has_only_layers and not all(each.layer for each in self.model.operators)
        return f"{flags(like, rounding)} --partial" if is_partial else flags(like, rounding)

    def explain(self, layer: Layer, case: Case) -> tuple[Diagnosis, list[str]]:
        x = case.operator._layer_input(case.inputs[0])
        stage = cast("ScaleStage", layer.stage)
        evidence = Evidence(layer.accumulate(x).astype(stage.acc_dtype, copy=False), case.seen, stage, layer.bias)
        rules = partial(other_rules, partial(self.stage_under, case.operator), self.model.target.like, self.advice)
        # A device rounds all its layers alike, and the full search takes a hundred times as long.
        for finding, rule in rules(self.found_runtimes):
            if evidence.bears_out(rule):
                return Diagnosis([finding], []), worked_element(evidence, case.result)
        diagnosis = diagnose(
            evidence,
            rules(all_pairs(self.model.target.like, whole_models(self.model.graph.format))),
            layer_faults(layer, x, case.seen),
        )
        self.found_runtimes[:0] = [finding.runtime for finding in diagnosis.findings if finding.runtime]
        if diagnosis.cause in (
            "unknown",
            "tail",
        ):  # a tail is only a place, and an estimate may say what is wrong in it
            diagnosis = self.estimated(LayerArrays.of(evidence, Operands.of(layer, x)), case, diagnosis)
        if np.isin(case.seen, stage._bounds).all():
            diagnosis = diagnosis._replace(notes=[_ALL_SATURATE, *diagnosis.notes])
        return diagnosis, worked_element(evidence, case.result)

    def estimated(self, layer: LayerArrays, case: Case, listed: Diagnosis) -> Diagnosis:
        """Add the estimated faults to what the list of usual faults gave."""
        hidden = [each.index for each in case.unseen]
        estimated = self.estimator.diagnose(layer, case.seen.reshape(layer.sums.shape), hidden)
        findings = [*estimated.findings, *estimated.doubtful]
        if estimated.findings and estimated.cause not in _BEFORE_MEMORY:
            expected, seen = (
                case.result.to_file_order(each.reshape(layer.shape)) for each in (case.expected, case.seen)
            )
            findings[:0] = memory_faults(expected, seen)
        diagnosis = diagnosis_of([*listed.findings, *listed.doubtful, *findings])
        if case.result.file_axes and any(each in diagnosis.findings[:1] for each in estimated.findings):
            return diagnosis._replace(notes=[_COUNTS_CHANNELS_LAST])
        return diagnosis if diagnosis.findings else diagnosis._replace(notes=estimated.notes)
