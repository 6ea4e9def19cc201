"""Builds the stage that a runtime uses for a layer's input, weight and output scales."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base import values
from .._base.errors import ValidationError
from .._base.float_state import round_to_nearest
from .._base.values import LIMITS, Array
from .._stage.multipliers import split_scales
from .._stage.stages import Clamp, FixedPointScale, FloatScale
from .runtime import OPS, Arithmetic, Runtime
from .table import TABLE

Activation = str | Sequence[float | None] | Array | None

COMBINED_SCALE = "input_scale * weight_scale / output_scale"  # as errors name it
_ACTIVATIONS = {"relu": (0, None), "relu6": (0, 6), "relu_n1_to_1": (-1, 1)}


def _stored_scale(name: str, value: ArrayLike, *, positive: bool = False) -> Array:
    """Checks a scale and rounds it to float32, which is how a model file stores it."""
    given = values.scales(name, value, positive=positive)
    stored = values.per_channel(name, values.along_one_axis(given) if name == "weight_scale" else given).astype(
        np.float32
    )
    values.scales(f"{name} as float32", stored, positive=positive)
    return stored


def _real_bounds(activation: Activation) -> Array:
    must = f"None, {', '.join(_ACTIVATIONS)}, or real bounds (low, high) with low <= high"
    if isinstance(activation, str):
        activation = _ACTIVATIONS[values.choice("activation", activation, _ACTIVATIONS)]
    low, high = values.pair("activation", activation, must)
    bounds = values.reals("activation", [-np.inf if low is None else low, np.inf if high is None else high])
    if bounds.shape != (2,) or not bounds[0] <= bounds[1]:
        raise values.refusal("activation", activation, must)
    return bounds


def activation_clamp(
    runtime: Runtime, activation: Activation, sy: Array, zero_point: int, limits: tuple[int, int]
) -> Clamp | None:
    if activation is None:
        return None
    bounds = _real_bounds(activation).astype(np.float32)
    by_channel = runtime.quantize_bound(bounds, sy.reshape(-1, 1), np.array([zero_point], np.float32))
    clamps = np.unique(np.clip(by_channel, *limits), axis=0)
    if len(clamps) != 1:
        raise ValidationError(
            "output_scale has per-channel values that give different activation bounds; "
            "with this activation it must be one number"
        )
    return int(clamps[0, 0]), int(clamps[0, 1])


def _arithmetic(
    like: str, op: str | None, dtype: str, acc_dtype: str, per_channel: bool, rounding: str | None
) -> Arithmetic:
    """Returns the arithmetic of the runtime `like`. If `rounding` is given, it replaces the runtime's rule.

    If `op` is None, the arithmetic must be the same for all operators.
    """
    if not TABLE[like].outputs(acc_dtype):
        others = ", ".join(name for name, runtime in TABLE.items() if runtime.outputs(acc_dtype))
        raise ValidationError(
            f"acc_dtype is {acc_dtype}, which {like} does not support; use int32, or one of these runtimes: {others}"
        )
    ops = OPS if op is None else [values.choice("op", op, OPS)]
    answers = {TABLE[like].arithmetic(each, dtype, acc_dtype, per_channel) for each in ops}
    if rounding is not None:
        rule = values.choice("rounding", rounding, FixedPointScale._roundings + FloatScale._roundings)
        answers = {answer._replace(rounding=rule) for answer in answers}
    if len(answers) > 1:
        raise ValidationError(
            f"op is required, because the arithmetic of {like} depends on the operator; "
            f"it must be one of {', '.join(OPS)}"
        )
    return answers.pop()


def _bias_arguments(like: str, rounding: str, real_bias: ArrayLike, sx: Array, sw: Array, sy: Array) -> dict[str, Any]:
    add_bias = TABLE[like].add_real_bias
    if add_bias is None:
        others = " and ".join(name for name, runtime in TABLE.items() if runtime.add_real_bias)
        raise ValidationError(
            f"real_bias is given, but only {others} support it; "
            f"for {like}, pass an integer bias to requantize or to the layer"
        )
    if rounding != TABLE[like].rounding:
        raise values.refusal("rounding", rounding, f"{TABLE[like].rounding} when real_bias is given")
    b = values.finite_float32("real_bias", values.per_channel("real_bias", values.reals("real_bias", real_bias)))
    values.common_length(input_scale=sx, weight_scale=sw, output_scale=sy, real_bias=b)
    return add_bias(np.atleast_1d(b), np.atleast_1d(sx) * np.atleast_1d(sw))


@round_to_nearest()
def build_stage(
    input_scale: ArrayLike,
    weight_scale: ArrayLike,
    output_scale: ArrayLike,
    *,
    like: str,
    zero_point: int = 0,
    dtype: DTypeLike = "int8",
    activation: Activation = None,
    op: str | None = None,
    acc_dtype: DTypeLike = "int32",
    real_bias: ArrayLike | None = None,
    rounding: str | None = None,
) -> FixedPointScale | FloatScale:
    """Builds the same stage as `from_scales`, but does not warn if the runtime cannot produce `dtype`."""
    like = values.choice("like", like, TABLE)
    dtype, accumulators = values.output_dtype(dtype), values.accumulator_dtype(acc_dtype).name
    zero_point = values.integer(f"zero_point for {dtype}", zero_point, *LIMITS[dtype])
    with np.errstate(invalid="ignore", divide="ignore"):
        sx, sw = _stored_scale("input_scale", input_scale), _stored_scale("weight_scale", weight_scale)
        sy = _stored_scale("output_scale", output_scale, positive=True)
        values.common_length(input_scale=sx, weight_scale=sw, output_scale=sy)
        rule, combine = _arithmetic(like, op, dtype.name, accumulators, sw.size > 1, rounding)
        # As 1-d arrays, since NumPy 1 would promote a 0-d float32 to float64.
        k = values.scales(COMBINED_SCALE, combine(*np.atleast_1d(sx, sw, sy)))
        clamp = activation_clamp(TABLE[like], activation, sy, zero_point, LIMITS[dtype])
        arguments = {} if real_bias is None else _bias_arguments(like, rule, real_bias, sx, sw, sy)
    arguments.update(zero_point=zero_point, rounding=rule, dtype=dtype, clamp=clamp, acc_dtype=accumulators)

    if rule in FloatScale._roundings:
        return FloatScale(scale=k, **arguments)
    m, s = split_scales(COMBINED_SCALE, k)
    if rule == "scale16":
        values.refuse_any(COMBINED_SCALE, k, s < -7, "under 128 for scale16", "channel")
    return FixedPointScale(multiplier=m, right_shift=s, **arguments)


def from_scales(
    input_scale: ArrayLike,
    weight_scale: ArrayLike,
    output_scale: ArrayLike,
    *,
    like: str,
    zero_point: int = 0,
    dtype: DTypeLike = "int8",
    activation: Activation = None,
    op: str | None = None,
    acc_dtype: DTypeLike = "int32",
    real_bias: ArrayLike | None = None,
    rounding: str | None = None,
) -> FixedPointScale | FloatScale:
    """Returns the stage that is bit-exact with the runtime `like` for a layer with these scales.

    `RUNTIMES` lists the values of `like`. docs/rounding.md describes the other arguments.
    """
    like = values.choice("like", like, TABLE)
    stage = build_stage(
        input_scale,
        weight_scale,
        output_scale,
        like=like,
        zero_point=zero_point,
        dtype=dtype,
        activation=activation,
        op=op,
        acc_dtype=acc_dtype,
        real_bias=real_bias,
        rounding=rounding,
    )
    accumulators = np.dtype(stage.acc_dtype).name
    outputs = TABLE[like].outputs(accumulators)
    if stage.dtype.name not in outputs:
        produces = f"{like} produces only {' and '.join(outputs)} from {accumulators} accumulators"
        warnings.warn(
            f"dtype is {stage.dtype}, but {produces}; the stage works, but its output has no reference in that runtime",
            UserWarning,
            stacklevel=2,
        )
    return stage
