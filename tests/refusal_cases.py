"""Models of one operator for which some runtime's name cannot give that runtime's bytes."""

from dataclasses import replace

from model_maker import Op, constant, random_layer, random_tensor

CONV, DEPTHWISE, DENSE = "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"


def layer(rng, kind, dtype="int8", depth=8, outputs=16, *, weight=None, bias=None, options=None, **keywords):
    """Builds a layer. `weight`, `bias` and `options` replace fields of those parts."""
    op = random_layer(rng, kind, random_tensor(rng, (1, 9, 9, depth), dtype), outputs, **keywords)
    for tensor, fields in zip(op.inputs[1:], (weight, bias), strict=True):
        if fields:
            vars(tensor).update(fields)
    op.options |= options or {}
    return op


def transpose(rng, permutation_dtype):
    x = random_tensor(rng, (3, 3, 3))
    return Op("TRANSPOSE", [x, constant([2, 0, 1], permutation_dtype)], replace(x))


# Each has the arguments of `layer`, and a part of the reason that qstage gives.
XNNPACK_DECLINES = [
    ({"kind": CONV, "weight_dtype": "int4"}, "a convolution with int4 weights"),
    ({"kind": DEPTHWISE, "weight_dtype": "int4"}, "a convolution with int4 weights"),
    ({"kind": DENSE, "weight_dtype": "int4", "depth": 7}, "an odd depth, 7"),
    ({"kind": DENSE, "per_channel": False, "weight": {"zero_point": 3}}, "int8 weights have the zero point 3"),
    ({"kind": DENSE, "per_channel": False, "bias": {"zero_point": 3}}, "its bias has a zero point"),
    ({"kind": DEPTHWISE, "options": {"DepthMultiplier": 0}}, "depth_multiplier is 0; for litert.* it must be 2"),
    ({"kind": CONV, "dtype": "int16", "bias_dtype": "int32"}, "it is 16x8"),
    ({"kind": DENSE, "dtype": "int16", "bias_dtype": None}, "it is 16x8 with no int64 bias"),
    ({"kind": DENSE, "dtype": "int16", "bias_dtype": "int32"}, "it is 16x8"),
    (
        {"kind": CONV, "weight": {"scale": [0.0] + [1e-3] * 15}, "bias": {"scale": [1e-5] * 16}},
        "a scale of its weights is 0",
    ),
    ({"kind": DEPTHWISE, "bias": {"scale": [1e-40] * 16}}, "a scale of its bias is 0 or subnormal"),
    ({"kind": DENSE, "per_channel": False, "bias": {"scale": 0.0}}, "a scale of its bias is 0 or subnormal"),
    ({"kind": CONV, "per_channel": False, "bias": {"scale": 0.0}}, "a scale of its bias is 0 or subnormal"),
    ({"kind": CONV, "per_channel": False, "bias": {"shape": (1, 16)}}, "its bias has 2 axes"),
    ({"kind": DENSE, "bias": {"shape": (1, 16), "axis": 1}}, "its bias has 2 axes"),
    *(
        ({"kind": kind, "dtype": dtype, "bias": {"scale": None}}, "its bias has no scale")
        for kind in (CONV, DEPTHWISE, DENSE)
        for dtype in ("int8", "uint8")
    ),
]
# Their nearest neighbours, which XNNPACK does run.
XNNPACK_RUNS = [
    {"kind": DENSE, "weight_dtype": "int4", "outputs": 7},
    {"kind": DENSE, "depth": 7},
    {"kind": DENSE, "per_channel": False, "bias": {"shape": (1, 16)}},
    {"kind": DENSE, "bias_dtype": None},
    {"kind": DENSE, "dtype": "uint8"},
    {"kind": CONV, "groups": 2},
    {"kind": DEPTHWISE},
]
