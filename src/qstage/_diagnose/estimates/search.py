"""Finds the simplest changes to a layer that give every byte of a device's output.

Each method proposes changes. A change is tried on a few wrong bytes, then on a few hundred, and then on the whole
layer. If it gives the wrong bytes but spoils right ones, it is limited to a region. If none gives every byte, the
search starts again from those that came closest, and so finds a second fault.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._base.values import Array
from ..causes import MOST_CHANCE, Diagnosis, diagnosis_of
from ..evidence import Finding
from ..memory import memory_faults
from ..worked import where
from . import (
    blanks,
    channels,
    folding,
    indices,
    inputs,
    lines,
    outputs,
    partial_sums,
    scalings,
    subsets,
    tables,
    terms,
    upstream,
    values,
    weights,
    windows,
)
from .arrays import LayerArrays
from .chance import BITS_OF_A_CHOICE, chance, damage_bits
from .notes import notes
from .problem import Problem
from .regions import limited, simplest_region
from .run import Change, whole

Method = Callable[[Problem], Iterable[Change]]

METHODS: tuple[Method, ...] = (
    windows.wrong_windows,
    indices.wrong_parameters,
    outputs.clamps,
    values.wrong_values,
    scalings.other_scalings,
    indices.wrong_weight_indices,
    indices.wrong_output_indices,
    indices.wrong_input_indices,
    subsets.wrong_subsets,
    terms.sums_of_terms,
    partial_sums.old_sums,
    partial_sums.narrow_sums,
    upstream.shifted_input,
    partial_sums.split_sums,
    folding.wrong_folding,
    inputs.overlaps,
    blanks.blank_runs,
    channels.offsets,
    channels.rounding_offset,
    channels.scales,
    outputs.moves,
    outputs.curve,
    lines.scales_and_biases,
    inputs.real_inputs,
    tables.value_tables,
    weights.real_weights,
)

_MOST_OUTPUTS = 2**21  # the search takes this many from a dump of many samples, and then confirms on all
_MOST_RETRIED, _MOST_CONFIRMED, _MOST_FOLLOWED = (
    100,
    3,
    2,
)  # changes on the large probe, on the layer, and to a second round
_PLAIN = BITS_OF_A_CHOICE + 3  # no later method would find a much simpler fault than one with so few bits
_AS_SIMPLE = 2  # a fault with at most so many more bits than the simplest is named too
_LEAST_HITS = 5  # wrong bytes of the probe that a change must give, to be tried as a first fault in a region
_SHORTER = 0.7  # two faults are named in place of one only with at most this share of its bits
_CLOSER = 0.96  # a first fault must leave at most this share of the loss
_FITTED = 3 * _PLAIN  # a fault with more bits is mostly fitted numbers, and two plain faults may be simpler
_MOST_TRIES = 40_000  # after so many changes, a dump's other layers get only the methods that have found a fault


class Explanation(NamedTuple):
    changes: Sequence[Change]
    bits: float
    chance: float
    methods: Sequence[Method]


def _finding(changes: Sequence[Change], odds: float, evidence: str, also: Finding | None = None) -> Finding:
    """Chain the findings of these changes. The first also gets `evidence`."""
    first, *rest = changes
    if rest := [first.also, *rest] if first.also else rest:
        also = _finding(rest, odds, "", also)
    evidence = f"{first.evidence} {evidence}".strip()
    how = "make the same change in a reference kernel"
    return Finding(first.cause, first.what, how, odds, evidence=evidence, look_at=first.look_at, also=also)


class _Round:
    """Looks for one more change."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.damage = problem, damage_bits(problem.expected, problem.seen)
        self.found: list[Explanation] = []
        self.losses: dict[Method, float] = {}  # the least that each method leaves
        self._near: list[tuple[float, Change]] = []  # by the errors that each would leave
        self._hits: list[tuple[float, Change]] = []  # by the wrong bytes that each gives

    @property
    def least_bits(self) -> float:
        return min((each.bits for each in self.found), default=np.inf)

    def _tried(self, changes: Iterable[Change], large: bool) -> list[Change]:
        """Keep the changes that give each wrong byte of a probe. Those that spoil no right byte come first."""
        probe, kept = self.problem.large_probe if large else self.problem.probe, []
        low, high = self.problem.layer.stage._bounds
        telling = (np.arange(len(probe.seen)) < probe.wrong) & (probe.seen > low) & (probe.seen < high)
        for change in changes:
            given = probe.run.with_change(change)["output"].astype(probe.seen.dtype)
            matches = given == probe.seen
            if matches[: probe.wrong].all():
                kept.append((change.bits + (0 if matches.all() else 8), change))
            if not large:
                self._near.append((probe.loss(given.astype(np.int64)), change))
                self._hits.append((change.bits / 100 - np.count_nonzero(matches & telling), change))
        return [change for _, change in sorted(kept, key=lambda each: each[0])]

    def _confirm(self, change: Change, method: Method) -> None:
        problem, bits = self.problem, BITS_OF_A_CHOICE + change.bits
        rivals = [each.bits for each in self.found if each.changes[-1].cause == change.cause]
        if bits > self.least_bits + _AS_SIMPLE or bits >= min(rivals, default=np.inf):
            return
        if (missed := self._missed(change)).any():
            region = None if (missed & problem.wrong).any() else simplest_region(problem.layer, problem.wrong, missed)
            if not region:
                return
            change, bits = limited(change, region, problem.changes), bits + region.bits
        self.found.append(Explanation([*problem.changes, change], bits, chance(bits, self.damage), [method]))

    def _missed(self, change: Change) -> Array:
        problem = self.problem
        return np.asarray(whole(problem.layer, [*problem.changes, change]).astype(problem.seen.dtype) != problem.seen)

    def _in_a_region(self, change: Change) -> Change | None:
        """Limit a change to the pixels, or to the channels, in which it gives every byte."""
        problem, missed = self.problem, self._missed(change)
        needed = max((problem.wrong & ~missed.any(axis, keepdims=True) for axis in (0, 1)), key=np.count_nonzero)
        region = simplest_region(problem.layer, needed, missed) if needed.any() and missed.any() else None
        return region and limited(change, region, problem.changes)

    @property
    def tries(self) -> int:
        return len(self._near)

    def search(self, methods: Iterable[Method], useful: Sequence[Method]) -> "_Round":
        """Stop early at a plain fault, or at one that a method finds again after it explained an earlier layer."""
        for method in methods if chance(BITS_OF_A_CHOICE - 2, self.damage) <= MOST_CHANCE else ():
            start = self.tries
            passed = self._tried(self._tried(method(self.problem), False)[:_MOST_RETRIED], True)
            self.losses[method] = min((loss for loss, _ in self._near[start:]), default=np.inf)
            for change in passed[:_MOST_CONFIRMED]:
                self._confirm(change, method)
            if self.least_bits <= (_FITTED if method in useful else _PLAIN) and self.damage > 5 * self.least_bits:
                break
        return self

    def closest(self) -> Iterator[Problem]:
        """Yield what is left after each of the changes that explain most."""
        probe = self.problem.large_probe
        near = [change for _, change in sorted(self._near, key=lambda each: each[0] + each[1].bits)[:24]]
        if self._hits and (best := min(self._hits, key=lambda each: each[0]))[0] < -_LEAST_HITS:
            near += filter(None, [self._in_a_region(best[1])])
        losses = [probe.loss(probe.run.with_change(change)["output"]) for change in near]
        limit = _CLOSER * probe.loss(probe.run["output"])
        followed: list[float] = []
        for loss, change in sorted(zip(losses, near, strict=True), key=lambda each: each[0] + each[1].bits):
            if loss < limit and loss not in followed and len(followed) < _MOST_FOLLOWED:
                followed.append(loss)
                if (rest := self.problem.with_change(change)).wrong.any():
                    limit = min(limit, 2 * loss)
                    yield rest


