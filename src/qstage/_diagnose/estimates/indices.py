"""Proposes that one index is wrong: the device takes the right kind of number from another place."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from math import prod

import numpy as np

from ..._base.values import Array
from .arrays import LayerArrays, Operands
from .maps import Map, index_maps
from .problem import Problem
from .run import Change, Edit, Run, take

_PARAMETERS = (
    "Check how the pointers to the per-channel arrays advance, above all from one block of channels to the next."
)
_WEIGHTS = "Check the order in which the weights were packed, and the strides with which the kernel walks them."
_INPUT = "Check the strides and the start address with which the kernel, or its im2col step, reads the input."
_OUTPUT = "The values are right. Check the address to which the kernel stores each one."
_SETS = {
    ("multiplier", "shift"): "multiplier and shift",
    ("bias",): "bias",
    ("multiplier",): "multiplier",
    ("shift",): "shift",
    ("bias", "multiplier", "shift"): "bias, multiplier and shift",
}


def _mapped(apply: Callable[[Array], Array], index: Array, run: Run) -> Array:
    return apply(index)


def _from_table(table: Array, fault: Map, value: Array, run: Run) -> Array:
    index = fault.apply(run["channel"])
    return np.where(index // len(table) == 0, table.take(index, mode="clip"), 0)


def _along(stride: int, size: int, fault: Map, index: Array, run: Run) -> Array:
    """Apply the map to one axis of a flat index."""
    position = index // stride % size
    return np.asarray(index + (fault.apply(position) % size - position) * stride)


def _stays_inside(fault: Map, size: int) -> bool:
    return not (fault.apply(np.arange(size)) // size).any()


def wrong_parameters(problem: Problem) -> Iterator[Change]:
    layer = problem.layer
    tables = {"bias": layer.bias, "multiplier": layer.multipliers, "shift": layer.shifts}
    varied = {step for step, table in tables.items() if (table != table[0]).any()}
    for steps, names in _SETS.items():
        for fault in index_maps(layer.channels) if varied.issuperset(steps) or steps == tuple(tables) else ():
            edits: dict[str, Edit] = {step: partial(_from_table, tables[step], fault) for step in steps}
            what = f"gives channel c the {names} of channel {fault.words.format('c')}"
            yield Change("parameters", what, edits, _PARAMETERS, fault.bits + 0.1 * (len(steps) == 3))


def _layouts(shape: tuple[int, ...], letters: str) -> Iterator[tuple[str, Callable[[Array], Array]]]:
    """Yield each other order of the axes, as a map from the right address to the one that is used."""
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    sizes, usual = [shape[axis] for axis in axes], "".join(letters[axis] for axis in axes)

    def address(given: list[int], order: tuple[int, ...], index: Array) -> Array:
        result = np.zeros_like(index)
        for axis in order:
            result = result * given[axis] + index // prod(given[axis + 1 :]) % given[axis]
        return result

    for order in list(permutations(range(len(axes))))[1:]:
        other, inverse = "".join(usual[i] for i in order), tuple(np.argsort(order).tolist())
        yield f"as {other}, though the order is {usual}", partial(address, sizes, order)
        yield f"as {usual}, though they are stored as {other}", partial(address, [sizes[i] for i in order], inverse)


def _pitches(pitch: int) -> list[int]:
    aligned = [-(-pitch // unit) * unit for unit in (2, 4, 8, 16, 32, 64)] + [
        pitch // unit * unit for unit in (4, 8, 16)
    ]
    return sorted({*aligned, pitch - 2, pitch - 1, pitch + 1, pitch + 2, 2 * pitch, pitch // 2} - {pitch, 0, -1})


def _with_pitch(pitch: int, used: int, total: int, index: Array, run: Run) -> Array:
    address: Array = index // pitch * used + index % pitch
    return address % total if total else address


def _wrong_addresses(step: str, shape: tuple[int, ...], letters: str, units: dict[str, int]) -> Iterator[Change]:
    """Propose other layouts, other distances between the `units` of a tensor, and faults of the flat address."""
    name, cause, look_at = ("weights", "weights", _WEIGHTS) if "weight" in step else ("inputs", "geometry", _INPUT)
    size = prod(shape)
    for words, apply in _layouts(shape, letters):
        yield Change(cause, f"reads the {name} {words}", {step: partial(_mapped, apply)}, look_at, 1)
    for unit, pitch in units.items():
        for used in _pitches(pitch) if pitch < size else ():
            what = f"advances {used} {name} from one {unit} to the next, not {pitch}"
            for total in 0, size:
                yield Change(cause, what, {step: partial(_with_pitch, pitch, used, total)}, look_at, 3)
    for fault in index_maps(size):
        what = f"reads the {name} at address {fault.words.format('a')} in place of address a"
        yield Change(cause, what, {step: partial(_mapped, fault.apply)}, look_at, fault.bits + 2)


def _within_filter(operands: Operands, size: int, stride: int, fault: Map, weights: Array, run: Run) -> Array:
    source = _along(stride, size, fault, np.arange(operands.weights[0].size), run)
    return weights.reshape(*weights.shape[:-2], -1)[..., source].reshape(weights.shape)


def wrong_weight_indices(problem: Problem) -> Iterator[Change]:
    if not (operands := problem.layer.operands):
        return
    outputs, taps, depth = operands.weights.shape
    for fault in index_maps(outputs):
        what = f"gives channel c the weights of channel {fault.words.format('c')}"
        yield Change("weights", what, {"filter": partial(_mapped, fault.apply)}, _WEIGHTS, fault.bits + 0.2)
    axes = [("input channel", depth, 1), ("tap", taps, depth)]
    for name, size, stride in [*axes, ("product", taps * depth, 1)] if taps > 1 < depth else axes:
        for fault in index_maps(size):
            if _stays_inside(fault, size):
                what = f"gives {name} i the weights of {name} {fault.words.format('i')}"
                edit = partial(_within_filter, operands, size, stride, fault)
                yield Change("weights", what, {"weight": edit}, _WEIGHTS, fault.bits + 1)
    units = {"tap": outputs} if operands.is_depthwise else {"output channel": taps * depth, "tap": depth}
    letters = "IHWO" if operands.is_depthwise else "OHWI"
    yield from _wrong_addresses("weight_address", operands.stored_weights.shape, letters, units)


def _input_channel_of(source: Callable[[Array], Array], depth: int, value: Array, run: Run) -> Array:
    return np.asarray((source(run["channel"]) * depth)[..., None, None] + np.arange(depth))


def _other_sample(fault: Map, value: Array, run: Run) -> Array:
    x = run.operands.x
    start = fault.apply(run.position()[0])[..., None, None] * x[0].size
    return take(x, start + run["input_address"], run.operands.zero_point)


def wrong_input_indices(problem: Problem) -> Iterator[Change]:
    if not (operands := problem.layer.operands):
        return
    (samples, _, width, channels), groups = operands.x.shape, operands.groups
    for fault in index_maps(channels):
        what = f"reads input channel {fault.words.format('i')} in place of channel i"
        yield Change("geometry", what, {"input_channel": partial(_mapped, fault.apply)}, _INPUT, fault.bits + 1.2)
    if 1 < groups < problem.layer.channels:
        edit = partial(_input_channel_of, lambda channel: channel % groups, channels // groups)
        yield Change(
            "geometry", f"gives output channel c the inputs of group c % {groups}", {"input_channel": edit}, _INPUT
        )
    for axis, size in zip(["row", "column"], operands.x.shape[1:3], strict=True):
        stride = channels * (width if axis == "row" else 1)
        for fault in index_maps(size):
            what = f"reads input {axis} {fault.words.format('i')} in place of {axis} i"
            edit = partial(_along, stride, size, fault)
            yield Change("geometry", what, {"input_address": edit}, _INPUT, fault.bits + 2.5)
    for fault in index_maps(samples):
        what = f"reads the input of sample {fault.words.format('n')} for sample n"
        yield Change("geometry", what, {"stored_input": partial(_other_sample, fault)}, _INPUT, fault.bits + 2)
    yield from _wrong_addresses(
        "input_address", operands.x.shape[1:], "HWC", {"row": width * channels, "pixel": channels}
    )


def _output_axes(layer: LayerArrays) -> Iterator[tuple[str, str, int, int]]:
    samples, height, width, channels = layer.shape
    yield from [("channel", "channel", 1, channels), ("column", "pixel", 1, width), ("row", "pixel", width, height)]
    if height > 1 < width:
        yield "pixel", "pixel", 1, height * width
    yield "sample", "pixel", height * width, samples


def _in_layout(outputs: Array, apply: Callable[[Array], Array], value: Array, run: Run) -> Array:
    size = run.layer.image_size * run.layer.channels
    sample, address = np.divmod(run["pixel"] * run.layer.channels + run["channel"], size)
    return take(outputs, sample * size + apply(address))


def wrong_output_indices(problem: Problem) -> Iterator[Change]:
    layer = problem.layer
    for name, step, stride, size in _output_axes(layer):
        for fault in index_maps(size):
            if _stays_inside(fault, size):
                what = f"stores in {name} i the output of {name} {fault.words.format('i')}"
                yield Change("layout", what, {step: partial(_along, stride, size, fault)}, _OUTPUT, fault.bits + 1.1)
    for words, apply in _layouts(layer.shape[1:], "HWC"):
        edit = partial(_in_layout, problem.expected, apply)
        yield Change("layout", f"orders its outputs {words}", {"output": edit}, _OUTPUT, 2)
