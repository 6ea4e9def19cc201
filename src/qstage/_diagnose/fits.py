"""Finds the faults that show in the positions of the differences, and the chance that each fits by accident."""

from collections.abc import Callable
from math import exp, lgamma, log
from typing import Any

import numpy as np

from .._base.bisection import first_true
from .._base.values import Array
from .._stage.boundaries import safe_range
from .._stage.plan import requantize
from .evidence import Evidence, Finding, ScaleStage

_FARTHEST = 2**31  # the largest error of a bias that the search covers
_LISTED = 8


def log_choices(count: int, chosen: int) -> float:
    return lgamma(count + 1) - lgamma(chosen + 1) - lgamma(count - chosen + 1)


def chance_of_a_match(size: int, mismatches: int) -> float:
    """Compute the probability that this many random errors of +1 or -1 form one given pattern."""
    return exp(-log_choices(size, mismatches) - mismatches * log(2))


def _least_error(holds: Callable[[Array], Any], channels: int) -> Array:
    """Find, for each channel, the smallest bias error for which `holds` is true."""
    limit = np.full(channels, _FARTHEST + 1, np.int64)
    return first_true(holds, -limit, limit)


def _bias_errors(stage: ScaleStage, acc: Array, seen: Array) -> tuple[Array, Array]:
    """Find each channel's smallest and largest bias error that gives the device's output.

    A stage is monotonic, so these errors form one range. The range may be empty.
    """
    (low, high), wide = safe_range(stage), acc.astype(np.int64)

    def outputs(errors: Array) -> Array:
        return requantize(np.clip(wide + errors, low, high), stage)

    least = _least_error(lambda errors: (outputs(errors) >= seen).all(0), acc.shape[1])
    return least, _least_error(lambda errors: (outputs(errors) > seen).any(0), acc.shape[1]) - 1


def _amount(least: int, most: int) -> str:
    if most >= _FARTHEST or least <= -_FARTHEST:
        return f"{least:+} or more" if most >= _FARTHEST else f"{most:+} or less"
    return f"{least:+}" if least == most else f"{least:+} to {most:+}"


def wrong_biases(evidence: Evidence) -> Finding | None:
    counts = evidence.wrong.sum(0)
    channels, (rows, width) = np.flatnonzero(counts), evidence.acc.shape
    if len(channels) > max(width // 4, _LISTED):
        return None
    stage = evidence.stage._of_channels(channels)
    for part in evidence.screened_rows, slice(None):
        least, most = _bias_errors(stage, evidence.acc[part][:, channels], evidence.seen[part][:, channels])
        if (least > most).any():
            return None

    # Damage would have to fall into so few channels, and there onto the outputs that are nearest to a step.
    gathered = min(log_choices(width, len(channels)) + counts.sum() * log(len(channels) / width), 0)
    chance = exp(gathered) * float(np.prod([2 * chance_of_a_match(rows, counts[each]) for each in channels]))
    ranges = list(zip(channels.tolist(), least.tolist(), most.tolist(), strict=True))
    amounts = [f"{_amount(low, high)} in channel {channel}" for channel, low, high in ranges[:_LISTED]]
    if len(ranges) > _LISTED:
        amounts.append(f"and in {len(ranges) - _LISTED} more channels")
    changes = [f"bias[{channel}] += {min(low, high, key=abs)}" for channel, low, high in ranges]
    return Finding("bias", f"has a bias error of {', '.join(amounts)}", "; ".join(changes), chance)


def wrong_tail(wrong: Array) -> tuple[Finding, bool] | None:
    """Find errors that are only in the left-over channels. `wrong` has the shape (rows, channels).

    Also tell whether more than one of those channels is wrong, and more than half of them.
    """
    width, channels = wrong.shape[1], np.flatnonzero(wrong.any(0))
    fitting = [lanes for lanes in (4, 8, 16) if 0 < width - width % lanes <= channels[0]]
    if not fitting:
        return None
    tail = width % fitting[0]
    sizes = " or ".join(str(lanes) for lanes in fitting if width % lanes == tail)
    where = f"channels {width - tail} to {width - 1}" if tail > 1 else f"channel {width - 1}"
    what = f"is right in whole vectors of {sizes} channels, and wrong only in the left-over {where}"
    # A burst of damage is one event, however long.
    bursts = np.count_nonzero(np.diff(wrong.ravel(), prepend=False) & wrong.ravel())
    how = "compare the device's loop for the left-over channels with its vector loop"
    return Finding("tail", what, how, 3 * (tail / width) ** int(bursts)), len(channels) > max(tail / 2, 1)


def channels_first(expected: Array, seen: Array) -> Finding | None:
    """Find out whether `seen` holds the expected values channels-first. Both have the shape (batch, ..., channels)."""
    if expected.ndim < 3 or not np.array_equal(np.moveaxis(expected, -1, 1).reshape(seen.shape), seen):
        return None
    shape = np.moveaxis(expected, -1, 1).shape
    return Finding("layout", "dumped its output channels-first", f"np.moveaxis(output, -1, 1), of shape {shape}")
