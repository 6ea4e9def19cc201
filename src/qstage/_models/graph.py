"""A model's graph as plain values, and the checks that its tensors pass before an operator may use them."""

from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._base import values
from .._base.errors import ValidationError
from .._base.values import LIMITS, Array
from . import limits

_NUMPY_TYPES = {"bool", *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64))}
_NUMPY_TYPES |= {"float16", "float32", "float64"}


class NotComputedError(Exception):
    """The file is sound, but qstage does not compute this operator. The model still loads."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """`name`, `shape`, `dtype`, `scale` and `zero_point` are public."""

    name: str
    shape: tuple[int, ...]
    type_name: str  # the schema's, in lower case
    index: int = -1  # in the file, if it is there
    scales: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    zero_points: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    channel_axis: int = 0
    data: Array | None = None  # a constant's bytes
    sparse: bool = False
    variable: bool = False
    external: bool = False  # a constant whose bytes are in another file

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """int8 for int4, and object for what NumPy lacks."""
        name = "int8" if self.type_name == "int4" else self.type_name
        return np.dtype(name if name in _NUMPY_TYPES else object)

    @property
    def scale(self) -> float:
        """0 if it is not quantized."""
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

    @cached_property
    def values(self) -> Array:
        """A constant's, read-only."""
        if self.sparse:
            raise NotComputedError(f"its tensor {self.index} is sparse")
        if self.data is None:
            raise NotComputedError(f"its tensor {self.index} is no constant")
        needed = (self.size + 1) // 2 if self.type_name == "int4" else self.nbytes
        if self.data.size < needed:
            raise ValidationError(f"{self._described()} has {self.data.size} bytes of data; it needs {needed}")
        data = self.data[:needed]
        if self.type_name == "int4":  # two to a byte, the low one first
            data = (np.stack([data << 4, data], 1).view(np.int8) >> 4).reshape(-1)[: self.size]
        return np.require(data.view(self.dtype), requirements="A").reshape(self.shape)

    def check_size(self) -> None:
        if 0 in self.shape:
            raise NotComputedError(f"its tensor {self.index} is empty")
        limits.check(f"the size in bytes of {self._described()}", self.nbytes, limits.TENSOR_BYTES)

    def check_quantized(self) -> None:
        """That it has one scale and one zero point, both in range."""
        if self.scales.size == 0:
            raise NotComputedError(f"its tensor {self.index} is {self.type_name} with no scale")
        if self.scales.size > 1 or self.zero_points.size > 1:
            raise NotComputedError(f"its tensor {self.index} is quantized by channel")
        if not 0 < self.scale < np.inf:
            raise values.refusal(f"the scale of tensor {self.index}", self.scale, "finite and > 0")
        values.integer(f"the zero point of tensor {self.index}", self.zero_point, *LIMITS[self.dtype])

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """That an operator's output is as its inputs make it."""
        if self.shape != tuple(shape):
            raise ValidationError(f"its output is {self._described()}, but its inputs make it {tuple(shape)}")

    def check_rank(self, rank: int) -> None:
        if len(self.shape) != rank:
            raise ValidationError(f"{self._described()} must have {rank} axes")

    def _described(self) -> str:
        return f"tensor {self.index} of shape {self.shape}"

    def __repr__(self) -> str:
        quantization = f", scale {self.scale:.9g}, zero point {self.zero_point}" if self.scales.size else ""
        return f"<tensor {self.name!r}: {self.type_name} {self.shape}{quantization}>"


class Node(NamedTuple):
    """An operator as the file has it."""

    kind: str
    inputs: tuple[Tensor | None, ...]  # None where an optional one is left out
    outputs: tuple[Tensor, ...]
    options: dict[str, Any]

    def operands(self, required: int, optional: int = 0) -> list[Any]:
        """Its inputs, with None for each optional one that it lacks, and then its one output."""
        if not required <= len(self.inputs) <= required + optional or None in self.inputs[:required]:
            given = sum(tensor is not None for tensor in self.inputs)
            raise ValidationError(
                f"it has {given} inputs; it must have {required}{f' or {required + optional}' * optional}"
            )
        if len(self.outputs) != 1:
            raise ValidationError(f"it has {len(self.outputs)} outputs; it must have 1")
        return [*self.inputs, *[None] * (required + optional - len(self.inputs)), self.outputs[0]]

    @property
    def activation(self) -> str | None:
        """As `from_scales` takes it."""
        code, names = self.options["FusedActivationFunction"], (None, "relu", "relu_n1_to_1", "relu6")
        if not 0 <= code < len(names):
            raise NotComputedError(f"its fused activation, number {code}, is no clamp")
        return names[int(code)]

    @property
    def padding(self) -> str:
        return ("same", "valid")[values.integer("its padding", self.options["Padding"], 0, 1)]


class Graph(NamedTuple):
    """A file's first subgraph."""

    nodes: tuple[Node, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
