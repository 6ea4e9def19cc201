"""A tensor of a model, and the checks that it passes before an operator may use it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from .._base import values
from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from . import limits

Shape = tuple[int, ...]

_NUMPY_TYPES = {"bool", *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64))}
_NUMPY_TYPES |= {"float16", "float32", "float64"}


@dataclass(frozen=True, eq=False)
class Tensor:
    """Describes one tensor. `name`, `shape`, `dtype`, `scale` and `zero_point` are public."""

    name: str
    shape: Shape
    type_name: str  # NumPy's name, if NumPy has the type
    index: int = -1  # its number in the file, or -1 if it is not there
    scales: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    zero_points: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    channel_axis: int = 0
    data: Array | None = None  # a constant's bytes
    unreadable: str | None = None  # why a constant's values cannot be used, as in "is sparse"
    is_state: bool = False  # it holds a variable, and is not one of the file's own inputs or outputs
    # Images are held with their channels last. If the file has another order, `array.transpose(file_axes)` gives it.
    file_axes: Shape = ()

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type. It is int8 for int4, and object for a type that NumPy lacks."""
        name = "int8" if self.type_name == "int4" else self.type_name
        return np.dtype(name if name in _NUMPY_TYPES else object)

    @property
    def scale(self) -> float:
        """The real value of one step, or 0 if the tensor is not quantized."""
        return float(self.scales[0]) if self.scales.size else 0.0

    @property
    def zero_point(self) -> int:
        return int(self.zero_points[0]) if self.zero_points.size else 0

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_constant(self) -> bool:
        return self.data is not None or self.unreadable is not None

    @cached_property
    def range(self) -> tuple[int, int]:
        """The lowest and the highest value of an integer type."""
        info = np.iinfo(self.dtype)
        return int(info.min), int(info.max)

    @cached_property
    def values(self) -> Array:
        """The values of a constant, read-only."""
        if self.unreadable:
            raise NotComputedError(f"its tensor {self.index} {self.unreadable}")
        if self.data is None:
            raise NotComputedError(f"its tensor {self.index} is computed at run time; it must be a constant")
        needed = (self.size + 1) // 2 if self.type_name == "int4" else self.nbytes
        if self.data.size < needed:
            raise ValidationError(f"{self._described()} has {self.data.size} bytes of data; it needs {needed}")
        data = self.data[:needed]
        if self.type_name == "int4":  # two to a byte, the low one first
            data = (np.stack([data << 4, data], 1).view(np.int8) >> 4).reshape(-1)[: self.size]
        return np.require(data.view(self.dtype), requirements="A").reshape(self.shape)

    def temporary(self, shape: Shape | None = None) -> "Tensor":
        """Make a new tensor of the same type and quantization, for values between two steps."""
        return replace(self, name="", shape=self.shape if shape is None else shape, index=-1, data=None, file_axes=())

    @cached_property
    def in_file_order(self) -> "Tensor":
        """Describe the tensor as its file does."""
        if not self.file_axes:
            return self
        shape = tuple(self.shape[axis] for axis in self.file_axes)
        channel_axis = self.file_axes.index(self.channel_axis) if self.scales.size > 1 else self.channel_axis
        return replace(self, shape=shape, channel_axis=channel_axis, file_axes=())

    def to_file_order(self, array: Array) -> Array:
        """Reorder any number of samples of the tensor. If the file has the same order, the array stays as it is."""
        if not self.file_axes:
            return array
        return np.ascontiguousarray(array.reshape(-1, *self.shape[1:]).transpose(self.file_axes))

    def from_file_order(self, array: Array) -> Array:
        if not self.file_axes:
            return array
        samples = array.reshape(-1, *self.in_file_order.shape[1:])
        return np.ascontiguousarray(samples.transpose(np.argsort(self.file_axes)))

    def check_size(self) -> None:
        if 0 in self.shape:
            raise NotComputedError(f"its tensor {self.index} is empty")
        limits.check(f"the size in bytes of {self._described()}", self.nbytes, limits.TENSOR_BYTES)

    def check_quantized(self, allow_scale_0: bool = False) -> None:
        """Check that the tensor has one scale and one zero point, both in range."""
        if self.scales.size == 0:
            raise NotComputedError(f"its tensor {self.index} is {self.type_name} with no scale; it must be quantized")
        if self.scales.size > 1 or self.zero_points.size > 1:
            raise NotComputedError(f"its tensor {self.index} is quantized per channel; it must have one scale")
        if not (0 < self.scale < np.inf or (allow_scale_0 and self.scale == 0)):
            raise values.refusal(f"the scale of tensor {self.index}", self.scale, "finite and > 0")
        values.integer(f"the zero point of tensor {self.index}", self.zero_point, *self.range)

    def check_shape(self, shape: Shape) -> None:
        """Check that an operator's output has the shape that its inputs give it."""
        if self.shape != tuple(shape):
            raise ValidationError(f"its output is {self._described()}, but its inputs make it {tuple(shape)}")

    def check_rank(self, rank: int) -> None:
        if len(self.shape) != rank:
            raise ValidationError(f"{self._described()} must have {rank} axes")

    def axis(self, axis: int) -> int:
        """Count an axis from the first, if it is counted from the last."""
        rank = len(self.shape)
        if not -rank <= axis < rank:
            raise ValidationError(f"it names axis {axis}, but tensor {self.index} has {rank} axes")
        return axis % rank

    def _described(self) -> str:
        return f"tensor {self.index} of shape {self.shape}"

    def __repr__(self) -> str:
        quantization = f", scale {self.scale:.9g}, zero point {self.zero_point}" if self.scales.size else ""
        return f"<tensor {self.name!r}: {self.type_name} {self.shape}{quantization}>"
