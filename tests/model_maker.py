"""Seeded .tflite models for the tests, and short names for qstage's writer.

    x = T((1, 8, 8, 3), "int8", 0.02, -3)
    conv = random_layer(rng, "CONV_2D", x, outputs=4)
    pool = Op("MAX_POOL_2D", [conv.output], replace(conv.output, shape=(1, 4, 4, 4)), window(2, 2))
    content = build([conv, pool])

`rng` is a Generator or a RandomState. Only the latter's stream is the same in every NumPy.
"""

from dataclasses import replace
from math import prod, sqrt

import numpy as np
import tflite

from qstage._formats.tflite import write

T, Op, build, inputs_of = write.TensorSpec, write.OperatorSpec, write.write_model, write.inputs_of
SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
LAYERS = "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"


def constant(values, dtype="int32"):
    return T(np.shape(values), dtype, data=values)


def window(size, stride=1, padding=VALID, activation=NONE):
    """A pool's options."""
    (height, width), (down, across) = np.broadcast_to(size, 2).tolist(), np.broadcast_to(stride, 2).tolist()
    options = {"FilterHeight": height, "FilterWidth": width, "StrideH": down, "StrideW": across}
    return options | {"Padding": padding, "FusedActivationFunction": activation}


# ---- Seeded parts ----


def integers(rng, low, high, shape=None):
    """From low to high, both included. Without a shape, an int."""
    drawn = np.floor(rng.random(shape) * (high - low + 1)).astype(np.int64) + low
    return int(drawn) if shape is None else drawn


def pick(rng, choices):
    return choices[integers(rng, 0, len(choices) - 1)]


def random_scale(rng, low=-8, high=-3):
    """A float32 from 2^low up to 2^(high + 1)."""
    return float(np.float32(rng.uniform(1, 2) * 2.0 ** integers(rng, low, high)))


def random_zero_point(rng, dtype, reach=127):
    return 0 if dtype == "int16" else integers(rng, -reach, reach) + 128 * (dtype == "uint8")


def random_tensor(rng, shape, dtype="int8"):
    """One that is no constant."""
    if dtype == "float32":
        return T(tuple(shape), dtype)
    return T(tuple(shape), dtype, random_scale(rng) / (256 if dtype == "int16" else 1), random_zero_point(rng, dtype))


def random_values(rng, tensor):
    """Over its type's whole range; -4 to 4 for float32. It takes a loaded model's tensors too."""
    if tensor.dtype == "float32":
        return rng.uniform(-4, 4, tensor.shape).astype(np.float32)
    limits = np.iinfo(tensor.dtype)
    return np.asarray(integers(rng, limits.min, limits.max, tensor.shape)).astype(tensor.dtype)


