"""Finds the fault behind a layer's wrong output, for both `identify` and `diff`."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .._base.float_state import round_to_nearest
from .._base.values import Array
from .evidence import Evidence, Finding, Guess
from .fits import chance_of_a_match, channels_first, wrong_biases, wrong_tail
from .guesses import omissions, short_multipliers, truncations

MOST_CHANCE = 1e-4  # a fault is named only if random errors would fit it at most this often
_WORTH_A_WARNING = 0.01  # above this chance, a fault with no fitted number is named with a warning
_BIT_COUNTS_THAT_COME_CLOSE = 4  # about this many multiplier widths give a similar number of differences


class Diagnosis(NamedTuple):
    findings: list[Finding]  # each with another cause, the simplest first
    doubtful: list[Finding]  # these fit too, but random errors might also fit them
    notes: Sequence[str] = ()  # sentences on what is known if no cause is, and on which dump would tell more

    @property
    def cause(self) -> str:
        return self.findings[0].cause if self.findings else "unknown"

    def sentences(self) -> list[str]:
        if self.findings:
            first, *others = self.findings
            also = [f"The output is the same if it {each.what} ({each.cause})." for each in others]
            return [f"The device {first.what}.", *also]
        if self.doubtful:
            maybe = [f"Possibly the device {each.what}." for each in self.doubtful]
            return ["Too few values differ to name a fault.", *maybe, "Run more inputs to find out."]
        return ["No known fault gives this output."]


def diagnosis_of(findings: Iterable[Finding | None]) -> Diagnosis:
    sure: dict[str, Finding] = {}
    doubtful: dict[str, Finding] = {}
    for finding in filter(None, findings):
        (sure if finding.chance <= MOST_CHANCE else doubtful).setdefault(finding.cause, finding)
    return Diagnosis(list(sure.values()), list(doubtful.values()))


def _confirmed(evidence: Evidence, guesses: Iterable[Guess]) -> list[Finding]:
    """Find, for each cause, the first guess that gives the device's whole output."""
    found: dict[str, Finding] = {}
    for finding, rule in guesses:
        if finding.cause not in found and evidence.bears_out(rule):
            found[finding.cause] = finding
    return list(found.values())


def by_position(expected: Array, seen: Array) -> list[Finding | None]:
    """Find the faults that show in the positions of the differences. This works for any operator."""
    tail = wrong_tail((expected != seen).reshape(-1, seen.shape[-1]))
    return [channels_first(expected, seen), tail and tail[0]]


class _Search:
    """Looks for each group of faults in one layer's evidence. CAUSES gives the order of the groups."""

    def __init__(self, evidence: Evidence, other_rules: Iterable[Guess], of_the_layer: Iterable[Finding]) -> None:
        self.evidence, self._other_rules, self._of_the_layer = evidence, other_rules, of_the_layer
        self._chance = chance_of_a_match(evidence.wrong.size, int(evidence.wrong.sum()))
        tail = wrong_tail(evidence.wrong)
        self._tail = tail[0] if tail else None
        self._tail_is_mostly_wrong = tail is not None and tail[1]

    def _exact(self, guesses: Iterable[Guess]) -> list[Finding]:
        found = _confirmed(self.evidence, guesses)
        if self._chance > _WORTH_A_WARNING:
            return [each._replace(what=f"{each.what}, but so few values may match by chance") for each in found]
        return found

    def other_rule(self) -> list[Finding]:
        return self._exact(self._other_rules)

    def omitted_step(self) -> list[Finding]:
        return self._exact(omissions(self.evidence))

    def truncation(self) -> list[Finding]:
        return self._exact(truncations(self.evidence.stage))

    def before_the_stage(self) -> Iterable[Finding]:
        return self._of_the_layer

    def layout(self) -> list[Finding | None]:
        evidence = self.evidence
        return [channels_first(evidence.expected.reshape(evidence.shape), evidence.seen.reshape(evidence.shape))]

    def short_multiplier(self) -> list[Finding]:
        found = _confirmed(self.evidence, short_multipliers(self.evidence.stage))
        return [each._replace(chance=self._chance * _BIT_COUNTS_THAT_COME_CLOSE) for each in found]

    def mostly_wrong_tail(self) -> list[Finding | None]:
        return [self._tail] if self._tail_is_mostly_wrong else []

    def channel_biases(self) -> list[Finding | None]:
        return [wrong_biases(self.evidence)]

    def partly_wrong_tail(self) -> list[Finding | None]:
        return [] if self._tail_is_mostly_wrong else [self._tail]


# If several faults fit, the report names the first as the cause. A fault that assumes less comes earlier.
CAUSES: tuple[Callable[[_Search], Iterable[Finding | None]], ...] = (
    # No number is fitted to the output:
    _Search.other_rule,  # rounding. The device may be correct, for another runtime
    _Search.omitted_step,  # per-tensor, bias, zero-point, activation, wrap. One step is missing
    _Search.truncation,  # truncation. It tries many formulas, so it fits more easily
    _Search.before_the_stage,  # zero-point, padding. These also assume that the accumulators are wrong
    _Search.layout,  # layout. The values are right, and only their order is wrong
    # A number is fitted to the output:
    _Search.short_multiplier,  # multiplier-bits. One number explains the whole layer
    _Search.mostly_wrong_tail,  # tail. One wrong loop is simpler than a wrong bias in most of its channels
    _Search.channel_biases,  # bias. It needs one number for each wrong channel
    _Search.partly_wrong_tail,  # tail. It says only where the errors are, while a bias also gives their values
)


@round_to_nearest()
def diagnose(evidence: Evidence, other_rules: Iterable[Guess], of_the_layer: Iterable[Finding] = ()) -> Diagnosis:
    """Find the causes of a wrong output. `of_the_layer` are the faults before the stage that give this output."""
    search = _Search(evidence, other_rules, of_the_layer)
    return diagnosis_of(finding for find in CAUSES for finding in find(search))
