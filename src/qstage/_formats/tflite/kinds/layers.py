"""The layers."""

from typing import Any

from ...._base.errors import NotComputedError, ValidationError
from ...._operators import layers
from ...._operators.batch_matmul import BatchMatMul
from ...._operators.transpose_conv import TransposeConvolution
from ..operands import FileNode, Kind

_INT32_CODE = 2  # in the schema's TensorType


def _check_not_float(node: FileNode) -> None:
    if node.x.type_name.startswith("float"):
        kind = "float" if node.operands["weights"].type_name.startswith("float") else "hybrid"
        raise NotComputedError(f"its input is {node.x.type_name}; it must be quantized, and this is a {kind} layer")


def _convolution(node: FileNode) -> tuple[Any, ...]:
    _check_not_float(node)
    dilation = node.options.DilationHFactor(), node.options.DilationWFactor()
    sums_in_int32 = node.options.QuantizedBiasType() == _INT32_CODE
    return node.activation, (0, 1, 2, 3), sums_in_int32, node.stride, dilation, node.padding


def _depthwise(node: FileNode) -> tuple[Any, ...]:
    _check_not_float(node)
    if (shape := node.operands["weights"].shape)[:1] != (1,):
        raise ValidationError(f"its weights have shape {shape}; their first axis must be 1")
    dilation = node.options.DilationHFactor(), node.options.DilationWFactor()
    return node.activation, (3, 1, 2, 0), False, node.stride, dilation, node.padding, node.options.DepthMultiplier()


def _fully_connected(node: FileNode) -> tuple[Any, ...]:
    if node.options.WeightsFormat():
        raise NotComputedError("its weights are shuffled; they must be in the default format")
    _check_not_float(node)
    return node.activation, (0, 1), node.options.QuantizedBiasType() == _INT32_CODE, node.outputs[0].shape[:-1]


def _transpose_convolution(node: FileNode) -> tuple[Any, ...]:
    _check_not_float(node)
    sums_in_int32 = node.options.QuantizedBiasType() == _INT32_CODE
    return node.activation, (0, 1, 2, 3), sums_in_int32, node.stride, node.padding, node.integers("output_shape")


def _batch_matmul(node: FileNode) -> tuple[Any, ...]:
    _check_not_float(node)
    return None, (0, 1) if node.options.AdjY() else (1, 0), False, node.options.AdjX()


_LAYER = "x weights bias?"
KINDS = {
    "CONV_2D": Kind(layers.Convolution, _LAYER, "Conv2DOptions", _convolution),
    "DEPTHWISE_CONV_2D": Kind(layers.Convolution, _LAYER, "DepthwiseConv2DOptions", _depthwise),
    "FULLY_CONNECTED": Kind(layers.FullyConnected, _LAYER, "FullyConnectedOptions", _fully_connected),
    "TRANSPOSE_CONV": Kind(
        TransposeConvolution, "@output_shape weights x bias?", "TransposeConvOptions", _transpose_convolution
    ),
    "BATCH_MATMUL": Kind(BatchMatMul, "x weights", "BatchMatMulOptions", _batch_matmul),
}
