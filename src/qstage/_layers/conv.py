"""The exact 2-d convolution, with the output stage fused in."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import values
from .._base.errors import ValidationError
from .._base.memory import check_writable
from .._base.values import Array
from .._stage.base import Stage
from .calls import Frame, pointwise_frame
from .geometry import Extent, Window
from .layer import Layer
from .operands import as_bytes

Sizes = int | Sequence[int]
Padding = int | str | Sequence[int | Sequence[int]]

# Where each layout keeps N, H, W and C. Its weights have O, kH, kW and I in the same places.
_AXES = {"NHWC": (0, 1, 2, 3), "NCHW": (0, 2, 3, 1)}
_WEIGHT_SHAPES = {"NHWC": "(O, kH, kW, I / groups)", "NCHW": "(O, I / groups, kH, kW)"}


class Conv2d(Layer):
    """An exact 2-d convolution, whose weights are packed once.

    It cross-correlates `x - input_zero_point` with `weight - weight_zero_point`, adds `bias`, and applies the stage.
    With no stage, it returns the accumulators.

    `weight` has the shape (O, kH, kW, I / groups) for NHWC, and (O, I / groups, kH, kW) for NCHW.
    """

    __module__ = "qstage"
    _window: Window
    _layout: str
    _groups: int

    def __init__(
        self,
        weight: ArrayLike,
        stage: Stage | None = None,
        *,
        bias: ArrayLike | None = None,
        input_zero_point: int = 0,
        weight_zero_point: ArrayLike = 0,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        layout: str = "NHWC",
        backend: str | None = None,
    ) -> None:
        window = Window.parse(stride, dilation, padding, padding_mode)
        layout, groups = values.choice("layout", layout, _AXES), values.integer("groups", groups, 1)
        weight = as_bytes("weight", weight)
        described = f"weight has shape {weight.shape}; for {layout} it must be {_WEIGHT_SHAPES[layout]}"
        if weight.ndim != 4:
            raise ValidationError(described)
        kernels = weight.transpose(_AXES[layout])
        if 0 in kernels.shape[1:3]:
            raise ValidationError(f"{described} with kH and kW at least 1")
        if len(kernels) % groups:
            raise ValidationError(
                f"weight has shape {weight.shape}, with {len(kernels)} output channels; "
                f"the number of output channels must be a multiple of groups, which is {groups}"
            )
        self._set(_window=window, _layout=layout, _groups=groups)
        dilated = window.dilation[1] > 1
        self._pack(kernels, stage, bias, input_zero_point, weight_zero_point, backend, groups, dilated)

    def _arguments(self) -> dict[str, Any]:
        return {**super()._arguments(), **asdict(self._window), "groups": self._groups, "layout": self._layout}

    def _as_weight(self, kernels: Array) -> Array:
        return kernels.transpose(np.argsort(_AXES[self._layout]))

    def _extents(self, height: int, width: int) -> tuple[Extent, Extent]:
        _, kernel_height, kernel_width, _ = self._packed.shape
        return self._window.extent(0, height, kernel_height), self._window.extent(1, width, kernel_width)

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if len(shape) != 4:
            raise ValidationError(f"x has shape {shape}; it must have 4 axes, in the order {self._layout}")
        images, height, width, channels = (shape[axis] for axis in _AXES[self._layout])
        outputs, _, _, inputs = self._packed.shape
        if channels != inputs * self._groups:
            raise ValidationError(
                f"x has shape {shape}, with {channels} channels in the layout {self._layout}; it must have "
                f"{inputs * self._groups}, because the weight has {inputs} per group and groups is {self._groups}"
            )
        y, x = self._extents(height, width)
        sizes = {"N": images, "H": y.output, "W": x.output, "C": outputs}
        return tuple(sizes[axis] for axis in self._layout)

    def _frame(self, x: Array, out: Array) -> Frame | None:
        x, out = x.transpose(_AXES[self._layout]), out.transpose(_AXES[self._layout])
        extents = self._extents(*x.shape[1:3])
        if all(extent == Extent(extent.input, extent.input) for extent in extents):
            return pointwise_frame(x, out)
        return Frame(len(x), *extents, x.strides, out.strides, self._window.padding_mode)


def conv2d(
    x: ArrayLike,
    weight: ArrayLike,
    stage: Stage | None = None,
    *,
    out: Array | None = None,
    threads: int = 1,
    **keywords: Any,
) -> Array:
    """Computes one convolution, as `Conv2d(weight, stage, **keywords)(x)`. It packs the weights at every call."""
    layer = Conv2d(weight, stage, **keywords)
    if isinstance(out, np.ndarray):
        check_writable(out, weight=weight, bias=keywords.get("bias"))  # they are inputs too, and so must survive
    return layer(x, out=out, threads=threads)
