"""Builds small quantized ONNX graphs, in the QDQ form or the QOperator form."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

STANDARD = {"QuantizeLinear", "QLinearConv", "QLinearMatMul"}  # the other kinds that start with Q are Microsoft's


class Quantized(NamedTuple):
    """The names of integers, of their scale and of their zero point. As an input of a node it stands for all three."""

    name: str
    scale: str
    zero_point: str
    axis: int = 1

    @property
    def parameters(self):
        return self.scale, self.zero_point


class Maker:
    """Each method adds to the graph, and returns a tensor's name or a Quantized. `dtype` is that of the activations."""

    def __init__(self, dtype="uint8", seed=0, opset=17):
        self.dtype, self.rng, self.opset = dtype, np.random.RandomState(seed), opset
        self.nodes, self.constants, self.inputs = [], [], []

    def constant(self, value, dtype=None):
        """Python's floats become float32, and its integers int64."""
        array = np.asarray(value, dtype)
        if dtype is None and not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def parameters(self, scale=0.05, zero_point=None, dtype=None):
        """Give a scale and a zero point, by default one near the middle of the type."""
        dtype = dtype or self.dtype
        if zero_point is None:
            zero_point = np.full(np.shape(scale), 125 if dtype == "uint8" else -3)
        return self.constant(scale, np.float32), self.constant(zero_point, dtype)

    def input(self, *shape, dtype="float32"):
        """An axis that is given as text is symbolic."""
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(f"x{len(self.inputs)}", code, shape))
        return self.inputs[-1].name

    def quantized_input(self, *shape, **parameters):
        return Quantized(self.input(*shape, dtype=parameters.get("dtype", self.dtype)), *self.parameters(**parameters))

    def node(self, kind, *inputs, outputs=1, **attributes):
        """An input is a name, a Quantized, None for one that is left out, or the value of a constant."""
        names = []
        for each in inputs:
            is_name = isinstance(each, str | None)
            names += each[:3] if isinstance(each, Quantized) else [each or "" if is_name else self.constant(each)]
        results = [f"{kind.lower()}{len(self.nodes)}_{place}" for place in range(outputs)]
        domain = "com.microsoft" if kind.startswith("Q") and kind not in STANDARD else ""
        self.nodes.append(helper.make_node(kind, names, results, f"n{len(self.nodes)}", domain=domain, **attributes))
        return results[0] if outputs == 1 else results

    def q(self, real, like=None, **parameters):
        """Quantize with new parameters, or with those of the Quantized `like`."""
        pair = like.parameters if like else self.parameters(**parameters)
        return Quantized(self.node("QuantizeLinear", real, *pair), *pair)

    def dq(self, x):
        return self.node("DequantizeLinear", x, **({} if x.axis == 1 else {"axis": x.axis}))

    def scale_of(self, x):
        return numpy_helper.to_array(self.constants[int(x.scale[1:])])

    def weights(self, *shape, dtype="int8", axis=None, zero_point=None):
        """Draw weights, with a scale for each index of `axis` if that is given."""
        scale = self.rng.uniform(0.002, 0.004, () if axis is None else shape[axis])
        zero_point = np.broadcast_to(128 * (dtype == "uint8") if zero_point is None else zero_point, scale.shape)
        values = self.rng.randint(0, 256, shape).astype(np.uint8).view(dtype)
        return Quantized(self.constant(values), *self.parameters(scale, zero_point, dtype), 1 if axis is None else axis)

    def bias(self, size, x, weights, factor=1):
        scale = self.scale_of(x) * self.scale_of(weights) * factor
        values = self.constant(self.rng.randint(-5000, 5000, size), np.int32)
        return Quantized(values, *self.parameters(scale, np.zeros(scale.shape), "int32"), 0)

    def group(self, kind, *inputs, like=None, scale=0.11, **attributes):
        """Add a float node with a DQ before each Quantized, and a Q behind it."""
        reals = [self.dq(each) if isinstance(each, Quantized) else each for each in inputs]
        return self.q(self.node(kind, *reals, **attributes), like, scale=scale)

    def operator(self, kind, *inputs, scale=0.11, after=(), **attributes):
        """Add an integer node. Its output's scale and zero point come between `inputs` and `after`."""
        pair = self.parameters(scale)
        return Quantized(self.node(kind, *inputs, *pair, *after, **attributes), *pair)

    def content(self, *outputs):
        described = [helper.make_empty_tensor_value_info(getattr(each, "name", each)) for each in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, described, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def feeds(self, batch=1):
        """Draw an array for each input."""
        arrays = []
        for tensor in (each.type.tensor_type for each in self.inputs):
            shape, dtype = [axis.dim_value or batch for axis in tensor.shape.dim], tensor.elem_type
            values = self.rng.normal(0, 3, shape) if dtype == TensorProto.FLOAT else self.rng.randint(0, 256, shape)
            arrays.append(np.asarray(values).astype(helper.tensor_dtype_to_np_dtype(dtype)))
        return arrays


def small_network(dtype="int8"):
    """A QDQ classifier of a 12 x 10 RGB image, with a skip connection, and floats at both ends."""
    m = Maker(dtype)

    def layer(kind, x, shape, scale, **attributes):
        weights = m.weights(*shape, axis=0)
        return m.group(kind, x, weights, m.bias(shape[0], x, weights), scale=scale, **attributes)

    x = layer("Conv", m.q(m.input("batch", 3, 12, 10), scale=0.06), (20, 3, 3, 3), 0.1, pads=[1] * 4, strides=[2, 2])
    y = layer("Conv", layer("Conv", x, (20, 1, 3, 3), 0.06, pads=[1] * 4, group=20), (20, 20, 1, 1), 0.07)
    x = m.group("MaxPool", total := m.group("Add", x, y, scale=0.13), like=total, kernel_shape=[2, 2])
    x = layer("Gemm", m.group("Flatten", x, like=x), (10, 400), 0.7, transB=1)
    return m.content(m.dq(x))
