"""Holds what is left to explain: the device's bytes, against those of the layer with the changes found so far.

A stage is monotonic, so each byte gives an interval for its accumulator. The methods estimate from these intervals.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._base.bisection import first_true
from ..._base.values import Array
from .arrays import LayerArrays
from .run import Change, Run, whole

_PROBE_SIZES = 32, 320  # wrong outputs in the first and in the second probe
_MOST_PRODUCTS = 2**21  # in a sample for a regression


class Probe(NamedTuple):
    """A few outputs, the wrong ones first, on which changes are tried."""

    run: Run
    seen: Array
    wrong: int  # how many of them are wrong
    shares: Array  # how many of the layer's outputs each stands for

    def loss(self, outputs: Array) -> float:
        """Estimate the bits that describe the errors that would be left in the whole layer."""
        errors = abs(outputs - self.seen)
        return float((2 * (errors > 0) + np.log2(1 + errors)) @ self.shares)


class Sample(NamedTuple):
    """Outputs whose accumulator is known to within one step of the output."""

    run: Run
    errors: Array  # the device's accumulator minus the right one, in steps
    steps: Array  # in units of the accumulator


class Problem:
    def __init__(self, layer: LayerArrays, seen: Array, changes: Sequence[Change] = (), hidden: Sequence[int] = ()):
        """`seen` has the shape (pixels, channels). `hidden` are the operators before the layer that the dump lacks."""
        self.layer, self.seen, self.changes, self.hidden = layer, seen, changes, hidden
        self.expected = whole(layer, changes).astype(seen.dtype)
        self.wrong = self.expected != seen

    def with_change(self, change: Change) -> "Problem":
        return Problem(self.layer, self.seen, [*self.changes, change], self.hidden)

    def run_at(self, places: Array) -> Run:
        """Make a run for these indices into the flattened output."""
        return Run(self.layer, *np.divmod(places, self.layer.channels), self.changes)

    @cached_property
    def by_channel(self) -> Run:
        """A run of the first pixel, which has each channel's parameters."""
        return self.run_at(np.arange(self.layer.channels))

    @cached_property
    def unsaturated(self) -> Array:
        low, high = self.layer.stage._bounds
        return np.asarray((self.seen > low) & (self.seen < high))

    @cached_property
    def wrong_channels(self) -> Array:
        return np.flatnonzero(self.wrong.any(0))

    @staticmethod
    def pick(among: Array, count: int) -> Array:
        places = np.flatnonzero(among)
        return places[np.random.default_rng(0).choice(len(places), min(count, len(places)), replace=False)]

    def _probe(self, count: int) -> Probe:
        # A saturated byte fits many changes, so most of the probe is of other bytes.
        kinds = [(self.wrong & self.unsaturated, count), (self.wrong & ~self.unsaturated, count // 4)]
        kinds += [(~self.wrong & self.unsaturated, count // 2), (~self.wrong & ~self.unsaturated, count // 4)]
        parts = [self.pick(among, most) for among, most in kinds]
        shares = [
            np.full(len(part), kind[0].sum() / max(len(part), 1)) for part, kind in zip(parts, kinds, strict=True)
        ]
        places = np.concatenate(parts)
        run = self.run_at(places)
        for step in ["output", "product"] if self.layer.operands else ["output"]:
            run[step]  # the runs of the changes inherit these values
        return Probe(run, self.seen.ravel()[places], len(parts[0]) + len(parts[1]), np.concatenate(shares))

    @cached_property
    def probe(self) -> Probe:
        return self._probe(_PROBE_SIZES[0])

    @cached_property
    def large_probe(self) -> Probe:
        return self._probe(_PROBE_SIZES[1])

    @cached_property
    def acc(self) -> Array:
        return whole(self.layer, self.changes, "acc")

    def _least_reaching(self, outputs: Array) -> Array:
        """Find the least accumulator that gives each output or more, before the clamp."""
        scale = self.by_channel["scale"].clip(2.0**-40)
        estimate = (outputs - self.layer.stage.zero_point - 0.5) / scale
        reach = 1.5 / scale + 2 + abs(estimate) * 2.0**-13  # some rules keep only 15 bits of the multiplier

        def reaches(acc: Array) -> Array:
            return self.by_channel.with_edits(acc=lambda *_: acc)["unclamped"] >= outputs

        return first_true(reaches, (estimate - reach).astype(np.int64), (estimate + reach).astype(np.int64))

    @cached_property
    def intervals(self) -> tuple[Array, Array]:
        """The least and the most that can be added to each accumulator to give the device's byte."""
        seen, (low, high) = self.seen.astype(np.int64), self.layer.stage._bounds
        levels = np.arange(seen.min(), seen.max() + 2)
        if len(levels) < 2 * len(seen):
            table, channels = self._least_reaching(levels[:, None]), np.arange(self.layer.channels)
            first, beyond = table[seen - levels[0], channels], table[seen - levels[0] + 1, channels]
        else:
            first, beyond = self._least_reaching(seen), self._least_reaching(seen + 1)
        return np.where(seen <= low, -np.inf, first - self.acc), np.where(seen >= high, np.inf, beyond - 1 - self.acc)

    def sample(self, among: Array, count: int) -> Sample:
        places = self.pick(among & self.unsaturated, min(count, _MOST_PRODUCTS // self.layer.depth + 1))
        least, most = (each.ravel()[places] for each in self.intervals)
        steps = np.maximum(most - least + 1, 1)
        return Sample(self.run_at(places), (least + most) / 2 / steps, steps)
