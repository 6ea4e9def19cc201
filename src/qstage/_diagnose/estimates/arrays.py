"""Holds a layer as plain arrays. A fully connected layer is a 1x1 convolution on images of one pixel."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from ..._base.values import Array
from ..._layers.conv import Conv2d
from ..._layers.geometry import Extent
from ..._stage.stages import FloatScale
from ..evidence import Evidence, ScaleStage
from ..guesses import fixed_point, real_scale
from ..layer_faults import Layer


@dataclass(frozen=True)
class Operands:
    """What a layer multiplies. `identify` does not have it."""

    x: Array  # (samples, height, width, channels)
    zero_point: int
    weights: Array  # (output channels, taps, input channels of one group)
    weight_zero_points: Array
    rows: Extent
    columns: Extent

    @classmethod
    def of(cls, layer: Layer, x: Array) -> "Operands":
        outputs, depth = len(layer.weight), layer.weight.shape[-1]
        if isinstance(layer, Conv2d):
            extents = layer._extents(*x.shape[1:3])
        else:
            x, extents = x.reshape(-1, 1, 1, depth), (Extent(1, 1), Extent(1, 1))
        zero_points = np.broadcast_to(layer.weight_zero_point, outputs).astype(np.int64)
        weights = np.ascontiguousarray(layer.weight).reshape(outputs, -1, depth)
        return cls(np.ascontiguousarray(x), layer.input_zero_point, weights, zero_points, *extents)

    @property
    def groups(self) -> int:
        return int(self.x.shape[3] // self.weights.shape[2])

    @property
    def is_depthwise(self) -> bool:
        return self.groups > 1 and self.weights.shape[2] == 1

    @cached_property
    def taps(self) -> tuple[Array, Array]:
        """The kernel row and the kernel column of each tap."""
        return np.divmod(np.arange(self.weights.shape[1]), self.columns.kernel)

    @cached_property
    def stored_weights(self) -> Array:
        """The weights as a TFLite file orders them: OHWI, or HWO for a depthwise layer."""
        kernels = self.weights.reshape(len(self.weights), self.rows.kernel, self.columns.kernel, -1)
        return np.ascontiguousarray(kernels.swapaxes(0, 3)) if self.is_depthwise else kernels


@dataclass(frozen=True)
class LayerArrays:
    shape: tuple[int, ...]  # of the output: samples, height, width and channels
    sums: Array  # (pixels of all samples, channels), without the bias
    bias: Array
    stage: ScaleStage
    operands: Operands | None

    @classmethod
    def of(cls, evidence: Evidence, operands: Operands | None = None) -> "LayerArrays":
        pixels, channels = evidence.acc.shape
        image = evidence.shape[-3:-1] if len(evidence.shape) > 2 else (1, 1)
        if operands:
            image = operands.rows.output, operands.columns.output
        bias = np.broadcast_to(0 if evidence.bias is None else evidence.bias, channels).astype(np.int64)
        return cls((pixels // prod(image), *image, channels), evidence.acc - bias, bias, evidence.stage, operands)

    def first_samples(self, count: int) -> "LayerArrays":
        operands = self.operands and replace(self.operands, x=self.operands.x[:count])
        sums = self.sums[: count * self.image_size]
        return replace(self, shape=(count, *self.shape[1:]), sums=sums, operands=operands)

    @property
    def image_size(self) -> int:
        return self.shape[1] * self.shape[2]

    @property
    def channels(self) -> int:
        return self.shape[3]

    @property
    def depth(self) -> int:
        """The number of products in one output."""
        return int(self.operands.weights[0].size) if self.operands else 1

    @cached_property
    def shifts(self) -> Array:
        return np.broadcast_to(fixed_point(self.stage)[1], self.channels)

    @cached_property
    def multipliers(self) -> Array:
        """scale = multiplier / 2^(31 + shift). They are floats, so that a float64 scale keeps all its bits."""
        if isinstance(self.stage, FloatScale):
            return np.asarray(real_scale(self.stage) * 2.0 ** (31 + self.shifts))
        return np.broadcast_to(fixed_point(self.stage)[0], self.channels).astype(np.float64)
