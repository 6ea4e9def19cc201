"""Finds the simplest changes to a layer that give every byte of a device's output.

Each method proposes changes. A change is tried on a few wrong bytes, then on a few hundred, and then on the whole layer.
If it gives the wrong bytes but spoils right ones, it is limited to a region. If none gives every byte, the search starts
again from those that came closest, and so finds a second fault.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._base.values import Array
from ..causes import MOST_CHANCE, Diagnosis, diagnosis_of
from ..evidence import Finding
from ..memory import memory_faults
from ..worked import where
from . import channels, indices, outputs, partial_sums, scalings, subsets, terms, upstream, values, weights, windows
from .arrays import LayerArrays
from .chance import BITS_OF_A_CHOICE, chance, damage_bits
from .notes import notes
from .problem import Problem
from .regions import Region, simplest_region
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
    weights.blank_weights,
    channels.offsets,
    channels.rounding_offset,
    channels.scales,
    outputs.moves,
    outputs.curve,
    weights.real_weights,
)

_MOST_OUTPUTS = 2**21  # the search takes this many from a dump of many samples, and then confirms on all
_MOST_RETRIED, _MOST_CONFIRMED, _MOST_FOLLOWED = (
    100,
    3,
    2,
)  # changes on the large probe, on the layer, and to a second round
_PLAIN = BITS_OF_A_CHOICE + 3  # no later method would find a much simpler fault than one with so few bits
_CLOSER = 0.96  # a first fault must leave at most this share of the loss
_FULL_SEARCHES = 12  # after so many rounds without a result, a dump's other layers get only the methods that had one


class Explanation(NamedTuple):
    changes: Sequence[Change]
    region: Region | None  # of the last change
    bits: float
    chance: float
    method: Method

    def outputs(self, layer: LayerArrays) -> Array:
        changed = whole(layer, self.changes)
        if not self.region:
            return changed
        inside = self.region.holds(np.arange(changed.size)).reshape(changed.shape)
        return np.where(inside, changed, whole(layer, self.changes[:-1]))


def _finding(changes: Sequence[Change], odds: float, evidence: str, also: Finding | None = None) -> Finding:
    """Chain the findings of these changes. The first also gets `evidence`."""
    first, *rest = changes
    if rest := [first.also, *rest] if first.also else rest:
        also = _finding(rest, odds, "", also)
    evidence = f"{first.evidence} {evidence}".strip()
    how = "make the same change in a reference kernel"
    return Finding(first.cause, first.what, how, odds, evidence=evidence, look_at=first.look_at, also=also)


def _reported(found: Explanation, seen: Array) -> Finding:
    *changes, last = found.changes
    if found.region:
        look_at = f"Find the code that handles only these outputs. {last.look_at}"
        last = last._replace(what=f"{last.what}, but only in {found.region.words}", look_at=look_at)
    return _finding([*changes, last], found.chance, f"With this fault, the layer gives all {seen.size} dumped values.")


class _Round:
    """Looks for one more change."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.damage = problem, damage_bits(problem.expected, problem.seen)
        self.found: list[Explanation] = []
        self._near: list[tuple[float, Change]] = []

    @property
    def least_bits(self) -> float:
        return min((each.bits for each in self.found), default=np.inf)

    def _tried(self, changes: Iterable[Change], large: bool) -> list[Change]:
        """Keep the changes that give each wrong byte of a probe. Those that spoil no right byte come first."""
        probe, kept = self.problem.large_probe if large else self.problem.probe, []
        for change in changes:
            given = probe.run.with_change(change)["output"].astype(probe.seen.dtype)
            matches = given == probe.seen
            if matches[: probe.wrong].all():
                kept.append((change.bits + (0 if matches.all() else 8), change))
            if not large:
                self._near.append((probe.loss(given.astype(np.int64)), change))
        return [change for _, change in sorted(kept, key=lambda each: each[0])]

    def _confirm(self, change: Change, method: Method) -> None:
        problem, bits, region = self.problem, BITS_OF_A_CHOICE + change.bits, None
        if bits > self.least_bits + 2 or any(
            each.changes[-1].cause == change.cause and each.bits <= bits for each in self.found
        ):
            return
        changes = [*problem.changes, change]
        spoiled = whole(problem.layer, changes).astype(problem.seen.dtype) != problem.seen
        if spoiled.any():
            if (spoiled & problem.wrong).any() or not (
                region := simplest_region(problem.layer, problem.wrong, spoiled)
            ):
                return
            bits += region.bits
        self.found.append(Explanation(changes, region, bits, chance(bits, self.damage), method))

    def search(self, methods: Iterable[Method]) -> "_Round":
        for method in methods if chance(BITS_OF_A_CHOICE - 2, self.damage) < 1 else ():
            passed = self._tried(self._tried(method(self.problem), False)[:_MOST_RETRIED], True)
            for change in passed[:_MOST_CONFIRMED]:
                self._confirm(change, method)
            if self.least_bits <= _PLAIN and self.damage > 100 * _PLAIN:
                break
        return self

    def closest(self) -> Iterator[Problem]:
        """Yield what is left after each of the changes that explain most."""
        probe = self.problem.large_probe
        near = [change for _, change in sorted(self._near, key=lambda each: each[0] + each[1].bits)[:24]]
        losses = [probe.loss(probe.run.with_change(change)["output"]) for change in near]
        limit, followed = _CLOSER * probe.loss(probe.run["output"]), set()
        for loss, change in sorted(zip(losses, near, strict=True), key=lambda each: each[0] + each[1].bits):
            if loss < limit and loss not in followed and len(followed) < _MOST_FOLLOWED:
                followed.add(loss)
                if (rest := self.problem.with_change(change)).wrong.any():
                    yield rest


