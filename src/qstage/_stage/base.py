"""The base class of all stages.

A stage is compared and pickled by its arguments. It also holds the qs_stage struct that the kernels read.
"""

from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

import numpy as np

from .._base import values
from .._base.errors import ValidationError
from .._base.immutable import Immutable
from .._base.values import INT32, INT64, Array
from .._native import ffi, lib

Self = TypeVar("Self", bound="Stage")
_C_ARRAYS = {"int32": "int32_t[]", "float32": "float[]", "float64": "double[]"}


def rules_of(*families: int) -> tuple[str, ...]:
    """Returns the names of the rules that csrc/api.h lists in these families."""
    rules = sorted(ffi.typeof("qs_rule").elements.items())
    return tuple(name.removeprefix("QS_").lower() for rule, name in rules if lib.qs_rule_family(rule) in families)


def _plain(array: Array | None) -> Any:
    if array is None:
        return None
    return tuple(array.tolist()) if array.ndim else array.item()


def _show(value: object) -> str:
    if isinstance(value, tuple) and len(value) > 8:
        return f"({value[0]}, {value[1]}, ..., {value[-1]}; {len(value)} channels)"
    return repr(value)


class Stage(Immutable):
    """The base class of all stages. A stage holds the parameters of one requantization."""

    _omitted: ClassVar[dict[str, object]] = {}  # arguments that `repr` and pickles leave out at these values
    dtype: np.dtype[Any]
    acc_dtype: np.dtype[Any] = INT32
    _parameters: dict[str, Any]
    _channels: int  # 1 if per tensor
    _bounds: tuple[Any, Any]
    _arrays: dict[str, Any]
    _native: Any

    def _set_parameters(self, **arrays: Array | None) -> None:
        parameters = {name: _plain(array) for name, array in arrays.items()}
        channels = values.common_length(**{name: array for name, array in arrays.items() if array is not None})
        self._set(**parameters, _parameters=parameters, _channels=channels)

    def _compile(self, rule: str, fields: dict[str, object], **arrays: Array) -> None:
        """Builds the qs_stage from typed arrays. The struct has only raw pointers, so `_arrays` keeps them alive."""
        pointers = {
            name: ffi.from_buffer(_C_ARRAYS[array.dtype.name], np.full(self._channels, array))
            for name, array in arrays.items()
        }
        native = ffi.new("qs_stage *", fields)
        for name, pointer in pointers.items():
            setattr(native if name == "offset" else native.parameters, name, pointer)
        native.rule = getattr(lib, f"QS_{rule.upper()}")
        native.dtype = getattr(lib, f"QS_{self.dtype.name.upper()}")
        native.wide = self.acc_dtype == INT64
        native.channels = self._channels
        lib.qs_choose_shortcuts(native)
        self._set(_arrays=pointers, _native=native)

    def _output_arguments(self) -> dict[str, Any]:
        raise NotImplementedError

    def _arguments(self) -> dict[str, Any]:
        arguments = self._parameters | self._output_arguments()
        return {name: value for name, value in arguments.items() if (name, value) not in self._omitted.items()}

    def _with(self: Self, **changes: object) -> Self:
        return type(self)(**self._arguments() | changes)

    def _of_channels(self: Self, channels: Iterable[int]) -> Self:
        """Returns a stage that has only these channels, in this order."""
        listed, each = list(channels), self._parameters.items()
        chosen = {name: [value[i] for i in listed] for name, value in each if isinstance(value, tuple)}
        return self._with(**chosen) if chosen else self

    def _repeated(self: Self, times: int) -> Self:
        """Returns a stage whose list of channels is this stage's list, repeated `times` times."""
        return self._of_channels([*range(self._channels)] * times) if times > 1 else self

    def __eq__(self, other: object) -> bool:
        return self._arguments() == other._arguments() if isinstance(other, Stage) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self._arguments().values()))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={_show(value)}" for name, value in self._arguments().items())
        return f"{type(self).__name__}({listed})"


def check_stage(stage: object) -> Stage:
    if not isinstance(stage, Stage):
        raise values.refusal("stage", stage, "an IntegerScale, FixedPointScale, FloatScale or Dequantize")
    return stage


def check_stage_channels(stage: Stage, channels: int, where: str) -> None:
    if stage._channels not in (1, channels):
        names = " and ".join(name for name, value in stage._parameters.items() if isinstance(value, tuple))
        raise ValidationError(
            f"the stage has {stage._channels} values of {names}; "
            f"it must have 1, or one for each of the {channels} channels {where}"
        )
