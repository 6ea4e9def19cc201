"""TRANSPOSE_CONV: each input pixel adds its products with the whole kernel to the output, a stride from its neighbour.

Its inputs are the activations, the weights and maybe a bias.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._base import values
from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.tensor import Shape, Tensor
from .._layers.conv import Conv2d
from .._layers.geometry import Pair
from .._program.steps import Step, copy_step
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO
from .bound import BoundNode
from .fixed_point import centered
from .kernels import Kernel, describes
from .layer_checks import check_type
from .layers import IN_XNNPACK, LayerOperation, finished, layer_keywords, step_of_layer
from .registry import arithmetic


class _Axis(NamedTuple):
    """The sizes along the height or the width. Input i and tap k meet in output i * stride + k - cropped."""

    input: int
    output: int
    kernel: int
    stride: int
    cropped: int

    @property
    def spread_input(self) -> int:
        """The input's size with stride - 1 gaps between neighbours."""
        return (self.input - 1) * self.stride + 1

    @property
    def spread_padding(self) -> Pair:
        return self.kernel - 1 - self.cropped, self.cropped + self.output - self.spread_input

    @property
    def blocks(self) -> int:
        """The number of blocks of `stride` outputs, with the cropped ones at the start."""
        return -(-(self.cropped + self.output) // self.stride)

    @property
    def block_kernel(self) -> int:
        """The number of inputs that reach one block."""
        return -(-self.kernel // self.stride)


@dataclass(frozen=True)
class TransposeConvolution(LayerOperation):
    """Its layer is a convolution with the flipped kernel, on the input spread out with its zero point in the gaps."""

    stride: Pair
    padding: str
    output_shape: Shape

    @property
    def op_name(self) -> str:
        return "conv"

    def acc_dtype(self, node: BoundNode[Any]) -> str:
        return "int64" if _is_micro_16x8(node) else super().acc_dtype(node)

    def bias_types(self, node: BoundNode[Any]) -> tuple[str, ...]:
        """TFLite Micro widens an int16 bias, and misreads an int32 one as int64."""
        return ("int16", "int64") if _is_micro_16x8(node) else super().bias_types(node)

    def why_xnnpack_declines(self, node: BoundNode[Any]) -> str | None:
        kernel = node.inputs[1].shape[1:3]
        if self.padding == "same" and any(stride > side for stride, side in zip(self.stride, kernel, strict=True)):
            return f"its padding is SAME and its stride {self.stride} exceeds its kernel {kernel}"
        return super().why_xnnpack_declines(node)

    def falls_to_reference_kernel(self, node: BoundNode[Any]) -> bool:
        return self.acc_dtype(node) == "int64"

    def axes(self, x: Tensor, w: Tensor) -> list[_Axis]:
        """Work out the cropping, which is the padding of the convolution from the output's size to the input's."""
        axes = []
        for axis, name in (1, "height"), (2, "width"):
            size, kernel = self.output_shape[axis], w.shape[axis]
            stride = values.integer("its stride", self.stride[axis - 1], 1)
            inputs = (size - (kernel if self.padding == "valid" else 1)) // stride + 1
            if inputs != x.shape[axis]:
                raise NotComputedError(
                    f"its input's {name} is {x.shape[axis]}; for an output {name} of {size} it must be {inputs}"
                )
            axes.append(_Axis(inputs, size, kernel, stride, max((inputs - 1) * stride + kernel - size, 0) // 2))
        return axes

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        x, w, *_ = inputs
        x.check_rank(4)
        outputs, _, _, channels = self.kernel_shape(w)
        if x.shape[3] != channels:
            raise ValidationError(f"its input has {x.shape[3]} channels; for its weights it must have {channels}")
        if len(self.output_shape) != 4 or self.output_shape[::3] != (x.shape[0], outputs):
            must = f"({x.shape[0]}, height, width, {outputs})"
            raise ValidationError(f"its operand `output_shape` is {self.output_shape}; it must be {must}")
        return [self.output_shape]

    def packed_shapes(self, w: Tensor) -> list[Shape]:
        if len(w.shape) != 4 or min(self.stride) < 1:
            return []
        (outputs, height, width, inputs), (down, across) = w.shape, self.stride
        return [w.shape, (down * across * outputs, -(-height // down), -(-width // across), inputs)]

    def build_layer(self, node: BoundNode["TransposeConvolution"]) -> Conv2d:
        check_type("weights", node.inputs[1], "uint8" if node.input.type_name == "uint8" else "int8")
        keywords, axes = layer_keywords(node), self.axes(*node.inputs[:2])
        _spread_input(node).check_size()
        return Conv2d(node.inputs[1].values[:, ::-1, ::-1], padding=[axis.spread_padding for axis in axes], **keywords)

    def layer_input(self, node: BoundNode[Any], x: Array) -> Array:
        images = self.exported_input(node, x)
        spread = np.full((len(images), *_spread_input(node).shape[1:]), node.input.zero_point, x.dtype)
        spread[:, :: self.stride[0], :: self.stride[1]] = images
        return spread

    def exported_input(self, node: BoundNode[Any], x: Array) -> Array:
        return x.reshape(-1, *node.input.shape[1:])

    def exported_geometry(self, node: BoundNode[Any]) -> dict[str, Any]:
        """The padding is what is cropped from the full output. At the end it is negative if outputs are added."""
        axes = self.axes(*node.inputs[:2])
        padding = [[axis.cropped, axis.kernel - 1 - axis.spread_padding[1]] for axis in axes]
        return {"stride": list(self.stride), "padding": padding}


def _is_micro_16x8(node: BoundNode[Any]) -> bool:
    return node.input.type_name == "int16" and MICRO in node.target.runtime.families


def _spread_input(node: BoundNode[TransposeConvolution]) -> Tensor:
    x, (rows, columns) = node.input, node.op.axes(*node.inputs[:2])
    return x.temporary((x.shape[0], rows.spread_input, columns.spread_input, x.shape[3]))


def _block_layer(node: BoundNode[TransposeConvolution], rows: _Axis, columns: _Axis) -> Conv2d:
    """Build a convolution that spends no work on the gaps. Its channels are all outputs of a block, row by row."""
    w, keywords, pixels = node.inputs[1], layer_keywords(node), rows.stride * columns.stride
    to_whole_blocks = (0, 0), (0, -rows.kernel % rows.stride), (0, -columns.kernel % columns.stride), (0, 0)
    kernels = np.pad(w.values, to_whole_blocks, constant_values=w.zero_point)
    taps = kernels.reshape(len(kernels), rows.block_kernel, rows.stride, columns.block_kernel, columns.stride, -1)
    by_pixel = taps[:, ::-1, :, ::-1].transpose(2, 4, 0, 1, 3, 5)
    keywords["stage"] = keywords["stage"]._repeated(pixels)
    if keywords["bias"] is not None:
        keywords["bias"] = np.tile(keywords["bias"], pixels)
    padding = [(axis.block_kernel - 1, axis.blocks - axis.input) for axis in (rows, columns)]
    return Conv2d(by_pixel.reshape(-1, *by_pixel.shape[3:]), padding=padding, **keywords)


def _steps(node: BoundNode[TransposeConvolution]) -> list[Step]:
    """Compute the blocks, lay them out as an image, and crop that."""
    assert node.layer  # building it checks the node
    x, y, (rows, columns) = node.input, node.output, node.op.axes(*node.inputs[:2])
    images, _, _, channels = y.shape
    blocks = y.temporary((images, rows.blocks, columns.blocks, rows.stride * columns.stride * channels))
    blocks.check_size()

    uncropped_shape = images, rows.blocks * rows.stride, columns.blocks * columns.stride, channels
    uncropped = y if uncropped_shape == y.shape else y.temporary(uncropped_shape)
    laid_out = copy_step(
        blocks,
        uncropped,
        read=lambda whole: whole.reshape(-1, columns.blocks, rows.stride, columns.stride * channels).swapaxes(1, 2),
        write=lambda whole: whole.reshape(-1, rows.stride, columns.blocks, columns.stride * channels),
    )
    steps = [step_of_layer(_block_layer(node, rows, columns), x, blocks), laid_out]
    if uncropped is not y:
        steps.append(copy_step(uncropped, y, lambda whole: _cropped(whole, rows, columns), np.asarray))
    return steps


def _cropped(image: Array, rows: _Axis, columns: _Axis) -> Array:
    return image[:, rows.cropped : rows.cropped + rows.output, columns.cropped : columns.cropped + columns.output]


@arithmetic(TransposeConvolution, {MICRO: "int8 int16", LITERT_REF: "int8 uint8 int16"}, _steps)
@arithmetic(TransposeConvolution, IN_XNNPACK | {BUILTIN: "int16"}, _steps)
def transpose_convolution(
    node: BoundNode[TransposeConvolution], x: Array, w: Array, bias: Array | None = None
) -> Array:
    """Add up, over the taps of the kernel, the inputs times the tap's weights, a stride apart."""
    rows, columns = node.op.axes(*node.inputs[:2])
    inputs, kernels = centered(x, node.input), centered(w, node.inputs[1])
    height, width = (axis.input * axis.stride + axis.kernel for axis in (rows, columns))
    sums = np.zeros((len(x), height, width, len(w)), np.int64)
    for i, j in product(range(rows.kernel), range(columns.kernel)):
        reached = sums[:, i :: rows.stride, j :: columns.stride][:, : rows.input, : columns.input]
        reached += inputs @ kernels[:, i, j].T
    return finished(node, _cropped(sums, rows, columns), bias)


@describes(transpose_convolution)
def _kernel(_node: BoundNode[TransposeConvolution]) -> Kernel:
    return Kernel("transpose_conv", {})
