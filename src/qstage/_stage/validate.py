"""The argument checks that `validate`, `configure` and `requantize` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base import values
from .._base.containers import refuse_masked, refuse_quantized
from .._base.errors import ValidationError
from .._base.memory import check_writable
from .._base.values import Array
from .base import Stage, check_stage, check_stage_channels


@dataclass(frozen=True, init=False)
class TensorInfo:
    """The shape and dtype of a tensor, without its data. The shape is in NumPy order."""

    __module__ = "qstage"
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __init__(self, shape: int | Sequence[int], dtype: DTypeLike) -> None:
        sizes = values.integers("shape", shape, 0, 2**63 - 1, "axis")
        if sizes.ndim > 1:
            raise values.refusal("shape", shape, "a sequence of sizes")
        object.__setattr__(self, "shape", tuple(map(int, sizes.flat)))
        object.__setattr__(self, "dtype", values.any_dtype(dtype))


@dataclass(frozen=True)
class Status:
    """The result of `validate`. It is true if the arguments are valid. If it is false, `message` says why."""

    __module__ = "qstage"
    message: str = ""

    def __bool__(self) -> bool:
        return not self.message


Tensor = Array | TensorInfo


def check_array(name: str, array: object) -> None:
    if type(array) is not np.ndarray:
        refuse_masked(name, array)
        refuse_quantized(name, array)
        if not isinstance(array, np.ndarray):
            raise ValidationError(f"{name} is a {type(array).__name__}; it must be a NumPy array")


def _check_tensor(name: str, tensor: object) -> None:
    if not isinstance(tensor, TensorInfo):
        check_array(name, tensor)


def _check_input(name: str, tensor: Tensor, dtype: np.dtype[Any]) -> None:
    _check_tensor(name, tensor)
    if tensor.dtype != dtype:
        hint = " (requantize accepts other integer types)" if tensor.dtype.kind in "iu" else ""
        raise ValidationError(f"{name} has dtype {tensor.dtype}; it must be {dtype} in native byte order{hint}")
    if isinstance(tensor, np.ndarray) and not tensor.flags.aligned:
        raise ValidationError(
            f"{name} is unaligned; it must be aligned for {dtype} (requantize accepts unaligned arrays)"
        )


def check_channels(shape: tuple[int, ...], bias: Tensor | None, stage: Stage, axis: int) -> int:
    """Checks that the bias and the stage match the number of channels, and returns the axis as a number >= 0.

    A 0-d tensor has one channel.
    """
    shape = shape or (1,)
    rank = len(shape)
    if type(axis) is not int or not -rank <= axis < rank:
        axis = values.integer(f"axis for acc of shape {shape}", axis, -rank, rank - 1)
    channels = shape[axis]
    if bias is not None and (bias.shape or (1,)) != (channels,):
        raise ValidationError(
            f"bias has shape {bias.shape}; it must be ({channels},), "
            f"one value for each channel on axis {axis} of {shape}"
        )
    if stage._channels != 1 and stage._channels != channels:
        check_stage_channels(stage, channels, f"on axis {axis} of {shape}")
    return axis % rank


def check_output(out: Tensor, shape: tuple[int, ...], dtype: np.dtype[Any], **inputs: object) -> None:
    _check_tensor("out", out)
    if out.dtype != dtype:
        raise ValidationError(f"out has dtype {out.dtype}; it must be {dtype}")
    if out.shape != shape:
        raise ValidationError(f"out has shape {out.shape}; it must be {shape}")
    if isinstance(out, np.ndarray):
        check_writable(out, **inputs)


def check(acc: Tensor, bias: Tensor | None, out: Tensor | None, stage: Stage, axis: int) -> int:
    """Raises ValidationError if the arguments are invalid. Returns the channel axis as a number >= 0."""
    _check_input("acc", acc, check_stage(stage).acc_dtype)
    if bias is not None:
        _check_input("bias", bias, stage.acc_dtype)
    axis = check_channels(acc.shape, bias, stage, axis)
    if out is not None:
        check_output(out, acc.shape, stage.dtype, acc=acc, bias=bias)
    return axis


def validate(acc: Tensor, bias: Tensor | None, out: Tensor | None, stage: Stage, *, axis: int = -1) -> Status:
    """Checks whether `configure` would accept these arguments. A `TensorInfo` can replace any array."""
    try:
        check(acc, bias, out, stage, axis)
    except ValidationError as error:
        return Status(str(error))
    return Status()
