"""Finds the faults before a layer's stage, by computing the layer as a device with that fault would."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.values import Array
from .._layers.conv import Conv2d
from .._layers.linear import Linear
from .evidence import Finding

Layer = Linear | Conv2d


def _changed(layer: Layer, **changes: Any) -> Layer:
    arguments: dict[str, Any] = layer._arguments() | {"weight": layer.weight} | changes
    return type(layer)(**arguments)


def _paddings(layer: Conv2d, x: Array) -> list[tuple[int, int]]:
    """Return the padding as [(top, bottom), (left, right)]."""
    return [(each.before, each.after) for each in layer._extents(*x.shape[1:3])]


def _padded(layer: Layer, x: Array, value: int) -> tuple[Layer, Array]:
    """Return the layer without its padding, and the input padded with `value`."""
    if not isinstance(layer, Conv2d):
        return layer, x
    return _changed(layer, padding=0), np.pad(x, [(0, 0), *_paddings(layer, x), (0, 0)], constant_values=value)


def _input_zero_points(layer: Layer, x: Array) -> Iterator[tuple[Finding, Array]]:
    z = layer.input_zero_point
    words = x.astype(np.int16)  # in which any zero point fits
    for verb, used in [("omits", 0), ("negates", -z)] if z else []:
        changed, what, how = (
            _changed(layer, input_zero_point=used),
            f"{verb} the input's zero point, {z}",
            f"pass input_zero_point={used}",
        )
        yield Finding("zero-point", what, how), changed(words)
        if isinstance(layer, Conv2d) and np.any(_paddings(layer, x)):
            unpadded, padded = _padded(changed, words, z)
            yield Finding("zero-point", what, f"pad the input with {z}, and {how}"), unpadded(padded)


def _wrong_paddings(layer: Conv2d, x: Array) -> Iterator[tuple[Finding, Array]]:
    rows, columns = _paddings(layer, x)
    if layer.input_zero_point and any(rows + columns):
        unpadded, padded = _padded(layer, x, 0)
        what = f"pads with raw 0, not with the input's zero point, {layer.input_zero_point}"
        yield (
            Finding("padding", what, f"pad the input with 0 by {(rows, columns)}, and pass padding=0"),
            unpadded(padded),
        )
    for swapped in dict.fromkeys([(rows[::-1], columns[::-1]), (rows[::-1], columns), (rows, columns[::-1])]):
        if swapped != (rows, columns):
            finding = Finding(
                "padding", "puts the extra row or column of padding first, not last", f"pass padding={swapped}"
            )
            yield finding, _changed(layer, padding=swapped)(x)


def layer_faults(layer: Layer, x: Array, seen: Array) -> list[Finding]:
    """List the zero point and padding faults that give `seen`. `x` has the shape that the layer takes."""
    guesses = _input_zero_points(layer, x)
    found = [finding for finding, y in guesses if np.array_equal(y.reshape(seen.shape), seen)]
    if isinstance(layer, Conv2d):
        found += [finding for finding, y in _wrong_paddings(layer, x) if np.array_equal(y, seen)]
    return found
