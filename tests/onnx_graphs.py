"""Small ONNX graphs for each step of lowering, each layer and each move. Each adds to a Maker, and gives the outputs.

Its decorator lists the kinds that remain after lowering. There, Q, DQ and a leading + for QLinear are short forms.
"""

from typing import NamedTuple

import numpy as np
from onnx_maker import Maker, Quantized
from support import DATA

RECORD = DATA / "onnx_graphs.json"
GRAPHS = {}


class Graph(NamedTuple):
    build: object
    kinds: list
    refusal: str | None  # a pattern
    dtypes: str
    opset: int
    live_kinds: list  # ONNX Runtime's, where it has other nodes than qstage


def in_full(kinds):
    long_forms = {"Q": "QuantizeLinear", "DQ": "DequantizeLinear"}
    return [long_forms.get(word, word.replace("+", "QLinear")) for word in kinds.split()]


def add(name, kinds, build, refusal=None, dtypes="uint8 int8", opset=17, live_kinds=None):
    GRAPHS[name] = Graph(build, in_full(kinds), refusal, dtypes, opset, in_full(live_kinds or kinds))


def graph(kinds, **options):
    return lambda build: add(build.__name__, kinds, build, **options)


def made(name, dtype, seed=0):
    """Give the file, and an array for each input by its name."""
    maker = Maker(dtype, seed, GRAPHS[name].opset)
    outputs = GRAPHS[name].build(maker)
    content = maker.content(*(outputs if isinstance(outputs, list) else [outputs]))
    return content, dict(zip((each.name for each in maker.inputs), maker.feeds(), strict=True))


def image(m, channels=4):
    return m.quantized_input(1, channels, 6, 5)


def conv(m, x, shape=(4, 4, 3, 3), weights=None, factor=1, **attributes):
    """Give the float output of a Conv between DQ nodes."""
    weights = weights or m.weights(*shape, axis=0)
    return m.node("Conv", m.dq(x), m.dq(weights), m.dq(m.bias(shape[0], x, weights, factor)), **attributes)


def convolved(m, x=None, shape=(4, 4, 1, 1)):
    return m.q(conv(m, x or image(m), shape))


# ---- Layers ----


def add_convolution(name, x_shape, shape, weight_options=None, dtypes="uint8 int8", **attributes):
    def operands(m):
        return m.quantized_input(*x_shape), m.weights(*shape, **({"axis": 0} | (weight_options or {})))

    def as_group(m):
        x, weights = operands(m)
        return m.q(conv(m, x, shape, weights, **attributes))

    def as_operator(m):
        return m.operator("QLinearConv", *operands(m), **attributes)

    add(f"conv_{name}", "+Conv", as_group, dtypes=dtypes)
    add(f"qlinearconv_{name}", "+Conv", as_operator, dtypes=dtypes)


IMAGE, UNSIGNED = (2, 6, 7, 8), {"dtype": "uint8", "zero_point": 117}
add_convolution("padded", IMAGE, (5, 6, 3, 2), pads=[1, 0, 2, 3], strides=[2, 1])
add_convolution("dilated", IMAGE, (5, 6, 3, 2), {"axis": None}, dilations=[2, 3], auto_pad="VALID")
add_convolution("same_lower", IMAGE, (5, 6, 2, 3), auto_pad="SAME_LOWER", strides=[1, 2])
add_convolution("same_upper", IMAGE, (5, 6, 2, 3), auto_pad="SAME_UPPER", strides=[1, 2])
add_convolution("grouped", IMAGE, (4, 3, 3, 3), group=2)
add_convolution("depthwise", (1, 16, 5, 6), (16, 1, 3, 3), group=16, pads=[1] * 4)
add_convolution("depth_multiplier", IMAGE, (12, 1, 3, 2), group=6)
add_convolution("1d", (2, 6, 11), (5, 6, 3), pads=[2, 1], strides=[2], dilations=[2])
add_convolution("1d_depthwise", (1, 6, 11), (6, 1, 4), group=6, auto_pad="SAME_LOWER")
add_convolution("unsigned", IMAGE, (5, 6, 3, 3), UNSIGNED, "uint8")
add_convolution("unsigned_per_tensor", IMAGE, (6, 1, 3, 3), UNSIGNED | {"axis": None}, "uint8", group=6)
add_convolution("asymmetric", IMAGE, (5, 6, 3, 3), {"zero_point": 9})


