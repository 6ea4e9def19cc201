"""Writes the report of `qstage diff`, as text or as JSON."""

from collections.abc import Sequence
from typing import Any

from .._diagnose.compare import Fault, Outcome
from .._diagnose.report import wrap
from .._diagnose.worked import runs
from .._vectors.layout import result_names
from .._vectors.strays import Stray
from .options import inert


def _sentences(fault: Fault) -> list[str]:
    sentences = fault.diagnosis.sentences()
    if fault.in_accumulators:
        sentences.insert(0, "The accumulators differ.")
    if fault.channels_first:
        sentences.append("The dump is also channels-first (layout). qstage reordered it before counting.")
    if fault.unseen and not fault.diagnosis.findings:
        sentences.append(f"The fault may be earlier: the dump has no output for operator(s) {runs(fault.unseen)}.")
    return sentences


def _entry(outcome: Outcome) -> dict[str, Any]:
    fault = outcome.fault
    return {
        "index": outcome.operator.index,
        "kind": outcome.operator.kind,
        "mismatches": outcome.mismatches,
        "max_error": outcome.max_error,
        "cause": fault.diagnosis.cause if fault else None,
        "detail": " ".join([*_sentences(fault), f"Where: {fault.where}."]) if fault else outcome.reason,
    }


def as_json(outcomes: Sequence[Outcome], strays: Sequence[Stray], notes: Sequence[str] = ()) -> dict[str, Any]:
    first = next((each.operator.index for each in outcomes if each.fault), None)
    unused = [stray.name for stray in strays]
    report = {"format": 1, "first": first, "operators": list(map(_entry, outcomes)), "unused": unused}
    return report | {"notes": list(notes)} if notes else report


def _count(outcome: Outcome, samples: int) -> str:
    size = samples * outcome.operator.results[outcome.fault.position if outcome.fault else 0].size
    things = "accumulators" if outcome.fault and outcome.fault.in_accumulators else "values"
    if outcome.fault and len(outcome.operator.results) > 1:
        things += f" of {result_names(outcome.operator)[outcome.fault.position]}"
    return f"{outcome.mismatches:,} of {size:,} {things} differ, by up to {outcome.max_error:g}"


def _first(outcome: Outcome, fault: Fault, samples: int) -> list[str]:
    diagnosis = fault.diagnosis
    lines = [f"The first difference is in {outcome.operator}: {_count(outcome, samples)}."]
    lines += wrap(f"{fault.where}.", "Where: ")
    lines += wrap(" ".join([f"{diagnosis.cause}.", *_sentences(fault)]), "Cause: ")
    if diagnosis.cause != "layout":
        lines += ["", *fault.worked]
    if diagnosis.findings:
        start = "Next step" if diagnosis.cause == "tail" else "To reproduce the device's output"
        lines += ["", *wrap(f"{start}: {diagnosis.findings[0].how}")]
    return lines


def _not_compared(outcomes: Sequence[Outcome]) -> list[str]:
    indices: dict[str, list[int]] = {}
    for outcome in outcomes:
        if outcome.mismatches is None:
            indices.setdefault(outcome.reason, []).append(outcome.operator.index)
    return [f"Not compared: operator(s) {runs(listed, len(listed))} ({reason})." for reason, listed in indices.items()]


def what_is_left(outcomes: Sequence[Outcome], strays: Sequence[Stray]) -> str:
    """Say which of the dump's possible tensors were not compared. The text is empty if all were."""
    parts = []
    if skipped := [each.operator.index for each in outcomes if each.skipped]:
        parts.append(f"the output of operator(s) {runs(skipped)}, which qstage does not compute")
    if names := [stray.name for stray in strays if stray.could_be_output]:
        more = f" and {len(names) - 1} more file(s)" if len(names) > 1 else ""
        parts.append(f"{names[0]}{more}, which could hold an operator's output")
    return "; ".join(parts)


def as_text(outcomes: Sequence[Outcome], strays: Sequence[Stray], samples: int, notes: Sequence[str] = ()) -> str:
    wrong = [(each, each.fault) for each in outcomes if each.fault]
    compared = sum(each.mismatches is not None for each in outcomes)
    if wrong:
        verdict = f"{len(wrong)} wrong"
    elif what_is_left(outcomes, strays):
        verdict = "they match, but part of the dump was not compared"
    else:
        verdict = "every byte matches"
    lines = [f"Compared {compared} of {len(outcomes)} operators on {samples} sample(s): {verdict}."]
    if wrong:
        lines += ["", *_first(*wrong[0], samples)]
    rest = [
        f"Also wrong: {each.operator}: {_count(each, samples)}. Cause: {fault.diagnosis.cause}."
        for each, fault in wrong[1:]
    ]
    rest += [line for note in notes for line in wrap(note, "Note: ")]
    rest += _not_compared(outcomes)
    for stray in strays:
        remark = "it could hold an operator's output" if stray.could_be_output else "it does not look like a tensor"
        rest.append(f"Not used: {stray.name} ({remark}).")
    if rest:
        lines += ["", *rest]
    return "\n".join(map(inert, lines))
