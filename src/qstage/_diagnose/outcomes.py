"""What the comparison finds for one operator, and how a wrong output becomes such a finding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .._models.operator import Operator
from .._vectors.arrangements import CHANNELS_FIRST, Arrangement
from .case import Case
from .causes import Diagnosis
from .evidence import Finding
from .operator_faults import Faults
from .other_rules import Pair
from .worked import first_wrong, shown, where, wrong_value

NOT_RUN = "the device did not run it"


class Fault(NamedTuple):
    diagnosis: Diagnosis
    where: str
    worked: list[str]  # one wrong element
    unseen: list[int]  # operators before it that the dump lacks, where the fault may lie too
    errors: Array | None  # the device's values minus qstage's, kept only for the first wrong operator
    channels_first: bool  # the dump is also channels-first; the other fields describe it after reordering
    in_accumulators: bool = False  # the dumped accumulators differ, and no dumped output does
    position: int = 0  # which of the operator's results it is in
    pairs: Sequence[Pair] = ()  # for the first wrong operator: the whole-model runtimes and rules that give its output
    case: Case | None = None  # kept only for the first wrong operator, for the plot


class Outcome(NamedTuple):
    operator: Operator
    mismatches: int | None = None  # None if it was not compared, and `reason` says why, or if only its CRC is known
    max_error: float | None = None
    reason: str = ""
    fault: Fault | None = None
    skipped: bool = False  # qstage does not compute its dumped output, or the device says that it did not run it


def is_channels_first(fault: Fault) -> bool:
    return fault.channels_first or any(each.what == CHANNELS_FIRST.what for each in fault.diagnosis.findings)


def _noted(diagnosis: Diagnosis, sentence: str) -> Diagnosis:
    return diagnosis._replace(notes=[*diagnosis.notes, sentence])


def with_note(outcome: Outcome, sentence: str) -> Outcome:
    if not outcome.fault:
        return outcome
    return outcome._replace(fault=outcome.fault._replace(diagnosis=_noted(outcome.fault.diagnosis, sentence)))


class Verdicts:
    """Makes the outcomes of wrong operators. Without `explains`, it looks for no cause."""

    def __init__(self, faults: Faults, explains: bool) -> None:
        self.faults, self.explains = faults, explains
        self.found_one = False

    def explain(self, cases: list[Case]) -> tuple[Case, Diagnosis, list[str]]:
        """Diagnose the cases in order. Return the first that has a cause, or else the first of all."""
        if not self.explains:
            return cases[0], Diagnosis([], []), []
        tried = []
        for case in cases:
            tried.append((case, *self.faults.explain(case)))
            if tried[-1][1].findings:
                return tried[-1]
        return tried[0]

    def compare_accumulators(self, operator: Operator, inputs: Sequence[Array], dumped: Array) -> Outcome:
        layer = operator.layer
        sums = operator._accumulate(inputs).astype(dumped.dtype)
        if operator.output.file_axes:
            sums = sums.reshape(-1, *operator.output.shape[1:])
        errors = dumped.reshape(sums.shape).astype(np.float64) - sums
        if not errors.any():
            return Outcome(operator, 0, 0)
        at, findings = first_wrong(errors != 0), []
        if layer and layer.bias is not None and (errors == -layer.bias).all():
            findings.append(Finding("bias", "dumped its accumulators without the bias", "subtract the bias from acc"))
        place = shown(at, operator.output)
        worked = [
            f"At {place}, the accumulator must be {sums[at]}, but the device has {dumped.reshape(sums.shape)[at]}."
        ]
        kept = None if self.found_one else errors
        fault = Fault(Diagnosis(findings, []), where(errors != 0), worked, [], kept, False, in_accumulators=True)
        self.found_one = True
        return Outcome(operator, int(np.count_nonzero(errors)), int(abs(errors).max()), fault=fault)

    def wrong_output(self, cases: list[Case], arrangement: Arrangement | None) -> Outcome:
        """`arrangement` is how the device stored its values. It has been undone in the cases."""
        case, diagnosis, worked = self.explain(cases)
        if arrangement and arrangement != CHANNELS_FIRST:
            sentence = f"The device also {arrangement.what} ({arrangement.cause}). qstage undid that before counting."
            diagnosis = _noted(diagnosis, sentence)
        return self._outcome(case, diagnosis, worked, arrangement == CHANNELS_FIRST)

    def only_arranged(self, case: Case, arrangement: Arrangement) -> Outcome:
        """Report right values that the device stored in another way. `case.seen` has them as they were dumped."""
        if arrangement == CHANNELS_FIRST:
            return self.wrong_output([case], None)
        diagnosis = Diagnosis([Finding(*arrangement)], [])
        if np.array_equal(case.expected, case.seen):
            return Outcome(
                case.operator, 0, 0, fault=Fault(diagnosis, "in how the values are stored", [], [], None, False)
            )
        return self._outcome(case, diagnosis, [wrong_value(case)], channels_first=False)

    def wrong_crc(self, case: Case, stated: int, right: int) -> Outcome:
        note = "Only its CRC is in the dump. Dump its values too, so that qstage can look for more causes."
        worked = [f"The CRC-32 must be {right:#010x}, but the device has {stated:#010x}."]
        unseen = [before.index for before in case.unseen]
        fault = Fault(Diagnosis([], [], [note]), "not known", worked, unseen, None, False, position=case.position)
        return Outcome(case.operator, fault=fault)

    def _outcome(self, case: Case, diagnosis: Diagnosis, worked: list[str], channels_first: bool) -> Outcome:
        wrong = case.expected != case.seen
        errors = case.seen.astype(np.float64 if case.seen.dtype.kind == "f" else np.int32) - case.expected
        unseen = [before.index for before in case.unseen]
        fault = Fault(
            diagnosis,
            where(wrong),
            worked,
            unseen,
            None if self.found_one else errors,
            channels_first,
            position=case.position,
            case=None if self.found_one else case,
            pairs=self.faults.whole_model_pairs(case) if diagnosis.cause == "rounding" and not self.found_one else (),
        )
        self.found_one = True
        return Outcome(case.operator, int(wrong.sum()), np.nan_to_num(abs(errors)).max().item(), fault=fault)
