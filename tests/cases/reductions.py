"""The operators that combine many values into one: the pools, MEAN and SOFTMAX."""

import re
from dataclasses import replace

import model_maker as make
import numpy as np
from model_maker import Op, T, constant, integers, pick, random_tensor

from .common import all_bytes, near_a_tie, probabilities, random_activation, random_image, random_pair, with_offsets


def _mean_of_each_sum(rng, kind, dtype):
    """Take a mean of rows that have many different sums, with a ratio of scales that gives ties."""
    cells = pick(rng, [2, 6, 12, 20, 49, 100])
    x = random_tensor(rng, (2000, cells), dtype)
    y = replace(x, shape=(2000,), scale=x.scale / pick(rng, [1, 1, 1.5, 3]))
    y.zero_point = make.random_zero_point(rng, dtype, 20)
    sums = integers(rng, 0, 255 * cells, (2000, 1))
    values = (sums + np.arange(cells)) // cells + np.iinfo(dtype).min
    return Op(kind, [x, constant([1])], y, {"KeepDims": False}), [values.astype(dtype)]


def mean(rng, kind, dtype, _, variant=None):
    if variant == "sums":
        return _mean_of_each_sum(rng, kind, dtype)
    x, keep = random_image(rng, dtype), rng.random() < 0.5
    axes = pick(rng, [[1, 2], [1, 2], [2, 1], [1], [-1], [0, 2], [1, 3, 1], [0, 1, 2, 3]])
    if rng.random() < 0.25:  # a mean of one value shows the multiplier alone
        x, axes = replace(x, shape=(1, 1, 1, 999)), [1, 2]
    gone = {axis % 4 for axis in axes}
    shape = tuple(1 if axis in gone else n for axis, n in enumerate(x.shape) if keep or axis not in gone)
    x.zero_point = make.random_zero_point(rng, dtype, 20)
    y = replace(x, shape=shape)
    if rng.random() < 0.7:
        y = replace(
            near_a_tie(rng, y, x.scale / pick(rng, [1, 1, 4])), zero_point=make.random_zero_point(rng, dtype, 20)
        )
    if variant == "offsets":
        with_offsets(rng, [x, y])
    return Op(kind, [x, constant(axes)], y, {"KeepDims": keep}), None


def _pool_with_tied_bounds(rng, kind, dtype):
    """Put an activation's bound half way between two steps, where XNNPACK and the built-in kernels round apart."""
    activation, bound = pick(rng, [(make.RELU6, 6), (make.RELU_N1_TO_1, 1)])
    x = T((1, 6, 6, 8), dtype, float(np.float32(bound / (integers(rng, 2, 30) + 0.5))))
    x.zero_point = make.random_zero_point(rng, dtype, 20)
    size, stride = random_pair(rng, 1, 2), pick(rng, [1, 1, 2])
    y = replace(x, shape=(1, 6 // stride, 6 // stride, 8))
    return Op(kind, [x], y, make.window(size, stride, make.SAME, activation)), None


def pool(rng, kind, dtype, _, variant=None):
    if variant == "ties":
        return _pool_with_tied_bounds(rng, kind, dtype)
    x, padding, stride = random_image(rng, dtype), pick(rng, [make.SAME, make.VALID]), random_pair(rng, 1, 3)
    size = random_pair(rng, 1, 5 if padding == make.VALID else 7)
    sizes = (make.output_size(x.shape[1 + i], size[i], stride[i], padding) for i in (0, 1))
    y = replace(x, shape=(x.shape[0], *sizes, x.shape[3]))
    return Op(kind, [x], y, make.window(size, stride, padding, random_activation(rng))), None


def _int16_softmax(rng, kind):
    shape = pick(rng, [(2000, 2), (400, 10), (2, 3, 4, 12), (7,), (3, 1), (3, 1001)])
    x = T(shape, "int16", make.random_scale(rng, -16, -10))
    return Op(kind, [x], T(shape, "int16", 2**-15), {"Beta": pick(rng, [1.0, 1.0, 0.7, 2.5])}), None


def _softmax_of_many_rows(rng, kind, dtype, target):
    """The forms of SOFTMAX differ in so few values that only many rows tell them apart."""
    depth = pick(rng, [2, 3, 10, 21, 300])
    x = replace(random_tensor(rng, (12000 // depth, depth), dtype), scale=make.random_scale(rng, -7, -3))
    y = probabilities(replace(x, dtype=target))
    y.scale *= pick(rng, [1, 1, 1.0005])
    return Op(kind, [x], y, {"Beta": pick(rng, [1.0, 0.7])}), None


def softmax(rng, kind, dtype, target, variant=None):
    if variant == "rows":
        return _softmax_of_many_rows(rng, kind, dtype, target)
    if dtype == "int16":
        return _int16_softmax(rng, kind)
    shape = pick(rng, [(256, 2), (40, 10), (2, 3, 4, 12), (7,), (3, 1), (4, 500), (3, 1001)])
    x = replace(random_tensor(rng, shape, dtype), scale=make.random_scale(rng, -4 if shape[-1] > 500 else -8, 0))
    every_distance = np.stack([all_bytes(dtype), np.full(256, np.iinfo(dtype).max, dtype)], 1)
    op = Op(kind, [x], probabilities(replace(x, dtype=target)), {"Beta": pick(rng, [1.0, 1.0, 0.7, 2.5])})
    return op, [every_distance] if shape == every_distance.shape else None


MAKERS = {"AVERAGE_POOL_2D": pool, "MAX_POOL_2D": pool, "MEAN": mean, "SOFTMAX": softmax}
NOT_RUN = {"litert": "MEAN-int16-int16-offsets"}
COUNTS = {"MEAN": 8, "SOFTMAX": 8}
GRAPH_MAKERS = []


def more_cases(like, cases):
    more = ["MEAN-int16-int16-offsets"] if "MEAN-int16-int16" in cases else []
    if re.match("litert(?!-ref)", like):
        variants = {"MEAN-u?int8": "sums", "SOFTMAX-u?int8": "rows", "(AVERAGE|MAX)_POOL_2D": "ties"}
        more += [f"{case}-{name}" for start, name in variants.items() for case in cases if re.match(start, case)]
    return more
