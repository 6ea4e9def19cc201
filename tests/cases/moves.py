"""The operators that move or pick values."""

from dataclasses import replace
from math import prod

import numpy as np
from model_maker import Op, T, constant, integers, pick, random_tensor
from tflite import TensorType

from .common import moved, near_a_tie, random_image, random_pair, random_shape


def reshape(rng, kind, dtype, _):
    x = random_tensor(rng, (*random_shape(rng, 1, 3), 1), dtype)
    if kind == "SQUEEZE":
        return Op(kind, [x], moved(rng, x, x.shape[:-1]), {"SqueezeDims": [len(x.shape) - 1]}), None
    return Op(kind, [x, constant([-1, x.shape[0]])], moved(rng, x, (prod(x.shape[1:]), x.shape[0]))), None


def transpose(rng, kind, dtype, _):
    x = random_tensor(rng, random_shape(rng, 1, 5), dtype)
    order = rng.permutation(len(x.shape))
    return Op(kind, [x, constant(order)], moved(rng, x, np.take(x.shape, order).tolist())), None


def pad(rng, kind, dtype, _):
    x = random_tensor(rng, random_shape(rng), dtype)
    paddings = integers(rng, 0, 2, (len(x.shape), 2))
    return Op(kind, [x, constant(paddings)], replace(x, shape=tuple((x.shape + paddings.sum(1)).tolist()))), None


def concatenate(rng, kind, dtype, _):
    shape = random_shape(rng, 2)
    axis, sizes = integers(rng, 0, len(shape) - 1), integers(rng, 1, 40, integers(rng, 1, 4)).tolist()
    y = random_tensor(rng, (*shape[:axis], sum(sizes), *shape[axis + 1 :]), dtype)
    parts = [replace(y, shape=(*shape[:axis], size, *shape[axis + 1 :])) for size in sizes]
    if dtype == "uint8":  # only these are rescaled
        ratio = y.scale / near_a_tie(rng, y, y.scale).scale
        parts[0] = replace(random_tensor(rng, parts[0].shape, dtype), scale=y.scale * ratio)
    return Op(kind, parts, y, {"Axis": axis - pick(rng, [0, len(shape)])}), None


def resize(rng, kind, dtype, _, centered=False):
    x, size = random_image(rng, dtype), random_pair(rng, 1, 44)
    options = {"AlignCorners": rng.random() < 0.4, "HalfPixelCenters": bool(centered)}
    return Op(kind, [x, constant(size)], moved(rng, x, (x.shape[0], *size, x.shape[3])), options), None


def shape_of(rng, kind, _, dtype):
    x = random_tensor(rng, random_shape(rng))
    return Op(kind, [x], T((len(x.shape),), dtype), {"OutType": getattr(TensorType, dtype.upper())}), None


MAKERS = {
    **dict.fromkeys(["RESHAPE", "SQUEEZE"], reshape),
    "TRANSPOSE": transpose,
    "PAD": pad,
    "CONCATENATION": concatenate,
    "RESIZE_NEAREST_NEIGHBOR": resize,
    "SHAPE": shape_of,
}
NOT_RUN = {"tflite-micro@2026.09": "centered"}
COUNTS = {}
GRAPH_MAKERS = []


def more_cases(like, cases):
    centered = [f"{case}-centered" for case in cases if case.startswith("RESIZE_NEAREST")]
    return centered if "@" in like else [*centered, "SHAPE-int8-int32"]
