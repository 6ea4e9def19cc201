"""Lists the ways to interpret a dumped output: which inputs the device had, and how it stored the values."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.operator import Operator
from .._vectors.arrangements import OFFSET, OFFSET_INPUT, Arrangement, arrangements

_MOST_TRIES = 9


class Known(NamedTuple):
    """The values that the device may have had in a tensor, the most likely first."""

    arrays: list[Array]
    origins: dict[Tensor, Array]  # the dumped tensors that it was computed from, or itself
    unseen: list[Operator]  # and the operators between


class Reading(NamedTuple):
    inputs: Sequence[Array]
    expected: Array
    seen: Array  # in the model's own arrangement
    arrangement: Arrangement | None = None

    @property
    def mismatches(self) -> int:
        return int(np.count_nonzero(self.expected != self.seen))


def possible_inputs(known: list[Known]) -> Iterator[Sequence[Array]]:
    return islice(product(*(each.arrays for each in known)), _MOST_TRIES)


def _undone(arrangement: Arrangement, array: Array, tensor: Tensor) -> Array:
    """Undo an arrangement, if the tensor can have it."""
    each = arrangements(array, tensor, array.size // tensor.size) if tensor.size else iter(())
    return next((values for found, values in each if found == arrangement), array).reshape(array.shape)


def _is_telling(output: Array) -> bool:
    """An output of one or two values, such as the ends of the clamp, follows from many wrong inputs."""
    return len(np.unique(output)) > 2


def _readings(
    operator: Operator, result: Tensor, known: list[Known], dumped: Array, compute: Callable[[Sequence[Array]], Array]
) -> Iterator[Reading]:
    samples = dumped.size // result.size
    for inputs in possible_inputs(known):
        expected = compute(inputs)
        for arrangement, seen in arrangements(dumped, result, samples):
            yield Reading(inputs, expected, seen.reshape(expected.shape), arrangement)
    for arrangement, seen in arrangements(dumped, result, samples):  # the inputs may be stored in that way too
        # To offset both sides of a pool or a sum is a fault of its own: it takes int8 for uint8.
        if arrangement and (arrangement != OFFSET or operator.layer):
            pairs = zip(known, operator.inputs, strict=True)
            undone = [_undone(arrangement, each.arrays[0], tensor) for each, tensor in pairs]
            expected = compute(undone)
            yield Reading(undone, expected, seen.reshape(expected.shape), arrangement)
            if arrangement == OFFSET and np.array_equal(expected.ravel(), dumped.ravel()) and _is_telling(dumped):
                yield Reading(undone, expected, expected, OFFSET_INPUT)


def plausible(
    operator: Operator, result: Tensor, known: list[Known], dumped: Array, compute: Callable[[Sequence[Array]], Array]
) -> list[Reading]:
    """List the distinct readings with at most twice the fewest mismatches, the most likely first."""
    found: list[Reading] = []
    for reading in _readings(operator, result, known, dumped, compute):
        if not reading.mismatches:
            return [reading]
        if not any(
            each.arrangement == reading.arrangement and np.array_equal(each.expected, reading.expected)
            for each in found
        ):
            found.append(reading)
    fewest = min(each.mismatches for each in found)
    close = [each for each in found if each.mismatches <= 2 * fewest]
    return [each for each in close if not each.arrangement] or [
        each for each in close if each.arrangement == close[0].arrangement
    ]
