"""Models that are larger than the pieces in which qstage works, or that have a rare form."""

from dataclasses import replace

import numpy as np
import pytest
from model_maker import Op, T, build, constant, padded_convolution_ops, random_values, window
from support import same

import qstage

MANY = 2 * 4096 + 37  # A step holds 4,096 accumulators at once, so this takes two whole rounds and a short one.


def call(ops, *inputs):
    return qstage.Model(build(ops))(*inputs)


@pytest.mark.parametrize("kind", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_a_pool_of_many_channels(kind, rng):
    source = T((1, 2, 4, MANY), "int8", 0.05, 0)
    x = random_values(rng, source)
    cells = x.reshape(1, 2, 2, 2, MANY)
    mean = cells.mean((1, 3))
    expected = cells.max((1, 3)) if kind == "MAX_POOL_2D" else np.trunc(mean + np.copysign(0.5, mean))
    y = call([Op(kind, [source], replace(source, shape=(1, 1, 2, MANY)), window(2, 2))], x)
    same(y, expected[:, None].astype(np.int8))


def test_a_pad_that_is_filled_in_several_parts(rng):
    source = T((1, 3, 5, 1), "int8", 0.05, -77)
    paddings = (0, 0), (2050, 2047), (2048, 2047), (0, 0)
    x = random_values(rng, source)
    y = call([Op("PAD", [source, constant(paddings)], replace(source, shape=(1, 4100, 4100, 1)))], x)
    assert np.array_equal(y, np.pad(x, paddings, constant_values=-77))


@pytest.mark.parametrize("before_and_after", [(1, 0), (0, 1)])
def test_a_convolution_after_a_pad_of_the_batch(before_and_after, rng):
    paddings = before_and_after, (1, 2), (2, 0), (0, 0)
    pad, conv = padded_convolution_ops(rng, paddings=paddings)
    x = random_values(rng, pad.inputs[0])
    same(call([pad, conv], x), call([conv], np.pad(x, paddings, constant_values=pad.output.zero_point)))
