"""Estimates a run of addresses at which the weights or the inputs hold one value, as after a copy that is too short.

The error of the run from a to b is the difference of two cumulative sums. A coarse grid finds a and b roughly, and then
each is moved to the address that fits best.
"""

from collections.abc import Iterator
from functools import partial
from math import log2

import numpy as np

from ..._base.values import Array
from .problem import Problem
from .run import Change, Run

_LOOK_AT = "Check the length of the copy or DMA transfer that brings them, and that it ends before the kernel starts."
_SAMPLED, _GRID, _MOST_REFINED = 24, 128, 2048


def _telling_places(problem: Problem) -> Array:
    """Pick wrong outputs from all over, and from each end, where the run begins and ends."""
    places = np.flatnonzero(problem.wrong)
    parts = [places, places[: 4 * _SAMPLED], places[-4 * _SAMPLED :]]
    parts += [places[places % problem.layer.channels == channel] for channel in problem.wrong_channels[[0, -1]]]
    return np.unique(np.concatenate([part[:: len(part) // _SAMPLED + 1] for part in parts]))


def _best_run(addresses: Array, errors: Array, least: Array, most: Array, size: int) -> tuple[int, int] | None:
    """`errors` has what each product would gain in the run, and a row for each output."""

    def below(cuts: Array) -> Array:
        bins = np.searchsorted(cuts, addresses, "right") + (len(cuts) + 1) * np.arange(len(errors))[:, None]
        sums = np.bincount(bins.ravel(), errors.ravel(), (len(cuts) + 1) * len(errors))
        return np.asarray(sums.reshape(len(errors), -1).cumsum(1)[:, :-1])

    def misses(added: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(np.maximum(least - added, added - most), 0)).sum(-2))

    grid = np.unique(np.linspace(max(addresses.min(), 0), min(addresses.max() + 1, size), _GRID).astype(np.int64))
    if len(grid) < 2:
        return None
    totals = below(grid)
    table = np.stack([misses(totals - totals[:, [first]]) for first in range(len(grid))])
    first, last = np.unravel_index(np.where(grid[:, None] < grid, table, np.inf).argmin(), table.shape)
    ends, reach = [int(grid[first]), int(grid[last])], min(2 * int(grid[1] - grid[0]) + 2, _MOST_REFINED)
    for end in 0, 1, 0, 1:
        cuts = np.arange(max(ends[end] - reach, 0), min(ends[end] + reach, size) + 1)
        left = misses((below(cuts) - below(np.array([ends[1 - end]]))) * (2 * end - 1))
        fitting = cuts[left == left.min()]
        ends[end] = int(fitting[np.argmax(np.where(fitting % size, fitting & -fitting, size))])  # the best aligned
    return (ends[0], ends[1]) if ends[0] < ends[1] else None


def _blanked(step: str, start: int, stop: int, blank: int, values: Array, run: Run) -> Array:
    return np.where((run[step] >= start) & (run[step] < stop), blank, values)


def blank_runs(problem: Problem) -> Iterator[Change]:
    if not (operands := problem.layer.operands):
        return
    run, input_cause = problem.run_at(_telling_places(problem)), "upstream" if problem.hidden else "memory"
    least, most = (each[run.pixels, run.channels][:, None] for each in problem.intervals)
    right = run["product"]
    for cause, name, step, address_step, stored, zero_point in (
        ("weights", "weights", "weight", "weight_address", operands.weights, int(operands.weight_zero_points[0])),
        (input_cause, "inputs", "stored_input", "input_address", operands.x[0], operands.zero_point),
    ):
        addresses = np.broadcast_to(run[address_step], right.shape).reshape(len(right), -1)
        for blank in dict.fromkeys([0, zero_point, -1 if stored.dtype.kind == "i" else 255]):
            errors = run.with_edits(**{step: partial(_blanked, address_step, 0, stored.size, blank)})["product"] - right
            if ends := _best_run(addresses, errors.reshape(addresses.shape), least, most, stored.size):
                what = f"reads {blank} for the {name} at addresses {ends[0]}-{ends[1] - 1} of {stored.size}"
                edit = partial(_blanked, address_step, *ends, blank)
                yield Change(cause, what, {step: edit}, _LOOK_AT, 2 * log2(stored.size) - 6)
