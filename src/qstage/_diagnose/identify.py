"""Finds the runtime that produced an observed output."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base import values
from .._base.errors import ValidationError
from .._base.float_state import round_to_nearest
from .._base.values import LIMITS, Array
from .._runtimes.runtime import OPS
from .._runtimes.scales import Activation, from_scales
from .._runtimes.table import FIRST, TABLE
from .._stage.plan import requantize
from .._stage.stages import RoundingStage
from .._version import __version__
from . import report
from .causes import Diagnosis, diagnose
from .estimates.arrays import LayerArrays
from .estimates.search import Estimator
from .evidence import Evidence, Guess, ScaleStage
from .other_rules import other_rules
from .scores import Match as Match
from .scores import Score, group_scores, stages_by_name


class _Ranking(list[Match]):
    """Matches that print as a report."""

    __module__ = "qstage._identify"
    report: str

    def __repr__(self) -> str:
        return self.report


def _observed(observed: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = values.as_array("observed", observed)
    dtype = array.dtype.newbyteorder("=")
    if dtype not in LIMITS:
        must = "uint8, int8 or int16, because the dtype sets the range of the outputs"
        raise ValidationError(f"observed has dtype {array.dtype}; it must be {must}")
    if array.shape != shape:
        raise ValidationError(f"observed has shape {array.shape}; it must have the shape of acc, {shape}")
    return array.astype(dtype, copy=False)


def _candidates(dtype: str, acc_dtype: str, has_real_bias: bool) -> list[str]:
    able = [like for like, runtime in TABLE.items() if runtime.add_real_bias or not has_real_bias]
    names = [like for like in able if dtype in TABLE[like].outputs(acc_dtype)]
    if not names:
        given = f"{acc_dtype} accumulators{' and a real_bias' if has_real_bias else ''}"
        raise ValidationError(f"observed has dtype {dtype}, which no runtime produces from {given}")
    return names


def _keywords(like: str, rounding: str | None) -> str:
    return f"pass like={like!r}" + (f" and rounding={rounding!r}" if rounding else "") + " to from_scales"


def _diagnose(
    scores: list[Score], rules: Iterable[Guess], acc: Array, bias: Array | None, axis: int, seen: Array
) -> tuple[str, Diagnosis]:
    """Diagnose the output, and return also the runtime that the diagnosis starts from.

    A large fault hides which runtime is closest, so each stage is tried in turn.
    """
    acc, seen = (np.moveaxis(np.atleast_1d(array), axis if array.ndim else -1, -1) for array in (acc, seen))
    if bias is not None:
        bias = np.broadcast_to(bias.ravel(), acc.shape[-1])
        acc = acc + bias
    names: dict[RoundingStage, str] = {}
    for score in scores:
        names.setdefault(score.stages[0], score.match.like)
    tried: list[tuple[str, Diagnosis]] = []
    closest = None
    for stage, like in names.items():
        evidence = Evidence(acc, seen, cast("ScaleStage", stage), bias)
        if evidence.wrong.any():  # false only if a 64-bit sum wrapped here, where the stage saturates
            closest = closest or evidence
            tried.append((like, diagnose(evidence, () if tried else rules)))
            if tried[-1][1].findings:
                return tried[-1]
    if not closest:
        return like, Diagnosis([], [])
    like, listed = tried[0]
    estimated = Estimator().diagnose(LayerArrays.of(closest), closest.seen)
    return like, estimated._replace(doubtful=listed.doubtful or estimated.doubtful)


@round_to_nearest()
def identify(
    acc: ArrayLike,
    observed: ArrayLike,
    input_scale: ArrayLike,
    weight_scale: ArrayLike,
    output_scale: ArrayLike,
    *,
    zero_point: int = 0,
    bias: ArrayLike | None = None,
    axis: int = -1,
    activation: Activation = None,
    op: str | None = None,
    acc_dtype: DTypeLike = "int32",
    real_bias: ArrayLike | None = None,
) -> Sequence[Match]:
    """Rank the runtimes that can produce `observed.dtype`, fewest mismatches first. The result prints as a report."""
    accumulators = values.accumulator_dtype(acc_dtype)
    x = values.as_accumulators("acc", acc, accumulators)
    bias = None if bias is None else values.as_accumulators("bias", bias, accumulators)
    seen = _observed(observed, x.shape)
    op = None if op is None else values.choice("op", op, OPS)
    scales = input_scale, weight_scale, output_scale

    def build(like: str, op: str, rounding: str | None = None) -> ScaleStage:
        return from_scales(
            *scales,
            like=like,
            zero_point=zero_point,
            dtype=seen.dtype,
            activation=activation,
            op=op,
            acc_dtype=accumulators,
            real_bias=real_bias,
            rounding=rounding,
        )

    def predict(stage: RoundingStage) -> Array:
        return requantize(x, stage, bias, axis=axis)

    names = _candidates(seen.dtype.name, accumulators.name, real_bias is not None)
    stages = stages_by_name(build, {like: [op] if op else TABLE[like].ops_to_try() for like in names})
    groups = group_scores(stages, predict, seen)
    scores = [score for group in groups for score in group]
    scores.sort(key=lambda score: (score.distance, score.match.like not in FIRST))

    facts = [f"zero point {zero_point}", f"{'no' if bias is None else 'with'} bias", f"activation {activation}"]
    if op is not None:
        facts.append(f"op {op}")
    if accumulators != values.INT32:
        facts.append(f"{accumulators} accumulators")
    if real_bias is not None:
        facts.append("with real_bias")
    lines = [
        f"qstage {__version__} identify: {seen.size} {seen.dtype} outputs, shape {seen.shape}, axis {axis}",
        "scales: input {}, weight {}, output {}".format(*map(report.describe, scales)),
        ", ".join(facts),
        "",
        *report.table(groups),
        "",
    ]
    closest = scores[0]
    if not closest.match.mismatches:
        lines += report.wrap(report.verdict(groups[0]))
    else:
        rules = other_rules(lambda like, rule: build(like, op or "conv", rule), closest.match.like, _keywords)
        base, diagnosis = _diagnose(scores, rules, x, bias, axis, seen)
        lines += report.explanation(diagnosis, base, closest.match.max_error, accumulators == values.INT32)
        difference = report.first_difference(x, bias, axis, predict(closest.stages[0]), seen)
        lines.append(f"First difference from {closest.match.like}: {difference}.")
    if left_out := [like for like in names if like not in stages]:
        lines += report.wrap(f"Left out, because from_scales refuses this layer for them: {', '.join(left_out)}.")

    ranking = _Ranking(score.match for score in scores)
    ranking.report = "\n".join(lines)
    return ranking
