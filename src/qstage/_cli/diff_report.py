"""Writes the report of `qstage diff`, as text or as JSON."""

from collections.abc import Sequence
from typing import Any

from .._diagnose.evidence import Finding
from .._diagnose.outcomes import NOT_RUN, Fault, Outcome
from .._diagnose.report import wrap
from .._diagnose.shared import shared_traits
from .._diagnose.worked import runs
from .._vectors.layout import result_names
from .._vectors.strays import Stray
from .diff_advice import LOOK_AT
from .options import inert

_LISTED_SINGLY = 8  # wrong operators after the first. More are grouped by kind and cause
_MOST_GROUPS = 12


def _faults(fault: Fault) -> list[Finding]:
    """List the faults that together give the device's output."""
    faults, finding = [], next(iter(fault.diagnosis.findings), None)
    while finding:
        faults.append(finding)
        finding = finding.also
    return faults


def _causes(fault: Fault) -> list[str]:
    causes = [finding.cause for finding in _faults(fault)] or ["unknown"]
    return [*causes, "layout"] if fault.channels_first else causes


def _mistake(fault: Fault) -> str:
    return ", and also ".join(finding.what for finding in _faults(fault))


def headline(outcome: Outcome, fault: Fault) -> str:
    """Name the operator and the mistake in one sentence."""
    if fault.diagnosis.findings:
        return f"In {outcome.operator}, the device {_mistake(fault)}."
    things = "accumulators" if fault.in_accumulators else "output"
    return f"In {outcome.operator}, the device computes the wrong {things}, and qstage cannot tell why."


def _evidence(fault: Fault) -> list[str]:
    """List the sentences that support the cause, or that say what is known without one."""
    diagnosis = fault.diagnosis
    sentences = ["The accumulators differ."] if fault.in_accumulators else []
    sentences += [finding.evidence for finding in _faults(fault) if finding.evidence]
    sentences += diagnosis.sentences()[1 if diagnosis.findings else 0 :]
    sentences += diagnosis.notes
    if fault.channels_first:
        sentences.append("The dump is also channels-first (layout). qstage reordered it before counting.")
    if fault.unseen and not diagnosis.findings:
        sentences.append(f"The fault may be earlier: the dump has no output for operator(s) {runs(fault.unseen)}.")
    return list(dict.fromkeys(sentences))


def _detail(fault: Fault) -> str:
    mistake = [f"The device {_mistake(fault)}."] if fault.diagnosis.findings else []
    return " ".join([*mistake, *_evidence(fault), f"Where: {fault.where}."])


def _entry(outcome: Outcome) -> dict[str, Any]:
    fault = outcome.fault
    return {
        "index": outcome.operator.index,
        "kind": outcome.operator.kind,
        "mismatches": outcome.mismatches,
        "max_error": outcome.max_error,
        "cause": fault.diagnosis.cause if fault else None,
        "causes": _causes(fault) if fault else [],
        "detail": _detail(fault) if fault else outcome.reason,
    }


def as_json(outcomes: Sequence[Outcome], strays: Sequence[Stray], notes: Sequence[str] = ()) -> dict[str, Any]:
    first = next((each.operator.index for each in outcomes if each.fault), None)
    unused = [stray.name for stray in strays]
    report = {"format": 1, "first": first, "operators": list(map(_entry, outcomes)), "unused": unused}
    report["shared"] = shared_traits(outcomes)
    return report | {"notes": list(notes)} if notes else report


def _count(outcome: Outcome, samples: int) -> str:
    if outcome.mismatches is None:
        return "its CRC differs"
    size = samples * outcome.operator.results[outcome.fault.position if outcome.fault else 0].size
    things = "accumulators" if outcome.fault and outcome.fault.in_accumulators else "values"
    if outcome.fault and len(outcome.operator.results) > 1:
        things += f" of {result_names(outcome.operator)[outcome.fault.position]}"
    return f"{outcome.mismatches:,} of {size:,} {things} differ, by up to {outcome.max_error:g}"


def _look_at(fault: Fault) -> list[str]:
    """Give the advice for each cause in general, and then that for the fault itself."""
    advice = [text for finding in _faults(fault) for text in (LOOK_AT[finding.cause], finding.look_at) if text]
    return list(dict.fromkeys(advice)) or [LOOK_AT["unknown"]]


