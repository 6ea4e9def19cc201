"""Checks the arrays that a model is called with."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._base import values
from .._base.containers import as_numbers
from .._base.errors import ValidationError
from .._base.values import Array
from .._graph.tensor import Tensor


def how_to_quantize(tensor: Tensor) -> str:
    formula = f"round(x / {tensor.scale:.9g}) + {tensor.zero_point}"
    return f"it must be {tensor.dtype}, with scale {tensor.scale:.9g} and zero point {tensor.zero_point}: {formula}"


def check_values(name: str, value: ArrayLike, tensor: Tensor) -> Array:
    """Return the value as an array whose values fit the tensor's type. The array may have another dtype."""
    array = as_numbers(name, value)
    if array.dtype == tensor.dtype:
        return array
    if tensor.dtype.kind == "f":
        if array.dtype.kind not in "iuf":
            raise ValidationError(f"{name} has dtype {array.dtype}; it must hold real numbers")
        return array
    if array.dtype.kind == "f":
        raise ValidationError(f"{name} has real values; {how_to_quantize(tensor)}")
    limits = np.iinfo(tensor.dtype)
    return values.integers(f"{name} for {tensor.dtype}", array, limits.min, limits.max, "index")


def _as_batch(name: str, array: Array, tensor: Tensor) -> tuple[Array, int]:
    if array.shape == tensor.shape:
        return array, 1
    must = f"{tensor.shape}"
    if tensor.shape[:1] == (1,):
        if array.shape == tensor.shape[1:]:
            return array[None], 1
        if array.ndim and array.shape[1:] == tensor.shape[1:]:
            return array, len(array)
        must += "; the first axis may have any size, or be left out"
    raise ValidationError(f"{name} has shape {array.shape}; it must be {must}")


def check_inputs(given: Sequence[ArrayLike], tensors: Sequence[Tensor]) -> tuple[list[Array], int]:
    """Check a model's inputs. Return the arrays, and the number of samples in each."""
    if len(given) != len(tensors):
        raise ValidationError(f"{len(given)} input(s) were given; the model needs {len(tensors)}")
    arrays, batches = [], set()
    for place, (value, tensor) in enumerate(zip(given, tensors, strict=True)):
        name = f"input {place}"
        array, samples = _as_batch(name, check_values(name, value, tensor), tensor)
        arrays.append(array)
        batches.add(samples)
    if len(batches) > 1:
        raise ValidationError(
            f"the inputs have shapes {[array.shape for array in arrays]}; their batch sizes must be equal"
        )
    return arrays, batches.pop() if batches else 1
