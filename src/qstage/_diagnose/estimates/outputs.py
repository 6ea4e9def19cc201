"""Estimates what happened to right values: another clamp, a constant, a curve, or a move to another place."""

from collections.abc import Iterator
from functools import partial
from math import log2

import numpy as np

from ..._base.values import Array
from .chance import choice_bits, number_bits
from .problem import Problem
from .run import Change, Edit, Run, plus, whole

_CLAMP = "Check the activation's bounds. They are quantized values, and include the output's zero point."
_STORE = "Check the bounds of the loops over the outputs, and the address to which each is stored."
_LISTED = 6


def _clamped(low: int, high: int, value: Array, run: Run) -> Array:
    return np.asarray(run["unclamped"].clip(low, high))


def clamps(problem: Problem) -> Iterator[Change]:
    seen, right, width = problem.seen, problem.layer.stage._bounds, 8 * problem.seen.itemsize
    wrong = seen[problem.wrong]
    value = int(wrong[0])
    if (wrong == value).all():
        yield Change("memory", f"leaves the constant {value}", {"output": lambda v, _: v * 0 + value}, _STORE, -2)
    raised, lowered = seen[seen > problem.expected], seen[seen < problem.expected]
    lows = {right[0], int(seen.min()), int(raised.min()) if len(raised) else right[0]}
    highs = {right[1], int(seen.max()), int(lowered.max()) if len(lowered) else right[1]}
    for bounds in sorted((low, high) for low in lows for high in highs if low < high and (low, high) != right):
        edits = {"output": partial(_clamped, *bounds)}
        bits: float = (width - 4) * sum(a != b for a, b in zip(bounds, right, strict=True)) - 4
        yield Change("activation", f"clamps to {bounds}, not to {right}", edits, _CLAMP, bits)
    probe = problem.large_probe
    differences = (probe.seen - probe.run["unclamped"])[: probe.wrong][: max(probe.wrong // 2, 1)]
    if amount := int(np.median(differences)):
        zero_point, look_at = problem.layer.stage.zero_point, "Check the output offset that the kernel is given."
        what, bits = f"uses {zero_point + amount} as the output's zero point, not {zero_point}", number_bits(amount) / 2
        yield Change("zero-point", what, {"unclamped": plus(amount)}, look_at, bits)
        yield Change("zero-point", f"{what}, and moves the clamp too", {"output": plus(amount)}, look_at, bits + 1)


def curve(problem: Problem) -> Iterator[Change]:
    """Estimate the device's byte as one function of the right value before the clamp, in all channels."""
    probe = problem.large_probe
    pairs = set(zip(probe.run["unclamped"].tolist(), probe.seen.tolist(), strict=True))
    if len(pairs) > len(dict(pairs)):
        return
    levels, first = np.unique(whole(problem.layer, problem.changes, "unclamped"), return_index=True)
    table = problem.seen.ravel()[first].astype(np.int64)
    changed = np.flatnonzero(problem.wrong.ravel()[first])
    shown = changed[:: len(changed) // _LISTED + 1]
    evidence = f"Before the clamp, {', '.join(f'{levels[i]} becomes {table[i]}' for i in shown)}."
    edits: dict[str, Edit] = {
        "output": lambda _, run: table.take(np.searchsorted(levels, run["unclamped"]), mode="clip")
    }
    bits = choice_bits(len(levels), len(changed)) + 8 * problem.seen.itemsize * len(changed)
    what = f"passes the right values through another function, which changes {len(changed)} of {len(levels)} levels"
    yield Change("activation", what, edits, "Check which activation or lookup table is set.", bits, evidence)


def _sources(expected: Array, seen: Array) -> Array | None:
    """Find for each row of `seen` an equal row of `expected`, or return None if one has none."""
    wrong = np.flatnonzero((expected != seen).any(1))
    if not (expected == seen[wrong[0]]).all(1).any():
        return None
    places, sources = {row.tobytes(): index for index, row in enumerate(expected)}, np.arange(len(seen))
    sources[wrong] = [places.get(seen[index].tobytes(), -1) for index in wrong]
    return None if (sources < 0).any() else sources


def _moved(sources: Array, index: Array, run: Run) -> Array:
    return sources.take(index, mode="clip")


def moves(problem: Problem) -> Iterator[Change]:
    """Match each wrong channel, or each wrong pixel, with a right one."""
    for step, arrays in ("channel", (problem.expected.T, problem.seen.T)), ("pixel", (problem.expected, problem.seen)):
        if (sources := _sources(*arrays)) is None:
            continue
        moved = np.flatnonzero(sources != np.arange(len(sources)))
        what = f"stores the outputs of other {step}s in {len(moved)} of {len(sources)} {step}s"
        evidence = " ".join(f"{step.capitalize()} {i} holds {step} {sources[i]}." for i in moved[:_LISTED])
        edits = {step: partial(_moved, sources)}
        bits = choice_bits(len(sources), len(moved)) + len(moved) * log2(len(sources))
        yield Change("layout", what, edits, _STORE, bits, evidence)
