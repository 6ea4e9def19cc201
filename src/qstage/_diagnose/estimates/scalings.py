"""Proposes another way from the accumulator to the scaled value: any two roundings, in any order and precision."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from ..._base.values import Array
from ...reference import _away, _up
from .maps import FLOATS, wrap
from .problem import Problem
from .run import Change, Edit, Run

Shift = Callable[[Array, Array], Array]
_ROUNDING = "Compare the kernel's multiply and shift with the formula of the runtime's rule."
_ORDER = "The order must be: add the bias, scale, add the output's zero point, clamp."


def _to_even(v: Array, n: Array) -> Array:
    return np.where(n > 0, (v + (1 << n >> 1) - 1 + (v >> n & 1)) >> n, v)


_SHIFTS: dict[str, Shift] = {
    "with ties up": _up,
    "with ties away from zero": _away,
    "with ties to even": _to_even,
    "down": np.right_shift,
    "toward zero": lambda v, n: np.sign(v) * (abs(v) >> n),
    "with ties down": lambda v, n: -_up(-v, n),
    "with ties toward zero": lambda v, n: np.sign(v) * -_up(-abs(v), n),
    "up": lambda v, n: -(-v >> n),
    "away from zero": lambda v, n: np.sign(v) * -(-abs(v) >> n),
    "to odd": lambda v, n: v >> n | (v & (1 << n) - 1 != 0),
    "by adding a signed half and flooring": lambda v, n: (v + np.where(v < 0, -1, 1) * (1 << n >> 1)) >> n,
    "by adding a half and truncating": lambda v, n: np.sign(v + (1 << n >> 1)) * (abs(v + (1 << n >> 1)) >> n),
}
_USUAL = list(_SHIFTS)[:5]


def _parts(run: Run) -> tuple[Array, Array, Array]:
    """Return the accumulator after any left shift, the multiplier and the right shift."""
    shift = run["shift"]
    return run["acc"] << np.maximum(-shift, 0), run["multiplier"].astype(np.int64), np.maximum(shift, 0)


def _once(way: Shift, value: Array, run: Run) -> Array:
    acc, m, s = _parts(run)
    return way(acc * m, 31 + s)


def _twice(first: Shift, second: Shift, kept: int | None, value: Array, run: Run) -> Array:
    """Round to `kept` fraction bits, or to the high word, and then to an integer."""
    acc, m, s = _parts(run)
    last = s if kept is None else np.full_like(s, kept)
    return second(first(acc * m, 31 + s - last), last)


def _shift_first(first: Shift, second: Shift, value: Array, run: Run) -> Array:
    acc, m, s = _parts(run)
    return second(first(acc, s) * m, np.array(31))


def _short(bits: int, cut: Shift, way: Shift, width: int, value: Array, run: Run) -> Array:
    acc, m, s = _parts(run)
    return way(wrap(width, acc * np.minimum(cut(m, np.array(31 - bits)), 2**bits - 1)), bits + s)


def _high_word(first: Shift, second: Shift, value: Array, run: Run) -> Array:
    acc, m, s = _parts(run)
    return second(2 * first(acc * m, np.array(32)), s)


def _in_float(convert: Callable[[Array], Array], all_steps: bool, away: bool, value: Array, run: Run) -> Array:
    scale = convert(run["scale"])
    real = convert(convert(run["acc"]) * scale) if all_steps else run["acc"] * scale
    return np.asarray(np.trunc(real + np.copysign(0.5, real)) if away else np.rint(real), np.int64)


def _fixed_scale(bits: int, rounded: Callable[[Array], Array], way: Shift, value: Array, run: Run) -> Array:
    return way(run["acc"] * rounded(run["scale"] * 2.0**bits).astype(np.int64), np.array(bits))


def _rules() -> Iterator[tuple[str, str, Edit, float]]:
    def cause(*ways: str) -> str:
        return "truncation" if {"down", "toward zero"} & set(ways) else "rounding"

    for name, way in _SHIFTS.items():
        yield cause(name), f"rounds once, {name}", partial(_once, way), -1
    for (a, first), (b, second) in product(_SHIFTS.items(), repeat=2):
        what = f"rounds the high word of the product {a}, and then the shift {b}"
        yield cause(a, b), what, partial(_twice, first, second, None), (a != _USUAL[0]) + (b not in _USUAL)
        if a in _USUAL and b in _USUAL:
            what = f"shifts before it multiplies. It rounds the shift {a}, and the product {b}"
            yield "rounding", what, partial(_shift_first, first, second), 2
            what = f"takes the product's top 32 bits, rounded {a}, and doubles them. It rounds the shift {b}"
            yield "rounding", what, partial(_high_word, first, second), 3
    for kept, a, b in product([1, 2, 3, 4, 8], _USUAL[:4], _USUAL[:3]):
        what = f"rounds {a} to {kept} fraction bit(s), and then {b}"
        yield "rounding", what, partial(_twice, _SHIFTS[a], _SHIFTS[b], kept), 3
    for bits, a, b, width in product([7, 8, 15, 16], ["down", _USUAL[0]], _USUAL[:4], [64, 32]):
        what = f"rounds the multiplier {a} to {bits} bits, and the product once, {b}"
        what += ". The product wraps at 32 bits" if width == 32 else ""
        yield "multiplier-bits", what, partial(_short, bits, _SHIFTS[a], _SHIFTS[b], width), 3 + (width == 32)
    for bits, rounded, b in product([8, 12, 14, 15, 16, 20, 24], [np.rint, np.floor], _USUAL[:4]):
        what = f"holds the whole scale with {bits} fraction bits, and rounds the product {b}"
        yield "multiplier-bits", what, partial(_fixed_scale, bits, rounded, _SHIFTS[b]), 4
    for (name, convert), all_steps, away in product(FLOATS.items(), [True, False], [False, True]):
        what = f"{'scales' if all_steps else 'holds the scale'} in {name}, and rounds {_USUAL[1 if away else 2]}"
        yield "rounding", what, partial(_in_float, convert, all_steps, away), 1


def other_scalings(problem: Problem) -> Iterator[Change]:
    for cause, what, edit, bits in _rules():
        yield Change(cause, what, {"scaled": edit}, _ROUNDING, bits)
    layer, before = problem.layer, problem.changes
    zero_point, (low, high) = layer.stage.zero_point, layer.stage._bounds

    def scale(acc: Array, run: Run, **edits: Edit) -> Array:
        return Run(layer, run["pixel"], run["channel"], before).with_edits(acc=lambda *_: acc, **edits)["scaled"]

    def left_shift_last(value: Array, run: Run) -> Array:
        shift = run["shift"]
        return scale(run["acc"], run, shift=lambda *_: np.maximum(shift, 0)) << np.maximum(-shift, 0)

    def zero_point_before_the_shift(value: Array, run: Run) -> Array:
        acc, m, s = _parts(run)
        return _away(_up(acc * m, np.array(31)) + zero_point, s)

    orders: list[tuple[str, str, str, Edit]] = [
        ("bias", "adds the bias after it scales", "scaled", lambda _, run: scale(run["sum"], run) + run["bias"]),
        ("bias", "scales the sum and the bias apart", "scaled", lambda _, r: scale(r["sum"], r) + scale(r["bias"], r)),
        ("bias", "scales the bias twice", "bias", scale),
        ("rounding", "applies a left shift after the multiply, not before", "scaled", left_shift_last),
        (
            "zero-point",
            "adds the output's zero point before it scales",
            "unclamped",
            lambda _, r: scale(r["acc"] + zero_point, r),
        ),
        ("zero-point", "adds the output's zero point before the shift", "unclamped", zero_point_before_the_shift),
        ("zero-point", "adds the output's zero point twice", "unclamped", lambda v, _: v + zero_point),
        (
            "activation",
            "clamps before it adds the zero point",
            "output",
            lambda _, r: r["scaled"].clip(low, high) + zero_point,
        ),
        (
            "activation",
            "clamps before it adds the zero point, and again after",
            "scaled",
            lambda v, _: v.clip(low, high),
        ),
        ("activation", "applies the ReLU before it adds the bias", "sum", lambda v, _: np.maximum(v, 0)),
    ]
    for cause, what, step, edit in orders:
        yield Change(cause, what, {step: edit}, _ORDER)
