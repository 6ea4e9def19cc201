"""Checks a layer's arguments: its constants and its input."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base import values
from .._base.errors import ValidationError
from .._base.values import INT32, INT64, LIMITS, Array
from .._stage.base import Stage, check_stage, check_stage_channels

INT16 = np.dtype(np.int16)


class OperandNames(NamedTuple):
    """The names that error messages use for a layer's arguments."""

    input: str = "x"
    weight: str = "weight"
    input_zero_point: str = "input_zero_point"
    weight_zero_point: str = "weight_zero_point"


def as_bytes(name: str, value: ArrayLike) -> Array:
    array = values.as_array(name, value)
    if array.dtype.char not in "bB":
        raise ValidationError(f"{name} has dtype {array.dtype}; it must be uint8 or int8")
    return array


def as_input(name: str, value: ArrayLike) -> Array:
    """Converts a layer's input to an aligned uint8, int8 or int16 array in native byte order."""
    array = values.as_array(name, value)
    if array.dtype.char not in "bBh":
        raise ValidationError(f"{name} has dtype {array.dtype}; it must be uint8, int8 or int16")
    return array if array.dtype.isnative and array.flags.aligned else array.astype(INT16)


class Constants(NamedTuple):
    """A layer's constants, except its weights. The arrays are read-only copies."""

    stage: Stage | None
    bias: Array | None
    weight_zero_point: Array  # 0-d, or one for each output

    @classmethod
    def check(
        cls,
        names: OperandNames,
        weight_dtype: np.dtype[Any],
        outputs: int,
        stage: Stage | None,
        bias: ArrayLike | None,
        weight_zero_point: ArrayLike,
    ) -> "Constants":
        where = f"that {names.weight} produces"
        if stage is not None:
            check_stage_channels(check_stage(stage), outputs, where)
        if bias is not None:
            limits = np.iinfo(INT64 if stage is None else stage.acc_dtype)
            given = values.integers("bias", bias, limits.min, limits.max, "index")
            bias = _frozen(np.atleast_1d(given), INT32 if given.dtype == INT32 else INT64)
            if bias.shape != (outputs,):
                raise ValidationError(
                    f"bias has shape {bias.shape}; it must be ({outputs},), one value for each channel {where}"
                )
        low, high = LIMITS[weight_dtype]
        if type(weight_zero_point) is int and low <= weight_zero_point <= high:  # the usual case, kept quick
            return cls(stage, bias, _frozen(weight_zero_point, INT32))
        name = f"{names.weight_zero_point} for {weight_dtype}"
        zero_points = values.per_channel(
            name, values.along_one_axis(values.integers(name, weight_zero_point, low, high))
        )
        if zero_points.size not in (1, outputs):
            raise ValidationError(
                f"{name} has {zero_points.size} values; "
                f"it must have 1, or one for each of the {outputs} channels {where}"
            )
        return cls(stage, bias, _frozen(zero_points, INT32))

    def sum_dtype(self, input_dtype: np.dtype[Any]) -> np.dtype[Any]:
        """Returns the dtype of the accumulators, and checks that the bias fits it."""
        if input_dtype == INT16 or (self.stage is not None and self.stage.acc_dtype == INT64):
            return INT64
        if self.bias is not None and self.bias.dtype != INT32:
            values.as_accumulators(f"bias for {input_dtype} input", self.bias)
        return INT32

    def output_dtype(self, input_dtype: np.dtype[Any]) -> np.dtype[Any]:
        return self.sum_dtype(input_dtype) if self.stage is None else self.stage.dtype


def _frozen(value: ArrayLike, dtype: np.dtype[Any]) -> Array:
    array = np.array(value, dtype)
    array.flags.writeable = False
    return array


def check_depth(names: OperandNames, shape: tuple[int, ...], depth: int) -> None:
    if shape[-1:] != (depth,):
        raise ValidationError(
            f"{names.input} has shape {shape}; its last axis must be {depth}, to match the K axis of {names.weight}"
        )


def check_zero_point(names: OperandNames, zero_point: int, input_dtype: np.dtype[Any]) -> int:
    low, high = LIMITS[input_dtype]
    if type(zero_point) is int and low <= zero_point <= high:
        return zero_point
    return values.integer(f"{names.input_zero_point} for {input_dtype}", zero_point, low, high)