def gemm(m, has_bias=True, factor=1, **attributes):
    x = m.quantized_input(3, 20)
    weights = m.weights(7, 20, axis=0) if attributes.get("transB") else m.weights(20, 7, axis=1)
    bias = m.dq(m.bias(7, x, weights, factor)) if has_bias else None
    return m.node("Gemm", m.dq(x), m.dq(weights), bias, **attributes)


def matmul(m, x_shape, *shape, **options):
    return m.node("MatMul", m.dq(m.quantized_input(*x_shape)), m.dq(m.weights(*shape, **options)))


def of_two_inputs(m):
    return m.node("MatMul", m.dq(m.quantized_input(2, 1, 3, 9)), m.dq(m.quantized_input(4, 9, 5, scale=0.002)))


ZERO_POINTS = {"axis": 1, "zero_point": [3, -4, 0, 9, 1]}
add("gemm", "QGemm", lambda m: m.q(gemm(m)))
add("gemm_of_transposed_weights", "QGemm", lambda m: m.q(gemm(m, transB=1)))
add("gemm_with_alpha", "QGemm", lambda m: m.q(gemm(m, False, alpha=0.7)))
add("gemm_to_floats", "QGemm", lambda m: gemm(m, transB=1))
add("gemm_with_alpha_to_floats", "QGemm", lambda m: gemm(m, False, alpha=0.7))
add("gemm_of_columns", "QGemm", lambda m: m.group("Gemm", m.quantized_input(9, 3), m.weights(9, 5), transA=1))
add("matmul", "+MatMul", lambda m: m.q(matmul(m, (2, 3, 9), 9, 5, axis=1)))
add("matmul_of_a_vector", "+MatMul", lambda m: m.q(matmul(m, (9,), 9, 5)))
add("matmul_with_zero_points", "+MatMul", lambda m: m.q(matmul(m, (3, 9), 9, 5, **ZERO_POINTS)))
add("matmul_unsigned", "+MatMul", lambda m: m.q(matmul(m, (3, 9), 9, 5, axis=1, **UNSIGNED)), dtypes="uint8")
add("matmul_of_many_matrices", "+MatMul", lambda m: m.q(matmul(m, (2, 3, 9), 2, 9, 5)))
add("matmul_of_two_inputs", "+MatMul", lambda m: m.q(of_two_inputs(m)))
add("matmul_to_floats", "MatMulIntegerToFloat", lambda m: matmul(m, (2, 3, 9), 9, 5, **ZERO_POINTS))
add("matmul_of_two_inputs_to_floats", "MatMulIntegerToFloat", of_two_inputs)
add("matmul_of_an_image", "+Conv +MatMul", lambda m: m.group("MatMul", convolved(m), m.weights(5, 3)))
add("qlinearmatmul", "+MatMul", lambda m: m.operator("QLinearMatMul", m.quantized_input(3, 9), m.weights(9, 5)))


@graph("QGemm")
def qgemm_with_alpha_and_one_bias(m):
    return m.operator("QGemm", m.quantized_input(3, 9), m.weights(9, 5, axis=1), np.int32([700]), alpha=1.3)


# ---- Moves, before, between and after convolutions ----


def add_move(name, kind, *operands, channels, **attributes):
    """The move keeps four axes, and leaves that many channels."""

    def between_layers(m):
        x = convolved(m)
        return convolved(m, m.group(kind, x, *operands, like=x, **attributes), (3, channels, 1, 1))

    def on_floats(m):
        return m.node(kind, m.input(1, 4, 6, 5), *operands, **attributes)

    add(f"{name}_between_layers", f"+Conv {kind} +Conv", between_layers)
    add(f"{name}_of_floats", kind, on_floats, dtypes="uint8")


add_move("reshape", "Reshape", [0, 6, -1, 2], channels=6)
add_move("transpose", "Transpose", channels=5, perm=[0, 3, 1, 2])
add_move("slice", "Slice", [1, -1], [99, -99], [1, -1], [2, -2], channels=2)
add_move("slice_from_before_the_axis", "Slice", [-99], [-99], [2], [-1], channels=4)
add_move("gather", "Gather", [3, -4, 1], channels=3, axis=1)


def add_last_move(name, kind, *operands, opset=17, **attributes):
    def build(m):
        x = m.group("Conv", image(m), m.weights(4, 4, 1, 1))
        return m.group(kind, x, *operands, like=x, **attributes)

    add(name, f"+Conv {kind}", build, opset=opset)


