"""CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED."""

from typing import Any

import numpy as np

from ..._base.errors import ValidationError
from ..._base.values import Array
from ..._layers.calls import Call
from ..._layers.conv import Conv2d
from ..._layers.linear import Linear
from ..._runtimes.scales import COMBINED_SCALE, build_stage, from_scales
from ..._runtimes.table import TABLE
from ..._stage.base import Stage
from ..graph import Node, NotComputedError, Tensor
from ..steps import Step, stand_in
from .target import Target

OPS = {"CONV_2D": "conv", "DEPTHWISE_CONV_2D": "depthwise", "FULLY_CONNECTED": "fc"}
_WEIGHT_TYPES = {"uint8": ("uint8",), "int8": ("int8", "int4"), "int16": ("int8", "int4")}
_BIAS_TYPES = {"uint8": ("int32",), "int8": ("int32",), "int16": ("int32", "int64")}
_XNNPACK_NAMES = "litert", "litert-uint8-arm64", "litert-uint8-a53"
_MOST_DEPTHWISE_TAPS = 25  # of XNNPACK's depthwise kernels
_INT32_CODE = 2  # in the schema's TensorType


def _check_types(node: Node, x: Tensor, w: Tensor, b: Tensor | None, y: Tensor) -> None:
    if x.type_name.startswith("float"):
        kind = "float" if w.type_name.startswith("float") else "hybrid"
        raise NotComputedError(f"its input is {x.type_name}; it must be quantized, and this is a {kind} layer")
    if x.type_name not in _WEIGHT_TYPES or y.type_name != x.type_name:
        raise NotComputedError(
            f"its input is {x.type_name} and its output {y.type_name}; both must be int8, both uint8, or both int16"
        )
    if w.type_name not in _WEIGHT_TYPES[x.type_name]:
        allowed = " or ".join(_WEIGHT_TYPES[x.type_name])
        raise NotComputedError(f"its weights are {w.type_name}; with {x.type_name} input they must be {allowed}")
    if b is not None and b.type_name not in _BIAS_TYPES[x.type_name]:
        raise NotComputedError(f"its bias is {b.type_name}, with {x.type_name} input")
    for tensor in x, y:
        tensor.check_size()
        tensor.check_quantized()
        if tensor.type_name == "int16" and tensor.zero_point:
            raise NotComputedError(f"its int16 tensor {tensor.index} has the zero point {tensor.zero_point}, not 0")
    w.check_rank(2 if node.kind == "FULLY_CONNECTED" else 4)
    if not w.size:
        raise NotComputedError("its weights are empty")


def _weight_zero_points(node: Node, w: Tensor, outputs: int) -> Array:
    if w.scales.size == 0:
        raise NotComputedError("its weights have no scale")
    if w.scales.size not in (1, outputs) or w.zero_points.size not in (0, 1, w.scales.size):
        counts = f"{w.scales.size} scales and {w.zero_points.size} zero points"
        raise ValidationError(f"its weights have {counts}; they must have 1, or one for each of {outputs} channels")
    if w.scales.size > 1 and w.channel_axis != (3 if node.kind == "DEPTHWISE_CONV_2D" else 0):
        raise ValidationError(f"its weights are quantized along axis {w.channel_axis}, not along their outputs")
    honoured = w.scales.size == 1 and (w.type_name == "uint8" or node.kind == "FULLY_CONNECTED")
    if w.type_name == "uint8" and not honoured:
        raise NotComputedError("its uint8 weights are quantized by channel")
    if not honoured and w.zero_points.any():
        raise ValidationError(
            f"its {w.type_name} weights have a zero point other than 0, which runtimes ignore or refuse"
        )
    return np.array(w.zero_point)


def _check_16x8(node: Node, target: Target, w: Tensor, b: Tensor | None) -> None:
    """The layers that a runtime takes, but for which it has no one right answer."""
    if node.kind == "DEPTHWISE_CONV_2D" and target.family == "tflite-micro" and b and b.type_name == "int32":
        raise NotComputedError(f"{target.like} misreads its int32 bias as int64")
    if node.kind == "DEPTHWISE_CONV_2D" and target.family == "litert-ref" and w.type_name == "int4":
        raise NotComputedError(f"{target.like} misreads its int4 weights, with int16 input")
    if target.like == "tflite-micro@2026.09" and b is None:
        raise NotComputedError(f"it is 16x8 with no bias, which some builds of {target.like} add up in int32")


def _check_depth_multiplier(node: Node, target: Target, x: Tensor, w: Tensor) -> None:
    """TFLite Micro and XNNPACK trust this option. LiteRT's own kernels work it out from the shapes."""
    x.check_rank(4)
    stated, inputs, outputs = node.options["DepthMultiplier"], x.shape[3], w.shape[3]
    if outputs % inputs:
        raise ValidationError(f"its weights have {outputs} channels; they must be a multiple of its input's {inputs}")
    if stated != outputs // inputs and target.family in ("tflite-micro", *_XNNPACK_NAMES):
        raise NotComputedError(
            f"its depth_multiplier is {stated}; for {target.like} it must be {outputs // inputs}, as its shapes say"
        )


def _why_xnnpack_declines(node: Node) -> str | None:
    x, w, b, _ = node.operands(2, 1)
    if x.type_name == "int16":
        return "it is 16x8"
    if w.type_name == "int4" and node.kind != "FULLY_CONNECTED":
        return "it is a convolution with int4 weights"
    if w.type_name == "int4" and w.shape[1] % 2:
        return f"its int4 weights have an odd depth, {w.shape[1]}"
    if w.type_name != "uint8" and w.zero_point:
        return f"its {w.type_name} weights have the zero point {w.zero_point}"
    if b is not None and not b.scales.size:
        return "its bias has no scale"
    if b is not None and b.zero_points.any():
        return "its bias has a zero point other than 0"
    return None