def output_size(size, kernel, stride, padding, dilation=1):
    return -(-(size - (kernel - 1) * dilation * (padding == VALID)) // stride)


def random_layer(
    rng,
    kind,
    x,
    outputs=None,
    *,
    kernel=(3, 3),
    stride=(1, 1),
    dilation=(1, 1),
    padding=SAME,
    activation=NONE,
    groups=1,
    per_channel=True,
    weight_dtype=None,
    bias_dtype="usual",
    spread=None,
):
    """An Op that reads the tensor `x`, and whose outputs have a deviation of about a sixth of their range.

    `spread` is the root mean square of x about its zero point, in steps: by default that of `random_values`.
    `bias_dtype` None leaves the bias out.
    """
    unsigned, steps, channels = x.dtype == "uint8", 65536 if x.dtype == "int16" else 256, x.shape[-1]
    outputs, weight_dtype = outputs or channels, weight_dtype or ("uint8" if unsigned else "int8")
    bias_dtype = ("int64" if x.dtype == "int16" else "int32") if bias_dtype == "usual" else bias_dtype
    options, axis = {"FusedActivationFunction": activation}, 0
    if kind == "FULLY_CONNECTED":
        w_shape, y_shape = (outputs, channels), (prod(x.shape[:-1]), outputs)
    else:
        sizes = (output_size(x.shape[1 + i], kernel[i], stride[i], padding, dilation[i]) for i in (0, 1))
        w_shape, y_shape = (outputs, *kernel, channels // groups), (x.shape[0], *sizes, outputs)
        options |= {"Padding": padding, "StrideH": stride[0], "StrideW": stride[1]}
        options |= {"DilationHFactor": dilation[0], "DilationWFactor": dilation[1]}
    if kind == "DEPTHWISE_CONV_2D":
        w_shape, axis, options["DepthMultiplier"] = (1, *kernel, outputs), 3, outputs // channels
    elif x.dtype == "int16" and bias_dtype == "int32":  # without it, LiteRT 2.3 reads the bias as int64
        options["QuantizedBiasType"] = tflite.TensorType.INT32

    largest, w_zero_point = 7 if weight_dtype == "int4" else 127, random_zero_point(rng, "uint8", 20) * unsigned
    spread = spread or sqrt(steps**2 / 12 + (x.zero_point - 128 * unsigned) ** 2)
    deviation = spread * largest * sqrt(prod(w_shape) / outputs / 3)  # of an accumulator
    y_scale = random_scale(rng, -6, -5) * 256 / steps
    varied = rng.uniform(0.7, 1.3, outputs if per_channel and not unsigned else 1)
    w_scale = (varied * y_scale * steps / 6 / deviation / x.scale).astype(np.float32)
    weights = integers(rng, -largest, largest, w_shape) + 128 * unsigned
    w = T(w_shape, weight_dtype, w_scale, w_zero_point, weights, axis * (len(w_scale) > 1))
    bias = integers(rng, -int(deviation / 2), int(deviation / 2), outputs)
    b = bias_dtype and T((outputs,), bias_dtype, w_scale * np.float32(x.scale), 0, bias)
    return Op(kind, [x, w, b], T(y_shape, x.dtype, y_scale, random_zero_point(rng, x.dtype, 30)), options)


def padded_convolution_ops(rng, kind="CONV_2D", paddings=((0, 0), (1, 2), (2, 0), (0, 0)), **keywords):
    """PAD, and a layer that reads its output."""
    x = random_tensor(rng, (1, 6, 7, 4))
    padded = replace(x, shape=tuple((x.shape + np.sum(paddings, 1)).tolist()))
    return [Op("PAD", [x, constant(paddings)], padded), random_layer(rng, kind, padded, **keywords)]


def small_network_ops(seed=0):
    """int8, from (1, 12, 12, 3) to (1, 10): three layers, ADD, AVERAGE_POOL_2D, RESHAPE, a fourth layer, SOFTMAX."""
    rng = np.random.RandomState(seed)
    x = T((1, 12, 12, 3), "int8", random_scale(rng), random_zero_point(rng, "int8", 10), name="image")
    first = random_layer(rng, "CONV_2D", x, 20, stride=(2, 2), activation=RELU)
    depthwise = random_layer(rng, "DEPTHWISE_CONV_2D", first.output, activation=RELU6, spread=28)
    pointwise = random_layer(rng, "CONV_2D", depthwise.output, kernel=(1, 1), spread=28)
    total = replace(pointwise.output, scale=float(np.float32(0.7 * (first.output.scale + pointwise.output.scale))))
    add = Op("ADD", [first.output, pointwise.output], total, {"FusedActivationFunction": NONE})
    pool = Op("AVERAGE_POOL_2D", [total], replace(total, shape=(1, 3, 3, 20)), window(2, 2))
    flat = Op("RESHAPE", [pool.output, constant([1, 180])], replace(total, shape=(1, 180)))
    dense = random_layer(rng, "FULLY_CONNECTED", flat.output, 10, per_channel=False, spread=32)
    softmax = Op("SOFTMAX", [dense.output], T((1, 10), "int8", 1 / 256, -128, name="scores"), {"Beta": 1.0})
    return [first, depthwise, pointwise, add, pool, flat, dense, softmax]


def small_network(seed=0):
    return build(small_network_ops(seed))


def handle(name):
    return Op("VAR_HANDLE", [], T((), "resource"), {"SharedName": name, "Container": ""})


def streaming_ops(seed=0, dtype="int8"):
    """Return the operators and the initializer of a model whose layer sees this frame and the two before it.

    Each frame has the shape (1, 1, 1, 8). The last operator gives the output.
    """
    rng = np.random.RandomState(seed)
    frame = random_tensor(rng, (1, 1, 1, 8), dtype)
    ops, initializer, history = [Op("CALL_ONCE", [], None, {"InitSubgraphIndex": 1})], [], [frame]
    handles = [handle(name) for name in ("last", "older")]
    for each in handles:
        named = handle(each.options["SharedName"])
        initializer += [
            named,
            Op("ASSIGN_VARIABLE", [named.output, replace(frame, data=random_values(rng, frame))], None),
        ]
        history.append(replace(frame))
        ops += [each, Op("READ_VARIABLE", [each.output], history[-1])]
    ops += [Op("ASSIGN_VARIABLE", [each.output, value], None) for each, value in zip(handles, history, strict=False)]
    window = Op("CONCATENATION", history, replace(frame, shape=(1, 3, 1, 8)), {"Axis": 1})
    return [*ops, window, random_layer(rng, "CONV_2D", window.output, 16, kernel=(3, 1), padding=VALID)], initializer


def streaming_network(seed=0, dtype="int8"):
    ops, initializer = streaming_ops(seed, dtype)
    return build(ops, initializer=initializer)
