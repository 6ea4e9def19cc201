"""Holds a tensor as the bytes of its buffer, and measures how surprising its wrong bytes are.

Random damage gives one pattern of wrong bytes with the probability exp(-surprise). A fault that was picked from
exp(cost) possible ones therefore fits by chance with a probability of at most exp(cost - surprise).
"""

from functools import cached_property
from math import exp, log, prod
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .fits import log_choices

_PROBES = 64


class Content(NamedTuple):
    """What a faulty buffer would hold at every address, if the fault were everywhere."""

    what: str  # it continues "The device", and the addresses follow it
    values: Array  # bytes that broadcast to (samples, addresses)
    cost: float  # the logarithm of the number of faults that it was picked from
    how: str
    look_at: str
    known: Array | bool = True  # False for the bytes that come from outside the buffer, which may hold anything
    may_repeat: bool = True  # its addresses may follow a period


def as_bytes(array: Array, samples: int) -> Array:
    return np.ascontiguousarray(array).reshape(samples, -1).view(np.uint8)


def spread(items: Array, most: int = _PROBES) -> Array:
    """Pick at most `most` items at even distances."""
    return items[np.linspace(0, len(items) - 1, min(len(items), most)).astype(np.intp)]


class Buffers:
    """The right bytes and the device's, each with the shape (samples, addresses). Right samples are left out."""

    def __init__(self, expected: Array, seen: Array, samples: int | None = None) -> None:
        self.samples = samples or (len(expected) if expected.ndim > 1 else 1)
        self.dtype = expected.dtype
        self.shape = expected.shape[1:] if len(expected) == self.samples and expected.ndim > 1 else expected.shape
        self.all_expected = as_bytes(expected, self.samples)
        all_seen = as_bytes(seen.astype(expected.dtype, copy=False), self.samples)
        self.wrong_samples = np.flatnonzero((self.all_expected != all_seen).any(1))
        self.expected, self.seen = self.all_expected[self.wrong_samples], all_seen[self.wrong_samples]
        self.wrong = self.expected != self.seen
        self.size = self.wrong.shape[1]
        self.addresses = np.flatnonzero(self.wrong.any(0))  # those that are wrong in any sample

    @cached_property
    def strides(self) -> list[int]:
        """The sizes in bytes of a pixel, a row and so on."""
        sizes = (prod(self.shape[axis:]) * self.dtype.itemsize for axis in range(1, len(self.shape)))
        return sorted({size for size in sizes if 1 < size < self.size})

    @cached_property
    def probes(self) -> Array:
        """A few wrong addresses of the first wrong sample. They disprove nearly every wrong guess."""
        return spread(np.flatnonzero(self.wrong[0]))

    @cached_property
    def rarity(self) -> Array:
        """Minus the logarithm of each byte value's frequency on the device. After a ReLU, one value is very common."""
        counts = np.bincount(self.seen.ravel(), minlength=256) + np.bincount(self.expected.ravel(), minlength=256) + 1
        return np.asarray(np.log(counts.sum() / counts))

    def _surprise_of_addresses(self, addresses: Array) -> float:
        """Take the likeliest of three kinds of damage: scattered, scattered within one range, and in bursts."""
        count, span = len(addresses), int(addresses[-1] - addresses[0]) + 1
        bursts = 1 + int(np.count_nonzero(np.diff(addresses) > 1))
        return min(
            log_choices(self.size, count),
            log_choices(self.size + 1, 2) + log_choices(span, count),
            log_choices(self.size + 1, 2 * bursts),
        )

    def _surprise_of_values(self, expected: Array, seen: Array) -> float:
        """Take the likeliest of three kinds of damage: small errors, single flipped bits, and the tensor's values."""
        largest_error = int(abs((seen - expected).view(np.int8).astype(np.int16)).max())
        flipped = seen ^ expected
        choices = 256 if (flipped & (flipped - 1)).any() else 8
        return min(len(seen) * log(min(2 * largest_error, choices)), float(self.rarity[seen].sum()))

    def chance(self, cost: float, known: Array | bool = True) -> float:
        """Bound the probability that random damage fits a fault which gives the `known` bytes."""
        explained = self.wrong & known
        if 3 * np.count_nonzero(explained) < np.count_nonzero(self.wrong):
            return 1
        surprise = self._surprise_of_addresses(np.flatnonzero(explained.any(0)))
        surprise += self._surprise_of_values(self.expected[explained], self.seen[explained])
        return exp(min(cost - surprise, 0))
