"""The operators that do arithmetic between layers."""

from typing import Any

from ...._operators import add, convert, mean, mul, pools, softmax, unary
from ..operands import FileNode, Kind


def _pool(node: FileNode) -> tuple[Any, ...]:
    return node.activation, (node.options.FilterHeight(), node.options.FilterWidth()), node.stride, node.padding


def _mean(node: FileNode) -> tuple[Any, ...]:
    return tuple(sorted(set(map(node.x.axis, node.integers("axes"))))), bool(node.options.KeepDims())


def _activation(node: FileNode) -> tuple[Any, ...]:
    return (node.activation,)


KINDS = {
    "ADD": Kind(add.Add, "x y", "AddOptions", _activation),
    "MUL": Kind(mul.Mul, "x y", "MulOptions", _activation),
    "MEAN": Kind(mean.Mean, "x @axes", "ReducerOptions", _mean),
    "AVERAGE_POOL_2D": Kind(pools.AveragePool, "x", "Pool2DOptions", _pool),
    "MAX_POOL_2D": Kind(pools.MaxPool, "x", "Pool2DOptions", _pool),
    "SOFTMAX": Kind(softmax.Softmax, "x", "SoftmaxOptions", lambda node: (node.options.Beta(),)),
    "LOGISTIC": Kind(unary.Logistic),
    "TANH": Kind(unary.Tanh),
    "QUANTIZE": Kind(convert.Quantize),
    "DEQUANTIZE": Kind(convert.Dequantize),
}
