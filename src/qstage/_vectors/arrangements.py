"""The ways in which a device may store the right values, and yet not as the model has them."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor

_ALIGNMENTS = (4, 8, 16, 32)
_BRICK = 16


class Arrangement(NamedTuple):
    cause: str
    what: str  # it continues "The device"
    how: str  # how to get the device's bytes from the right ones


CHANNELS_FIRST = Arrangement("layout", "dumped its output channels-first", "np.moveaxis(output, -1, 1)")
CHANNELS_LAST = Arrangement("layout", "dumped its output channels-last", "--layout nhwc")
OFFSET = Arrangement(
    "zero-point", "dumped its bytes offset by 128, as if uint8 and int8 were swapped", "output.view('uint8') ^ 128"
)
OFFSET_INPUT = Arrangement(
    "zero-point", "dumped its input offset by 128, as if uint8 and int8 were swapped", "input.view('uint8') ^ 128"
)


def padded_sizes(tensor: Tensor) -> list[int]:
    """List the sizes of one sample whose channels are padded."""
    channels = tensor.shape[-1] if tensor.shape else 1
    padded = {-(-channels // each) * each for each in _ALIGNMENTS} - {channels}
    return [tensor.size // channels * each for each in sorted(padded)]


def _to_channels_last(array: Array, tensor: Tensor) -> Array:
    """Reorder values that were dumped channels-first into the model's order."""
    if len(tensor.shape) < 3:
        return array
    by_channel = array.reshape(-1, tensor.shape[-1], prod(tensor.shape[1:-1]))
    return np.ascontiguousarray(by_channel.swapaxes(1, 2)).reshape(array.shape)


def _offset(array: Array) -> Array:
    return (array.view(np.uint8) ^ np.uint8(128)).view(array.dtype)


def arrangements(dumped: Array, tensor: Tensor, samples: int) -> Iterator[tuple[Arrangement | None, Array]]:
    """Yield each arrangement that the dumped values may have, and the flat values that they then stand for."""
    dumped, channels = dumped.ravel(), tensor.shape[-1] if tensor.shape else 1
    stored = dumped.size * channels // (samples * tensor.size)
    if stored == channels:
        yield None, dumped
        if tensor.file_axes:  # the values were reordered when they were read, so undo that
            yield CHANNELS_LAST, tensor.to_file_order(dumped).ravel()
        elif len(tensor.shape) >= 3:
            yield CHANNELS_FIRST, _to_channels_last(dumped, tensor)
        if dumped.itemsize == 1:
            yield OFFSET, _offset(dumped)
    else:
        padded = Arrangement("layout", f"pads its {channels} channels to {stored}", f"pad the last axis to {stored}")
        yield padded, dumped.reshape(-1, stored)[:, :channels].ravel()
    if len(tensor.shape) >= 3 and stored > _BRICK and stored % _BRICK == 0:
        dumped = tensor.to_file_order(dumped) if stored == channels else dumped
        width = tensor.shape[-2]
        how = f"with {stored} channels, output.reshape(-1, {width}, {stored // _BRICK}, {_BRICK}).swapaxes(1, 2)"
        pixels = dumped.reshape(-1, stored // _BRICK, width, _BRICK).swapaxes(1, 2).reshape(-1, stored)
        yield Arrangement("layout", "stores its channels in blocks of 16 (NHCWB16)", how), pixels[:, :channels].ravel()


def rearranged(values: Array, tensor: Tensor) -> Iterator[Array]:
    """Yield what a device with each arrangement of the same size would store for these values."""
    places = np.arange(values.size)
    for arrangement, order in arrangements(places, tensor, values.size // tensor.size):
        if arrangement:
            yield values.ravel()[np.argsort(order)]
    if values.itemsize == 1:
        yield _offset(values)
