"""Converts a user's container of numbers to an array. Rejects containers that NumPy would silently misread."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import ValidationError

Array = NDArray[Any]
Check = Callable[[str, object], None]

_NUMBERS = {int, float, *(np.dtype(code).type for code in np.typecodes["AllInteger"] + np.typecodes["Float"])}
_from_dlpack = getattr(np, "from_dlpack", None) or vars(np)["_from_dlpack"]  # its name in NumPy 1.22


def refuse_masked(name: str, value: object) -> None:
    if isinstance(value, np.ma.MaskedArray):
        raise ValidationError(f"{name} is a masked array; it must be a plain array: call .filled(0) on it")


def refuse_quantized(name: str, value: object) -> None:
    if getattr(value, "is_quantized", False) is True:
        raise ValidationError(
            f"{name} is a quantized PyTorch tensor; it must hold plain integers: call .int_repr() on it"
        )


def _is_raw(value: Any) -> bool:
    """Returns whether `value` is a buffer of untyped bytes.

    The buffer format is "B" both for uint8 and for untyped bytes, so this checks the object that owns the buffer.
    """
    try:
        with memoryview(value) as view:
            return view.format == "B" and view.ndim == 1 and getattr(view.obj, "itemsize", None) != 1
    except (TypeError, ValueError, BufferError):  # it is not a buffer
        return False


def _refuse_raw(name: str, value: object) -> None:
    if _is_raw(value):
        raise ValidationError(
            f"{name} is an untyped buffer ({type(value).__name__}); "
            "it must have a numeric type: convert it with np.frombuffer(buffer, dtype)"
        )


def _refuse_bool_item(name: str, value: object) -> None:
    """Rejects a bool in a list. NumPy would convert it to 0 or 1 if the list also has numbers."""
    if isinstance(value, bool) or (isinstance(value, np.ndarray | np.generic) and value.dtype == bool):
        raise ValidationError(f"{name} is bool; it must be a number")


def _readable(name: str, value: Any, checks: tuple[Check, ...], item_checks: tuple[Check, ...]) -> Any:
    """Returns `value` in a form that np.asarray reads correctly. Checks nested lists at every level."""
    if isinstance(value, list | tuple | deque):
        if _NUMBERS.issuperset(map(type, value)):
            return value
        item_name = f"an item of {name.removeprefix('an item of ')}"
        return [_readable(item_name, item, item_checks, item_checks) for item in value]
    if type(value) not in _NUMBERS:
        for check in checks:
            check(name, value)
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return _from_dlpack(value)
    return value


def _read(name: str, value: object, checks: tuple[Check, ...], item_checks: tuple[Check, ...]) -> Array:
    if type(value) is np.ndarray:
        return value
    try:
        return np.asarray(_readable(name, value, checks, item_checks))
    except ValidationError:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError) as error:  # ragged lists, tensors on a GPU
        raise ValidationError(f"{name} cannot be read as an array: {error}") from error


def as_array(name: str, value: object) -> Array:
    """Converts `value` to an array, for a caller that checks the dtype itself. A byte buffer becomes uint8."""
    checks = refuse_masked, refuse_quantized
    return _read(name, value, checks, checks)


def as_numbers(name: str, value: object) -> Array:
    """Converts `value` to an array, for a caller that accepts any numeric type.

    Untyped bytes are rejected, because the caller cannot know which type they hold.
    """
    checks = refuse_masked, refuse_quantized, _refuse_raw
    return _read(name, value, checks, (*checks, _refuse_bool_item))
