"""The layers."""

from dataclasses import replace
from math import sqrt

import model_maker as make
import numpy as np
from model_maker import LAYERS, Op, constant, integers, pick, random_tensor
from tflite import TensorType

from .common import near_a_tie, random_activation, random_image, random_pair


def _with_ties(rng, op, x, w, bias=None):
    """Give a layer small weights and the combined scale 1/16, so that the rules differ in many outputs."""
    x.scale, w.scale, w.axis, op.output.scale = 2.0**-5, 2.0**-4, 0, 2.0**-5
    w.data = w.zero_point + integers(rng, -1, 1, w.shape)
    if bias:
        bias.scale, bias.data = 2.0**-9, integers(rng, -99, 99, bias.shape)
    return op


def _layer_with_ties(rng, kind, dtype, weight_dtype, variant):
    """On Cortex-A53, a uint8 layer has its own rule if it has one channel in each group and at most 25 taps."""
    x = random_tensor(rng, (1, 7, 7, 8), dtype)
    kernel = pick(rng, [(2, 13), (7, 7)] if variant == "large" else [(3, 3), (5, 5), (1, 25)])
    outputs, groups = 16 if variant == "doubled" else 8, 8 if variant == "grouped" else 1
    op = make.random_layer(rng, kind, x, outputs, kernel=kernel, groups=groups, weight_dtype=weight_dtype)
    return _with_ties(rng, op, *op.inputs)


def layer(rng, kind, dtype, weight_dtype, bias_dtype, variant=None):
    if variant:
        return _layer_with_ties(rng, kind, dtype, weight_dtype, variant), None
    x = random_image(rng, dtype)
    outputs = x.shape[3] * integers(rng, 1, 2) if kind == "DEPTHWISE_CONV_2D" else pick(rng, [2, 8, 18])
    geometry = {"kernel": random_pair(rng, 1, 3), "stride": random_pair(rng, 1, 3), "dilation": random_pair(rng, 1, 2)}
    geometry |= {"padding": pick(rng, [make.SAME, make.VALID]), "groups": 1}
    if kind == "CONV_2D" and x.shape[3] == 16:
        geometry["groups"] = 2
    types = {"weight_dtype": weight_dtype, "bias_dtype": None if bias_dtype == "none" else bias_dtype}
    per_channel, activation = rng.random() < 0.6, random_activation(rng)
    if (kind, dtype, weight_dtype) == ("FULLY_CONNECTED", "int8", "int4"):  # TFLite Micro takes only one scale
        per_channel = False
    op = make.random_layer(rng, kind, x, outputs, activation=activation, per_channel=per_channel, **geometry, **types)
    if dtype == "int16" and bias_dtype == "none" and kind != "DEPTHWISE_CONV_2D":
        op.options["QuantizedBiasType"] = pick(rng, [0, TensorType.INT32, TensorType.INT64])
    if kind != "FULLY_CONNECTED" or rng.random() < 0.5:  # only that takes an input numbered -1
        op.inputs = list(filter(None, op.inputs))
    return op, None


def transpose_conv_on(rng, x, kernel, stride, padding, bias_dtype="usual", outputs=None):
    """The output has one of the sizes from which a convolution of this geometry would give x's."""
    options = {"activation": random_activation(rng), "per_channel": rng.random() < 0.6, "bias_dtype": bias_dtype}
    convolution = make.random_layer(rng, "CONV_2D", x, outputs or pick(rng, [1, 3, 18]), kernel=kernel, **options)
    sizes = [
        (size - 1) * step + (side if padding == make.VALID else 1) + pick(rng, [step - 1, integers(rng, 0, step - 1)])
        for size, side, step in zip(x.shape[1:3], kernel, stride, strict=True)
    ]
    y = replace(convolution.output, shape=(x.shape[0], *sizes, convolution.output.shape[3]))
    options = {name: value for name, value in convolution.options.items() if not name.startswith("Dilation")}
    options |= {"Padding": padding, "StrideH": stride[0], "StrideW": stride[1]}
    _, w, bias = convolution.inputs
    return Op("TRANSPOSE_CONV", list(filter(None, [constant(y.shape), w, x, bias])), y, options)


