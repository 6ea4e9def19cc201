"""The convolutions and the fully connected layer. Their inputs are the activations, the weights and maybe a bias."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, ClassVar

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.tensor import Shape, Tensor
from .._layers.conv import Conv2d
from .._layers.geometry import Extent, Pair, Window
from .._layers.linear import Linear
from .._program.steps import Step, layer_step, stand_in
from .._runtimes.runtime import BUILTIN, XNNPACK, XNNPACK_ARM64, XNNPACK_X86, Family, Quirk
from .._runtimes.scales import COMBINED_SCALE, build_stage
from .._runtimes.table import TABLE
from .._stage.stages import FixedPointScale, FloatScale
from ..reference import requantize
from .bound import Activated, BoundNode
from .fixed_point import centered
from .kernels import Kernel, describes
from .layer_checks import (
    bias_of,
    check_for_runtime,
    check_types,
    stage_runtime,
    weight_zero_point,
    why_xnnpack_declines,
)
from .registry import arithmetic

IN_XNNPACK = {XNNPACK: "int8", XNNPACK_X86: "uint8", XNNPACK_ARM64: "uint8"}
_OTHER_KERNELS = {BUILTIN: "int16", Family.ANY: "int8 uint8 int16"}
_MOST_DEPTHWISE_TAPS = 25  # of XNNPACK's depthwise kernels


@dataclass(frozen=True)
class LayerOperation(Activated):
    MIXES_TYPES = True
    weight_axes: tuple[
        int, ...
    ]  # where the weights have their outputs, their rows and columns if any, and their inputs
    sums_in_int32: bool  # the file asks for that, in a 16x8 layer with no bias

    @property
    def op_name(self) -> str:
        """The `op` that `from_scales` takes."""
        raise NotImplementedError

    def acc_dtype(self, node: BoundNode[Any]) -> str:
        """A layer adds up in its bias's type. A 16x8 layer with no bias has int64, unless its file asks for int32."""
        if bias := bias_of(node):
            return bias.type_name
        return "int64" if node.input.type_name == "int16" and not self.sums_in_int32 else "int32"

    def input_scale(self, x: Tensor) -> float:
        """The input's factor in the stage's scale."""
        return x.scale

    def bias_types(self, node: BoundNode[Any]) -> tuple[str, ...]:
        return ("int32", "int64") if node.input.type_name == "int16" else ("int32",)

    def why_xnnpack_declines(self, node: BoundNode[Any]) -> str | None:
        return why_xnnpack_declines(node, self.op_name)

    def falls_to_reference_kernel(self, node: BoundNode[Any]) -> bool:
        """Tell whether LiteRT's default interpreter runs its reference kernel, which is the same on every CPU."""
        bias = bias_of(node)
        return bias is not None and bias.type_name == "int64"

    def layer_input(self, node: BoundNode[Any], x: Array) -> Array:
        """Arrange any number of samples of the node's input as its layer takes them."""
        assert node.layer
        return x.reshape(-1, *input_shape(node.layer, node.input)[1:])

    def exported_input(self, node: BoundNode[Any], x: Array) -> Array:
        """Give the same samples as an export has them. It may reshape them, and do no more."""
        return self.layer_input(node, x)

    def exported_geometry(self, node: BoundNode[Any]) -> dict[str, Any]:
        """Give the facts of an export in which the node differs from its layer."""
        return {}

    def kernel_shape(self, w: Tensor) -> Shape:
        w.check_rank(len(self.weight_axes))
        return tuple(w.shape[axis] for axis in self.weight_axes)

    def packed_shapes(self, w: Tensor) -> list[Shape]:
        """Give the shape of each packed copy of the weights. There is none if they have the wrong rank."""
        return [self.kernel_shape(w)] if len(w.shape) == len(self.weight_axes) else []

    def kernels(self, w: Tensor) -> Array:
        return w.values.transpose(self.weight_axes)


@dataclass(frozen=True)
class FullyConnected(LayerOperation):
    """Multiplies each run of `depth` inputs by the weights, whatever the input's shape."""

    rows: Shape  # the output's shape without its last axis
    alpha: float = 1.0  # multiplies the sums

    @property
    def op_name(self) -> str:
        return "fc"

    def input_scale(self, x: Tensor) -> float:
        return float(np.float32(self.alpha) * np.float32(x.scale))

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        x, w, *_ = inputs
        outputs, depth = self.kernel_shape(w)
        if x.size != prod(self.rows) * depth:
            raise ValidationError(
                f"its input has shape {x.shape}; for weights of shape {w.shape} and {prod(self.rows)} output "
                f"row(s) it must have {prod(self.rows) * depth} values"
            )
        return [(*self.rows, outputs)]

    def build_layer(self, node: BoundNode["FullyConnected"]) -> Linear:
        keywords = layer_keywords(node)
        return Linear(self.kernels(node.inputs[1]), **keywords)


