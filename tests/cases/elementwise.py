"""The operators that do arithmetic on each value or pair of values."""

from dataclasses import replace
from math import atanh, log

import model_maker as make
import numpy as np
from model_maker import Op, T, integers, pick, random_tensor, random_values

from . import default_elementwise
from .common import all_bytes, near_a_tie, probabilities, random_activation, random_shape, with_offsets


def _sweep(dtype):
    """Every value of a type of 8 or 16 bits."""
    return np.arange(2**16, dtype=np.uint16).view(dtype) if dtype == "int16" else all_bytes(dtype)


def _broadcast_shape(rng, shape):
    return tuple(pick(rng, [1, n, n]) for n in shape[pick(rng, [0, 0, len(shape) - 1, len(shape)]) :])


def pair(rng, kind, dtype, _, variant=None):
    """Every pair of bytes, many pairs of int16, one constant value, or shapes that broadcast, of up to 7 axes."""
    shape = tuple(min(n, 3) if axis > 2 else n for axis, n in enumerate(random_shape(rng, 1, 7)))
    layout = pick(rng, ["many", "one", "broadcast"])
    shapes = {"many": [(256, 256 if dtype != "int16" else 16)] * 2, "one": [(256,), pick(rng, [(), (1,)])]}.get(layout)
    shapes = shapes or [shape if kind == "PRELU" else _broadcast_shape(rng, shape), _broadcast_shape(rng, shape)]
    a = random_tensor(rng, shapes[0], dtype)
    b = random_tensor(rng, shapes[1], "int8" if (kind, dtype) == ("PRELU", "int16") else dtype)
    y = random_tensor(rng, np.broadcast_shapes(*shapes), dtype)
    if kind == "MUL":
        y = near_a_tie(rng, y, a.scale * b.scale * pick(rng, [1, 2**10, 2**14]))
    elif kind == "PRELU":
        b.scale /= 8
        y = near_a_tie(rng, y, a.scale * pick(rng, [1, b.scale * 32]))
    else:
        y = near_a_tie(rng, y, pick(rng, [a, b]).scale)
    if variant == "offsets":
        with_offsets(rng, [a, b, y])
    if layout == "one" or (layout == "broadcast" and rng.random() < 0.3):
        b.data = random_values(rng, b)
    options = {"FusedActivationFunction": random_activation(rng)} if kind in ("ADD", "SUB", "MUL") else {}
    op = Op(kind, [a, b] if kind == "PRELU" else pick(rng, [[a, b], [b, a]]), y, options)
    if dtype == "int16" or layout == "broadcast":
        return op, None
    return op, [all_bytes(dtype)] if layout == "one" else np.meshgrid(all_bytes(dtype), all_bytes(dtype))


def powers_of_two(rng, kind):
    """An int16 sum whose scales are powers of two or nearly so, with each state of pot_scale_int16."""
    options = pick(
        rng, [{}, {"PotScaleInt16": False}, {"PotScaleInt16": True}, {"FusedActivationFunction": make.RELU6}]
    )
    y = T((8, 256), "int16", 2.0 ** integers(rng, -14, -10))
    finer = replace(y, scale=y.scale / 2 ** pick(rng, [0, 1, 1, 2, 5, 15]) * pick(rng, [1, 1, 1.0005, 1.001]))
    if kind == "SUB":
        finer.shape = pick(rng, [y.shape, (256,)])
    return Op(kind, pick(rng, [[replace(y), finer], [finer, replace(y)]]), y, options), None


def add_or_sub(rng, kind, dtype, _, variant=None):
    if variant == "powers":
        return powers_of_two(rng, kind)
    return pair(rng, kind, dtype, _, variant) if kind == "SUB" or variant else combine(rng, kind, dtype, _)


