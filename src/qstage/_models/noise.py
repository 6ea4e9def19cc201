"""Seeded random inputs for a model."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor

# Fractions of a type's range. Full noise saturates many layers, and a saturated output shows no rounding.
AMPLITUDES = (1, 1 / 2, 1 / 8, 1 / 32)


def draw(rng: np.random.Generator, tensor: Tensor, amplitude: float) -> Array:
    """Draw noise around the zero point. An input that is not quantized may be an index or a flag, so it gets zeros."""
    if tensor.dtype.kind == "f":
        return (4 * amplitude * rng.standard_normal(tensor.shape)).astype(tensor.dtype)
    if tensor.dtype.kind not in "iu" or tensor.dtype.itemsize > 2:
        return np.zeros(tensor.shape, tensor.dtype)
    limits = np.iinfo(tensor.dtype)
    centre = min(max(tensor.zero_point, limits.min), limits.max)
    low, high = (round(centre + amplitude * (end - centre)) for end in (limits.min, limits.max))
    return rng.integers(low, high, tensor.shape, tensor.dtype, endpoint=True)


def noise_inputs(tensors: Sequence[Tensor]) -> Iterator[list[Array]]:
    rng = np.random.default_rng(0)
    for amplitude in cycle(AMPLITUDES):
        yield [draw(rng, tensor, amplitude) for tensor in tensors]