@dataclass(frozen=True)
class Convolution(LayerOperation):
    RANK: ClassVar[int] = 4
    stride: Pair
    dilation: Pair
    padding: str | tuple[Pair, Pair]
    depth_multiplier: int | None = None  # as the file states it, if it calls the layer depthwise

    @property
    def op_name(self) -> str:
        return "conv" if self.depth_multiplier is None else "depthwise"

    def groups(self, x: Tensor, w: Tensor) -> int:
        x.check_rank(self.RANK)
        outputs, _, _, inputs = self.kernel_shape(w)
        groups, rest = divmod(x.shape[-1], inputs)
        if rest or outputs % groups:
            raise ValidationError(
                f"its input has {x.shape[-1]} channels; they must form whole groups of the weights' {inputs} inputs, "
                f"and the groups must share the {outputs} outputs equally"
            )
        return groups

    def extents(self, x: Tensor, w: Tensor) -> tuple[Extent, Extent]:
        window = Window.parse(self.stride, self.dilation, self.padding, "zeros")
        image, kernel = image_shape(x), self.kernel_shape(w)
        return window.extent(0, image[1], kernel[1]), window.extent(1, image[2], kernel[2])

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        x, w, *_ = inputs
        self.groups(x, w)
        rows, columns = self.extents(x, w)
        return [(x.shape[0], rows.output, columns.output, self.kernel_shape(w)[0])]

    def build_layer(self, node: BoundNode["Convolution"]) -> Conv2d:
        x, w, *_ = node.inputs
        keywords = layer_keywords(node)
        keywords.update(stride=self.stride, dilation=self.dilation, padding=self.padding, groups=self.groups(x, w))
        return Conv2d(self.kernels(w), **keywords)


@dataclass(frozen=True)
class Convolution1d(Convolution):
    """Its input and output lack the axis of the height, which is 1. Its weights and attributes have it."""

    RANK = 3

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        [(batch, _, width, channels)] = super().output_shapes(*inputs)
        return [(batch, width, channels)]


def image_shape(x: Tensor) -> Shape:
    """Give a tensor of three axes the height 1."""
    return (x.shape[0], 1, *x.shape[1:]) if len(x.shape) == 3 else x.shape


def _rule_for_geometry(node: BoundNode[LayerOperation]) -> str | None:
    """Give a convolution's rule on Cortex-A53, where XNNPACK's depthwise kernels do not use `rndnu16`."""
    if not node.has(Quirk.SMALL_DEPTHWISE_ROUNDS_ONCE) or not isinstance(node.op, Convolution):
        return None
    if node.target.runtime.arithmetic("conv", node.input.type_name).rounding != "rndnu16":
        return None
    outputs, height, width, inputs = node.op.kernel_shape(node.inputs[1])
    is_depthwise = inputs == 1 and outputs == node.input.shape[-1]
    return "single" if is_depthwise and height * width <= _MOST_DEPTHWISE_TAPS else "rndnu16"


def stage_of(node: BoundNode[LayerOperation]) -> FixedPointScale | FloatScale:
    """Build the stage of a node whose tensors have been checked."""
    (x, w, *_), y, target, acc_dtype = node.inputs, node.output, node.target, node.op.acc_dtype(node)
    like = stage_runtime(node)
    if not TABLE[like].outputs(acc_dtype):
        raise NotComputedError(f"its accumulators are {acc_dtype}, which {target.like} does not have")
    try:
        return build_stage(
            node.op.input_scale(x),
            w.scales,
            y.scale,
            like=like,
            zero_point=y.zero_point,
            dtype=y.dtype,
            activation=node.op.activation,
            op=node.op.op_name,
            acc_dtype=acc_dtype,
            rounding=target.rounding or _rule_for_geometry(node),
        )
    except ValidationError as error:
        if str(error).startswith(COMBINED_SCALE):  # each scale is valid, so the file is not damaged
            raise NotComputedError(str(error)) from None
        raise


def layer_keywords(node: BoundNode[LayerOperation]) -> dict[str, Any]:
    """Check the node, and give the arguments that Linear and Conv2d share."""
    check_types(node)
    keywords = operand_keywords(node)
    check_for_runtime(node, node.op.op_name, getattr(node.op, "depth_multiplier", None))
    return keywords | {"stage": stage_of(node)}


def operand_keywords(node: BoundNode[LayerOperation]) -> dict[str, Any]:
    bias = bias_of(node)
    return {
        "weight_zero_point": weight_zero_point(node, node.op.weight_axes[0], node.op.op_name),
        "bias": bias and bias.values.ravel(),
        "input_zero_point": node.input.zero_point,
        "backend": node.target.named_backend,
    }


