"""Estimates the offset or the scale that the device really used, for the whole layer or for each channel.

Each byte bounds the number from both sides, so the bytes of a channel leave one interval for it, or none.
"""

from collections.abc import Iterator

import numpy as np

from ..._base.bisection import first_true
from ..._base.values import Array
from ..worked import runs
from .chance import choice_bits, fitted_bits
from .problem import Problem
from .run import Change, Edit, Run, from_table, plus, plus_by_channel

_BIAS = "Compare the bias array on the device with the model's. Check what the compiler folded into it."
_SCALE = "Compare the multipliers and shifts on the device with those of qstage export. They may be another layer's."
_LISTED, _TIGHTEST, _FINEST = 4, 6, 2**34


def _inside(least: Array, most: Array) -> Array:
    """Choose the middle of each interval, or its only finite end."""
    first = np.where(np.isfinite(least), least, np.where(np.isfinite(most), most, 0))
    return np.asarray((first + np.where(np.isfinite(most), most, first)) / 2)


def _bits(problem: Problem) -> float:
    count = len(problem.wrong_channels)
    return choice_bits(problem.layer.channels, count) + count * fitted_bits(1, problem.seen[:, 0])


def _listed(problem: Problem, name: str, right: Array, least: Array, most: Array) -> str:
    """Give the first few estimates, and say whose right number each could be."""
    said = []
    for channel in problem.wrong_channels[:_LISTED]:
        owners = np.flatnonzero((right >= least[channel]) & (right <= most[channel]))
        owner = f", as channel {owners[0]}'s is" if len(owners) == 1 else ""
        bounds = f"between {least[channel]:.7g} and {most[channel]:.7g}"
        said.append(f"Channel {channel}'s {name} is {bounds}{owner}. It must be {right[channel]:.7g}.")
    return " ".join(said)


def offsets(problem: Problem) -> Iterator[Change]:
    least, most = problem.intervals
    for among in slice(None), problem.wrong:
        low, high = least[among].max(), most[among].min()
        if low <= high:
            amount = int(_inside(low, high))
            what, evidence = f"adds {amount} to the accumulator", f"Any amount from {low:.0f} to {high:.0f} fits."
            look_at = "Check the accumulator's first value, and each constant that is folded into the bias."
            edits = {"acc": plus(amount)}
            yield Change("bias", what, edits, look_at, fitted_bits(1, problem.seen) - 6, evidence)
    low, high, channels = least.max(0), most.min(0), problem.wrong_channels
    if (low <= high)[channels].all():
        amounts = np.where(problem.wrong.any(0), np.floor(_inside(low, high)), 0).astype(np.int64)
        bias = problem.by_channel["bias"]
        evidence = _listed(problem, "bias", bias, bias + low, bias + high)
        what = f"uses other biases in {len(channels)} channel(s): {runs(channels)}"
        yield Change("bias", what, {"bias": plus_by_channel(amounts)}, _BIAS, _bits(problem), evidence)


def rounding_offset(problem: Problem) -> Iterator[Change]:
    """Estimate f in floor(acc * scale + f), where a right rule has about 0.5."""
    rest = problem.seen - (problem.acc * problem.by_channel["scale"] + problem.layer.stage.zero_point)
    low, high = problem.layer.stage._bounds
    least, most = rest[problem.seen > low].max(initial=-np.inf), rest[problem.seen < high].min(initial=np.inf) + 1
    if np.isfinite(most - least) and least < most:
        offset = (least + most) / 2
        what = f"adds {offset:.4f} to the scaled value and rounds down, where it should add 0.5"
        edits: dict[str, Edit] = {
            "scaled": lambda _, run: np.floor(run["acc"] * run["scale"] + offset).astype(np.int64)
        }
        look_at = "Check the constant that is added before the last shift."
        yield Change("rounding", what, edits, look_at, fitted_bits(1, problem.seen))


def with_gain(run: Run, gains: Array, headroom: int | None = None) -> Run:
    """Multiply each channel's scale. A rule that rounds twice also depends on how the scale is split.

    By default the multiplier stays between 2^30 and 2^31. Otherwise the right shift falls by `headroom`.
    """
    scaled = run["multiplier"] * gains
    fall = np.frexp(scaled)[1] - 31 if headroom is None else headroom
    multiplier, shift = np.floor(scaled / 2.0**fall), run["shift"] - fall
    return run.with_edits(multiplier=lambda *_: multiplier, shift=lambda *_: shift)


def _gain_intervals(problem: Problem, headroom: int | None) -> tuple[Array, Array] | None:
    """Find each channel's interval of gains. The exact stage is run only on the bytes that bound it most tightly."""
    acc, (least, most) = problem.acc, problem.intervals
    divisor = np.where(acc == 0, 1e-9, acc)
    ends = 1 + (least - 1) / divisor, 1 + (most + 1) / divisor
    lower, upper = np.minimum(*ends), np.maximum(*ends)
    if (lower.max(0) > upper.min(0) * 1.01 + 0.01).any():
        return None
    count = min(_TIGHTEST, len(acc))
    rows = np.vstack([np.argpartition(each, count - 1, 0)[:count] for each in (-lower, upper)])
    acc, seen = (np.take_along_axis(each, rows, 0) for each in (acc, problem.seen))
    run = problem.by_channel.with_edits(acc=lambda *_: acc)

    def gain(index: Array) -> Array:
        return np.asarray(2.0 ** (index / _FINEST))

    def excess(index: Array) -> Array:
        return np.asarray((with_gain(run, gain(index), headroom)["output"] - seen) * np.sign(acc))

    limit = np.full(problem.layer.channels, (12 if headroom is None else 2) * _FINEST)
    first = first_true(lambda index: (excess(index) >= 0).all(0), -limit, limit)
    return gain(first), gain(first_true(lambda index: (excess(index) > 0).any(0), -limit, limit) - 1)


def _scales(problem: Problem, least: Array, most: Array, headroom: int | None) -> Iterator[Change]:
    right, is_wrong = problem.by_channel["scale"], problem.wrong.any(0)

    def change(what: str, gains: Array, bits: float, evidence: str = "") -> Change:
        used = with_gain(problem.by_channel, gains, headroom)
        edits = {step: from_table(used[step]) for step in ("multiplier", "shift")}
        return Change("parameters", what, edits, _SCALE, bits, evidence)

    for among in slice(None), is_wrong:
        gain = np.sqrt(least[among].max() * most[among].min())
        yield change(f"uses scales that are {gain:.6g} times the right ones", gain, fitted_bits(1, problem.seen))
        scale = np.sqrt((least * right)[among].max() * (most * right)[among].min())
        what = f"uses the one scale {scale:.6g} in place of each channel's own"
        yield change(what, scale / right.clip(2.0**-70), fitted_bits(1, problem.seen) + 1)
    what = f"uses other scales in {is_wrong.sum()} channel(s): {runs(problem.wrong_channels)}"
    evidence = _listed(problem, "scale", right, least * right, most * right)
    yield change(what, np.where(is_wrong, np.sqrt(least * most), 1), _bits(problem), evidence)


def scales(problem: Problem) -> Iterator[Change]:
    for headroom in None, 0, 1:
        if not (found := _gain_intervals(problem, headroom)):
            return
        yield from _scales(problem, *found, headroom)
