"""Allocates a layer's output, or checks the output array that the caller passed."""

import os
import sys
from math import prod
from typing import Any

import numpy as np

from .._base.errors import ValidationError
from .._base.memory import check_addressable
from .._base.values import Array
from .._stage.validate import check_array, check_output

_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size = prod(shape) * dtype.itemsize
    if size > _MEMORY:
        raise ValidationError(
            f"the output has shape {shape} and needs {size:,} bytes; "
            f"it must fit this machine's memory of {_MEMORY:,} bytes"
        )
    check_addressable("the output's size in bytes", size)
    if size:
        return np.empty(shape, dtype)
    if prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise ValidationError(
            f"the output has shape {shape}, which NumPy cannot index even though it is empty; "
            f"the product of its nonzero sizes must be at most {sys.maxsize // dtype.itemsize:,}"
        )
    return np.empty(0, dtype).reshape(shape)  # NumPy 1.22 would allocate for the other axes


def output_for(out: Array | None, shape: tuple[int, ...], dtype: np.dtype[Any], **inputs: object) -> Array:
    if out is None:
        return allocate(shape, dtype)
    check_array("out", out)
    check_output(out, shape, dtype, **inputs)
    check_addressable("the output's size in bytes", out.nbytes)
    return out
