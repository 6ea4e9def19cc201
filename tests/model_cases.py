"""Seeded models of one operator, for each name, kind and type that qstage offers.

tests/peers/test_live_operators.py holds them to the runtimes, and records what test_operators.py expects.
"""

import hashlib
import json
import re
import zlib
from dataclasses import replace
from functools import cache
from math import atanh, log, prod

import model_maker as make
import numpy as np
from model_maker import LAYERS, Op, T, constant, integers, pick, random_tensor, random_values
from support import DATA
from tflite import TensorType

from qstage._formats.tflite.options import KINDS
from qstage._operators.registry import supported
from qstage._runtimes.table import TABLE

NAMES = "tflite-micro", "tflite-micro@2026.09", "litert-ref", "litert-ref@2.3"
RECORD = DATA / "operators"


def _shape(rng, least_rank=1, most_rank=4):
    return tuple(pick(rng, [1, 2, 3, 5, 9]) for _ in range(integers(rng, least_rank, most_rank)))


def _image(rng, dtype):
    shape = integers(rng, 1, 2), integers(rng, 5, 12), integers(rng, 5, 12), pick(rng, [1, 3, 16, 37])
    return random_tensor(rng, shape, dtype)


def _pair(rng, low, high):
    return integers(rng, low, high), integers(rng, low, high)


def _activation(rng):
    return pick(rng, [make.NONE, make.NONE, make.RELU, make.RELU_N1_TO_1, make.RELU6])


