"""MLPerf Tiny's ResNet-8 and DS-CNN with seeded weights, as ONNX Runtime's quantizer writes them in the QDQ form."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization


class Net:
    """A float graph. Each method adds to it, and returns a tensor's name."""

    def __init__(self, *shape: int) -> None:
        self.shape, self.rng = shape, np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, kind: str, *inputs: str, **attributes: object) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def drawn(self, spread: float, *shape: int) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(self.rng.normal(0, spread, shape).astype(np.float32), name))
        return name

    def layer(self, kind: str, x: str, *shape: int, **attributes: object) -> str:
        weights = self.drawn(np.sqrt(2 / np.prod(shape[1:])), *shape)
        return self.node(kind, x, weights, self.drawn(0.1, shape[0]), **attributes)

    def conv(self, x: str, *shape: int, stride: int = 1, group: int = 1) -> str:
        pads = [(size - 1) // 2 for size in shape[2:]] + [size // 2 for size in shape[2:]]
        return self.layer("Conv", x, *shape, strides=[stride, stride], pads=pads, group=group)

    def relu(self, x: str) -> str:
        return self.node("Relu", x)

    def classify(self, x: str, classes: int) -> None:
        features = self.node("Flatten", self.node("GlobalAveragePool", x))
        self.node("Softmax", self.layer("Gemm", features, classes, 64, transB=1))


def resnet8() -> Net:
    net = Net(1, 3, 32, 32)
    x = net.relu(net.conv("x", 16, 3, 3, 3))
    for inputs, outputs, stride in (16, 16, 1), (16, 32, 2), (32, 64, 2):
        y = net.conv(net.relu(net.conv(x, outputs, inputs, 3, 3, stride=stride)), outputs, outputs, 3, 3)
        shortcut = x if stride == 1 else net.conv(x, outputs, inputs, 1, 1, stride=stride)
        x = net.relu(net.node("Add", y, shortcut))
    net.classify(x, 10)
    return net


def ds_cnn() -> Net:
    net = Net(1, 1, 49, 10)
    x = net.relu(net.conv("x", 64, 1, 10, 4, stride=2))
    for _ in range(4):
        x = net.relu(net.conv(net.relu(net.conv(x, 64, 1, 3, 3, group=64)), 64, 64, 1, 1))
    net.classify(x, 12)
    return net


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, net: Net) -> None:
        self._feeds = ({"x": x} for x in net.rng.normal(0, 1, (4, *net.shape)).astype(np.float32))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def write_quantized(net: Net, dtype: str, path: Path) -> None:
    """The activations have this type, and the weights are int8 with a scale for each channel."""
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, net.shape)
    y = helper.make_tensor_value_info(net.nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(net.nodes, "net", [x], [y], net.constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    activations = quantization.QuantType.QInt8 if dtype == "int8" else quantization.QuantType.QUInt8
    model = onnx.shape_inference.infer_shapes(model)
    quantization.quantize_static(model, path, _Samples(net), per_channel=True, activation_type=activations)
