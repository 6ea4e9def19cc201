"""The output stage of Arm Compute Library (ACL): its current function, and its two functions of December 2017."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike

from ._base.errors import ValidationError
from ._base.values import INT32_MAX, INT32_MIN, LIMITS, Array, choice, integer, integers, refusal
from ._stage.base import Stage
from ._stage.plan import Plan, configure
from ._stage.stages import FixedPointScale, IntegerScale
from ._stage.validate import Status, Tensor, validate

__all__ = [
    "DataType",
    "GEMMLowpOutputStageInfo",
    "GEMMLowpOutputStageType",
    "NEGEMMLowpOutputStage",
    "NEGEMMLowpQuantizeDownInt32ToUint8Scale",
    "NEGEMMLowpQuantizeDownInt32ToUint8ScaleByFixedPoint",
]


class GEMMLowpOutputStageType(Enum):
    """The arithmetic of a stage. As in ACL, `NEGEMMLowpOutputStage` rejects NONE and QUANTIZE_DOWN_FLOAT."""

    NONE = 0
    QUANTIZE_DOWN = 1
    QUANTIZE_DOWN_FIXEDPOINT = 2
    QUANTIZE_DOWN_FLOAT = 3


class DataType(Enum):
    """ACL's names for the output's dtype."""

    UNKNOWN = None
    QASYMM8 = "uint8"
    QASYMM8_SIGNED = "int8"
    QSYMM16 = "int16"


@dataclass
class GEMMLowpOutputStageInfo:
    """A stage's parameters, with ACL's names and defaults. `validate` and `configure` check them."""

    type: GEMMLowpOutputStageType = GEMMLowpOutputStageType.NONE
    gemmlowp_offset: int = 0
    gemmlowp_multiplier: int = 0
    gemmlowp_shift: int = 0
    gemmlowp_min_bound: int = INT32_MIN
    gemmlowp_max_bound: int = INT32_MAX
    gemmlowp_multipliers: ArrayLike = ()
    gemmlowp_shifts: ArrayLike = ()
    gemmlowp_real_multiplier: float = 0.0
    is_quantized_per_channel: bool = False
    output_data_type: DataType = DataType.UNKNOWN


# Each version's fixed-point rule to bytes, and to int16.
_RULES = {"acl@53": ("floor_up", "double_up"), "acl@24.11": ("double", "double"), "acl": ("double", "double")}


def _require_output(output: Tensor | None, dtype: str) -> None:
    if output is None:
        raise ValidationError(f"output is None; it must be an array of {dtype} for run to write to")


def _bounds(names: tuple[str, str], low: int, high: int, limits: tuple[int, int]) -> tuple[int, int]:
    low, high = integer(names[0], low, *limits), integer(names[1], high, *limits)
    if low > high:
        raise ValidationError(f"{names[0]} is {low} and {names[1]} is {high}; {names[0]} must not exceed {names[1]}")
    return low, high


def _info_bounds(info: GEMMLowpOutputStageInfo, limits: tuple[int, int]) -> tuple[int, int]:
    names = "gemmlowp_min_bound", "gemmlowp_max_bound"
    return _bounds(names, info.gemmlowp_min_bound, info.gemmlowp_max_bound, limits)


def _one_for_each_channel(name: str, value: ArrayLike, low: int, high: int) -> Array:
    array = integers(name, value, low, high)
    if array.ndim != 1 or array.size == 0:
        raise refusal(name, value, "one integer for each channel, because is_quantized_per_channel is set")
    return array


def _multiplier_and_shift(info: GEMMLowpOutputStageInfo, least_shift: int) -> tuple[ArrayLike, ArrayLike]:
    if not isinstance(info.is_quantized_per_channel, int | np.bool_ | np.integer):
        raise refusal("is_quantized_per_channel", info.is_quantized_per_channel, "True or False")
    if not info.is_quantized_per_channel:
        multiplier = integer("gemmlowp_multiplier", info.gemmlowp_multiplier)
        return multiplier, integer("gemmlowp_shift", info.gemmlowp_shift, least_shift, 31)
    multipliers = _one_for_each_channel("gemmlowp_multipliers", info.gemmlowp_multipliers, INT32_MIN, INT32_MAX)
    shifts = _one_for_each_channel("gemmlowp_shifts", info.gemmlowp_shifts, least_shift, 31)
    if len(multipliers) != len(shifts):
        raise ValidationError(
            f"gemmlowp_multipliers has {len(multipliers)} values and gemmlowp_shifts has {len(shifts)}; "
            "they must have the same length"
        )
    return multipliers, shifts


def _integer_stage(info: GEMMLowpOutputStageInfo, dtype: str) -> Stage:
    if dtype == "int16":
        raise ValidationError("output_data_type is QSYMM16; with QUANTIZE_DOWN it must be QASYMM8 or QASYMM8_SIGNED")
    low, high = _info_bounds(info, LIMITS[np.dtype(dtype)])
    multiplier, shift = _multiplier_and_shift(info, 0)
    return IntegerScale(
        offset=integer("gemmlowp_offset", info.gemmlowp_offset),
        multiplier=multiplier,
        right_shift=shift,
        dtype=dtype,
        clamp=None if low == high else (low, high),
    )


def _fixed_point_stage(info: GEMMLowpOutputStageInfo, dtype: str, like: str) -> Stage:
    least, most = LIMITS[np.dtype(dtype)]
    low, high = _info_bounds(info, (INT32_MIN, INT32_MAX))
    covers_the_type = low <= least and high >= most
    multiplier, shift = _multiplier_and_shift(info, -30)
    offset = integer("gemmlowp_offset", info.gemmlowp_offset)
    to_bytes, to_int16 = _RULES[like]
    return FixedPointScale(
        multiplier=multiplier,
        right_shift=shift,
        zero_point=0 if dtype == "int16" else offset,
        rounding=to_int16 if dtype == "int16" else to_bytes,
        dtype=dtype,
        clamp=None if covers_the_type else _info_bounds(info, (least, most)),  # ACL would wrap any other bound
    )


def _stage(info: GEMMLowpOutputStageInfo, output: Tensor | None, like: str) -> Stage:
    """Builds the stage that `info` describes, with the rounding rule of the ACL version `like`."""
    if not isinstance(info, GEMMLowpOutputStageInfo):
        raise refusal("info", info, "a GEMMLowpOutputStageInfo")
    integer_type, fixed_point_type = (
        GEMMLowpOutputStageType.QUANTIZE_DOWN,
        GEMMLowpOutputStageType.QUANTIZE_DOWN_FIXEDPOINT,
    )
    if info.type is not integer_type and info.type is not fixed_point_type:
        raise ValidationError(f"type is {info.type}; it must be {integer_type} or {fixed_point_type}")
    if not isinstance(info.output_data_type, DataType) or info.output_data_type is DataType.UNKNOWN:
        raise ValidationError(
            f"output_data_type is {info.output_data_type}; it must be DataType.QASYMM8, QASYMM8_SIGNED or QSYMM16"
        )
    dtype = info.output_data_type.value
    _require_output(output, dtype)
    return _integer_stage(info, dtype) if info.type is integer_type else _fixed_point_stage(info, dtype, like)


class _Function:
    _plan: Plan | None = None

    def _bind(self, input: Array, bias: Array | None, output: Array, stage: Stage) -> None:
        self._plan = configure(input, bias, output, stage)

    def run(self) -> None:
        """Computes `output` from the current contents of `input` and `bias`."""
        if self._plan is None:
            raise ValidationError("run was called before configure; call configure first")
        self._plan.run()


class NEGEMMLowpOutputStage(_Function):
    """ACL's output stage. It is bit-exact with the version `like`: "acl@53", "acl@24.11" or "acl" (20.08)."""

    def __init__(self, like: str = "acl@53") -> None:
        self._like = choice("like", like, _RULES)

    @staticmethod
    def validate(input: Tensor, bias: Tensor | None, output: Tensor, info: GEMMLowpOutputStageInfo) -> Status:
        """Checks whether `configure` would accept these arguments. The answer is the same for every ACL version."""
        try:
            stage = _stage(info, output, "acl")
        except ValidationError as error:
            return Status(str(error))
        return validate(input, bias, output, stage)

    def configure(self, input: Array, bias: Array | None, output: Array, info: GEMMLowpOutputStageInfo) -> None:
        """Checks the arguments, keeps references to the arrays, and copies the parameters from `info`."""
        self._bind(input, bias, output, _stage(info, output, self._like))


