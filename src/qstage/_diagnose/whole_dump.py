"""Looks for one runtime that gives the whole dump. Several often give the first wrong operator's output."""

from collections.abc import Sequence
from itertools import islice

from .._base.errors import ValidationError
from .._models.compiled import CompiledModel
from .case import Source
from .compare import compare
from .operator_faults import rounding_finding
from .other_rules import Pair
from .outcomes import Outcome


def _gives_all(pair: Pair, model: CompiledModel, source: Source, outcomes: Sequence[Outcome]) -> bool:
    try:
        other = model.with_runtime(*pair)
    except ValidationError:
        return False
    again = compare(other, source, explains=False)
    return all(not new.fault and new.skipped == old.skipped for new, old in zip(again, outcomes, strict=True))


def with_one_runtime(model: CompiledModel, source: Source, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """If one runtime or rule gives every dumped byte, make it the first finding of each wrong operator."""
    pairs = next((each.fault.pairs for each in outcomes if each.fault), ())
    fitting = [pair for pair in pairs if pair[1] is None and _gives_all(pair, model, source, outcomes)]
    if not fitting:
        rules = (pair for pair in pairs if pair[1] and _gives_all(pair, model, source, outcomes))
        fitting = list(islice(rules, 1))
    if not fitting:
        return list(outcomes)
    found = rounding_finding(fitting)
    found = found._replace(what=f"{found.what}. That gives every byte of the dump")

    def renamed(outcome: Outcome) -> Outcome:
        if not outcome.fault:
            return outcome
        diagnosis = outcome.fault.diagnosis._replace(findings=[found])
        return outcome._replace(fault=outcome.fault._replace(diagnosis=diagnosis))

    return list(map(renamed, outcomes))
