"""Checks the stride, dilation and padding of a convolution, and computes its sizes from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._base import values
from .._base.containers import as_numbers
from .._base.errors import ValidationError
from .._base.memory import check_addressable

Pair = tuple[int, int]
PADDING_MODES = ("zeros", "circular", "reflect", "replicate")


class Extent(NamedTuple):
    """The sizes of a convolution along its height or its width. The fields are those of qs_extent."""

    input: int
    output: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0

    @property
    def after(self) -> int:
        """The number of padding elements that the last window reads after the end of the input."""
        reach = (self.kernel - 1) * self.dilation + 1
        return max((self.output - 1) * self.stride + reach - self.input - self.before, 0)


def _both(name: str, value: Any, must: str) -> tuple[Any, Any]:
    """Returns the two items of a pair. A single value is used for both."""
    if not isinstance(value, list | tuple):
        value = as_numbers(name, value).tolist()
    items = value if isinstance(value, list | tuple) else [value]
    return (items[0], items[0]) if len(items) == 1 else values.pair(name, items, must)


def _two_integers(name: str, value: Any, low: int, must: str) -> Pair:
    first, second = _both(name, value, must)
    return values.integer(name, first, low), values.integer(name, second, low)


def _padding(padding: Any) -> str | tuple[Pair, Pair]:
    must = 'a number, (h, w), ((top, bottom), (left, right)), "valid" or "same"'
    if isinstance(padding, str):
        return "same" if values.choice("padding", padding, ("valid", "same")) == "same" else ((0, 0), (0, 0))
    rows, columns = _both("padding", padding, must)
    return _two_integers("padding", rows, 0, must), _two_integers("padding", columns, 0, must)


@dataclass(frozen=True)
class Window:
    """Describes how a kernel moves over the input. The fields are arguments of Conv2d."""

    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: str | tuple[Pair, Pair] = ((0, 0), (0, 0))
    padding_mode: str = "zeros"

    @classmethod
    def parse(cls, stride: Any, dilation: Any, padding: Any, padding_mode: str) -> "Window":
        return cls(
            _two_integers("stride", stride, 1, "a number or (h, w)"),
            _two_integers("dilation", dilation, 1, "a number or (h, w)"),
            _padding(padding),
            values.choice("padding_mode", padding_mode, PADDING_MODES),
        )

    def extent(self, axis: int, size: int, kernel: int) -> Extent:
        """Computes the padding and the output size along one axis: 0 for the height, or 1 for the width.

        output = (before + size + after - reach) // stride + 1, where reach = (kernel - 1) * dilation + 1.
        """
        name, stride, dilation = ("height", "width")[axis], self.stride[axis], self.dilation[axis]
        reach = (kernel - 1) * dilation + 1
        if isinstance(self.padding, str):  # "same": ceil(size / stride) outputs, and an odd extra cell goes last
            if size == 0:
                return Extent(0, 0, kernel, stride, dilation)
            total = max((size - 1) // stride * stride + reach - size, 0)
            before, after = total // 2, total - total // 2
        else:
            before, after = self.padding[axis]
        described = f"the input's {name} is {size} with padding ({before}, {after})"
        if before + size + after < reach:
            raise ValidationError(
                f"{described}, which leaves no output; the padded {name} must be at least {reach} "
                f"for a kernel of {kernel} at dilation {dilation}"
            )
        if self.padding_mode != "zeros" and size == 0:
            raise ValidationError(f"{described}; the {name} must be at least 1 for {self.padding_mode} padding")
        if self.padding_mode == "reflect" and max(before, after) >= size:
            raise ValidationError(f"{described}; reflect padding must be at most {size - 1} on each side")
        check_addressable(f"the input's {name} with its padding", before + size + after)
        outputs = (before + size + after - reach) // stride + 1
        # A step that is never taken may be of any size.
        return Extent(size, outputs, kernel, stride if outputs > 1 else 1, dilation if kernel > 1 else 1, before)
