"""Tests variants of an operator between the layers. A variant computes it as a device with one fault would."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import log
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._models.compiled import recompute_all
from .._operators.bound import BoundNode
from .._operators.registry import steps_of
from .buffers import Buffers
from .case import Case
from .evidence import Finding

_LARGEST_ROUNDING_ERROR = 2  # in steps of an 8-bit output


class Variant(NamedTuple):
    finding: Finding
    compute: Callable[[], Array]  # it may refuse its parameters


class Subject:
    """A wrong operator. `operands` has an array of the shape (samples, *shape) for each input, constants included."""

    def __init__(self, case: Case, samples: int) -> None:
        self.case, self.samples = case, samples
        self.node: BoundNode[Any] = case.operator.node
        given = dict(zip(case.operator.inputs, case.inputs, strict=True))
        self.operands = [
            np.broadcast_to(tensor.values, (samples, *tensor.shape))
            if tensor.is_constant
            else given[tensor].reshape(samples, *tensor.shape)
            for tensor in self.node.inputs
        ]

    def rerun(self, node: BoundNode[Any], operands: Sequence[Array] | None = None) -> Array:
        """Compute a changed node."""
        operator = replace(self.case.operator, node=node, steps=tuple(steps_of(node)))
        arrays = dict(zip(node.inputs, operands or self.operands, strict=True))
        inputs = [np.ascontiguousarray(arrays[tensor]) for tensor in operator.inputs]
        return recompute_all(operator, inputs, self.samples)[self.case.position]

    def by_sample(self, function: Callable[..., Array]) -> Array:
        """Apply a function that takes one sample of each operand."""
        return np.stack([function(*arrays) for arrays in zip(*self.operands, strict=True)])


def narrow_sums(total: Array) -> Iterable[tuple[Finding, Array]]:
    """Yield what each accumulator that is too narrow makes of these sums."""
    for bits in 8, 16, 24, 32:
        half = 2 ** (bits - 1)
        if total.min() < -half or total.max() >= half:
            wraps = Finding("accumulator", f"lets its sum wrap at {bits} bits", f"keep the sum's low {bits} bits")
            yield wraps, (total + half) % (2 * half) - half
            saturates = Finding("accumulator", f"saturates its sum to {bits} bits", f"clip the sum to int{bits}")
            yield saturates, total.clip(-half, half - 1)


def confirmed(subject: Subject, variants: Iterable[Variant]) -> list[Finding]:
    """List the variants that give every value of the device's output, each with the chance of that."""
    expected, seen = subject.case.expected, subject.case.seen
    mismatches = np.count_nonzero(expected != seen)
    is_small = abs(seen.astype(np.float64) - expected).max() <= _LARGEST_ROUNDING_ERROR * 256 ** (seen.itemsize - 1)
    found, rivals = [], set()
    for finding, compute in variants:
        if finding.cause == "rounding" and not is_small:
            continue
        try:
            with np.errstate(all="ignore"):
                output = compute().astype(seen.dtype)
        except (NotComputedError, ValidationError):
            continue
        if output.size != seen.size:  # an arithmetic for another kind of node, such as one that does not broadcast
            continue
        output = output.reshape(seen.shape)
        if np.array_equal(output, seen):
            found.append(finding)
        # Random damage could as well have matched any other variant that changes about as many values.
        if 0 < np.count_nonzero(output != expected) <= 2 * mismatches:
            rivals.add(hash(output.tobytes()))
    chance = Buffers(expected, seen, subject.samples).chance(log(len(rivals))) if found else 1
    return [finding._replace(chance=chance) for finding in found]