def input_shape(layer: Linear | Conv2d, x: Tensor) -> Shape:
    """Give the shape in which the layer takes its input. A fully connected layer flattens it."""
    depth = layer._packed.shape[3]
    return image_shape(x) if isinstance(layer, Conv2d) else (x.size // depth, depth)


def step_of_layer(layer: Linear | Conv2d, x: Tensor, y: Tensor) -> Step:
    shape = input_shape(layer, x)
    call = layer._bind(stand_in(x, shape), stand_in(y, layer._output_shape(shape)))
    assert call, "contiguous arrays fit a frame"
    return layer_step(call, x, y)


def _layer_steps(node: BoundNode[LayerOperation]) -> list[Step]:
    assert node.layer
    return [step_of_layer(node.layer, node.input, node.output)]


def finished(node: BoundNode[LayerOperation], sums: Array, bias: Array | None) -> Array:
    stage = stage_of(node)
    return requantize(sums.astype(stage.acc_dtype), stage, None if bias is None else bias.ravel())


def _centered_kernels(node: BoundNode[LayerOperation], w: Array) -> Array:
    """Put the weights' outputs first, and subtract the zero point of each."""
    kernels, zero_points = w.astype(np.int64).transpose(node.op.weight_axes), node.inputs[1].zero_points
    return kernels - zero_points.reshape(-1, *[1] * (w.ndim - 1)) if zero_points.size else kernels


def fully_connected_sums(node: BoundNode[FullyConnected], x: Array, w: Array) -> Array:
    kernels = _centered_kernels(node, w)
    return np.asarray(centered(x, node.input).reshape(-1, kernels.shape[1]) @ kernels.T)


@arithmetic(FullyConnected, IN_XNNPACK | _OTHER_KERNELS, _layer_steps)
def fully_connected(node: BoundNode[FullyConnected], x: Array, w: Array, bias: Array | None = None) -> Array:
    return finished(node, fully_connected_sums(node, x, w), bias)


def _cells_of_tap(extent: Extent, tap: int) -> slice:
    start = tap * extent.dilation
    return slice(start, start + (extent.output - 1) * extent.stride + 1, extent.stride)


# LiteRT's default interpreter cannot run an 8-bit convolution with no bias, so no library is named for one.
@arithmetic(Convolution, IN_XNNPACK, _layer_steps, when=lambda node: bias_of(node) is not None)
@arithmetic(Convolution, _OTHER_KERNELS, _layer_steps)
@arithmetic(Convolution1d, {Family.ANY: "int8 uint8"}, _layer_steps)
def convolution(node: BoundNode[Convolution], x: Array, w: Array, bias: Array | None = None) -> Array:
    """Add up, over the taps of the kernel, each group's inputs times its weights. Padding holds the zero point."""
    (rows, columns), groups = node.op.extents(*node.inputs[:2]), node.op.groups(*node.inputs[:2])
    paddings = (0, 0), (rows.before, rows.after), (columns.before, columns.after), (0, 0)
    padded = np.pad(centered(x, node.input).reshape(image_shape(node.input)), paddings)
    padded = padded.reshape(*padded.shape[:3], groups, -1)
    kernels = _centered_kernels(node, w)
    kernels = kernels.reshape(groups, -1, *kernels.shape[1:])
    sums = sum(
        np.einsum("nhwgi,goi->nhwgo", padded[:, _cells_of_tap(rows, i), _cells_of_tap(columns, j)], kernels[:, :, i, j])
        for i, j in product(range(rows.kernel), range(columns.kernel))
    )
    return finished(node, np.reshape(sums, node.output.shape), bias)


# A layer's other parameters come from its `layer`. Each kernel reads its weights in one order of axes.


def has_one_zero_point(w: Tensor) -> bool:
    return bool((w.zero_points == w.zero_point).all())


@describes(fully_connected)
def _fully_connected_kernel(node: BoundNode[FullyConnected]) -> Kernel | None:
    is_usual = node.op.weight_axes == (0, 1) and has_one_zero_point(node.inputs[1])
    return Kernel("fully_connected", {"rows": prod(node.op.rows)}) if is_usual else None


@describes(convolution)
def _convolution_kernel(node: BoundNode[Convolution]) -> Kernel | None:
    if isinstance(node.op, Convolution1d) or not has_one_zero_point(node.inputs[1]):
        return None
    if node.op.weight_axes == (3, 1, 2, 0):
        return Kernel("depthwise", {"depth_multiplier": node.output.shape[3] // node.input.shape[3]})
    return Kernel("conv", {}) if node.op.weight_axes == (0, 1, 2, 3) else None
