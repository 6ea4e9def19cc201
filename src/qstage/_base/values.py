"""Checks the user's arguments, and converts them to plain numbers and arrays."""

import reprlib
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._native import ffi, lib
from .containers import Array as Array
from .containers import as_array as as_array
from .containers import as_numbers
from .errors import ValidationError

INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)
INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
LIMITS = {np.dtype(np.uint8): (0, 255), np.dtype(np.int8): (-128, 127), np.dtype(np.int16): (-32768, 32767)}
_NAMED_RANGES = {(INT32_MIN, INT32_MAX): "within int32", (-(2**63), 2**63 - 1): "within int64"}


def refusal(name: str, value: object, must: str) -> ValidationError:
    return ValidationError(f"{name} is {reprlib.repr(value)}; it must be {must}")


def refuse_any(name: str, values: Array, wrong: Array, must: str, unit: str) -> None:
    if wrong.any():
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        where = f" at {unit} {', '.join(map(str, index))}" if values.size > 1 else ""
        raise ValidationError(f"{name} is {values[index]}{where}; it must be {must}")


def _holds_objects(array: Array, kind: type) -> bool:
    """Returns whether `array` is an object array whose items are all of type `kind`, and none is a bool.

    NumPy makes an object array when any integer in a list does not fit 64 bits.
    """
    if array.dtype != object:
        return False
    return all(issubclass(held, kind) and held is not bool for held in set(map(type, array.flat)))


def _all_within(array: Array, low: int, high: int) -> bool:
    # Accumulators in NumPy's default type may be large, and `min` and `max` would read them twice.
    if array.dtype == INT64 and (low, high) == (INT32_MIN, INT32_MAX) and array.flags.forc and array.flags.aligned:
        return bool(lib.qs_all_fit_int32(ffi.from_buffer("int64_t[]", array.ravel("K")), array.size))
    return low <= int(array.min()) <= int(array.max()) <= high


def integers(name: str, value: object, low: int, high: int, unit: str = "channel") -> Array:
    """Converts `value` to an array of any integer type, and checks that every value is in low..high."""
    array = as_numbers(name, value)
    if array.size == 0 and isinstance(value, list | tuple | range):
        return array.astype(INT32)  # NumPy calls an empty list float
    if array.dtype.kind not in "iu" and not _holds_objects(array, Integral):
        if array.ndim == 0:
            raise refusal(name, value, f"an integer, not {type(array.item()).__name__}")
        raise ValidationError(f"{name} has dtype {array.dtype}; it must hold integers")
    if array.size and not _all_within(array, low, high):
        bounds = _NAMED_RANGES.get((low, high), f"in {low}..{high}")
        refuse_any(name, array, np.asarray((array < low) | (array > high)), bounds, unit)
    return array


def integer(name: str, value: object, low: int = INT32_MIN, high: int = INT32_MAX) -> int:
    if type(value) is int and low <= value <= high:
        return value
    array = integers(name, value, low, high)
    if array.size != 1:
        raise ValidationError(f"{name} has shape {array.shape}; it must be one integer")
    return int(array.item())


def as_accumulators(name: str, value: object, dtype: np.dtype[Any] = INT32) -> Array:
    """Converts `value` to an aligned array of `dtype` (int32 or int64) in native byte order.

    It avoids a copy where it can, by returning `value` itself or a view of the low half of each element.
    """
    if type(value) is np.ndarray and value.dtype == dtype and value.flags.aligned:
        return value
    limit = 2 ** (8 * dtype.itemsize - 1)
    array = integers(name, value, -limit, limit - 1, "index")
    if array.ndim and array.dtype.kind in "iu" and array.dtype.isnative and array.itemsize >= dtype.itemsize:
        array = array.getfield(dtype, 0 if np.little_endian else array.itemsize - dtype.itemsize)
    return np.require(array, dtype, "A")


def reals(name: str, value: object) -> Array:
    array = as_numbers(name, value)
    if array.dtype.kind not in "iuf" and not _holds_objects(array, Real):
        raise refusal(name, value, "a real number or an array of real numbers")
    try:
        return array.astype(np.float64)
    except OverflowError:
        raise ValidationError(f"{name} is too large; it must be within float64") from None


def scales(name: str, value: object, *, positive: bool = False, unit: str = "channel") -> Array:
    array = reals(name, value)
    valid = np.isfinite(array) & (array > 0 if positive else array >= 0)
    refuse_any(name, array, np.asarray(~valid), f"finite and {'>' if positive else '>='} 0", unit)
    return array


def finite_float32(name: str, array: Array, unit: str = "channel") -> Array:
    """Rounds `array` to float32, and checks that it stays finite. Call this inside `round_to_nearest`."""
    rounded = array.astype(np.float32)
    refuse_any(name, array, np.asarray(~np.isfinite(rounded)), "finite in float32", unit)
    return rounded


def along_one_axis(array: Array) -> Array:
    """Flattens `array` if only one axis is longer than 1.

    Frameworks use shapes such as (O, 1, 1, 1) for per-channel parameters, so that they broadcast against the weights.
    """
    return array.reshape(-1) if array.ndim > 1 and array.size == max(array.shape) else array


def per_channel(name: str, array: Array) -> Array:
    """Returns a 0-d array for a single value, and a 1-d array for per-channel values. Rejects other shapes."""
    if array.size == 1:
        return array.reshape(())
    if array.ndim != 1:
        raise ValidationError(f"{name} has shape {array.shape}; it must be a number, or 1-d with one value per channel")
    return array


def common_length(**arrays: Array) -> int:
    """Returns the number of channels, which must be the same in all 1-d arrays. Returns 1 if all are 0-d."""
    lengths = {name: array.size for name, array in arrays.items() if array.ndim}
    if len(set(lengths.values())) > 1:
        listed = " and ".join(f"{name} has {length} values" for name, length in lengths.items())
        raise ValidationError(f"{listed}; per-channel parameters must have the same length")
    return next(iter(lengths.values()), 1)


def pair(name: str, value: Any, must: str) -> tuple[Any, Any]:
    if not isinstance(value, str | bytes | set | frozenset | dict):
        try:
            first, second = value
            return first, second
        except (TypeError, ValueError):
            pass
    raise refusal(name, value, must)


def choice(name: str, value: object, known: Collection[str]) -> str:
    """Returns the name in `known` that equals `value`, ignoring letter case and surrounding spaces."""
    for candidate in known:
        if isinstance(value, str) and value.strip().lower() == candidate.lower():
            return candidate
    raise refusal(name, value, f"one of {', '.join(known)}")


def any_dtype(value: DTypeLike, must: str = "a NumPy dtype", name: str = "dtype") -> np.dtype[Any]:
    if value is None:  # NumPy would read it as float64
        raise refusal(name, value, must)
    of_torch = type(value).__module__ == "torch"
    try:
        return np.dtype(str(value).removeprefix("torch.") if of_torch else value)
    except (TypeError, ValueError, SyntaxError):
        raise refusal(name, value, must) from None


def output_dtype(value: DTypeLike) -> np.dtype[Any]:
    must = "uint8, int8 or int16"
    dtype = any_dtype(value, must)
    if dtype not in LIMITS:
        raise refusal("dtype", str(dtype), must)
    return np.dtype(dtype.name)


def accumulator_dtype(value: DTypeLike) -> np.dtype[Any]:
    must = "int32 or int64"
    dtype = any_dtype(value, must, "acc_dtype")
    if dtype not in (INT32, INT64):
        raise refusal("acc_dtype", str(dtype), must)
    return np.dtype(dtype.name)