def _clamp(output: Tensor | None, low: int, high: int) -> tuple[int, int] | None:
    """Checks the output and the bounds of a 2017 function, and returns the clamp. `min == max` means no clamp."""
    _require_output(output, "uint8")
    low, high = _bounds(("min", "max"), low, high, (0, 255))
    return None if low == high else (low, high)


class _FunctionOf2017(_Function):
    @staticmethod
    def validate(input: Tensor, bias: Tensor | None, output: Tensor, min: int = 0, max: int = 0) -> Status:
        """Checks whether `configure` would accept these tensors and bounds."""
        try:
            stage = IntegerScale(multiplier=1, right_shift=0, clamp=_clamp(output, min, max))
        except ValidationError as error:
            return Status(str(error))
        return validate(input, bias, output, stage)


class NEGEMMLowpQuantizeDownInt32ToUint8Scale(_FunctionOf2017):
    """Requantizes to uint8 with `((input + bias + result_offset) * result_mult_int) >> result_shift`."""

    def configure(
        self,
        input: Array,
        bias: Array | None,
        output: Array,
        result_offset: int,
        result_mult_int: int,
        result_shift: int,
        min: int = 0,
        max: int = 0,
    ) -> None:
        """Checks the arguments, and stores the arrays and the parameters for `run`."""
        stage = IntegerScale(
            clamp=_clamp(output, min, max),
            offset=integer("result_offset", result_offset),
            multiplier=integer("result_mult_int", result_mult_int),
            right_shift=integer("result_shift", result_shift, 0, 31),
        )
        self._bind(input, bias, output, stage)


class NEGEMMLowpQuantizeDownInt32ToUint8ScaleByFixedPoint(_FunctionOf2017):
    """Requantizes to uint8: scales `input + bias` with the rule `double`, then adds `result_offset_after_shift`."""

    def configure(
        self,
        input: Array,
        bias: Array | None,
        output: Array,
        result_fixedpoint_multiplier: int,
        result_shift: int,
        result_offset_after_shift: int,
        min: int = 0,
        max: int = 0,
    ) -> None:
        """Checks the arguments, and stores the arrays and the parameters for `run`."""
        stage = FixedPointScale(
            clamp=_clamp(output, min, max),
            multiplier=integer("result_fixedpoint_multiplier", result_fixedpoint_multiplier),
            right_shift=integer("result_shift", result_shift, -30, 31),
            zero_point=integer("result_offset_after_shift", result_offset_after_shift),
        )
        self._bind(input, bias, output, stage)