add_last_move("flatten", "Flatten", axis=2)
add_last_move("squeeze", "Squeeze")
add_last_move("squeeze_by_attribute", "Squeeze", opset=12, axes=[0])
add_last_move("unsqueeze", "Unsqueeze", [-1, 1])
add_last_move("gather_one", "Gather", 2, axis=2)
add_last_move("transpose_to_channels_last", "Transpose", perm=[0, 2, 3, 1])


@graph("+Conv Split")
def split(m):
    x = convolved(m)
    return [m.q(part, like=x) for part in m.node("Split", m.dq(x), [1, 3], axis=1, outputs=2)]


@graph("Split", opset=18, dtypes="uint8")
def split_unevenly(m):
    return m.node("Split", m.input(2, 7), axis=-1, outputs=3, num_outputs=3)


@graph("+Conv +Add")
def add_a_constant_to_each_channel(m):
    return m.group("Add", convolved(m), m.weights(4, 1, 1, dtype=m.dtype))


# ---- Constants ----


@graph("+Conv")
def float_weights_with_their_own_pair(m):
    real, parameters = m.rng.normal(0, 0.1, (4, 4, 3, 3)).astype("f"), m.weights(4, 1, axis=0).parameters
    weights = Quantized(m.node("QuantizeLinear", real, *parameters, axis=0), *parameters, 0)
    return m.q(conv(m, image(m), weights=weights))


@graph("Q +Conv")
def copies_and_casts(m):
    x = m.q(m.node("Identity", m.input(1, 4, 6, 5)))
    cast = x._replace(name=m.node("Cast", x.name, to=2 if m.dtype == "uint8" else 3))
    return m.node("Identity", convolved(m, cast).name)


@graph("Q DQ", dtypes="uint8")
def no_zero_points(m):
    scale = m.node("Constant", value_float=0.03)
    return m.node("DequantizeLinear", m.node("QuantizeLinear", m.input(3, 5), scale), scale)


@graph("+Conv Reshape")
def reshape_by_its_own_shape(m):
    x = convolved(m)
    real = m.dq(x)
    channels = m.node("Div", m.node("Gather", m.node("Shape", real), 1), 2)
    shape = m.node("Concat", [1], m.node("Unsqueeze", channels, [0]), [-1], axis=0)
    return m.q(m.node("Reshape", real, shape), like=x)


@graph("+MatMul")
def transposed_weights(m):
    return m.group("MatMul", m.quantized_input(3, 9), m.node("Transpose", m.dq(m.weights(5, 9))))


@graph("+MatMul")
def transposed_weights_with_their_scales(m):
    return m.group("MatMul", m.quantized_input(3, 9), m.node("Transpose", m.dq(m.weights(5, 9, axis=0)), perm=[1, 0]))


# ---- The other steps ----


@graph("Q DQ")
def three_equal_pairs(m):
    x = m.q(m.input(3, 5))
    return m.dq(m.q(m.dq(m.q(m.dq(x), like=x)), like=x))


def matmul_and_add(m, *shape, order=1):
    x, weights = m.quantized_input(*shape, 9), m.weights(9, 5, axis=1)
    return m.group("Add", *[m.node("MatMul", m.dq(x), m.dq(weights)), m.bias(5, x, weights)][::order])


add("matmul_and_add", "QGemm", lambda m: matmul_and_add(m, 3))
add("add_and_matmul", "QGemm", lambda m: matmul_and_add(m, 3, order=-1))
add("matmul_and_add_of_three_axes", "QGemm", lambda m: matmul_and_add(m, 2, 3), live_kinds="Reshape QGemm Reshape")
add("matmul_and_add_of_floats", "QGemm", lambda m: m.group("Add", matmul(m, (30, 9), 9, 3), [0.3, -0.7, 0.1]))


def two_quantizers(m, zero_points):
    total = m.node("Add", m.dq(image(m)), m.dq(image(m)))
    first, second = (m.q(total, like=Quantized("", m.constant(0.05), name)) for name in zero_points)
    return [m.node("Relu", m.dq(first)), m.node("Sigmoid", m.dq(second))]


add("quantizers_with_one_zero_point", "+Add DQ Relu DQ Sigmoid", lambda m: two_quantizers(m, m.parameters()[1:] * 2))
add("quantizers_with_no_zero_point", "+Add DQ Relu DQ Sigmoid", lambda m: two_quantizers(m, ["", ""]), dtypes="uint8")
add(
    "quantizers_with_equal_zero_points",
    "DQ DQ Add Q Q DQ Relu DQ Sigmoid",
    lambda m: two_quantizers(m, [m.parameters()[1], m.parameters()[1]]),
)


