"""Finds test vectors for hardware: the accumulators just before and just after each change of a stage's output."""

import numpy as np

from .._base import values
from .._base.bisection import first_true
from .._base.values import INT32, INT32_MAX, INT32_MIN, Array
from .base import Stage, check_stage
from .plan import requantize
from .stages import FixedPointScale, IntegerScale, RoundingStage

_SHIFTS_IN_32_BITS = ("double", "double_up", "floor_up")


def safe_range(stage: RoundingStage) -> tuple[Array, Array]:
    """Returns, for each channel, the smallest and the largest accumulator that does not overflow."""
    zeros = np.zeros(stage._channels, np.int64)
    if stage.acc_dtype != INT32:
        return zeros - 2**47, zeros + 2**47 - 1
    low, high = zeros + INT32_MIN, zeros + INT32_MAX  # of x + offset
    if isinstance(stage, IntegerScale):
        m = zeros + stage.multiplier
        size, negative = np.maximum(abs(m), 1), (m < 0).astype(np.int64)
        low, high = -((2**31 - negative) // size), np.minimum((INT32_MAX + negative) // size, INT32_MAX)
    elif isinstance(stage, FixedPointScale) and stage.rounding in _SHIFTS_IN_32_BITS:
        left = np.maximum(zeros - stage.right_shift, 0)
        low, high = low >> left, high >> left
    offset = zeros + stage._parameters.get("offset", 0)
    return np.maximum(low - offset, INT32_MIN), np.minimum(high - offset, INT32_MAX)


def _outputs(stage: RoundingStage, x: Array) -> Array:
    return requantize(x, stage).astype(np.int32)


def _first_reaching(stage: RoundingStage, rises: Array, low: Array, high: Array) -> Array:
    """Finds the smallest x in (low, high] whose output differs from the output at `low` by at least `rises`."""
    start = _outputs(stage, low)
    below, reaching = np.broadcast_to(low, rises.shape), np.broadcast_to(high, rises.shape)
    return first_true(lambda x: abs(_outputs(stage, x) - start) >= rises, below, reaching)


def _spread(first: Array | int, last: Array, count: int) -> Array:
    """Returns `count` rows of evenly spaced integers from `first` to `last`.

    If the range has at most `count` integers, all of them appear.
    """
    gaps = np.maximum(count - 1, 1)
    whole, rest = np.divmod(last - first, gaps)
    places = np.arange(count)[:, None]
    return np.asarray(first + places * whole + places * rest // gaps)


def _distinct_first(columns: Array) -> Array:
    """Sorts each column, and replaces its duplicates with copies of its largest value, at the end.

    Rows that hold only such copies are dropped.
    """
    ordered = np.sort(columns, 0)
    repeats = np.diff(ordered, axis=0, prepend=ordered[:1] - 1) == 0
    return np.sort(np.where(repeats, ordered[-1], ordered), 0)[: (~repeats).sum(0).max()]


def boundaries(stage: Stage, *, most: int = 512) -> Array:
    """Returns the accumulators just before and just after each step of the stage's output.

    The result has at most `most` rows, and one column for each channel. The values already include the bias.

    Each column is sorted. Its first and last values are the smallest and largest accumulators that do not overflow. If
    not all steps fit, evenly spaced steps are chosen. A column that needs fewer rows repeats its last value.
    """
    if not isinstance(check_stage(stage), RoundingStage):
        raise values.refusal(
            "stage", stage, "a stage with integer outputs: IntegerScale, FixedPointScale or FloatScale"
        )
    assert isinstance(stage, RoundingStage)
    most = values.integer("most", most, 2)
    if not stage._channels:
        return np.zeros((2, 0), stage.acc_dtype)
    low, high = safe_range(stage)
    height = abs(_outputs(stage, high) - _outputs(stage, low))
    count = min((most - 2) // 2, int(height.max()))
    first, last = _first_reaching(stage, np.stack([np.ones_like(height), height]), low, high)
    # A steep stage steps at every accumulator, and skips outputs.
    by_output = _first_reaching(stage, _spread(1, np.maximum(height, 1), count), first - 1, last)
    steps = np.where(last - first < height, _spread(first, last, count), by_output)
    flat = _outputs(stage, steps - 1) == _outputs(stage, steps)
    sides = [np.where(flat, high, side) for side in (steps - 1, steps)]
    return _distinct_first(np.vstack([low, *sides, high])).astype(stage.acc_dtype)