def transpose_conv(rng, kind, dtype, _, variant="usual"):
    if variant == "4x4":  # from a public report
        return transpose_conv_on(rng, random_tensor(rng, (1, 4, 4, 8), dtype), (4, 4), (2, 2), make.SAME), None
    x = random_tensor(rng, (integers(rng, 1, 2), *random_pair(rng, 1, 5), pick(rng, [1, 3, 16, 21])), dtype)
    geometry = random_pair(rng, 1, 5), random_pair(rng, 1, 3), pick(rng, [make.SAME, make.VALID])
    if variant in ("delegated", "ties"):
        kernel, stride, padding = geometry
        stride = tuple(map(min, stride, kernel)) if padding == make.SAME else stride
        op = transpose_conv_on(rng, x, kernel, stride, padding, pick(rng, ["usual", None]))
        return (_with_ties(rng, op, x, op.inputs[1], *op.inputs[3:]) if variant == "ties" else op), None
    if variant == "unbiased":  # and with no option that asks for int32 sums
        return transpose_conv_on(rng, x, *geometry, None), None
    op = transpose_conv_on(rng, x, *geometry, None if variant == "none" else variant)
    if variant == "int16":
        op.inputs[3].data = np.clip(op.inputs[3].data, -(2**15), 2**15 - 1)
    if (dtype, variant) == ("int16", "none"):
        op.options["QuantizedBiasType"] = pick(rng, [0, TensorType.INT32, TensorType.INT64])
    return op, None


def batch_matmul_on(rng, x, columns, batch, dtype, is_constant, adjoints=(False, False)):
    """`batch` is the second operand's axes before its last two."""
    rows, depth = x.shape[:-3:-1] if adjoints[0] else x.shape[-2:]
    w = random_tensor(rng, (*batch, *((columns, depth) if adjoints[1] else (depth, columns))), dtype)
    if x.dtype == "int16":
        w.zero_point = 0
    if is_constant:
        w.data = make.random_values(rng, w)
    y = random_tensor(rng, (*np.broadcast_shapes(x.shape[:-2], batch), rows, columns), x.dtype)
    y.scale = float(np.float32(x.scale * w.scale * sqrt(depth) * np.iinfo(dtype).max * rng.uniform(1, 3)))
    options = {"AdjX": adjoints[0], "AdjY": adjoints[1]}
    return Op("BATCH_MATMUL", [x, w], y, options, options_name="BatchMatMulOptions")


def batch_matmul(rng, kind, dtype, _, variant="computed", weight_dtype=None):
    """The second operand is computed, or one constant matrix, or several."""
    if variant == "symmetric":  # XNNPACK needs that of the second operand
        op, _ = batch_matmul(rng, kind, dtype, dtype, pick(rng, ["computed", "matrix", "matrices", "ties"]))
        op.inputs[1].zero_point = 0
        return op, None
    if variant == "ties":
        op = batch_matmul_on(rng, random_tensor(rng, (40, 1), dtype), 40, (), dtype, is_constant=False)
        op.output = near_a_tie(rng, op.output, op.inputs[0].scale * op.inputs[1].scale)
        return op, None
    batch = [integers(rng, 1, 3) for _ in range(3)]
    first, second = ([pick(rng, [size, size, 1]) for size in batch[integers(rng, 0, 3) :]] for _ in range(2))
    x = random_tensor(rng, (*first, pick(rng, [1, 4, 9]), pick(rng, [1, 5, 19])), dtype)
    second = (1,) * len(second) if variant == "matrix" else tuple(second)
    adjoints = rng.random() < 0.5, rng.random() < 0.5
    columns = pick(rng, [1, 6, 17])
    return batch_matmul_on(rng, x, columns, second, weight_dtype or dtype, variant != "computed", adjoints), None


