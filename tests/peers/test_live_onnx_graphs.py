"""Lowering, layers and whole networks against ONNX Runtime. As a script, it records them for `make test`."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from model_cases import as_list, digest
from onnx import numpy_helper
from onnx_graphs import CASES, COMPUTED, GRAPHS, REAL_MODELS, RECORD, made, real_feeds
from onnx_maker import Maker, Quantized
from onnxruntime import quantization
from support import real_model, same
from whole_models import ONNX_RUNNERS, X86

import qstage

pytestmark = pytest.mark.peers
LIKE = "onnxruntime" if X86 else "onnxruntime-arm64"
LEVELS = onnxruntime.GraphOptimizationLevel
GRAPH_COUNT = 100
# Where each product has its input's zero point, its weights, and their zero point.
PRODUCTS = dict.fromkeys(["QLinearConv", "QLinearMatMul", "QGemm"], (2, 3, 5)) | {"MatMulIntegerToFloat": (4, 1, 5)}


def session(content, level, saved=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, saved
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.qdqisint8allowed", "1")
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def optimized(content):
    with tempfile.TemporaryDirectory() as folder:
        session(content, LEVELS.ORT_ENABLE_EXTENDED, path := f"{folder}/model.onnx")
        return onnx.load(path)


def live_outputs(content, feeds):
    """Run the optimized graph. Where uint8 meets int8 weights, those are raised by 128, so that no sum saturates."""
    model = optimized(content)
    constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    for node in (node for node in model.graph.node if node.op_type in PRODUCTS):
        zero_point, *places = PRODUCTS[node.op_type]
        if [constants[node.input[place]].dtype for place in (zero_point, places[1])] == [np.uint8, np.int8]:
            for place in places:
                raised = np.asarray(constants[node.input[place]].view(np.uint8) ^ np.uint8(128))
                node.input[place] = f"{node.output[0]}/unsigned{place}"
                model.graph.initializer.append(numpy_helper.from_array(raised, node.input[place]))
    return session(model.SerializeToString(), LEVELS.ORT_DISABLE_ALL).run(None, feeds)


def live_kinds(content):
    """Count the optimized nodes. A DQ of constants is no operator, and FusedConv is a Conv and its activation."""
    graph = optimized(content).graph
    constants, kinds = {each.name for each in graph.initializer}, Counter()
    for node in (node for node in graph.node if not constants.issuperset(node.input)):
        activations = [each.s.decode() for each in node.attribute if each.name == "activation"]
        kinds.update([node.op_type.removeprefix("Fused"), *activations])
    return kinds


def check_outputs(model, content, feeds):
    for actual, expected in zip(as_list(model(*feeds.values())), live_outputs(content, feeds), strict=True):
        same(actual, expected)


def check_kinds(model, content):
    assert Counter(each.kind for each in model.operators) == live_kinds(content)


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_small_graph(name, dtype, rng):
    content, feeds = made(name, dtype, rng.integers(2**32))
    model = qstage.Model(content, like=LIKE)
    if not GRAPHS[name].refusal:
        check_outputs(model, content, feeds)
    assert [each.kind for each in model.operators] == GRAPHS[name].kinds
    assert live_kinds(content) == Counter(GRAPHS[name].live_kinds)


@pytest.mark.parametrize(("name", "dtype"), COMPUTED)
def test_small_graph_on_arm(name, dtype, rng):
    content, feeds = made(name, dtype, rng.integers(2**32))
    outputs = as_list(qstage.Model(content, like="onnxruntime-arm64")(*feeds.values()))
    for actual, expected in zip(outputs, ONNX_RUNNERS["onnxruntime-arm64"](content, feeds), strict=True):
        same(actual, expected)


def random_graph(m):
    """Chain some operators, most of them with a Q and a DQ behind."""
    choices = [Quantized("", *m.parameters(0.05)), Quantized("", *m.parameters(0.07, np.iinfo(m.dtype).min))]

    def pair(real):
        return m.dq(m.q(real, like=choices[m.rng.randint(2)]))

    tensors = [pair(m.input(1, 4, 4, 4))]
    steps = [
        lambda x: m.node("Conv", x, m.dq(m.weights(4, 4, 1, 1))),
        lambda x: m.node("MatMul", x, m.dq(m.weights(4, 4))),
        lambda x: m.node(m.rng.choice(["Relu", "Sigmoid"]), x),
        lambda x: m.node("Clip", x, 0.0, 20.0),
        lambda x: m.node("Transpose", x, perm=[0, *(1 + m.rng.permutation(3)).tolist()]),
        lambda x: m.node("Reshape", m.node("Reshape", x, [1, 64]), [1, 4, 4, 4]),
        lambda x: m.node("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4),
        lambda x: m.node("Slice", x, [-1], [-9], [m.rng.randint(1, 4)], [-1]),
        lambda x: m.node(m.rng.choice(["Add", "Mul"]), x, tensors[m.rng.randint(len(tensors))]),
    ]
    for _ in range(m.rng.randint(1, 6)):
        result = steps[m.rng.randint(len(steps))](tensors[-1])
        tensors.append(pair(result) if m.rng.rand() < 0.7 else result)
    return m.content(tensors[-1])


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_a_random_graph_is_right_or_refused(dtype):
    computed = 0
    for maker in (Maker(dtype, seed) for seed in range(GRAPH_COUNT)):
        content = random_graph(maker)
        model = qstage.Model(content, like=LIKE)
        if not model._compiled.refusal:
            check_outputs(model, content, {"x0": maker.feeds()[0]})
            computed += 1
    assert computed > GRAPH_COUNT // 2


@pytest.mark.parametrize("name", REAL_MODELS)
def test_real_model(name, rng):
    content = real_model(name, ".onnx").read_bytes()
    model = qstage.Model(content, like=LIKE)
    check_kinds(model, content)
    check_outputs(model, content, real_feeds(model, rng.integers(2**32)))


def float_network(m):
    """Has a block of each of ResNet, DS-CNN and MobileNetV2, and both ways to end."""

    def drawn(*shape):
        return m.rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape).astype("f")

    def conv(x, outputs, inputs, side, **attributes):
        return m.node(
            "Conv", x, drawn(outputs, inputs, side, side), drawn(outputs) / 9, pads=[side // 2] * 4, **attributes
        )

    x = m.node("Relu", conv(m.input(1, 3, 12, 12), 16, 3, 3, strides=[2, 2]))
    x = m.node("Relu", m.node("Add", conv(m.node("Relu", conv(x, 16, 16, 3)), 16, 16, 3), x))
    wide = m.node("Clip", conv(m.node("Clip", conv(x, 32, 16, 1), 0.0, 6.0), 32, 1, 3, group=32), 0.0, 6.0)
    x = m.node("Add", x, conv(wide, 16, 32, 1))
    first = m.node("Gemm", m.node("Flatten", m.node("GlobalAveragePool", x)), drawn(10, 16), drawn(10), transB=1)
    pooled = m.node("Reshape", m.node("AveragePool", x, kernel_shape=[6, 3], strides=[6, 3]), [1, 32])
    return m.content(first, m.node("Softmax", m.node("Add", m.node("MatMul", pooled, drawn(32, 12)), drawn(12))))


class Samples(quantization.CalibrationDataReader):
    def __init__(self, maker):
        self.remaining = ({"x0": maker.feeds()[0]} for _ in range(4))

    def get_next(self):
        return next(self.remaining, None)


@pytest.mark.parametrize("types", ["QUInt8 QInt8", "QInt8 QInt8", "QUInt8 QUInt8"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_network_from_the_quantizer(form, types, rng, tmp_path):
    maker, path = Maker(seed=rng.integers(2**32)), Path(tmp_path, "model.onnx")
    network = onnx.shape_inference.infer_shapes(onnx.load_from_string(float_network(maker)))
    activations, weights = (quantization.QuantType[name] for name in types.split())
    options = {"per_channel": "QInt8" in types, "activation_type": activations, "weight_type": weights}
    quantization.quantize_static(network, path, Samples(maker), quantization.QuantFormat[form], **options)
    model = qstage.load(path, like=LIKE)
    check_kinds(model, path.read_bytes())
    check_outputs(model, path.read_bytes(), {"x0": maker.feeds()[0]})


if __name__ == "__main__":
    assert X86, "the record is of like=onnxruntime"
    digests = {f"{name} {dtype}": digest(live_outputs(*made(name, dtype))) for name, dtype in COMPUTED}
    for name in REAL_MODELS:
        path = real_model(name, ".onnx")
        digests[name] = digest(live_outputs(path.read_bytes(), real_feeds(qstage.load(path))))
    RECORD.write_text(json.dumps(digests, indent=0) + "\n", "utf-8")
