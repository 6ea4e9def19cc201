"""Computes a pool with one of its parts changed: the window, the padding, the sum, the divisor or the rounding."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .._operators.fixed_point import round_away
from .._operators.pools import AveragePool, Pool
from .evidence import Finding
from .real_formulas import ROUNDINGS
from .variants import Subject, Variant, narrow_sums

_FARTHEST_SHIFT = 2
_MOST_OVERLAP = 16  # windows that share a cell along one axis. More would take too much memory
_NEVER_LARGEST = -(2**31)


class _Windows(NamedTuple):
    """The windows along one axis."""

    outputs: int
    size: int
    stride: int
    start: int  # of the first one

    def cells(self) -> Array:
        return np.add.outer(np.arange(self.outputs) * self.stride + self.start, np.arange(self.size))


def _reduced(x: Array, axes: tuple[_Windows, ...], reduce: np.ufunc, outside: int) -> Array:
    """Reduce the windows along the rows, and then along the columns. Cells beyond the image hold `outside`."""
    for axis, windows in enumerate(axes, 1):
        cells, length = windows.cells(), x.shape[axis]
        edged = np.insert(x, length, outside, axis)
        x = reduce.reduce(edged.take(np.where((cells >= 0) & (cells < length), cells, length), axis), axis + 1)
    return x


class _Pool:
    def __init__(self, subject: Subject) -> None:
        self.node, tensor = subject.node, subject.node.input
        self.x = subject.operands[0].reshape(-1, *self.node.op.image_shape(tensor)[1:]).astype(np.int64)
        extents = self.node.op.extents(tensor)
        self.axes = tuple(_Windows(each.output, each.kernel, each.stride, -each.before) for each in extents)
        self.averages = isinstance(self.node.op, AveragePool)

    def sums_and_counts(self, axes: tuple[_Windows, ...]) -> tuple[Array, Array]:
        counts = _reduced(np.ones_like(self.x[:1, :, :, :1]), axes, np.add, 0)
        return _reduced(self.x, axes, np.add, 0), np.maximum(counts, 1)

    def over(self, axes: tuple[_Windows, ...]) -> Array:
        if self.averages:
            return round_away(np.divide(*self.sums_and_counts(axes)))
        return _reduced(self.x, axes, np.maximum, _NEVER_LARGEST)

    def variant(self, finding: Finding, compute: Callable[[], Array]) -> Variant:
        return Variant(finding, lambda: np.clip(compute(), *self.node.clamp))


def _averages(pool: _Pool) -> Iterator[Variant]:
    sums, counts = pool.sums_and_counts(pool.axes)
    whole, z = pool.axes[0].size * pool.axes[1].size, pool.node.input.zero_point

    def average(
        finding: Finding, rounded: Callable[[Array], Array], total: Array, by: Array | int, zero: int
    ) -> Variant:
        return pool.variant(finding, lambda: rounded(total / by) + zero)

    for zero, (cause, what, rounded) in product(dict.fromkeys([0, z]), ROUNDINGS):
        how = f"divide the sum of {'the values minus their zero point' if zero else 'the stored values'} in that way"
        what += ", after it subtracts the zero point" if zero else ""
        yield average(Finding(cause, what, how), rounded, sums - zero * counts, counts, zero)
    for bits, to_integer in product((8, 15, 16), (np.floor, np.rint, np.ceil)):
        what, how = (
            f"multiplies by a reciprocal with {bits} fraction bits",
            f"use {to_integer.__name__}(2^{bits} / cells)",
        )
        yield average(Finding("rounding", what, how), round_away, sums * to_integer(2**bits / counts), 2**bits, 0)
    for value in dict.fromkeys([0, z]):
        what = f"counts the padding as {value}, and divides by the whole window of {whole}"
        padded = Finding("padding", what, f"pad the input with {value}, and pool without padding")
        yield average(padded, round_away, sums + value * (whole - counts), whole, 0)
        for cause, verb, rounded in (each for each in ROUNDINGS if each[0] == "truncation"):
            both = padded._replace(also=Finding(cause, verb, "divide in that way"))
            yield average(both, rounded, sums + value * (whole - counts), whole, 0)
    for finding, narrow in narrow_sums(sums):
        yield average(finding, round_away, narrow, counts, 0)


def _maxima(pool: _Pool) -> Iterator[Variant]:
    for value in dict.fromkeys([0, pool.node.input.zero_point]):
        finding = Finding("padding", f"counts the padding as {value}", f"pad the input with {value}")
        yield pool.variant(finding, partial(_reduced, pool.x, pool.axes, np.maximum, value))
    finding = Finding("accumulator", "starts its maximum at 0, not at the lowest value", "apply max(output, 0)")
    yield pool.variant(finding, lambda: np.maximum(pool.over(pool.axes), 0))
    dtype = pool.node.input.dtype
    other = np.dtype(f"{'u' if dtype.kind == 'i' else 'i'}{dtype.itemsize}")
    finding = Finding("accumulator", f"compares its values as {other}", f"pool the input's .view('{other}')")
    misread = pool.x.astype(other).astype(np.int64)
    yield pool.variant(finding, lambda: _reduced(misread, pool.axes, np.maximum, _NEVER_LARGEST).astype(dtype))


def _other_windows(rows: _Windows, columns: _Windows) -> Iterator[tuple[str, tuple[_Windows, _Windows]]]:
    near = range(-_FARTHEST_SHIFT, _FARTHEST_SHIFT + 1)
    for down, right in dict.fromkeys([*product(near, near), (-rows.start, -columns.start)]):
        shifted = rows._replace(start=rows.start + down), columns._replace(start=columns.start + right)
        yield f"shifts its windows by {down} row(s) and {right} column(s)", shifted
    for name in "size", "stride":
        a, b = getattr(rows, name), getattr(columns, name)
        for used in dict.fromkeys([(b, a), (a, a), (b, b), (1, 1), *product((a, a - 1, a + 1), (b, b - 1, b + 1))]):
            if min(used) > 0:
                changed = rows._replace(**{name: used[0]}), columns._replace(**{name: used[1]})
                yield f"uses windows of {name} {used}, not {(a, b)}", changed


def pool_faults(subject: Subject) -> Iterator[Variant]:
    if not isinstance(subject.node.op, Pool):
        return
    pool = _Pool(subject)
    overlap = max(each.outputs * each.size / side for each, side in zip(pool.axes, pool.x.shape[1:3], strict=True))
    if overlap > _MOST_OVERLAP:
        return
    yield from _averages(pool) if pool.averages else _maxima(pool)
    for what, axes in _other_windows(*pool.axes):
        yield pool.variant(Finding("geometry", what, "pool with those windows"), partial(pool.over, axes))