def _all_bytes(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


def _near_a_tie(rng, tensor, scale):
    """The tensor, rescaled so that some multiple of `scale` is nearly half way between two of its steps.

    There it shows whether scales are combined in float32 or in float64.
    """
    multiple = integers(rng, 5, 30)
    steps = integers(rng, multiple // 2 + 1, 2 * multiple) + 0.5
    return replace(tensor, scale=float(np.float32(scale * multiple / steps)))


def _moved(rng, x, shape):
    """The output of an operator that does not rescale. Now and then its quantization says otherwise."""
    return random_tensor(rng, shape, x.dtype) if rng.random() < 0.25 else replace(x, shape=tuple(shape))


# Each of these returns an Op, and its inputs unless any random ones will do.


def reshape(rng, kind, dtype, _):
    x = random_tensor(rng, (*_shape(rng, 1, 3), 1), dtype)
    if kind == "SQUEEZE":
        return Op(kind, [x], _moved(rng, x, x.shape[:-1]), {"SqueezeDims": [len(x.shape) - 1]}), None
    return Op(kind, [x, constant([-1, x.shape[0]])], _moved(rng, x, (prod(x.shape[1:]), x.shape[0]))), None


def transpose(rng, kind, dtype, _):
    x = random_tensor(rng, _shape(rng, 1, 5), dtype)
    order = rng.permutation(len(x.shape))
    return Op(kind, [x, constant(order)], _moved(rng, x, np.take(x.shape, order).tolist())), None


def pad(rng, kind, dtype, _):
    x = random_tensor(rng, _shape(rng), dtype)
    paddings = integers(rng, 0, 2, (len(x.shape), 2))
    return Op(kind, [x, constant(paddings)], replace(x, shape=tuple((x.shape + paddings.sum(1)).tolist()))), None


def concatenate(rng, kind, dtype, _):
    shape = _shape(rng, 2)
    axis, sizes = integers(rng, 0, len(shape) - 1), integers(rng, 1, 40, integers(rng, 1, 4)).tolist()
    y = random_tensor(rng, (*shape[:axis], sum(sizes), *shape[axis + 1 :]), dtype)
    parts = [replace(y, shape=(*shape[:axis], size, *shape[axis + 1 :])) for size in sizes]
    if dtype == "uint8":  # only these are rescaled
        ratio = y.scale / _near_a_tie(rng, y, y.scale).scale
        parts[0] = replace(random_tensor(rng, parts[0].shape, dtype), scale=y.scale * ratio)
    return Op(kind, parts, y, {"Axis": axis - pick(rng, [0, len(shape)])}), None


def resize(rng, kind, dtype, _, centered=False):
    x, size = _image(rng, dtype), _pair(rng, 1, 44)
    options = {"AlignCorners": rng.random() < 0.4, "HalfPixelCenters": bool(centered)}
    return Op(kind, [x, constant(size)], _moved(rng, x, (x.shape[0], *size, x.shape[3])), options), None


def combine(rng, kind, dtype, _):
    """Every pair of bytes, or shapes that broadcast."""
    shape, inputs = _shape(rng), None
    shapes = [tuple(pick(rng, [1, n, n]) for n in shape[pick(rng, [0, 0, len(shape) - 1]) :]) for _ in "ab"]
    if rng.random() < 0.6:
        shapes = pick(rng, [[(256, 256), (256, 256)], [(256, 1), (256,)]])
        grid = np.meshgrid(_all_bytes(dtype), _all_bytes(dtype), indexing="ij", sparse=len(shapes[1]) == 1)
        inputs = [values.reshape(each) for values, each in zip(grid, shapes, strict=True)]
    a, b, y = (random_tensor(rng, each, dtype) for each in (*shapes, np.broadcast_shapes(*shapes)))
    y = _near_a_tie(rng, y, a.scale * b.scale if kind == "MUL" else pick(rng, [a, b]).scale)
    if rng.random() < 0.4:  # as a converter would have it
        y.scale = (a.scale * b.scale * 60 if kind == "MUL" else a.scale + b.scale) * rng.uniform(0.5, 2)
    if inputs is None and rng.random() < 0.3:
        b.data = random_values(rng, b)
    return Op(kind, [a, b], y, {"FusedActivationFunction": _activation(rng)}), inputs


def mean(rng, kind, dtype, _):
    x, keep = _image(rng, dtype), rng.random() < 0.5
    axes = pick(rng, [[1, 2], [1, 2], [2, 1], [1], [-1], [0, 2], [1, 3, 1], [0, 1, 2, 3]])
    if rng.random() < 0.25:  # a mean of one value shows the multiplier alone
        x, axes = replace(x, shape=(1, 1, 1, 999)), [1, 2]
    gone = {axis % 4 for axis in axes}
    shape = tuple(1 if axis in gone else n for axis, n in enumerate(x.shape) if keep or axis not in gone)
    x.zero_point = make.random_zero_point(rng, dtype, 20)
    y = replace(x, shape=shape)
    if rng.random() < 0.7:
        y = replace(
            _near_a_tie(rng, y, x.scale / pick(rng, [1, 1, 4])), zero_point=make.random_zero_point(rng, dtype, 20)
        )
    return Op(kind, [x, constant(axes)], y, {"KeepDims": keep}), None


def pool(rng, kind, dtype, _):
    x, padding, stride = _image(rng, dtype), pick(rng, [make.SAME, make.VALID]), _pair(rng, 1, 3)
    size = _pair(rng, 1, 5 if padding == make.VALID else 7)
    sizes = (make.output_size(x.shape[1 + i], size[i], stride[i], padding) for i in (0, 1))
    y = replace(x, shape=(x.shape[0], *sizes, x.shape[3]))
    return Op(kind, [x], y, make.window(size, stride, padding, _activation(rng))), None


def convert(rng, kind, source, target):
    x, y = random_tensor(rng, (256,), source), random_tensor(rng, (256,), target)
    if source == "float32":  # each tie, and the values beside it
        ties = ((np.arange(-300, 300) + 0.5) * y.scale).astype(np.float32)
        values = np.stack([np.nextafter(ties, np.float32(-np.inf)), ties, np.nextafter(ties, np.float32(np.inf))])
        return Op(kind, [T(values.shape, source)], replace(y, shape=values.shape)), [values]
    if target != "float32":
        y = pick(rng, [y, replace(y, scale=x.scale), _near_a_tie(rng, y, x.scale), _near_a_tie(rng, y, x.scale)])
    return Op(kind, [x], y), [_all_bytes(source)]


def _probabilities(x):
    return T(x.shape, x.dtype, 1 / 256, np.iinfo(x.dtype).min)


def logistic(rng, kind, dtype, _):
    """At one input, the result is nearly half way between two steps."""
    share = (integers(rng, 130, 254) + 0.5) / 256
    x = replace(random_tensor(rng, (256,), dtype), scale=log(share / (1 - share)) / integers(rng, 3, 100))
    return Op(kind, [x], _probabilities(x)), [_all_bytes(dtype)]


def tanh(rng, kind, dtype, _):
    """At one input, the result is close to a tie, but not so close that the last bits of C's tanhf decide it."""
    result = (integers(rng, 2, 126) + 0.5) / 128 * pick(rng, [1 - 1e-6, 1 + 1e-6])
    x = replace(random_tensor(rng, (256,), dtype), scale=atanh(result) / integers(rng, 3, 100))
    return Op(kind, [x], T(x.shape, dtype, 1 / 128, 128 * (dtype == "uint8"))), [_all_bytes(dtype)]


def softmax(rng, kind, dtype, _):
    shape = pick(rng, [(256, 2), (40, 10), (2, 3, 4, 12), (7,), (3, 1), (4, 500), (3, 1001)])
    x = replace(random_tensor(rng, shape, dtype), scale=make.random_scale(rng, -4 if shape[-1] > 500 else -8, 0))
    every_distance = np.stack([_all_bytes(dtype), np.full(256, np.iinfo(dtype).max, dtype)], 1)
    op = Op(kind, [x], _probabilities(x), {"Beta": pick(rng, [1.0, 1.0, 0.7, 2.5])})
    return op, [every_distance] if shape == every_distance.shape else None


def layer(rng, kind, dtype, weight_dtype, bias_dtype):
    x = _image(rng, dtype)
    outputs = x.shape[3] * integers(rng, 1, 2) if kind == "DEPTHWISE_CONV_2D" else pick(rng, [2, 8, 18])
    geometry = {"kernel": _pair(rng, 1, 3), "stride": _pair(rng, 1, 3), "dilation": _pair(rng, 1, 2)}
    geometry |= {"padding": pick(rng, [make.SAME, make.VALID]), "groups": 1}
    if kind == "CONV_2D" and x.shape[3] == 16:
        geometry["groups"] = 2
    types = {"weight_dtype": weight_dtype, "bias_dtype": None if bias_dtype == "none" else bias_dtype}
    per_channel, activation = rng.random() < 0.6, _activation(rng)
    if (kind, dtype, weight_dtype) == ("FULLY_CONNECTED", "int8", "int4"):  # TFLite Micro takes only one scale
        per_channel = False
    op = make.random_layer(rng, kind, x, outputs, activation=activation, per_channel=per_channel, **geometry, **types)
    if dtype == "int16" and bias_dtype == "none" and kind != "DEPTHWISE_CONV_2D":
        op.options["QuantizedBiasType"] = pick(rng, [0, TensorType.INT32, TensorType.INT64])
    if kind != "FULLY_CONNECTED" or rng.random() < 0.5:  # only that takes an input numbered -1
        op.inputs = list(filter(None, op.inputs))
    return op, None


_MAKERS = {
    **dict.fromkeys(LAYERS, layer),
    **dict.fromkeys(["RESHAPE", "SQUEEZE"], reshape),
    **dict.fromkeys(["ADD", "MUL"], combine),
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D"], pool),
    **dict.fromkeys(["QUANTIZE", "DEQUANTIZE"], convert),
    "TRANSPOSE": transpose,
    "PAD": pad,
    "CONCATENATION": concatenate,
    "RESIZE_NEAREST_NEIGHBOR": resize,
    "MEAN": mean,
    "LOGISTIC": logistic,
    "TANH": tanh,
    "SOFTMAX": softmax,
}
# Input, weights and bias.
LAYER_TYPES = [
    *(f"uint8-uint8-{bias}" for bias in ("int32", "none")),
    *(f"int8-{weights}-{bias}" for weights in ("int8", "int4") for bias in ("int32", "none")),
    *(f"int16-{weights}-{bias}" for weights in ("int8", "int4") for bias in ("int64", "int32", "none")),
]


# The cases that a runtime refuses or misreads, or on which the builds under one name differ.
_NOT_RUN = {
    "tflite-micro": r"uint8-uint8-|int16-int4|DEPTHWISE.*int16-int8-int32",
    "litert-ref": r"^CONV.*none|DEPTHWISE.*int16-(int4|int8-int32)",
    "tflite-micro@2026.09": r"int16-int8-none|centered",
}


def cases_of(like):
    """Such as "ADD-int8-int8"."""
    between = {kind: supported(entry.operation, TABLE[like]) for kind, entry in KINDS.items() if kind not in LAYERS}
    cases = [f"{kind}-{x}-{y}" for kind, types in between.items() for x, y in types]
    cases += [f"{case}-centered" for case in cases if case.startswith("RESIZE")]
    cases += [f"{kind}-{types}" for kind in LAYERS for types in LAYER_TYPES]
    not_run = "|".join(pattern for name, pattern in _NOT_RUN.items() if like.startswith(name))
    return [case for case in cases if not re.search(not_run, case)]


def draw(rng, case):
    kind, *types = case.split("-")
    return _MAKERS[kind](rng, kind, *types)


def models_of(case, count):
    """Yields (the file's bytes, its inputs). The stream of a RandomState never changes."""
    rng = np.random.RandomState(zlib.crc32(case.encode()))
    for _ in range(count):
        op, inputs = draw(rng, case)
        yield make.build([op]), inputs or [random_values(rng, tensor) for tensor in make.inputs_of([op])]


@cache
def recorded_models(case):
    """The first few, and for MUL enough to tell float32 from float64."""
    counts = {"MUL": 22, "ADD": 8, "MEAN": 8, "SOFTMAX": 8, "LOGISTIC": 6}
    return list(models_of(case, counts.get(case.partition("-")[0], 3)))


def digest(outputs):
    return hashlib.sha256(b"".join(output.tobytes() for output in outputs)).hexdigest()[:16]


def recorded_digests(like):
    return json.loads((RECORD / f"{like}.json").read_text("utf-8"))
