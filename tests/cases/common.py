"""Seeded parts that the makers of cases share."""

from dataclasses import replace

import model_maker as make
import numpy as np
from model_maker import T, integers, pick, random_tensor


def random_shape(rng, least_rank=1, most_rank=4):
    return tuple(pick(rng, [1, 2, 3, 5, 9]) for _ in range(integers(rng, least_rank, most_rank)))


def random_image(rng, dtype):
    shape = integers(rng, 1, 2), integers(rng, 5, 12), integers(rng, 5, 12), pick(rng, [1, 3, 16, 37])
    return random_tensor(rng, shape, dtype)


def random_pair(rng, low, high):
    return integers(rng, low, high), integers(rng, low, high)


def random_activation(rng):
    return pick(rng, [make.NONE, make.NONE, make.RELU, make.RELU_N1_TO_1, make.RELU6])


def all_bytes(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


def near_a_tie(rng, tensor, scale):
    """The tensor, rescaled so that some multiple of `scale` is nearly half way between two of its steps.

    There it shows whether scales are combined in float32 or in float64.
    """
    multiple = integers(rng, 5, 30)
    steps = integers(rng, multiple // 2 + 1, 2 * multiple) + 0.5
    return replace(tensor, scale=float(np.float32(scale * multiple / steps)))


def moved(rng, x, shape):
    """The output of an operator that does not rescale. Now and then its quantization says otherwise."""
    return random_tensor(rng, shape, x.dtype) if rng.random() < 0.25 else replace(x, shape=tuple(shape))


def with_offsets(rng, tensors):
    for tensor in tensors:
        tensor.zero_point = pick(rng, [-32768, 32767, integers(rng, -9000, 9000)])


def probabilities(x):
    return T(x.shape, x.dtype, 1 / 256 ** np.dtype(x.dtype).itemsize, np.iinfo(x.dtype).min)
