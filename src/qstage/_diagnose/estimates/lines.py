"""Estimates a scale and a bias for each channel together, as when a layer gets another layer's parameters.

For a gain g, the bytes leave a range of offsets. Its width is concave in g, so a ternary search finds the best real
g. The exact stage is then run with gains near it, on the bytes that bound the range most tightly.
"""

from collections.abc import Iterator

import numpy as np

from ..._base.bisection import first_true
from ..._base.values import Array
from ..worked import runs
from .chance import choice_bits, fitted_bits
from .channels import with_gain
from .problem import Problem
from .run import Change, Edit, from_table, plus_by_channel

_LOOK_AT = "Compare the biases, multipliers and shifts on the device with qstage export's. They may be another layer's."
_MOST_OUTPUTS, _TIGHTEST, _SLACK, _LISTED = 2**19, 12, 2, 4
_NEARBY = np.array([0, *(sign * 1.6**power for power in range(-30, -8) for sign in (1, -1))])


def _best_gains(acc: Array, least: Array, most: Array) -> Array | None:
    """Find each channel's g such that least <= g * acc + offset <= most leaves the widest range of offsets."""

    def width(gains: Array) -> Array:
        return np.asarray((most - gains * acc).min(0) - (least - gains * acc).max(0))

    low, high = np.full(acc.shape[1], -8.0), np.full(acc.shape[1], 8.0)
    for _ in range(30):
        middle, step = (low + high) / 2, (high - low) / 16
        rises = width(2 ** (middle - step)) < width(2 ** (middle + step))
        low, high = np.where(rises, middle - step, low), np.where(rises, high, middle + step)
    return 2**low if (width(2**low) > -_SLACK * np.maximum(2**low, 1)).all() else None


def scales_and_biases(problem: Problem) -> Iterator[Change]:
    acc, is_wrong, channels = problem.acc, problem.wrong.any(0), problem.wrong_channels
    if len(acc) < _TIGHTEST or acc.size > _MOST_OUTPUTS:
        return
    least, most = ((acc + each).clip(-(2.0**40), 2.0**40) for each in problem.intervals)
    # If the right scales nearly fit, the fault is an offset, and a fitted scale would only hide its rounding.
    # That rounding can move both ends of the range.
    if ((most - acc).min(0) - (least - acc).max(0) > -2 * _SLACK - 1).all():
        return
    if _best_gains(*(each[:, channels[:2]] for each in (acc, least, most))) is None:
        return
    if (gains := _best_gains(acc, least, most)) is None:
        return
    gains = np.where(is_wrong & problem.unsaturated.any(0), gains, 1)
    rows = np.vstack([np.argsort(each, 0)[:_TIGHTEST] for each in (gains * acc - least, most - gains * acc)])
    acc, seen = (np.take_along_axis(each, rows, 0) for each in (acc, problem.seen))
    tried = gains * (1 + _NEARBY)[:, None]
    run, limit = with_gain(problem.by_channel, tried[:, None]), np.full(tried.shape, 2**26)

    def outputs(offsets: Array) -> Array:
        return run.with_edits(acc=lambda *_: acc + offsets[:, None])["output"]

    offsets = first_true(lambda offsets: (outputs(offsets) >= seen).all(1), -limit, limit)
    best = (outputs(offsets) == seen).all(1).argmax(0)[None]
    gains = np.where(is_wrong, np.take_along_axis(tried, best, 0)[0], 1)
    offsets = np.take_along_axis(offsets, best, 0)[0] * is_wrong
    used, right = with_gain(problem.by_channel, gains), problem.by_channel
    edits: dict[str, Edit] = {
        "bias": plus_by_channel(offsets),
        "multiplier": from_table(used["multiplier"]),
        "shift": from_table(used["shift"]),
    }
    said = [
        f"Channel {c} has about the scale {used['scale'][c]:.4g} and the bias {right['bias'][c] + offsets[c]},"
        f" not {right['scale'][c]:.4g} and {right['bias'][c]}."
        for c in channels[:_LISTED]
    ]
    bits = choice_bits(len(is_wrong), len(channels)) + len(channels) * fitted_bits(2, problem.seen[:, 0])
    what = f"uses other scales and biases in {len(channels)} channel(s): {runs(channels)}"
    yield Change("parameters", what, edits, _LOOK_AT, bits, " ".join(said))