def _first(outcome: Outcome, fault: Fault, samples: int) -> list[str]:
    cause = fault.diagnosis.cause
    lines = [*wrap(headline(outcome, fault)), ""]
    lines.append(f"The first difference is in {outcome.operator}: {_count(outcome, samples)}.")
    lines += wrap(f"{fault.where}.", "Where: ")
    lines += wrap(" ".join([f"{' and '.join(_causes(fault))}.", *_evidence(fault)]), "Cause: ")
    if cause not in ("layout", "memory"):  # their arithmetic is right
        lines += ["", *fault.worked]
    lines += ["", *wrap(" ".join(_look_at(fault)), "Look at: ")]
    if steps := "; then ".join(finding.how for finding in _faults(fault) if finding.how):
        start = "Next step" if cause in ("tail", "upstream") else "To reproduce the device's output"
        lines += wrap(f"{start}: {steps}")
    return lines


def _also_wrong(wrong: Sequence[tuple[Outcome, Fault]], samples: int) -> list[str]:
    if len(wrong) <= _LISTED_SINGLY:
        return [
            f"Also wrong: {each.operator}: {_count(each, samples)}. Cause: {' and '.join(_causes(fault))}."
            for each, fault in wrong
        ]
    groups: dict[tuple[str, str], list[int]] = {}
    for each, fault in wrong:
        groups.setdefault((each.operator.kind, " and ".join(_causes(fault))), []).append(each.operator.index)
    largest = sorted(groups.items(), key=lambda group: -len(group[1]))
    lines = [
        f"Also wrong: {len(indices)} {kind} operator(s): {runs(indices)}. Cause: {cause}."
        for (kind, cause), indices in largest[:_MOST_GROUPS]
    ]
    if left := sum(len(indices) for _, indices in largest[_MOST_GROUPS:]):
        lines.append(f"Also wrong: {left} more operator(s).")
    return [*lines, "--json lists every wrong operator with its evidence."]


def _not_compared(outcomes: Sequence[Outcome]) -> list[str]:
    indices: dict[str, list[int]] = {}
    for outcome in outcomes:
        if outcome.mismatches is None and not outcome.fault:
            indices.setdefault(outcome.reason, []).append(outcome.operator.index)
    return [f"Not compared: operator(s) {runs(listed, len(listed))} ({reason})." for reason, listed in indices.items()]


def what_is_left(outcomes: Sequence[Outcome], strays: Sequence[Stray]) -> str:
    """Say which of the dump's possible tensors were not compared. The text is empty if all were."""
    parts = []
    if skipped := [each.operator.index for each in outcomes if each.skipped and each.reason != NOT_RUN]:
        parts.append(f"the output of operator(s) {runs(skipped)}, which qstage does not compute")
    if not_run := [each.operator.index for each in outcomes if each.reason == NOT_RUN]:
        parts.append(f"operator(s) {runs(not_run)}, which the device did not run")
    if names := [stray.name for stray in strays if stray.could_be_output]:
        more = f" and {len(names) - 1} more file(s)" if len(names) > 1 else ""
        parts.append(f"{names[0]}{more}, which could hold an operator's output")
    return "; ".join(parts)


def as_text(outcomes: Sequence[Outcome], strays: Sequence[Stray], samples: int, notes: Sequence[str] = ()) -> str:
    wrong = [(each, each.fault) for each in outcomes if each.fault]
    compared = sum(each.mismatches is not None or bool(each.fault) for each in outcomes)
    if wrong:
        verdict = f"{len(wrong)} wrong"
    elif what_is_left(outcomes, strays):
        verdict = "they match, but part of the dump was not compared"
    else:
        verdict = "every byte matches"
    lines = [*_first(*wrong[0], samples), ""] if wrong else []
    lines.append(f"Compared {compared} of {len(outcomes)} operators on {samples} sample(s): {verdict}.")
    rest = _also_wrong(wrong[1:], samples)
    rest += [line for text in shared_traits(outcomes) for line in wrap(text, "Shared: ")]
    rest += [line for note in notes for line in wrap(note, "Note: ")]
    rest += _not_compared(outcomes)
    for stray in strays:
        remark = "it could hold an operator's output" if stray.could_be_output else "it does not look like a tensor"
        rest.append(f"Not used: {stray.name} ({remark}).")
    return "\n".join(map(inert, [*lines, *rest]))
