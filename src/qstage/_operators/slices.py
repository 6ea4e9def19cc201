"""STRIDED_SLICE and SLICE."""

from dataclasses import dataclass, replace
from typing import Any

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._runtimes.runtime import MICRO
from .bound import BoundNode
from .delegated_moves import delegates, delegates_if_plain
from .moves import IN_LITERT, IN_ORT, IN_XNNPACK, INTEGERS, as_copy, check_most_axes
from .registry import arithmetic

# What is taken along one axis: several values, or one value without the axis. None adds an axis.
Choice = range | int | None


def _has_bit(mask: int, place: int) -> bool:
    return bool(mask >> place & 1)


def _as_index(choice: Choice) -> Any:
    if not isinstance(choice, range):
        return choice
    stop = None if choice.stop < 0 else choice.stop  # NumPy would count -1 from the end
    return slice(choice.start, stop, choice.step)


def _chosen(x: Array, choices: list[Choice]) -> Array:
    index = (*map(_as_index, choices), ...)  # with the ellipsis, even one value is a view
    return x[index]


def _shape_of(choices: list[Choice]) -> Shape:
    return tuple(1 if choice is None else len(choice) for choice in choices if not isinstance(choice, int))


@dataclass(frozen=True)
class StridedSlice(Operation):
    """Indexes as NumPy does. Entry i of the index is made of item i of each tuple and bit i of each mask."""

    ONLY_MOVES = True
    begin: tuple[int, ...]
    end: tuple[int, ...]
    strides: tuple[int, ...]
    begin_mask: int
    end_mask: int
    ellipsis_mask: int
    new_axis_mask: int
    shrink_axis_mask: int
    offset: bool  # `end` counts from `begin`
    plain_operands: bool = True

    def _check_entries(self) -> None:
        count = len(self.begin)
        if not count == len(self.end) == len(self.strides) or 0 in self.strides:
            given = f"{self.begin}, {self.end} and {self.strides}"
            raise ValidationError(
                f"its begin, end and strides are {given}; they must be equally long, with no stride 0"
            )
        if (self.ellipsis_mask | self.new_axis_mask) >> count or self.ellipsis_mask.bit_count() > 1:
            raise ValidationError(
                f"its ellipsis mask is {self.ellipsis_mask} and its new-axis mask is {self.new_axis_mask}; "
                f"they must fit in {count} bits, with at most one ellipsis"
            )

    def _choice(self, entry: int, size: int) -> range | int:
        stride = self.strides[entry]
        begin = None if _has_bit(self.begin_mask, entry) else self.begin[entry]
        start = range(size)[begin::stride].start
        if _has_bit(self.shrink_axis_mask, entry):
            if stride < 0 or start >= size:
                raise NotComputedError(
                    f"it shrinks an axis of size {size} at index {start} with stride {stride}, so the runtimes write "
                    "no output; the index must be inside the axis, and the stride positive"
                )
            return start
        end = self.end[entry] + start if self.offset else self.end[entry]
        return range(size)[begin : None if _has_bit(self.end_mask, entry) else end : stride]

    def choices(self, x: Tensor) -> list[Choice]:
        """List one choice for each axis of the input, and for each new axis."""
        self._check_entries()
        named_axes = len(self.begin) - (self.ellipsis_mask | self.new_axis_mask).bit_count()
        if named_axes > len(x.shape):
            raise ValidationError(f"it slices {named_axes} axes, but its input has {len(x.shape)}")
        whole_axes = len(x.shape) - named_axes
        sizes = iter(x.shape)
        choices: list[Choice] = []
        for entry in range(len(self.begin)):
            if _has_bit(self.ellipsis_mask, entry):
                if not whole_axes and entry < len(self.begin) - 1:
                    raise NotComputedError("its ellipsis covers no axis, which the runtimes misread; it must cover one")
                choices += [range(next(sizes)) for _ in range(whole_axes)]
            elif _has_bit(self.new_axis_mask, entry):
                choices.append(None)
            else:
                choices.append(self._choice(entry, next(sizes)))
        return [*choices, *map(range, sizes)]

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        return [_shape_of(self.choices(inputs[0]))]


def _check_offsets(op: StridedSlice, choices: list[Choice]) -> None:
    """Check that LiteRT fills its output. It sizes axis i as ceil(end[i] / stride), whatever the masks and bounds."""
    for axis, choice in enumerate(choices):
        if isinstance(choice, int):
            continue
        taken = range(1) if choice is None else choice
        if axis >= len(op.end) or len(range(0, op.end[axis], taken.step)) != len(taken):
            raise NotComputedError(
                f"its offsets are {op.end}, but it takes {len(taken)} values along axis {axis}; "
                "they must agree, or the runtime's output has the wrong size"
            )


def _delegates_strided_slice(node: BoundNode[StridedSlice]) -> bool:
    op = node.op
    keeps_axes = not (op.ellipsis_mask or op.new_axis_mask or op.shrink_axis_mask)
    return delegates(node, op.plain_operands and keeps_axes and op.strides == (1,) * len(node.input.shape))


@arithmetic(StridedSlice, IN_XNNPACK, as_copy, when=_delegates_strided_slice)
@arithmetic(StridedSlice, IN_LITERT | IN_ORT, as_copy)
def strided_slice(node: BoundNode[StridedSlice], x: Array) -> Array:
    choices = node.op.choices(node.input)
    if node.op.offset:
        _check_offsets(node.op, choices)
    return _chosen(x, choices)


@arithmetic(StridedSlice, {MICRO: INTEGERS[MICRO]}, as_copy)
def plain_strided_slice(node: BoundNode[StridedSlice], x: Array) -> Array:
    """Slice as TFLite Micro does, which reads one entry for each axis and ignores three of the options."""
    op, like = node.op, node.target.like
    check_most_axes(node, 4)
    if len(op.begin) != x.ndim:
        raise NotComputedError(f"its begin has {len(op.begin)} entries; {like} reads {x.ndim}, one for each axis")
    choices = op.choices(node.input)
    if choices != replace(op, ellipsis_mask=0, new_axis_mask=0, offset=False).choices(node.input):
        raise NotComputedError(f"it depends on an ellipsis, a new axis or the option `offset`, which {like} ignores")
    return _chosen(x, choices)


@dataclass(frozen=True)
class Slice(Operation):
    ONLY_MOVES = True
    begin: tuple[int, ...]
    sizes: tuple[int, ...]  # -1 takes the rest of the axis
    plain_operands: bool = True

    def choices(self, x: Tensor) -> list[Choice]:
        if len(self.begin) == len(self.sizes) == len(x.shape):
            axes = zip(self.begin, self.sizes, x.shape, strict=True)
            bounds = [(start, whole if size == -1 else start + size, whole) for start, size, whole in axes]
            if all(0 <= start <= stop <= whole for start, stop, whole in bounds):
                return [range(start, stop) for start, stop, _ in bounds]
        raise ValidationError(f"it takes {self.sizes} values from {self.begin} on; they must lie inside {x.shape}")

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        return [_shape_of(self.choices(inputs[0]))]


@arithmetic(Slice, IN_XNNPACK, as_copy, when=delegates_if_plain)
@arithmetic(Slice, INTEGERS, as_copy)
def slice_by_size(node: BoundNode[Slice], x: Array) -> Array:
    if MICRO in node.target.runtime.families:
        check_most_axes(node, 5)
    return _chosen(x, node.op.choices(node.input))
