"""Computes a layer in named steps, so that a fault is a change to one step, and any two faults can be combined.

A run computes only the outputs that it is asked for. It takes from another run each step that its changes do not
reach, so trying a change on a few dozen outputs is cheap.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..._base.values import INT32, Array
from ..._layers.geometry import Extent
from ..._stage.stages import FloatScale
from ...reference import _fixed_point, _float
from .arrays import LayerArrays, Operands

Edit = Callable[[Array, "Run"], Array]  # from a step's value to the device's value

_BEFORE_THE_SUM = frozenset(
    {"row", "column", "inside", "input_channel", "input_address", "stored_input", "input", "centered_input"}
    | {"filter", "weight_address", "weight", "centered_weight", "product"}
)
_PRODUCTS_AT_ONCE = 2**21


class Change(NamedTuple):
    """One way in which a device may differ from the right layer."""

    cause: str
    what: str  # it continues "The device"
    edits: Mapping[str, Edit]  # by the name of the step
    look_at: str
    bits: float = 0  # the information in its fitted numbers. Of two changes that fit, the one with less is named
    evidence: str = ""
    also: "Change | None" = None  # describes a second fault that the same edits hold


def take(array: Array, index: Array, outside: int = 0) -> Array:
    """Read a flattened array as int64, with `outside` beyond its ends."""
    values = array.take(index, mode="clip").astype(np.int64)
    return np.where((index >= 0) & (index < array.size), values, outside)


def plus(amount: int) -> Edit:
    return lambda value, _: value + amount


def plus_by_channel(amounts: Array) -> Edit:
    return lambda value, run: value + amounts[run["channel"]]


def from_table(table: Array, step: str = "channel") -> Edit:
    return lambda _, run: table.take(run[step], mode="clip")


def dot(inputs: Array, weights: Array) -> Array:
    """Sum the products over the last two axes, which are the taps and the input channels."""
    if inputs.ndim == weights.ndim == 4 and inputs.shape[1] == len(weights) == 1:
        inputs, weights = (np.broadcast_to(each, each.shape[:2] + weights.shape[2:]) for each in (inputs, weights))
        rows, columns = inputs.reshape(len(inputs), -1), weights.reshape(weights.shape[1], -1)
        return np.asarray(rows.astype(np.float64) @ columns.astype(np.float64).T, np.int64)
    return np.asarray(np.einsum("...ti,...ti->...", inputs, weights))


class Run:
    """The outputs at `pixels` and `channels`, which broadcast together. `run[step]` is the value of a step.

    The steps before the sum have up to two more axes, for the taps and the input channels.
    """

    def __init__(self, layer: LayerArrays, pixels: Array, channels: Array, changes: Sequence[Change] = ()) -> None:
        self.layer, self.pixels, self.channels, self.changes = layer, pixels, channels, changes
        self._values: dict[str, Array] = {}
        self._sources: dict[str, set[str]] = {}  # the steps that each value depends on, itself included
        self._reading: list[set[str]] = [set()]

    @property
    def operands(self) -> Operands:
        assert self.layer.operands
        return self.layer.operands

    def __getitem__(self, step: str) -> Array:
        if step not in self._values:
            self._reading.append({step})
            value = getattr(self, f"_{step}")()
            for change in self.changes:
                if step in change.edits:
                    value = change.edits[step](value, self)
            self._values[step], self._sources[step] = value, self._reading.pop()
        self._reading[-1] |= self._sources[step]
        return self._values[step]

    def _inherit(self, other: "Run", changed: set[str]) -> "Run":
        self._sources = {step: sources for step, sources in other._sources.items() if sources.isdisjoint(changed)}
        self._values = {step: other._values[step] for step in self._sources}
        return self

    def with_change(self, change: Change) -> "Run":
        return Run(self.layer, self.pixels, self.channels, [*self.changes, change])._inherit(self, set(change.edits))

    def with_edits(self, **edits: Edit) -> "Run":
        return self.with_change(Change("", "", edits, ""))

    def at_pixels(self, pixels: Array) -> "Run":
        return Run(self.layer, pixels, self.channels, self.changes)._inherit(self, {"pixel"})

    def position(self) -> tuple[Array, Array, Array]:
        """Return the sample, the row and the column of each output."""
        sample, pixel = np.divmod(self["pixel"], self.layer.image_size)
        return sample, *np.divmod(pixel, self.layer.shape[2])

    def cells(self, axis: int, extent: Extent, taps: Array) -> Array:
        """Give the input row (axis 0) or column (axis 1) that each tap of each output reads."""
        return np.asarray(self.position()[1 + axis][..., None] * extent.stride + taps * extent.dilation - extent.before)

    def _pixel(self) -> Array:
        return self.pixels

    def _channel(self) -> Array:
        return self.channels

    def _row(self) -> Array:
        return self.cells(0, self.operands.rows, self.operands.taps[0])

    def _column(self) -> Array:
        return self.cells(1, self.operands.columns, self.operands.taps[1])

    def _inside(self) -> Array:
        row, column, (height, width) = self["row"], self["column"], self.operands.x.shape[1:3]
        return np.asarray((row >= 0) & (row < height) & (column >= 0) & (column < width))

    def _input_channel(self) -> Array:
        (outputs, _, depth), groups = self.operands.weights.shape, self.operands.groups
        if groups == 1:
            return np.arange(depth)
        return np.asarray((self["channel"] // (outputs // groups) * depth)[..., None, None] + np.arange(depth))

    def _input_address(self) -> Array:
        """The address within one sample."""
        width, channels = self.operands.x.shape[2:]
        return np.asarray(((self["row"] * width + self["column"]) * channels)[..., None] + self["input_channel"])

    def _stored_input(self) -> Array:
        x = self.operands.x
        start = self.position()[0][..., None, None] * x[0].size
        return take(x, start + self["input_address"], self.operands.zero_point)

    def _input(self) -> Array:
        return np.where(self["inside"][..., None], self["stored_input"], self.operands.zero_point)

    def _centered_input(self) -> Array:
        return self["input"] - self.operands.zero_point

    def _filter(self) -> Array:
        return self["channel"]

    def _weight_address(self) -> Array:
        outputs, taps, depth = self.operands.weights.shape
        within, kernel = np.arange(taps * depth).reshape(taps, depth), self["filter"][..., None, None]
        return np.asarray(within * outputs + kernel if self.operands.is_depthwise else kernel * within.size + within)

    def _weight(self) -> Array:
        return take(self.operands.stored_weights, self["weight_address"])

    def _centered_weight(self) -> Array:
        return np.asarray(self["weight"] - self.operands.weight_zero_points[self["channel"]][..., None, None])

    def _product(self) -> Array:
        return np.asarray(self["centered_input"] * self["centered_weight"])

    def _sum(self) -> Array:
        self._reading[-1] |= _BEFORE_THE_SUM
        edited = {step for change in self.changes for step in change.edits}
        if "product" in edited:
            return np.asarray(self["product"].sum((-2, -1)))
        if edited & _BEFORE_THE_SUM:
            return dot(self["centered_input"], self["centered_weight"])
        return np.asarray(self.layer.sums[self["pixel"], self["channel"]])

    def _bias(self) -> Array:
        return np.asarray(self.layer.bias[self["channel"]])

    def _acc(self) -> Array:
        acc: Array = self["sum"] + self["bias"]
        return acc.astype(np.int32).astype(np.int64) if self.layer.stage.acc_dtype == INT32 else acc

    def _multiplier(self) -> Array:
        return np.asarray(self.layer.multipliers[self["channel"]])

    def _shift(self) -> Array:
        return np.asarray(self.layer.shifts[self["channel"]])

    def _scale(self) -> Array:
        return np.asarray(self["multiplier"] * 2.0 ** (-31 - self["shift"].clip(-64, 64)))

    def _scaled(self) -> Array:
        """Apply the reference's formula to parameters that a stage might refuse, such as a negative multiplier."""
        stage = self.layer.stage
        parameters: Any = SimpleNamespace(rounding=stage.rounding, **stage._parameters)
        if not isinstance(stage, FloatScale):
            parameters.multiplier, parameters.right_shift = self["multiplier"], self["shift"]
            return _fixed_point(parameters, self["acc"]) - stage.zero_point
        parameters.scale, parameters.offset, acc = self["scale"], 0, self["acc"]
        if stage.offset:
            acc = acc + np.broadcast_to(stage.offset, self.layer.channels)[self["channel"]]
        if stage.real_offset is not None:
            parameters.real_offset = np.broadcast_to(stage.real_offset, self.layer.channels)[self["channel"]]
        return np.asarray(_float(parameters, acc).clip(-(2**62), 2**62), np.int64) - stage.zero_point

    def _unclamped(self) -> Array:
        return self["scaled"] + self.layer.stage.zero_point

    def _output(self) -> Array:
        low, high = self.layer.stage._bounds
        return np.asarray(np.minimum(np.maximum(self["unclamped"], low), high))


def whole_runs(layer: LayerArrays, changes: Sequence[Change]) -> Iterator[Run]:
    """Yield runs that cover the layer in order, each with some pixels and all channels."""
    count = max(_PRODUCTS_AT_ONCE // (layer.channels * layer.depth), 1)
    pixels = np.arange(len(layer.sums))[:, None]
    run = Run(layer, pixels[:0], np.arange(layer.channels)[None], changes)
    for start in range(0, len(pixels), count):
        run = run.at_pixels(pixels[start : start + count])
        yield run


def whole(layer: LayerArrays, changes: Sequence[Change], step: str = "output") -> Array:
    """Compute a step from the sum on for every output, with the shape (pixels, channels)."""
    parts = [np.broadcast_to(run[step], (len(run.pixels), layer.channels)) for run in whole_runs(layer, changes)]
    return np.concatenate(parts)