def two_moves(m, real):
    return m.node("Reshape", m.node("MaxPool", real, kernel_shape=[2, 2]), [4, -1])


add("dequantizer_before_moves", "MaxPool Reshape DQ", lambda m: two_moves(m, m.dq(image(m))))
add("quantizer_behind_moves", "+Conv MaxPool Reshape", lambda m: m.q(two_moves(m, conv(m, image(m)))))
add("unequal_around_moves", "MaxPool DQ Reshape Q", lambda m: m.q(two_moves(m, m.dq(image(m))), scale=0.07))
add("flatten_is_no_move", "DQ Flatten", lambda m: m.node("Flatten", m.dq(image(m))))


@graph("DQ MaxPool Q", opset=11)
def max_pool_of_an_old_opset(m):
    x = image(m)
    return m.group("MaxPool", x, like=x, kernel_shape=[2, 2])


def with_float_bias(m, kind, x, weights):
    real = m.node(kind, m.dq(x), m.dq(weights), m.rng.normal(0, 1, 4).astype("f"))
    return m.q(m.node("Relu", real), zero_point=np.iinfo(m.dtype).min)


def clipped(m, real, high):
    return m.q(m.node("Clip", real, 0.0, high), scale=6 / 255, zero_point=np.iinfo(m.dtype).min)


add("conv_with_float_bias", "+Conv", lambda m: with_float_bias(m, "Conv", image(m), m.weights(4, 4, 3, 3, axis=0)))
add("gemm_with_float_bias", "QGemm", lambda m: with_float_bias(m, "Gemm", m.quantized_input(3, 9), m.weights(9, 4)))
add("clip_to_the_type", "+Conv", lambda m: clipped(m, conv(m, image(m)), 6.0))
add("relu_and_clip", "+Conv", lambda m: clipped(m, m.node("Relu", conv(m, image(m))), 6.0))
add("relu_between_pairs", "DQ Relu Q", lambda m: m.group("Relu", image(m)))
add("add_of_a_float", "DQ Add Q", lambda m: m.group("Add", image(m), 0.3))
add("bias_with_nearly_its_scale", "+Conv", lambda m: m.q(conv(m, image(m), factor=1.005)))


@graph("+Sigmoid +LeakyRelu +Mul +Concat +AveragePool +GlobalAveragePool +Softmax")
def all_other_groups(m):
    x = image(m)
    product = m.group("Mul", m.group("Sigmoid", x, scale=1 / 100), m.group("LeakyRelu", x))
    pooled = m.group("AveragePool", m.group("Concat", x, product, axis=1), kernel_shape=[2, 2])
    return m.group("Softmax", m.group("GlobalAveragePool", pooled), axis=1, scale=1 / 256)


# ---- What is refused ----


def add_float_conv(name, kinds, reason, build, **options):
    add(name, kinds, build, f"Conv at 1: {reason}.*sums in float", **options)


def also_an_output(m):
    real = conv(m, image(m))
    return [real, m.q(real)]


NO_Q, MIXED = "its output does not go straight", "its input is int8 and its"
add_float_conv("conv_to_floats", "DQ Conv", NO_Q, lambda m: conv(m, image(m)))
add_float_conv("conv_with_two_readers", "DQ Conv Q", NO_Q, also_an_output)
add_float_conv("relu_that_clamps", "DQ Conv Relu Q", NO_Q, lambda m: m.q(m.node("Relu", conv(m, image(m)))))
add_float_conv("clip_that_clamps", "DQ Conv Clip Q", NO_Q, lambda m: clipped(m, conv(m, image(m)), 5.0))
add_float_conv("bias_scale", "DQ Conv Q", "the scale of its bias", lambda m: m.q(conv(m, image(m), factor=1.1)))
add_float_conv("mixed_types", "DQ Conv Q", MIXED, lambda m: m.q(conv(m, image(m)), dtype="uint8"), dtypes="int8")


@graph("DQ Conv Q", refusal=f"{MIXED} weights are uint8", dtypes="int8")
def unsigned_weights_on_signed_input(m):
    return m.group("Conv", image(m), m.weights(4, 4, 1, 1, dtype="uint8"))


