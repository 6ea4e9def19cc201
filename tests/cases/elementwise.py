"""The operators that do arithmetic between layers."""

from dataclasses import replace
from math import atanh, log

import model_maker as make
import numpy as np
from model_maker import Op, T, constant, integers, pick, random_tensor, random_values

from .common import all_bytes, near_a_tie, random_activation, random_image, random_pair, random_shape


def combine(rng, kind, dtype, _):
    """Every pair of bytes, or shapes that broadcast."""
    shape, inputs = random_shape(rng), None
    shapes = [tuple(pick(rng, [1, n, n]) for n in shape[pick(rng, [0, 0, len(shape) - 1]) :]) for _ in "ab"]
    if rng.random() < 0.6:
        shapes = pick(rng, [[(256, 256), (256, 256)], [(256, 1), (256,)]])
        grid = np.meshgrid(all_bytes(dtype), all_bytes(dtype), indexing="ij", sparse=len(shapes[1]) == 1)
        inputs = [values.reshape(each) for values, each in zip(grid, shapes, strict=True)]
    a, b, y = (random_tensor(rng, each, dtype) for each in (*shapes, np.broadcast_shapes(*shapes)))
    y = near_a_tie(rng, y, a.scale * b.scale if kind == "MUL" else pick(rng, [a, b]).scale)
    if rng.random() < 0.4:  # as a converter would have it
        y.scale = (a.scale * b.scale * 60 if kind == "MUL" else a.scale + b.scale) * rng.uniform(0.5, 2)
    if inputs is None and rng.random() < 0.3:
        b.data = random_values(rng, b)
    return Op(kind, [a, b], y, {"FusedActivationFunction": random_activation(rng)}), inputs


def mean(rng, kind, dtype, _):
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
    return Op(kind, [x, constant(axes)], y, {"KeepDims": keep}), None


def pool(rng, kind, dtype, _):
    x, padding, stride = random_image(rng, dtype), pick(rng, [make.SAME, make.VALID]), random_pair(rng, 1, 3)
    size = random_pair(rng, 1, 5 if padding == make.VALID else 7)
    sizes = (make.output_size(x.shape[1 + i], size[i], stride[i], padding) for i in (0, 1))
    y = replace(x, shape=(x.shape[0], *sizes, x.shape[3]))
    return Op(kind, [x], y, make.window(size, stride, padding, random_activation(rng))), None


def convert(rng, kind, source, target):
    x, y = random_tensor(rng, (256,), source), random_tensor(rng, (256,), target)
    if source == "float32":  # each tie, and the values beside it
        ties = ((np.arange(-300, 300) + 0.5) * y.scale).astype(np.float32)
        values = np.stack([np.nextafter(ties, np.float32(-np.inf)), ties, np.nextafter(ties, np.float32(np.inf))])
        return Op(kind, [T(values.shape, source)], replace(y, shape=values.shape)), [values]
    if target != "float32":
        y = pick(rng, [y, replace(y, scale=x.scale), near_a_tie(rng, y, x.scale), near_a_tie(rng, y, x.scale)])
    return Op(kind, [x], y), [all_bytes(source)]


def _probabilities(x):
    return T(x.shape, x.dtype, 1 / 256, np.iinfo(x.dtype).min)


def logistic(rng, kind, dtype, _):
    """At one input, the result is nearly half way between two steps."""
    share = (integers(rng, 130, 254) + 0.5) / 256
    x = replace(random_tensor(rng, (256,), dtype), scale=log(share / (1 - share)) / integers(rng, 3, 100))
    return Op(kind, [x], _probabilities(x)), [all_bytes(dtype)]


def tanh(rng, kind, dtype, _):
    """At one input, the result is close to a tie, but not so close that the last bits of C's tanhf decide it."""
    result = (integers(rng, 2, 126) + 0.5) / 128 * pick(rng, [1 - 1e-6, 1 + 1e-6])
    x = replace(random_tensor(rng, (256,), dtype), scale=atanh(result) / integers(rng, 3, 100))
    return Op(kind, [x], T(x.shape, dtype, 1 / 128, 128 * (dtype == "uint8"))), [all_bytes(dtype)]


def softmax(rng, kind, dtype, _):
    shape = pick(rng, [(256, 2), (40, 10), (2, 3, 4, 12), (7,), (3, 1), (4, 500), (3, 1001)])
    x = replace(random_tensor(rng, shape, dtype), scale=make.random_scale(rng, -4 if shape[-1] > 500 else -8, 0))
    every_distance = np.stack([all_bytes(dtype), np.full(256, np.iinfo(dtype).max, dtype)], 1)
    op = Op(kind, [x], _probabilities(x), {"Beta": pick(rng, [1.0, 1.0, 0.7, 2.5])})
    return op, [every_distance] if shape == every_distance.shape else None


MAKERS = {
    **dict.fromkeys(["ADD", "MUL"], combine),
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D"], pool),
    **dict.fromkeys(["QUANTIZE", "DEQUANTIZE"], convert),
    "MEAN": mean,
    "LOGISTIC": logistic,
    "TANH": tanh,
    "SOFTMAX": softmax,
}
NOT_RUN = {}
COUNTS = {"MUL": 22, "ADD": 8, "MEAN": 8, "SOFTMAX": 8, "LOGISTIC": 6}  # MUL's tell float32 from float64
GRAPH_MAKERS = []


def more_cases(like, cases):
    return []
