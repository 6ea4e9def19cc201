"""ONNX Runtime's rectifiers. All work on real values."""

from dataclasses import dataclass

import numpy as np

from .._base.values import Array
from .._runtimes.runtime import ORT, ORT_ARM64, ORT_X86
from .bound import BoundNode
from .float_math import multiply_add
from .ort_reals import on_reals
from .rectifiers import HardSwish, LeakyRelu, Prelu, Relu
from .registry import arithmetic, as_table
from .unary import Unary

_ON_EACH_CPU = dict.fromkeys([ORT_X86, ORT_ARM64], "float32")


@dataclass(frozen=True)
class Clip(Unary):
    low: float
    high: float


@dataclass(frozen=True)
class HardSigmoid(Unary):
    alpha: float
    beta: float


def _clamped(x: Array, low: float, high: float) -> Array:
    """Clamp, and keep the sign of a zero that equals a bound."""
    raised = np.where(x < np.float32(low), np.float32(low), x)
    return np.where(raised > np.float32(high), np.float32(high), raised)


@arithmetic(Relu, {ORT_X86: "float32"})
def float_relu(_node: BoundNode[Relu], x: Array) -> Array:
    return _clamped(x, 0, np.inf)


@arithmetic(Relu, {ORT_ARM64: "float32"})
def float_relu_with_no_negative_zero(_node: BoundNode[Relu], x: Array) -> Array:
    """The runtime keeps a -0 in the up to three values after its last vector. Here that too becomes +0."""
    return np.where(x <= 0, np.float32(0), x)


@arithmetic(Clip, {ORT: "float32"})
def float_clip(node: BoundNode[Clip], x: Array) -> Array:
    return _clamped(x, node.op.low, node.op.high)


@arithmetic(LeakyRelu, {ORT: "int8 uint8"}, as_table)
@arithmetic(LeakyRelu, {ORT: "float32"})
def leaky_relu_of_real_values(node: BoundNode[LeakyRelu], x: Array) -> Array:
    return on_reals(node, lambda real: np.where(real >= 0, real, real * np.float32(node.op.alpha)), x)


@arithmetic(Prelu, {ORT: "float32"})
def float_prelu(_node: BoundNode[Prelu], x: Array, alpha: Array) -> Array:
    return np.where(x >= 0, x, x * alpha)


@arithmetic(HardSigmoid, _ON_EACH_CPU)
def float_hard_sigmoid(node: BoundNode[HardSigmoid], x: Array) -> Array:
    return _clamped(multiply_add(node, node.op.alpha, x, node.op.beta), 0, 1)


@arithmetic(HardSwish, _ON_EACH_CPU)
def float_hard_swish(node: BoundNode[HardSwish], x: Array) -> Array:
    return np.asarray(x * _clamped(multiply_add(node, 1 / 6, x, 0.5), 0, 1))