@graph("DQ Conv Q", refusal="DequantizeLinear at 0: .* is int16; quantize the model to int8", dtypes="int16", opset=21)
def wide_activations(m):
    return m.group("Conv", image(m), m.weights(4, 4, 1, 1))


@graph("+Conv", refusal="scales on axis 1, and ONNX Runtime takes them for axis 0")
def scales_on_the_inputs(m):
    return m.group("Conv", image(m), m.weights(4, 4, 1, 1, axis=1))


@graph("+Conv", refusal="QLinearConv at 0: it is 3-d")
def conv_3d(m):
    return m.group("Conv", m.quantized_input(1, 2, 3, 3, 3), m.weights(4, 2, 1, 2, 2))


@graph("DQ ConvTranspose Q +Conv", refusal="ConvTranspose at 1: ONNX Runtime sums it in float")
def layer_after_a_transposed_convolution(m):
    return convolved(m, m.group("ConvTranspose", image(m), m.weights(4, 2, 3, 2), strides=[2, 2]), (3, 2, 1, 1))


@graph("DQ ReduceMean Q +MatMul", refusal="ReduceMean at 1: .* use GlobalAveragePool")
def layer_after_a_mean(m):
    return m.group("MatMul", m.group("ReduceMean", image(m), axes=[2, 3], keepdims=0), m.weights(4, 3))


@graph("DQ BatchNormalization Q +Conv", refusal="BatchNormalization at 1: its bits differ .* fold it")
def layer_after_a_normalization(m):
    return convolved(m, m.group("BatchNormalization", image(m), *np.ones((4, 4), "f")))


add("gemm_with_another_bias_scale", "QGemm", lambda m: m.q(gemm(m, factor=2)), "ignores the scale .* of its bias")
add("gemm_with_beta", "DQ Gemm Q", lambda m: m.q(gemm(m, beta=0.5)), "alpha or beta other than 1")
add("gemm_before_a_relu", "DQ Gemm Relu Q", lambda m: m.q(m.node("Relu", gemm(m))), NO_Q)
add("matmul_before_a_relu", "DQ MatMul Relu Q", lambda m: m.q(m.node("Relu", matmul(m, (3, 9), 9, 5))), NO_Q)
add("matmul_and_add_to_floats", "DQ Gemm", lambda m: m.node("Add", matmul(m, (3, 9), 9, 2), [0.3, 0.1]), "its bias")
add(
    "matmul_and_add_of_a_symbolic_batch",
    "QGemm",
    lambda m: matmul_and_add(m, "n", 3),
    "joins or not .* fixed size",
    live_kinds="MatMulIntegerToFloat Add Q",
)
add(
    "float_weights",
    "DQ Conv Q",
    lambda m: m.group("Conv", image(m), np.ones((4, 4, 1, 1), "f")),
    "ONNX Runtime quantizes itself",
    live_kinds="+Conv",
)
add(
    "unequal_pairs",
    "Q DQ Q DQ",
    lambda m: m.dq(m.q(m.dq(m.q(m.input(3))), scale=0.02)),
    "QuantizeLinear at 2: it quantizes a tensor again",
    live_kinds="Q DQ",
)
add(
    "same_with_a_long_stride",
    "+Conv",
    lambda m: m.group("Conv", image(m), m.weights(4, 4, 1, 1), strides=[3, 3], auto_pad="SAME_UPPER"),
    "give it explicit pads",
)
add(
    "unequal_around_transposes",
    "Q Transpose DQ Transpose Q DQ",
    lambda m: m.dq(m.group("Transpose", m.node("Transpose", m.dq(m.q(m.input(2, 3))), perm=[1, 0]), perm=[1, 0])),
    "Transpose at 3: .* give both the same",
    live_kinds="Q DQ",
)
add("float_tail", "+Conv DQ Softmax", lambda m: m.node("Softmax", m.dq(convolved(m))), "Softmax at 2: .*until=2")

CASES = [(name, dtype) for name, each in GRAPHS.items() for dtype in each.dtypes.split()]
COMPUTED = [(name, dtype) for name, dtype in CASES if not GRAPHS[name].refusal]

REAL_MODELS = ["more/kws_qdq", "more/kws_qoperator", "more/kws_tf2onnx", "more/mobilenet_v2_qdq"]


def real_feeds(model, seed=0):
    [x], rng = model.inputs, np.random.RandomState(seed)
    values = rng.normal(0, 1, x.shape) if x.dtype.kind == "f" else rng.randint(0, 256, x.shape)
    return {x.name: values.astype(x.dtype)}
