"""The CRC-32 that an export states and that a device prints: zlib's, of the values' little-endian bytes."""

import zlib

from .._base.values import Array
from .._graph.tensor import Tensor


def crc_of(values: Array) -> int:
    return zlib.crc32(values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes())


def crcs_of(values: Array, parts: int, tensor: Tensor) -> list[int]:
    """Give the CRCs that a device would print for these values of the tensor."""
    return [crc_of(part) for part in tensor.to_file_order(values).reshape(parts, -1)]