def rectifier(rng, kind, dtype, _, variant=None):
    """Every value, with the output's scale near a tie on one side of zero."""
    values = _sweep(dtype)
    x, y = random_tensor(rng, values.shape, dtype), random_tensor(rng, values.shape, dtype)
    alpha = pick(rng, [0.1, 0.2, 0.3, 0.01, 1.5, -0.4, 0.0]) if kind == "LEAKY_RELU" else 1
    y = pick(rng, [y, replace(x), near_a_tie(rng, y, x.scale), near_a_tie(rng, y, x.scale * (abs(alpha) or 1))])
    if kind == "LEAKY_RELU" and rng.random() < 0.1:
        return Op(kind, [x], y), [values]
    if kind == "HARD_SWISH":
        x.scale = make.random_scale(rng, -10, 1)
        y.scale = x.scale * 2 ** rng.uniform(-4, 3)
    if variant == "offsets":
        with_offsets(rng, [x, y])
    return Op(kind, [x], y, {"Alpha": alpha} if kind == "LEAKY_RELU" else {}), [values]


def product(rng, kind, dtype, _, variant=None):
    if variant != "scale0":
        return combine(rng, kind, dtype, _)
    x, factor, y = (random_tensor(rng, (2, 9), dtype) for _ in "aby")
    return Op(kind, [x, replace(factor, scale=0.0, data=random_values(rng, factor))], y), None


def combine(rng, kind, dtype, _):
    """Every pair of bytes, or shapes that broadcast."""
    if dtype == "int16":
        return pair(rng, kind, dtype, dtype)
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


def _convert_wide(rng, kind, source, target, variant):
    """To or from an integer type of more than 8 bits."""
    shape = (2048,) if source == "int32" else _sweep(source).shape
    x, y = random_tensor(rng, shape, source), random_tensor(rng, shape, target)
    if variant == "offsets" or {source, target} not in ({"int16"}, {"int16", "float32"}):
        with_offsets(rng, [each for each in (x, y) if each.dtype in ("int16", "int32") and rng.random() < 0.5])
    if target != "float32":
        y = pick(rng, [y, replace(y, scale=x.scale), near_a_tie(rng, y, x.scale * 2.0 ** integers(rng, -8, 8))])
    if source == "int32":
        return Op(kind, [x], y), [random_values(rng, x) >> integers(rng, 10, 28, shape).astype(np.int32)]
    return Op(kind, [x], y), [_sweep(source)]


def convert(rng, kind, source, target, variant=None):
    if source != "float32" and {source, target} & {"int16", "int32"}:
        return _convert_wide(rng, kind, source, target, variant)
    x, y = random_tensor(rng, (256,), source), random_tensor(rng, (256,), target)
    if source == "float32":  # each tie, and the values beside it
        ties = ((np.arange(-300, 300) + 0.5) * y.scale).astype(np.float32)
        values = np.stack([np.nextafter(ties, np.float32(-np.inf)), ties, np.nextafter(ties, np.float32(np.inf))])
        return Op(kind, [T(values.shape, source)], replace(y, shape=values.shape)), [values]
    if target != "float32":
        y = pick(rng, [y, replace(y, scale=x.scale), near_a_tie(rng, y, x.scale), near_a_tie(rng, y, x.scale)])
    return Op(kind, [x], y), [all_bytes(source)]


def _int16_function(rng, kind):
    """Every value, at any scale, or at or near a power of two."""
    power = 2.0 ** integers(rng, -13, -10) * pick(rng, [1, 1.0005, 0.9995, 1.001])
    scale = pick(rng, [power, power, make.random_scale(rng, -16, -9), make.random_scale(rng, -38, 1)])
    return Op(kind, [T((2**16,), "int16", scale)], T((2**16,), "int16", 2**-15)), [_sweep("int16")]


def logistic(rng, kind, dtype, _):
    """At one input, the result is nearly half way between two steps."""
    if dtype == "int16":
        return _int16_function(rng, kind)
    share = (integers(rng, 130, 254) + 0.5) / 256
    x = replace(random_tensor(rng, (256,), dtype), scale=log(share / (1 - share)) / integers(rng, 3, 100))
    return Op(kind, [x], probabilities(x)), [all_bytes(dtype)]


