"""Notices a file that fits as a batch, but that more likely holds fewer samples in another type."""

from typing import Any

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor

_WIDER_TYPES = [
    np.dtype(code) for code in ("<i8", "<i4", "<i2", "<f8", "<f4", "<f2", ">i4", ">i2", ">f4")
]  # widest first
_SMALLEST_REAL = 2.0**-40  # measured data has nothing between this and 0
_LARGEST_REAL = 2.0**24  # assumed for a tensor that is not quantized
_FEWEST_VALUES = 32  # fewer values look like a float16 or like a batch of wider samples by chance
_MOST_SHARE_IF_SHIFTED = 0.9


def _plausible(values: Array, tensor: Tensor) -> Array:
    """Tell for each value whether a user could have meant it for this tensor, quantized or real."""
    if values.dtype.kind == "i":
        limits = np.iinfo(tensor.dtype)
        return np.asarray((values >= limits.min) & (values < 256**tensor.dtype.itemsize))
    largest = _LARGEST_REAL if tensor.dtype.kind == "f" else 256**tensor.dtype.itemsize * max(tensor.scale, 1)
    with np.errstate(invalid="ignore"):
        magnitudes = abs(values.astype(np.float64))
    return np.asarray((magnitudes == 0) | ((magnitudes >= _SMALLEST_REAL) & (magnitudes <= largest)))


def _reads_as(content: bytes, dtype: np.dtype[Any], tensor: Tensor) -> bool:
    """Tell whether the bytes are plausible in this type, and only when they are read from the right offset.

    Silent frames and faint noise are as plausible from any offset, so they show nothing about the type.
    """
    values = np.frombuffer(content, dtype)
    for part in values[:_FEWEST_VALUES], values:  # a real batch nearly always fails within its first values
        if not _plausible(part, tensor).all():
            return False
    if (values == values[0]).all():
        return False
    shifted = np.frombuffer(content, dtype, values.size - 1, tensor.dtype.itemsize)
    shifted = shifted[shifted != 0]
    return bool(_plausible(shifted, tensor).sum() < _MOST_SHARE_IF_SHIFTED * shifted.size)


def wider_type(content: bytes, tensor: Tensor) -> np.dtype[Any] | None:
    """Find a type, wider than the tensor's, in which raw bytes are whole and plausible samples."""
    for dtype in _WIDER_TYPES:
        samples, rest = divmod(len(content), tensor.size * dtype.itemsize)
        if dtype.itemsize <= tensor.dtype.itemsize or rest or not samples:
            continue
        if dtype.kind == "i" and tensor.dtype.kind == "f":
            continue
        if samples * tensor.size < _FEWEST_VALUES and (samples > 1 or dtype == np.float16):
            continue
        if _reads_as(content, dtype, tensor):
            return dtype
    return None


def are_bytes_of_values(values: Array, tensor: Tensor) -> bool:
    """Tell whether numbers from a text may be the single bytes of the tensor's values, and not the values."""
    width = tensor.dtype.itemsize
    if width == 1 or values.size % (width * tensor.size):
        return False
    low, high = values.min(), values.max()
    if not (0 <= low < high < 256 or -128 <= low < high < 128) or (values != np.floor(values)).any():
        return False
    content = values.astype(np.int16).astype(np.uint8).tobytes()
    if tensor.dtype.kind == "f":
        return _reads_as(content, tensor.dtype, Tensor("", tensor.shape, "uint8", scales=np.array([2**16], np.float32)))
    # The low bytes of a loud signal take nearly any value. A quiet one has only the sign in its high bytes.
    words = np.frombuffer(content, tensor.dtype.newbyteorder("<"))
    is_loud = np.unique(values[::width]).size > min(words.size, 256) / 2 and np.ptp(values[::width]) >= 192
    return bool(is_loud or (words.min() < words.max() and abs(words.astype(np.int64)).max() < 256))