def transpose_conv_in_a_graph(rng, x, earlier):
    stride = (2, 2) if max(x.shape[1:3]) <= 8 else (1, 1)
    return transpose_conv_on(rng, x, random_pair(rng, 1, 4), stride, make.SAME, outputs=pick(rng, [3, 8]))


def batch_matmul_in_a_graph(rng, x, earlier):
    if x.dtype == "uint8":
        return transpose_conv_in_a_graph(rng, x, earlier)
    if rng.random() < 0.5:
        return batch_matmul_on(rng, x, 8, (), x.dtype, is_constant=True)
    op = batch_matmul_on(rng, x, x.shape[2], x.shape[:2], x.dtype, is_constant=False, adjoints=(False, True))
    op.inputs[1] = x
    return op


# Input, weights and bias.
LAYER_TYPES = [
    *(f"uint8-uint8-{bias}" for bias in ("int32", "none")),
    *(f"int8-{weights}-{bias}" for weights in ("int8", "int4") for bias in ("int32", "none")),
    *(f"int16-{weights}-{bias}" for weights in ("int8", "int4") for bias in ("int64", "int32", "none")),
]

_VARIANTS = {
    "TRANSPOSE_CONV-int8-int8": ["none", "4x4"],
    "TRANSPOSE_CONV-uint8-uint8": ["none"],
    "TRANSPOSE_CONV-int16-int16": ["none", "int32", "int16"],
    "BATCH_MATMUL-int8-int8": ["matrix", "matrices", "ties"],
    "BATCH_MATMUL-int16-int16": ["matrix", "matrices", "matrix-int8", "computed-int8"],
}

# More cases for LiteRT's default interpreter. They keep to what XNNPACK takes, and tell the CPUs apart.
_DEFAULT_NAMES = "litert", "litert-arm64", "litert-a53"
_DEFAULT_CASES = [
    *(f"{kind}-{types}-int32-ties" for kind in LAYERS for types in ("int8-int8", "uint8-uint8")),
    *(f"DEPTHWISE_CONV_2D-uint8-uint8-int32-{variant}" for variant in ("large", "doubled")),
    "CONV_2D-uint8-uint8-int32-grouped",
    "FULLY_CONNECTED-int8-int4-int32-ties",
    *(
        f"TRANSPOSE_CONV-{types}-{variant}"
        for types in ("int8-int8", "uint8-uint8")
        for variant in ("delegated", "ties")
    ),
    "TRANSPOSE_CONV-int16-int16-unbiased",
    "BATCH_MATMUL-int8-int8-symmetric",
]

MAKERS = dict.fromkeys(LAYERS, layer) | {"TRANSPOSE_CONV": transpose_conv, "BATCH_MATMUL": batch_matmul}
NOT_RUN = {
    "tflite-micro": r"uint8-uint8-(int32|none)|int16-int4|DEPTHWISE.*int16-int8-int32"
    r"|TRANSPOSE_CONV-int16-int16-int32|BATCH_MATMUL-int16.*int8",
    "litert-ref": r"^CONV.*none|DEPTHWISE.*int16-(int4|int8-int32)|TRANSPOSE_CONV-int16-int16-int16",
    "tflite-micro@2026.09": r"int16-int8-none",
    "litert($|-a)": r"^(CONV|DEPTHWISE).*none|int8-int4-(int32|none)$|int16-int[48]-(int32|none)|DEPTHWISE.*int16-int4"
    r"|TRANSPOSE_CONV-(u?int8-u?int8(-none)?$|int16-int16-(none|int32|int16))",
}
COUNTS = {}
GRAPH_MAKERS = [transpose_conv_in_a_graph, batch_matmul_in_a_graph]


def more_cases(like, cases):
    variants = [f"{case}-{variant}" for case in cases for variant in _VARIANTS.get(case, ())]
    variants += _DEFAULT_CASES if like in _DEFAULT_NAMES else []
    return [f"{kind}-{types}" for kind in LAYERS for types in LAYER_TYPES] + variants