def _rule_for_geometry(node: Node, target: Target) -> str | None:
    """Returns the rule of XNNPACK's depthwise kernels on Cortex-A53, if they take this layer."""
    if target.like != "litert-uint8-a53" or node.kind == "FULLY_CONNECTED":
        return None
    x, w, _, y = node.operands(2, 1)
    one_input_per_group = node.kind == "DEPTHWISE_CONV_2D" or w.shape[3] == 1
    one_output_per_group = x.shape[-1:] == y.shape[-1:]
    small = w.shape[1] * w.shape[2] <= _MOST_DEPTHWISE_TAPS
    return "single" if one_input_per_group and one_output_per_group and small else None


def acc_dtype_of(node: Node, _target: Target) -> str:
    """The bias's type. A 16x8 layer with none has int64, unless its options say int32."""
    x, _, b, _ = node.operands(2, 1)
    if b is not None or x.type_name != "int16":
        return "int32" if b is None else str(b.type_name)
    return "int32" if node.options.get("QuantizedBiasType") == _INT32_CODE else "int64"


def stage_of(node: Node, target: Target, *, warn: bool = True) -> Stage:
    """Builds the stage of a node that `build_layer` has checked. `warn` is about a type that the runtime lacks."""
    x, w, _, y = node.operands(2, 1)
    acc_dtype = acc_dtype_of(node, target)
    if not TABLE[target.like].outputs(acc_dtype):
        raise NotComputedError(f"its accumulators are {acc_dtype}, which {target.like} does not have")
    build = from_scales if warn else build_stage
    try:
        return build(
            x.scale,
            w.scales,
            y.scale,
            like=target.like,
            zero_point=y.zero_point,
            dtype=y.dtype,
            activation=node.activation,
            op=OPS[node.kind],
            acc_dtype=acc_dtype,
            rounding=target.rounding or _rule_for_geometry(node, target),
        )
    except ValidationError as error:
        if str(error).startswith(COMBINED_SCALE):  # each scale is valid, so the file is not damaged
            raise NotComputedError(str(error)) from None
        raise


def _geometry(node: Node, x: Tensor, kernels: Array) -> dict[str, Any]:
    x.check_rank(4)
    if x.shape[3] % kernels.shape[3]:
        raise ValidationError(
            f"its input has {x.shape[3]} channels; they must be groups of the weights' {kernels.shape[3]}"
        )
    return {
        "stride": (node.options["StrideH"], node.options["StrideW"]),
        "dilation": (node.options["DilationHFactor"], node.options["DilationWFactor"]),
        "padding": node.padding,
        "groups": x.shape[3] // kernels.shape[3],
    }


def build_layer(node: Node, target: Target, named_backend: str | None) -> Linear | Conv2d:
    """Builds the layer. Its pickle names a back end only if the user named one."""
    if node.options.get("WeightsFormat"):
        raise NotComputedError("its weights are shuffled")
    x, w, b, y = node.operands(2, 1)
    _check_types(node, x, w, b, y)
    if x.type_name == "int16":
        _check_16x8(node, target, w, b)
    if node.kind == "DEPTHWISE_CONV_2D" and w.shape[0] != 1:
        raise ValidationError(f"its weights have shape {w.shape}; their first axis must be 1")
    kernels = w.values.swapaxes(0, 3) if node.kind == "DEPTHWISE_CONV_2D" else w.values
    keywords: dict[str, Any] = {
        "weight_zero_point": _weight_zero_points(node, w, len(kernels)),
        "stage": stage_of(node, target, warn=False),  # the model warns once for all its layers
        "bias": None if b is None else b.values.ravel(),
        "input_zero_point": x.zero_point,
        "backend": named_backend,
    }
    if node.kind == "DEPTHWISE_CONV_2D":
        _check_depth_multiplier(node, target, x, w)
    if target.like in _XNNPACK_NAMES and (reason := _why_xnnpack_declines(node)):
        raise NotComputedError(f"{reason}, so XNNPACK does not run it, and {target.like} gives only XNNPACK's bytes")
    if node.kind != "FULLY_CONNECTED":
        convolution = Conv2d(kernels, **keywords, **_geometry(node, x, kernels))
        y.check_shape(convolution._output_shape(x.shape))
        return convolution
    outputs, depth = kernels.shape
    if x.size % depth or y.shape[-1:] != (outputs,) or y.size != x.size // depth * outputs:
        raise ValidationError(f"it takes {x.shape} by weights of {w.shape} to {y.shape}; these must agree")
    return Linear(kernels, **keywords)


def input_shape(layer: Linear | Conv2d, x: Tensor) -> tuple[int, ...]:
    """As the layer takes it: a fully connected one flattens its input."""
    depth = layer._packed.shape[3]
    return x.shape if isinstance(layer, Conv2d) else (x.size // depth, depth)


def call_step(call: Call, x: Tensor, y: Tensor) -> Step:
    return Step("layer", call.native, (x,), y, call.items, call.cost, call, call.native.scratch_bytes)


def layer_step(layer: Linear | Conv2d, x: Tensor, y: Tensor) -> Step:
    shape = input_shape(layer, x)
    call = layer._bind(stand_in(x, shape), stand_in(y, layer._output_shape(shape)))
    assert call, "contiguous arrays fit a frame"
    return call_step(call, x, y)
