"""The layers."""

import model_maker as make
from model_maker import LAYERS, integers, pick
from tflite import TensorType

from .common import random_activation, random_image, random_pair


def layer(rng, kind, dtype, weight_dtype, bias_dtype):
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


# Input, weights and bias.
LAYER_TYPES = [
    *(f"uint8-uint8-{bias}" for bias in ("int32", "none")),
    *(f"int8-{weights}-{bias}" for weights in ("int8", "int4") for bias in ("int32", "none")),
    *(f"int16-{weights}-{bias}" for weights in ("int8", "int4") for bias in ("int64", "int32", "none")),
]

MAKERS = dict.fromkeys(LAYERS, layer)
NOT_RUN = {
    "tflite-micro": r"uint8-uint8-(int32|none)|int16-int4|DEPTHWISE.*int16-int8-int32",
    "litert-ref": r"^CONV.*none|DEPTHWISE.*int16-(int4|int8-int32)",
    "tflite-micro@2026.09": r"int16-int8-none",
}
COUNTS = {}
GRAPH_MAKERS = []


def more_cases(like, cases):
    return [f"{kind}-{types}" for kind in LAYERS for types in LAYER_TYPES]