class Estimator:
    """Estimates the faults of one device, layer after layer."""

    def __init__(self) -> None:
        self._useful: list[Method] = []  # those that explained earlier layers, the latest first
        self._fruitless = 0

    def _methods(self) -> list[Method]:
        return list(dict.fromkeys([*self._useful, *(METHODS if self._fruitless < _FULL_SEARCHES else ())]))

    def _second_faults(self, first: _Round, whole_problem: Problem, said: list[str]) -> Iterator[Explanation | Finding]:
        for rest in first.closest():
            [change], shape = rest.changes, whole_problem.layer.shape
            bits, second = BITS_OF_A_CHOICE + change.bits, _Round(rest)
            odds = chance(bits, first.damage - second.damage)
            if odds <= MOST_CHANCE and not first.found:
                given = whole_problem.with_change(change)
                for damage in memory_faults(given.expected.reshape(shape), given.seen.reshape(shape)):
                    if damage.chance <= MOST_CHANCE:
                        yield _finding([change], odds, "The two faults together give every dumped value.", damage)
                        return
                if not said and 2 * given.wrong.sum() < whole_problem.wrong.sum():
                    left = f"{given.wrong.sum()} of the {whole_problem.wrong.sum()} wrong values"
                    place = where(given.wrong.reshape(shape))
                    said.append(f"If the device {change.what}, only {left} are left to explain. They are in {place}.")
            for each in second.search(self._methods()).found:
                odds = max(each.chance, chance(each.bits + bits, first.damage))
                yield each._replace(bits=each.bits + bits, chance=odds)
            if second.least_bits <= _PLAIN + 8:
                return

    def diagnose(self, layer: LayerArrays, seen: Array, hidden: Sequence[int] = ()) -> Diagnosis:
        """`seen` has the shape (pixels, channels). `hidden` are the operators before the layer that the dump lacks."""
        with np.errstate(all="ignore"):  # a wrong layer may overflow anywhere
            return self._diagnose(Problem(layer, seen, hidden=hidden))

    def _diagnose(self, problem: Problem) -> Diagnosis:
        if not problem.wrong.any():
            return Diagnosis([], [])
        part, said, is_cut = _some_samples(problem), [], self._fruitless >= _FULL_SEARCHES
        first = _Round(part).search(self._methods())
        found, others = first.found, [None if first.found else upstream.wrong_input(part)]
        if first.least_bits > 3 * _PLAIN and not any(each and each.chance <= MOST_CHANCE for each in others):
            pairs = list(self._second_faults(first, problem, said))
            found = found + [each for each in pairs if isinstance(each, Explanation)]
            others += [each for each in pairs if isinstance(each, Finding)]
        found = sorted(found, key=lambda each: (each.chance > MOST_CHANCE, each.bits))
        found = [each for each in found if each.bits <= found[0].bits + 2]
        if part is not problem:
            found = [
                each for each in found if (each.outputs(problem.layer).astype(part.seen.dtype) == problem.seen).all()
            ]
        plausible = [_reported(each, problem.seen) for each in found if each.chance < 1]
        diagnosis = diagnosis_of([*others, *plausible])
        if diagnosis.findings:
            self._useful = list(dict.fromkeys([*(each.method for each in found[:1]), *self._useful]))
            return diagnosis
        self._fruitless += 1
        if is_cut:
            said.append(f"The search here was short, because {_FULL_SEARCHES} earlier layers have no known cause.")
        return diagnosis._replace(notes=[*said, *notes(part)])


def _some_samples(problem: Problem) -> Problem:
    """Take as many samples as the search can afford, from the first wrong one on."""
    layer = problem.layer
    if problem.seen.size <= _MOST_OUTPUTS or layer.shape[0] == 1:
        return problem
    start = int(problem.wrong.argmax()) // layer.channels // layer.image_size
    stop = start + max(_MOST_OUTPUTS // (layer.image_size * layer.channels), 1)
    seen = problem.seen[start * layer.image_size : stop * layer.image_size]
    return Problem(layer.of_samples(start, stop), seen, hidden=problem.hidden)
