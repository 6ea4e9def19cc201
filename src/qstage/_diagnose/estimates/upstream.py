"""Tests whether the layer is right and its input is wrong.

An error in one input channel reaches all output channels through that channel's weights. So at every pixel, the
errors are a combination of those weights, whatever the input's error was.
"""

from collections.abc import Iterator
from math import log2

import numpy as np

from ..._base.values import LIMITS, Array
from ..evidence import Finding
from .chance import chance, number_bits
from .problem import Problem
from .regression import NOISE
from .run import Change, Run

_PIXELS, _MOST_WEIGHTS, _LEAST_FREE = 32, 2**23, 6
_LOOK_AT = "This layer's arithmetic seems right. Dump its input, and run diff again."


def _what(problem: Problem, channel: int, how: str) -> str:
    return f"computed this layer from a wrong input. Dump operator {problem.hidden[-1]}: its channel {channel} {how}"


def shifted_input(problem: Problem) -> Iterator[Change]:
    """Estimate a constant error in one input channel."""
    if not (operands := problem.layer.operands):
        return
    run, errors, steps = problem.sample(problem.wrong, 400)
    if len(errors) < 3:
        return
    terms = (run["centered_weight"] * run["inside"][..., None]).sum(1) / steps[:, None]
    amounts = errors @ terms / np.maximum((terms**2).sum(0), 1e-12)
    best = int(np.argmax(amounts * (errors @ terms)))
    channel = int(np.broadcast_to(run["input_channel"], run["product"].shape)[0, 0, best])
    for amount in {round(amounts[best]) + near for near in range(-2, 3)} - {0}:

        def shifted(x: Array, run: Run, amount: int = amount) -> Array:
            return np.where(run["input_channel"] == channel, (x + amount).clip(*LIMITS[operands.x.dtype]), x)

        bits, edits = log2(operands.x.shape[3]) + number_bits(amount) - 4, {"stored_input": shifted}
        if problem.hidden:
            yield Change("upstream", _what(problem, channel, f"is off by {amount:+}"), edits, _LOOK_AT, bits)
        else:
            look_at = "Check whether the input buffer changed between the dump and this layer."
            yield Change("zero-point", f"adds {amount} to input channel {channel}", edits, look_at, bits)


def wrong_input(problem: Problem) -> Finding | None:
    """Find the one input channel whose weights explain the errors down to the noise of rounding."""
    operands = problem.layer.operands
    if not problem.hidden or not operands or operands.groups > 1 or operands.weights.shape[2] < 2:
        return None
    taps = operands.weights.shape[1]
    usable = problem.wrong.any(1) & (problem.unsaturated.sum(1) >= taps + _LEAST_FREE)
    weights = (operands.weights - operands.weight_zero_points[:, None, None]).transpose(2, 0, 1)
    total, explained, free = 0.0, np.zeros(len(weights)), 0
    for pixel in problem.pick(usable, min(_PIXELS, _MOST_WEIGHTS // weights.size + 1)):
        known = problem.unsaturated[pixel]
        least, most = (each[pixel, known] for each in problem.intervals)
        steps = np.maximum(most - least + 1, 1)
        errors = (least + most) / 2 / steps
        basis = np.linalg.qr(weights[:, known] / steps[:, None])[0]
        total, free = total + errors @ errors, free + len(errors) - taps
        explained += ((errors @ basis) ** 2).sum(1)
    best, second = np.sort(total - explained)[:2].clip(1e-9)
    if not free or best / free > 1.25 * NOISE or second < 1.25 * best or len(problem.wrong_channels) < _LEAST_FREE:
        return None
    # The other channels show what so many free numbers explain by chance.
    odds = chance(log2(len(weights)) + 8, free / 2 * log2(second / best))
    evidence = (
        f"Its weights explain the errors to {np.sqrt(best / free):.2f} of a step, which is the noise of rounding."
    )
    what = _what(problem, int(explained.argmax()), "seems wrong")
    return Finding("upstream", what, f"dump operator {problem.hidden[-1]}", odds, evidence=evidence, look_at=_LOOK_AT)
