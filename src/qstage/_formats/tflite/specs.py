"""Describes common operators for the writer, so that its callers need none of the schema's names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._layers.geometry import Pair
from .operands import ACTIVATIONS
from .write import OperatorSpec, TensorSpec

CONVOLUTION, DEPTHWISE, FULLY_CONNECTED = "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"
AVERAGE_POOL, MAX_POOL = "AVERAGE_POOL_2D", "MAX_POOL_2D"
ADD, MUL, SOFTMAX = "ADD", "MUL", "SOFTMAX"
_PADDINGS = "same", "valid"


class Sliding(NamedTuple):
    """How the window of a convolution or a pool moves."""

    kernel: Pair = (1, 1)
    dilation: Pair = (1, 1)
    stride: Pair = (1, 1)
    padding: str = "valid"


def _fused(activation: str | None) -> dict[str, Any]:
    return {"FusedActivationFunction": ACTIVATIONS.index(activation)}


def _moving(window: Sliding) -> dict[str, Any]:
    return {"Padding": _PADDINGS.index(window.padding), "StrideH": window.stride[0], "StrideW": window.stride[1]}


def layer(
    kind: str,
    x: TensorSpec,
    weights: TensorSpec,
    bias: TensorSpec,
    y: TensorSpec,
    window: Sliding,
    activation: str | None,
) -> OperatorSpec:
    """Describe a layer. Whatever its kind, `weights` has the axes (outputs, rows, columns, inputs of one group)."""
    options, data, axis = _fused(activation), weights.data, 0
    if kind == FULLY_CONNECTED:
        data = data.reshape(len(data), -1)
    else:
        options |= _moving(window) | {"DilationHFactor": window.dilation[0], "DilationWFactor": window.dilation[1]}
    if kind == DEPTHWISE:
        data, axis = data.transpose(3, 1, 2, 0), 3
        options["DepthMultiplier"] = y.shape[-1] // x.shape[-1]
    stored = TensorSpec(data.shape, weights.dtype, weights.scale, weights.zero_point, data, axis, weights.name)
    return OperatorSpec(kind, [x, stored, bias], y, options)


def pool(kind: str, x: TensorSpec, y: TensorSpec, window: Sliding, activation: str | None) -> OperatorSpec:
    size = {"FilterHeight": window.kernel[0], "FilterWidth": window.kernel[1]}
    return OperatorSpec(kind, [x], y, size | _moving(window) | _fused(activation))


def elementwise(kind: str, inputs: Sequence[TensorSpec], y: TensorSpec, activation: str | None) -> OperatorSpec:
    return OperatorSpec(kind, inputs, y, _fused(activation))


def softmax(x: TensorSpec, y: TensorSpec, beta: float) -> OperatorSpec:
    return OperatorSpec(SOFTMAX, [x], y, {"Beta": beta})
