"""The operators that do arithmetic between layers."""

from typing import Any

from ...._operators import (
    add,
    convert,
    default_sums,  # noqa: F401 (it registers arithmetics)
    extremes,
    mean,
    mul,
    pools,
    rectifiers,
    softmax,
    sub,
    unary,
)
from ...._operators.delegated_moves import MOST_AXES
from ..operands import FileNode, Kind
from ..tables import is_missing


def _pool(node: FileNode) -> tuple[Any, ...]:
    return node.activation, (node.options.FilterHeight(), node.options.FilterWidth()), node.stride, node.padding


def _mean(node: FileNode) -> tuple[Any, ...]:
    axes = node.integers("axes")
    plain = node.are_plain("axes") and len(node.operands["axes"].shape) <= 1 and len(axes) <= MOST_AXES
    return tuple(sorted(set(map(node.x.axis, axes)))), bool(node.options.KeepDims()), plain


def _activation(node: FileNode) -> tuple[Any, ...]:
    return (node.activation,)


def _no_activation(_node: FileNode) -> tuple[Any, ...]:
    return (None,)


def _sum(node: FileNode) -> tuple[Any, ...]:
    # The schema's default is true, but LiteRT takes false when there are no options at all.
    return node.activation, bool(node.options.PotScaleInt16()) and not is_missing(node.options)


KINDS = {
    "ADD": Kind(add.Add, "x y", "AddOptions", _sum),
    "SUB": Kind(sub.Sub, "x y", "SubOptions", _sum),
    "MAXIMUM": Kind(extremes.Maximum, "x y", None, _no_activation),
    "MINIMUM": Kind(extremes.Minimum, "x y", None, _no_activation),
    "MUL": Kind(mul.Mul, "x y", "MulOptions", _activation),
    "MEAN": Kind(mean.Mean, "x @axes", "ReducerOptions", _mean),
    "AVERAGE_POOL_2D": Kind(pools.AveragePool, "x", "Pool2DOptions", _pool),
    "MAX_POOL_2D": Kind(pools.MaxPool, "x", "Pool2DOptions", _pool),
    "SOFTMAX": Kind(softmax.Softmax, "x", "SoftmaxOptions", lambda node: (node.options.Beta(),)),
    "LOGISTIC": Kind(unary.Logistic),
    "TANH": Kind(unary.Tanh),
    "RELU": Kind(rectifiers.Relu),
    "RELU6": Kind(rectifiers.Relu6),
    "RELU_N1_TO_1": Kind(rectifiers.ReluN1To1),
    "LEAKY_RELU": Kind(rectifiers.LeakyRelu, "x", "LeakyReluOptions", lambda node: (node.options.Alpha(),)),
    "PRELU": Kind(rectifiers.Prelu, "x alpha", None, _no_activation),
    "HARD_SWISH": Kind(rectifiers.HardSwish),
    "QUANTIZE": Kind(convert.Quantize),
    "DEQUANTIZE": Kind(convert.Dequantize),
}
