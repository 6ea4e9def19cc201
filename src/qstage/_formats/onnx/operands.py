"""What the entries in kinds/ are made of: a `Kind`, and the `FileNode` that its function gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple, TypeVar

import numpy as np

from ..._base import values
from ..._base.errors import NotComputedError, ValidationError
from ..._base.values import Array
from ..._graph import limits
from ..._graph.node import Operation
from ..._graph.tensor import Shape, Tensor
from ..._layers.geometry import Pair, Window
from .draft import Attributed, Draft, as_data

Item = TypeVar("Item")


class Layout(Enum):
    """How an operator treats the order of axes."""

    IMAGES = auto()  # its first input and its output have their channels last
    KEPT = auto()  # its data and its outputs share one order, whichever that is. Constants are permuted to match
    FILE = auto()  # its entry sees the file's order, and the reader converts what is held otherwise


@dataclass(eq=False)
class FileNode(Attributed):
    """A node after lowering. Its tensors have their scales and zero points, and the shapes in which they are held."""

    draft: Draft
    output_count: int
    y: Tensor  # has the type, scale and zero point of the outputs, but no shape
    operands: dict[str, Tensor] = field(default_factory=dict)  # the data, by the names in its Kind; may be changed
    parameters: dict[str, Tensor] = field(default_factory=dict)  # the operands that are marked with "@"
    file_axes: Shape = ()  # of its data and outputs
    refusal: str | None = None

    @property
    def opset(self) -> int:
        return self.draft.opset

    @property
    def x(self) -> Tensor:
        return self.operands["x"]

    def refuse(self, reason: str) -> None:
        """Refuse the node, but go on, since later layers need its shapes. Raise NotComputedError if it has none."""
        self.refusal = self.refusal or reason

    def array(self, name: str) -> Array | None:
        """Read a constant operand, or else the attribute of that name, which older opsets have in its place."""
        if name in self.parameters:
            return self.parameters[name].values
        value = self.attributes.get(name)
        return np.asarray(value) if isinstance(value, np.ndarray | int | float) else None

    def integers(self, name: str, default: Sequence[int] | None = None, most: int = 2 * limits.RANK) -> tuple[int, ...]:
        """Read a list, such as axes or sizes, as `array` does. One with no default is required."""
        array = self.array(name)
        if default is not None and (array is None or not array.size):
            return tuple(default)
        if array is None or array.dtype.kind != "i" or array.size > most:
            raise ValidationError(f"it must have `{name}`, as at most {most} integers")
        return tuple(array.ravel().tolist())

    def axis(self, file_axis: int) -> int:
        """Find where x holds an axis of the file."""
        axis = self.x.axis(file_axis)
        return self.file_axes[axis] if self.file_axes else axis

    def permuted(self, by_file_axis: Sequence[Item]) -> tuple[Item, ...]:
        """Put a list that has an item for each axis into the order in which the axes are held."""
        if len(by_file_axis) != len(self.x.shape):
            raise ValidationError(f"it describes {len(by_file_axis)} axes, but its input has {len(self.x.shape)}")
        return tuple(by_file_axis[axis] for axis in inverse(self.file_axes or range(len(by_file_axis))))

    def with_values(self, constant: Tensor, array: Array) -> Tensor:
        """Copy a constant with other values, which may be a view of any strides."""
        self.draft.spend(array.nbytes)
        return replace(constant, shape=array.shape, data=as_data(array))

    def _sizes(self, name: str, default: Sequence[int], lowest: int) -> tuple[int, ...]:
        sizes = self.integers(name, default)
        if len(sizes) != len(default):
            raise ValidationError(f"its {name} are {sizes}; there must be {len(default)}")
        return tuple(values.integer(f"each of its {name}", size, lowest, limits.WINDOW_CELLS) for size in sizes)

    def sliding(self, kernel: Shape) -> tuple[Shape, Shape, tuple[Pair, ...]]:
        """Give the strides, dilations and paddings of a convolution or pool, for each axis of its kernel."""
        sizes, count, mode = self.x.shape[1:-1], len(kernel), self.text("auto_pad", "NOTSET")
        if not kernel or len(sizes) != count or min(kernel) < 1:
            raise ValidationError(f"its kernel is {kernel}, which does not fit the input {self.x.in_file_order.shape}")
        strides, dilations = self._sizes("strides", [1] * count, 1), self._sizes("dilations", [1] * count, 1)
        if values.choice("its auto_pad", mode, ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")) == "NOTSET":
            pads = self._sizes("pads", [0] * 2 * count, 0)
            return strides, dilations, tuple(zip(pads[:count], pads[count:], strict=True))
        paddings = []
        for size, taps, stride, dilation in zip(sizes, kernel, strides, dilations, strict=True):
            needed = 0 if mode == "VALID" else (size - 1) // stride * stride + (taps - 1) * dilation + 1 - size
            if needed < -1 or (dilation > 1 and mode != "VALID"):
                self.refuse(f"ONNX Runtime departs from {mode} at such a stride or dilation; give it explicit pads")
            total = max(needed, 0)
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            paddings.append((before, total - before))
        return strides, dilations, tuple(paddings)

    def window(self, kernel: Shape) -> Window:
        """Give the same for a height and a width. A 1-d operator has the height 1."""
        strides, dilations, paddings = self.sliding(kernel)
        if len(kernel) > 2:
            raise NotComputedError(f"it is {len(kernel)}-d; it must be 1-d or 2-d")
        if len(kernel) == 1:
            return Window((1, strides[0]), (1, dilations[0]), ((0, 0), paddings[0]))
        return Window((strides[0], strides[1]), (dilations[0], dilations[1]), (paddings[0], paddings[1]))


class Kind(NamedTuple):
    """How to read one kind of node.

    `operands` names its inputs in the file, and the first that is data is "x". "#" marks one that is followed by its
    scale and zero point, and "=" stands for those of the output. "@" marks one that becomes an attribute, "?" one that
    may be missing, and "*" any number, which get the names x, x1, x2 and so on.

    With no "=", the outputs are float32 if x has "#". Otherwise they have the type and quantization of x.
    """

    operation: Callable[[FileNode], Operation]
    operands: str = "x"
    layout: Layout = Layout.KEPT
    refusal: str | None = None  # if every such node is refused. Its operation then only gives the shapes


@dataclass(frozen=True)
class Shaped(Operation):
    """Only gives the shapes of a node that is refused."""

    shapes: tuple[Shape, ...]

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        return list(self.shapes)


def inverse(order: Sequence[int]) -> Shape:
    return tuple(sorted(range(len(order)), key=order.__getitem__))
