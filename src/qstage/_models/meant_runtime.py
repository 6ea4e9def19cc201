"""Finds the runtime that a user may mean by `rounding`, which changes only the layers."""

from dataclasses import replace

from .._base.errors import NotComputedError
from .._operators.bound import Target
from .._operators.registry import arithmetic_of
from .._runtimes.table import TABLE
from .compiled import CompiledModel


def _kinds_computed_otherwise(model: CompiledModel, like: str) -> list[str]:
    """List the kinds of operator, other than layers, for which that runtime has another arithmetic."""
    kinds = []
    for operator in (each for each in model.operators if not each.refusal):
        theirs = arithmetic_of(replace(operator.node, target=Target(like)))
        if not operator.layer and theirs.specification is not arithmetic_of(operator.node).specification:
            kinds.append(operator.kind)
    return list(dict.fromkeys(kinds))


def runtime_with_that_rule(model: CompiledModel) -> tuple[str, list[str]] | None:
    """Name a runtime whose layers have the model's `rounding`, and the other kinds of operator that it would change."""
    rule = model.target.rounding
    if rule == model.target.runtime.rounding:
        return None
    for name in (name for name, row in TABLE.items() if row.families_for(model.graph.format) and row.rounding == rule):
        try:
            kinds = _kinds_computed_otherwise(model, name)
        except NotComputedError:
            continue
        return (name, kinds) if kinds else None
    return None