class Estimator:
    """Estimates the faults of one device, layer after layer."""

    def __init__(self) -> None:
        self._useful: list[Method] = []  # those that explained earlier layers, the latest first
        self._tries = 0
        self._is_cut = False  # whether this layer gets only those methods

    def _searched(self, problem: Problem) -> _Round:
        methods = dict.fromkeys([*self._useful, *(() if self._is_cut else METHODS)])
        done = _Round(problem).search(methods, self._useful)
        self._tries += done.tries if len(done.losses) > len(self._useful) else 0
        return done

    def _second_faults(self, first: _Round, whole_problem: Problem, said: list[str]) -> Iterator[Explanation | Finding]:
        for rest in first.closest():
            [change], shape = rest.changes, whole_problem.layer.shape
            bits, method = BITS_OF_A_CHOICE + change.bits, min(first.losses, key=first.losses.__getitem__)
            odds = chance(bits, first.damage - damage_bits(rest.expected, rest.seen))
            if odds <= MOST_CHANCE and not first.found:
                given = rest if first.problem is whole_problem else whole_problem.with_change(change)
                for damage in memory_faults(given.expected.reshape(shape), given.seen.reshape(shape)):
                    if damage.chance <= MOST_CHANCE:
                        yield _finding([change], odds, "The two faults together give every dumped value.", damage)
                        return
                if not said and 2 * given.wrong.sum() < whole_problem.wrong.sum():
                    left = f"{given.wrong.sum()} of the {whole_problem.wrong.sum()} wrong values"
                    place = where(given.wrong.reshape(shape))
                    said.append(f"If the device {change.what}, only {left} are left to explain. They are in {place}.")
            second = self._searched(rest)
            for each in second.found:
                odds = max(each.chance, chance(each.bits + bits, first.damage))
                yield each._replace(bits=each.bits + bits, chance=odds, methods=[method, *each.methods])
            if second.least_bits <= _PLAIN + 8:
                return

    def diagnose(self, layer: LayerArrays, seen: Array, hidden: Sequence[int] = ()) -> Diagnosis:
        """`seen` has the shape (pixels, channels). `hidden` are the operators before the layer that the dump lacks."""
        with np.errstate(all="ignore"):  # a wrong layer may overflow anywhere
            return self._diagnose(Problem(layer, seen, hidden=hidden))

    def _diagnose(self, problem: Problem) -> Diagnosis:
        if not problem.wrong.any():
            return Diagnosis([], [])
        part = _some_samples(problem)
        self._is_cut = self._tries >= _MOST_TRIES
        said: list[str] = []
        first = self._searched(part)
        found, others = first.found, [None if first.found else upstream.wrong_input(part)]
        if first.least_bits > _FITTED and not any(each and each.chance <= MOST_CHANCE for each in others):
            pairs = list(self._second_faults(first, problem, said))
            # A free fit can follow any first change, and gain a little from it by luck.
            found = found + [
                each for each in pairs if isinstance(each, Explanation) and each.bits < _SHORTER * first.least_bits
            ]
            others += [each for each in pairs if isinstance(each, Finding)]
        found = sorted(found, key=lambda each: (each.chance > MOST_CHANCE, each.bits))
        found = [each for each in found if each.bits <= found[0].bits + _AS_SIMPLE]
        if part is not problem:
            found = [each for each in found if not Problem(problem.layer, problem.seen, each.changes).wrong.any()]
        confirmed = f"With this fault, the layer gives all {problem.seen.size} dumped values."
        plausible = [_finding(each.changes, each.chance, confirmed) for each in found if each.chance < 1]
        diagnosis = diagnosis_of([*others, *plausible])
        if diagnosis.findings:
            self._useful = list(dict.fromkeys([*(found[0].methods if found else ()), *self._useful]))
            return diagnosis
        if self._is_cut:
            said.append(
                "Earlier layers used up the search. For a full search here, dump only this layer and its input."
            )
        return diagnosis._replace(notes=[*said, *notes(part)])


def _some_samples(problem: Problem) -> Problem:
    """Take as many of the first samples as the search can afford, and always a wrong one."""
    layer = problem.layer
    size = layer.image_size * layer.channels
    count = max(_MOST_OUTPUTS // size, int(problem.wrong.argmax()) // size + 1)
    if count >= layer.shape[0]:
        return problem
    return Problem(layer.first_samples(count), problem.seen[: count * layer.image_size], hidden=problem.hidden)
