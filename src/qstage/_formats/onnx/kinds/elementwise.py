"""The operators that work value by value, on bytes or on floats."""

from collections.abc import Callable
from itertools import zip_longest

import numpy as np

from ...._base.errors import ValidationError
from ...._graph.node import Operation
from ...._operators import ort_sums  # noqa: F401, it registers its arithmetics
from ...._operators.add import Add
from ...._operators.convert import Dequantize, Quantize
from ...._operators.mul import Mul
from ...._operators.ort_rectifiers import Clip, HardSigmoid
from ...._operators.rectifiers import HardSwish, LeakyRelu, Prelu, Relu
from ...._operators.sub import Sub
from ...._operators.unary import Logistic, Tanh
from ..operands import FileNode, Kind

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def one_number(node: FileNode, name: str, default: float) -> float:
    array = node.array(name)
    if array is not None and (array.size != 1 or array.dtype.kind not in "iuf"):
        raise ValidationError(f"its `{name}` must be one number")
    return default if array is None else array.item()


def _add(node: FileNode) -> Add:
    """The runtime swaps the inputs if the first has length 1 on the last axis on which either is longer."""
    shapes = (tensor.in_file_order.shape[::-1] for tensor in node.operands.values())
    lengths = (first for first, second in zip_longest(*shapes, fillvalue=1) if max(first, second) > 1)
    return Add(None, swaps=next(lengths, 1) == 1)


def _on_floats(operation: Callable[[FileNode], Operation], operands: str = "x") -> Kind:
    """On bytes such a node would work on the stored values, which its namesake with scales does not."""

    def read(node: FileNode) -> Operation:
        for tensor in node.operands.values():
            if tensor.type_name != "float32":
                node.refuse(f"its tensor {tensor.index} is {tensor.type_name}; it must be float32")
        return operation(node)

    return Kind(read, operands)


def _clip(node: FileNode) -> Clip:
    return Clip(one_number(node, "min", -_LARGEST_FLOAT), one_number(node, "max", _LARGEST_FLOAT))


def _leaky_relu(node: FileNode) -> LeakyRelu:
    return LeakyRelu(node.real("alpha", 0.01))


KINDS = {
    "QuantizeLinear": Kind(lambda _: Quantize(), "x ="),
    "DequantizeLinear": Kind(lambda _: Dequantize(), "x#"),
    "QLinearAdd": Kind(_add, "x# other# ="),
    "QLinearMul": Kind(lambda _: Mul(None), "x# other# ="),
    "QLinearLeakyRelu": Kind(_leaky_relu, "x# ="),
    "QLinearSigmoid": Kind(lambda _: Logistic(), "x# ="),
    "Add": _on_floats(lambda _: Add(None), "x other"),
    "Sub": _on_floats(lambda _: Sub(None), "x other"),
    "Mul": _on_floats(lambda _: Mul(None), "x other"),
    "PRelu": _on_floats(lambda _: Prelu(None), "x slope"),
    "Relu": _on_floats(lambda _: Relu()),
    "Clip": _on_floats(_clip, "x @min? @max?"),
    "LeakyRelu": _on_floats(_leaky_relu),
    "Sigmoid": _on_floats(lambda _: Logistic()),
    "Tanh": _on_floats(lambda _: Tanh()),
    "HardSigmoid": _on_floats(lambda node: HardSigmoid(node.real("alpha", 0.2), node.real("beta", 0.5))),
    "HardSwish": _on_floats(lambda _: HardSwish()),
}