def tanh(rng, kind, dtype, _):
    """At one input, the result is close to a tie, but not so close that the last bits of C's tanhf decide it."""
    if dtype == "int16":
        return _int16_function(rng, kind)
    result = (integers(rng, 2, 126) + 0.5) / 128 * pick(rng, [1 - 1e-6, 1 + 1e-6])
    x = replace(random_tensor(rng, (256,), dtype), scale=atanh(result) / integers(rng, 3, 100))
    return Op(kind, [x], T(x.shape, dtype, 1 / 128, 128 * (dtype == "uint8"))), [all_bytes(dtype)]


def _rectifier_in_a_graph(rng, x, _tensors):
    kind = pick(rng, ["RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH", "PRELU"])
    y = replace(x, scale=x.scale * rng.uniform(0.6, 1.2))
    if kind == "PRELU":
        alpha = replace(random_tensor(rng, x.shape[3:], x.dtype), scale=1 / 256)
        return Op(kind, [x, replace(alpha, data=random_values(rng, alpha))], y)
    return Op(kind, [x], y, {"Alpha": 0.2} if kind == "LEAKY_RELU" else {})


def _pair_in_a_graph(rng, x, tensors):
    other = replace(x, shape=pick(rng, [(), x.shape[3:]]))
    other.data = random_values(rng, other)
    other = pick(rng, [other, *(each for each in tensors if each.shape == x.shape and each is not x)])
    return Op(pick(rng, ["SUB", "SUB", "MAXIMUM", "MINIMUM"]), [x, other], replace(x, scale=x.scale + other.scale))


def _with_default_variants(maker):
    def make_case(rng, kind, source, target, *variant):
        if variant and variant[0] in default_elementwise.VARIANTS:
            return default_elementwise.VARIANTS[variant[0]](rng, kind, source, target)
        return maker(rng, kind, source, target, *variant)

    return make_case


_MAKERS = {
    **dict.fromkeys(["ADD", "SUB"], add_or_sub),
    **dict.fromkeys(["MAXIMUM", "MINIMUM", "PRELU"], pair),
    **dict.fromkeys(["RELU", "RELU6", "RELU_N1_TO_1", "LEAKY_RELU", "HARD_SWISH"], rectifier),
    "MUL": product,
    **dict.fromkeys(["QUANTIZE", "DEQUANTIZE"], convert),
    "LOGISTIC": logistic,
    "TANH": tanh,
}
MAKERS = {kind: _with_default_variants(maker) for kind, maker in _MAKERS.items()}
_DEFAULT_NAMES = "litert", "litert-arm64", "litert-a53"
NOT_RUN = {"litert": "int16-(int16|float32)-offsets$", "litert(?!-ref)": "(LOGISTIC|TANH)-int16-int16$"}
COUNTS = {"MUL": 22, "ADD": 8, "LOGISTIC": 6}  # MUL's tell float32 from float64
COUNTS |= {"SUB": 8, "PRELU": 8, "LEAKY_RELU": 5, "HARD_SWISH": 8}
GRAPH_MAKERS = [_rectifier_in_a_graph, _pair_in_a_graph]
_WITH_OFFSETS = "ADD", "SUB", "LEAKY_RELU", "RELU6", "QUANTIZE"


def more_cases(like, cases):
    """Add int16 cases with zero points, with powers of two, and with a constant of scale 0.

    LiteRT's default interpreter gets its own variants too.
    """
    variants = [(f"{kind}-int16-int16", "offsets") for kind in _WITH_OFFSETS] + [
        ("DEQUANTIZE-int16-float32", "offsets")
    ]
    variants += [(f"{kind}-int16-int16", "powers") for kind in ("ADD", "SUB")]
    variants += [("MUL-int16-int16", "scale0")]
    added = [f"{case}-{variant}" for case, variant in variants if case in cases]
    return added + (default_elementwise.CASES if like in _DEFAULT_NAMES else [])
