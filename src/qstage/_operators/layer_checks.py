"""What a layer's tensors must be, for any runtime and for the one that is named."""

from typing import Any

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.file_format import Format
from .._base.values import Array
from .._graph.tensor import Shape, Tensor
from .._runtimes.runtime import Quirk
from .bound import BoundNode

_SMALLEST_NORMAL = np.finfo(np.float32).tiny
_WEIGHT_TYPES: dict[Format, dict[str, tuple[str, ...]]] = {
    Format.TFLITE: {"uint8": ("uint8",), "int8": ("int8", "int4"), "int16": ("int8", "int4")},
    Format.ONNX: {"uint8": ("int8", "uint8"), "int8": ("int8",)},
}


def bias_of(node: BoundNode[Any]) -> Tensor | None:
    return node.inputs[2] if len(node.inputs) > 2 else None


def check_types(node: BoundNode[Any]) -> None:
    x, w, *_ = node.inputs
    weight_types, bias_types = _WEIGHT_TYPES[node.format][x.type_name], node.op.bias_types(node)
    for part, tensor, allowed in ("weights are", w, weight_types), ("bias is", bias_of(node), bias_types):
        if tensor and tensor.type_name not in allowed:
            must = " or ".join(allowed)
            raise NotComputedError(f"its {part} {tensor.type_name}; with {x.type_name} input the type must be {must}")
    for tensor in x, node.output:
        tensor.check_size()
        if tensor.dtype.kind != "f":
            tensor.check_quantized()
        if tensor.type_name == "int16" and tensor.zero_point:
            raise NotComputedError(
                f"its int16 tensor {tensor.index} has the zero point {tensor.zero_point}; it must be 0"
            )


def weight_zero_point(node: BoundNode[Any], output_axis: int, op_name: str) -> int | Array:
    """Check how the weights are quantized, and give their zero point, or one for each channel."""
    w = node.inputs[1]
    outputs, is_per_channel = w.shape[output_axis], w.scales.size > 1
    if w.scales.size == 0:
        raise NotComputedError("its weights have no scale; they must be quantized")
    if w.scales.size not in (1, outputs) or w.zero_points.size not in (0, 1, w.scales.size):
        counts = f"{w.scales.size} scales and {w.zero_points.size} zero points"
        raise ValidationError(f"its weights have {counts}; they must have 1, or one for each of {outputs} channels")
    if is_per_channel and w.channel_axis != output_axis:
        raise ValidationError(f"its weights are quantized along axis {w.channel_axis}; it must be axis {output_axis}")
    if node.format is Format.ONNX:
        return w.zero_points if (w.zero_points != w.zero_point).any() else w.zero_point
    if is_per_channel and w.type_name == "uint8":
        raise NotComputedError("its uint8 weights are quantized per channel; they must have one scale")
    is_honoured = not is_per_channel and (w.type_name == "uint8" or op_name == "fc")
    if not is_honoured and w.zero_points.any():
        raise ValidationError(
            f"its {w.type_name} weights have a zero point other than 0, which runtimes ignore or refuse"
        )
    return w.zero_point


def _check_16x8(node: BoundNode[Any], op_name: str) -> None:
    """Refuse the layers that a runtime accepts, but for which it has no single right answer."""
    w, bias, like = node.inputs[1], bias_of(node), node.target.like
    if op_name == "depthwise" and node.has(Quirk.MISREADS_INT32_DEPTHWISE_BIAS) and bias and bias.type_name == "int32":
        raise NotComputedError(f"{like} misreads its int32 bias as int64")
    if op_name == "depthwise" and node.has(Quirk.MISREADS_INT4_DEPTHWISE_WEIGHTS) and w.type_name == "int4":
        raise NotComputedError(f"{like} misreads its int4 weights when the input is int16")
    if node.has(Quirk.SOME_BUILDS_SUM_16X8_IN_INT32) and bias is None:
        raise NotComputedError(f"it is 16x8 with no bias, which some builds of {like} add up in int32")


def why_xnnpack_declines(node: BoundNode[Any], op_name: str) -> str | None:
    """Give the reason why XNNPACK does not take a layer's tensors, or None if it takes them."""
    w, bias = node.inputs[1], bias_of(node)
    if node.input.type_name == "int16":
        return "it is 16x8" if bias and bias.type_name == "int64" else "it is 16x8 with no int64 bias"
    if w.type_name == "int4" and op_name != "fc":
        return "it is a convolution with int4 weights"
    if w.type_name == "int4" and w.shape[1] % 2:
        return f"its int4 weights have an odd depth, {w.shape[1]}"
    if w.type_name != "uint8" and w.zero_point:
        return f"its {w.type_name} weights have the zero point {w.zero_point}"
    if bias and not bias.scales.size:
        return "its bias has no scale"
    if bias and bias.zero_points.any():
        return "its bias has a zero point other than 0"
    if bias and len(bias.shape) != 1 and (op_name != "fc" or bias.scales.size > 1):
        return f"its bias has {len(bias.shape)} axes"
    for role, tensor in ("weights", w), ("bias", bias):
        if tensor and (abs(tensor.scales) < _SMALLEST_NORMAL).any():
            return f"a scale of its {role} is 0 or subnormal"
    return None


def stage_runtime(node: BoundNode[Any]) -> str:
    """Name the runtime whose stage a layer has. That is the node's own, unless it runs a reference kernel there."""
    fallback = node.target.runtime.fallback
    return fallback if fallback and node.op.falls_to_reference_kernel(node) else node.target.like


def check_for_runtime(node: BoundNode[Any], op_name: str, depth_multiplier: int | None) -> None:
    like = node.target.like
    if node.input.type_name == "int16":
        _check_16x8(node, op_name)
    if depth_multiplier is not None and node.has(Quirk.TRUSTS_DEPTH_MULTIPLIER):
        right = node.output.shape[-1] // node.input.shape[-1]
        if depth_multiplier != right:
            raise NotComputedError(
                f"its depth_multiplier is {depth_multiplier}; for {like} it must be {right}, as its shapes say"
            )
    needs_xnnpack = node.has(Quirk.ONLY_XNNPACK_LAYERS) and stage_runtime(node) == like
    if needs_xnnpack and (reason := node.op.why_xnnpack_declines(node)):
        raise NotComputedError(
            f"{reason}, so XNNPACK does not run it, and {like} does not have the built-in kernel that does"
        )


def check_type(role: str, tensor: Tensor, *allowed: str) -> None:
    if tensor.type_name not in allowed:
        raise NotComputedError(f"the type of its {role} is {tensor.type_name}; it must be {' or '.join(allowed)}")


def check_shape(role: str, tensor: Tensor, shape: Shape) -> None:
    if tensor.shape != shape:
        raise ValidationError(f"the shape of its {role} is {tensor.shape}; it must be {shape}")


def check_symmetric(role: str, tensor: Tensor) -> None:
    """Check that the tensor has one scale, and the zero point 0."""
    tensor.check_quantized()
    if tensor.zero_point:
        raise NotComputedError(f"the zero point of its {role} is {tensor.zero_point}; it must be 0")
