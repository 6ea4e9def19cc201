"""Writes .tflite models with only `tflite`, `flatbuffers` and NumPy.

    x = T((1, 8, 8, 3), "int8", 0.02, -3)
    conv = random_layer(rng, "CONV_2D", x, outputs=4)
    pool = Op("MAX_POOL_2D", [conv.output], replace(conv.output, shape=(1, 4, 4, 4)), window(2, 2))
    content = build([conv, pool])

`rng` is a Generator or a RandomState. Only the latter's stream is the same in every NumPy.
"""

from dataclasses import dataclass, field, replace
from math import prod, sqrt

import flatbuffers
import numpy as np
import tflite

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
LAYERS = "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"
_OPTIONS = {"AVERAGE_POOL_2D": "Pool2DOptions", "MAX_POOL_2D": "Pool2DOptions", "MEAN": "ReducerOptions"}


@dataclass(eq=False)
class T:
    """A tensor. `scale` and `zero_point` may be one for each channel along `axis`."""

    shape: tuple
    dtype: str = "int8"  # the schema's name, so "int4" too
    scale: object = None
    zero_point: object = 0
    data: object = None  # a constant's values, or its bytes
    axis: int = 0
    name: str = ""
    sparse: bool = False
    variable: bool = False


@dataclass(eq=False)
class Op:
    """`options` has the schema's names: {"StrideH": 2}. None among `inputs` is an optional one left out."""

    kind: str
    inputs: list
    output: T | None
    options: dict = field(default_factory=dict)
    more_outputs: tuple = ()
    intermediates: tuple = ()
    options_name: str = ""  # the schema's name for the table of options, where it does not follow from the kind

    @property
    def outputs(self):
        return [] if self.output is None else [self.output, *self.more_outputs]


def constant(values, dtype="int32"):
    return T(np.shape(values), dtype, data=values)


def window(size, stride=1, padding=VALID, activation=NONE):
    """A pool's options."""
    (height, width), (down, across) = np.broadcast_to(size, 2).tolist(), np.broadcast_to(stride, 2).tolist()
    options = {"FilterHeight": height, "FilterWidth": width, "StrideH": down, "StrideW": across}
    return options | {"Padding": padding, "FusedActivationFunction": activation}


# ---- The flatbuffer ----


def _table(builder, name, **fields):
    getattr(tflite, f"{name}Start")(builder)
    for key, value in fields.items():
        getattr(tflite, f"{name}Add{key}")(builder, value)
    return getattr(tflite, f"{name}End")(builder)


def _numbers(builder, values, dtype):
    return builder.CreateNumpyVector(np.array(values, dtype).ravel())


def _tables(builder, offsets):
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _bytes_of(tensor):
    if isinstance(tensor.data, bytes):
        return tensor.data
    if tensor.dtype != "int4":
        return np.asarray(tensor.data, tensor.dtype).tobytes()
    nibbles = np.append(np.ravel(tensor.data), [0] * (np.size(tensor.data) % 2)).astype(np.int64) & 15
    return (nibbles[::2] | nibbles[1::2] << 4).astype(np.uint8).tobytes()


def _buffer(builder, data):
    builder.Prep(16, len(data))
    return _table(builder, "Buffer", Data=builder.CreateByteVector(data))


def _tensor(builder, tensor, buffer):
    fields = {"Shape": _numbers(builder, tensor.shape, "i4"), "Name": builder.CreateString(tensor.name)}
    if tensor.scale is not None:
        zero_points = tensor.zero_point if np.ndim(tensor.zero_point) else [tensor.zero_point] * np.size(tensor.scale)
        vectors = {"Scale": _numbers(builder, tensor.scale, "f4"), "ZeroPoint": _numbers(builder, zero_points, "i8")}
        fields["Quantization"] = _table(builder, "QuantizationParameters", **vectors, QuantizedDimension=tensor.axis)
    if tensor.sparse:
        fields["Sparsity"] = _table(builder, "SparsityParameters")
    code = getattr(tflite.TensorType, tensor.dtype.upper())
    return _table(builder, "Tensor", **fields, Type=code, Buffer=buffer, IsVariable=tensor.variable)


def _option(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    return _numbers(builder, value, "i4") if isinstance(value, list) else value


def _operator(builder, op, code, indices):
    fields = {"Inputs": indices(op.inputs), "Outputs": indices(op.outputs)}
    if op.intermediates:
        fields["Intermediates"] = indices(op.intermediates)
    if op.options:
        name = op.options_name or _OPTIONS.get(op.kind, op.kind.title().replace("_", "") + "Options")
        options = {key: _option(builder, value) for key, value in op.options.items()}
        fields["BuiltinOptions"] = _table(builder, name, **options)
        fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, name)
    return _table(builder, "Operator", **fields, OpcodeIndex=code)


def _code(builder, kind):
    code = getattr(tflite.BuiltinOperator, kind)
    return _table(builder, "OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=min(code, 127), Version=1)


def inputs_of(ops):
    """The tensors that are read, but that are no constants and that no operator writes."""
    written = {tensor for op in ops for tensor in op.outputs}
    read = dict.fromkeys(tensor for op in ops for tensor in op.inputs if tensor)
    return [tensor for tensor in read if tensor.data is None and tensor not in written and not tensor.variable]


def build(ops, inputs=None, outputs=None, data_at=None, initializer=()):
    """The file's bytes. By default its outputs are the last operator's. `initializer` is the operators of subgraph 1.

    With `data_at`, the constants lie after the flatbuffer, from that offset on, as in very large models.
    """
    kinds = list(dict.fromkeys(op.kind for op in (*ops, *initializer)))
    builder, tail = flatbuffers.Builder(), bytearray()
    buffers = [_table(builder, "Buffer")]

    def subgraph(ops, inputs, outputs):
        used = [*inputs, *(tensor for op in ops for tensor in (*op.inputs, *op.outputs, *op.intermediates)), *outputs]
        numbers = {tensor: number for number, tensor in enumerate(dict.fromkeys(filter(None, used)))}
        tensors = []

        def indices(listed):
            return _numbers(builder, [numbers[tensor] if tensor else -1 for tensor in listed], "i4")

        for tensor in numbers:
            tensors.append(_tensor(builder, tensor, 0 if tensor.data is None else len(buffers)))
            if tensor.data is not None and data_at:
                buffers.append(_table(builder, "Buffer", Offset=data_at + len(tail), Size=len(_bytes_of(tensor))))
                tail.extend(_bytes_of(tensor))
            elif tensor.data is not None:
                buffers.append(_buffer(builder, _bytes_of(tensor)))
        operators = _tables(builder, [_operator(builder, op, kinds.index(op.kind), indices) for op in ops])
        ends = {"Inputs": indices(inputs), "Outputs": indices(outputs)}
        return _table(builder, "SubGraph", Tensors=_tables(builder, tensors), Operators=operators, **ends)

    graphs = [
        subgraph(ops, inputs_of(ops) if inputs is None else inputs, ops[-1].outputs if outputs is None else outputs)
    ]
    if initializer:
        graphs.append(subgraph(initializer, [], []))
    codes = _tables(builder, [_code(builder, kind) for kind in kinds])
    vectors = {"OperatorCodes": codes, "Subgraphs": _tables(builder, graphs), "Buffers": _tables(builder, buffers)}
    builder.Finish(_table(builder, "Model", Version=3, **vectors), b"TFL3")
    content = bytes(builder.Output())
    assert not data_at or len(content) <= data_at
    return content.ljust(data_at or 0, b"\0") + bytes(tail)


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
