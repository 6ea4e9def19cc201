"""Models the usual faults of a stage. Each is a function that gives the outputs of a device with that fault."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from .._base.values import INT32, LIMITS, Array
from .._stage.multipliers import split_scales
from .._stage.stages import FixedPointScale, FloatScale
from ..reference import _away, _unclamped, _up
from .evidence import Evidence, Finding, Guess, Rule, ScaleStage, as_rule

_SHIFTS: dict[str, Callable[[Array, Array], Array]] = {
    "floor": np.right_shift,
    "trunc": lambda v, n: np.sign(v) * (abs(v) >> n),
    "up": _up,
    "away": _away,
}
_VERBS = {"floor": "floors", "trunc": "truncates toward zero"}


def real_scale(stage: ScaleStage) -> Array:
    if isinstance(stage, FloatScale):
        return np.atleast_1d(np.array(stage.scale))
    return np.asarray(np.ldexp(np.atleast_1d(stage.multiplier), -31 - np.array(stage.right_shift)))


def fixed_point(stage: ScaleStage) -> tuple[Array, Array]:
    """Return the stage's multipliers and right shifts, as int64."""
    if isinstance(stage, FloatScale):
        m, s = split_scales("scale", np.minimum(real_scale(stage), 2.0**29))
    else:
        m, s = np.broadcast_arrays(np.atleast_1d(stage.multiplier), np.array(stage.right_shift))
    return m.astype(np.int64), s.astype(np.int64)


def unclamped(stage: ScaleStage, acc: Array) -> Array:
    return np.asarray(np.clip(_unclamped(stage, acc.astype(np.int64)), -(2**62), 2**62).astype(np.int64))


def _finished(stage: ScaleStage, scale: Callable[[Array], Array]) -> Rule:
    return lambda acc: np.clip(scale(acc.astype(np.int64)) + stage.zero_point, *stage._bounds)


def _in_two_steps(first: str, second: str, m: Array, s: Array, x: Array) -> Array:
    high = _SHIFTS[first]((x << np.maximum(-s, 0)).astype(np.int32) * m, np.array(31))
    return _SHIFTS[second](high, np.maximum(s, 0))


def _in_one_step(way: str, m: Array, n: Array, x: Array) -> Array:
    return _SHIFTS[way](x * m, n)


def _in_float(way: str, k: Array, zero_point: int, x: Array) -> Array:
    real: Array = getattr(np, way)(x.astype(k.dtype) * k + k.dtype.type(zero_point))
    return real - zero_point


def truncations(stage: ScaleStage) -> Iterator[Guess]:
    m, s = fixed_point(stage)
    short_m = np.minimum(_up(m, 16), 2**15 - 1)
    scalings: list[tuple[str, str, Callable[[Array], Array]]] = []
    for way in _VERBS:
        scalings.append((way, f"{way}(acc * m / 2^(31 + s))", partial(_in_one_step, way, m, 31 + s)))
        if stage.acc_dtype != INT32:
            scalings.append((way, f"{way}(acc * m15 / 2^(15 + s))", partial(_in_one_step, way, short_m, 15 + s)))
    for first, second in product(["up", *_VERBS], [*_VERBS, "away", "up"]):
        way = second if second in _VERBS else first
        if way in _VERBS:
            formula = f"{second}({first}(acc * m / 2^31) / 2^s)"
            scalings.append((way, formula, partial(_in_two_steps, first, second, m, s)))
    for way, real, z in product(_VERBS, ["float64", "float32"], dict.fromkeys([0, stage.zero_point])):
        formula = f"{way}(acc * k + z) - z in {real}" if z else f"{way}(acc * k) in {real}"
        scalings.append((way, formula, partial(_in_float, way, real_scale(stage).astype(real), z)))
    for way, formula, scale in scalings:
        finding = Finding("truncation", f"{_VERBS[way]} where it should round", f"scale by {formula}")
        yield Guess(finding, _finished(stage, scale))


def _with_multipliers(stage: ScaleStage, m: Array, s: Array) -> Iterator[ScaleStage]:
    """Yield the stage with these multipliers. For a float stage, also yield a fixed-point version."""
    carry = m >> 31
    if isinstance(stage, FixedPointScale):
        yield stage._with(multiplier=m >> carry, right_shift=np.maximum(s - carry, np.minimum(s, -7)))
        return
    yield stage._with(scale=np.ldexp(m, -31 - s.astype(np.int32)))
    if stage.acc_dtype == INT32 and not stage.offset and stage.real_offset is None:
        output = {"zero_point": stage.zero_point, "dtype": stage.dtype, "clamp": stage.clamp}
        yield FixedPointScale(multiplier=m >> carry, right_shift=s - carry, **output)  # type: ignore[arg-type]


def short_multipliers(stage: ScaleStage) -> Iterator[Guess]:
    m, s = fixed_point(stage)
    for bits in range(2, 31):
        cut = 31 - bits
        kept = f"keeps only the top {bits} of the multiplier's 31 bits"
        for what, formula, short in (
            (kept, f"m >> {cut} << {cut}", m >> cut << cut),
            (f"{kept}, rounded", f"m + 2**{cut - 1} >> {cut} << {cut}", _up(m, cut) << cut),
        ):
            for changed in _with_multipliers(stage, short, s) if (short != m).any() else ():
                how = f"use the multiplier {formula} with the rule {changed.rounding}"
                yield Guess(Finding("multiplier-bits", what, how), as_rule(changed))


def _output_zero_points(stage: ScaleStage) -> Iterator[Guess]:
    """Guess that the output's zero point is omitted or negated.

    Each bound of the clamp may have moved with the zero point or not, so both are tried.
    """
    z, limits = stage.zero_point, LIMITS[stage.dtype]
    for verb, used in [("omits", 0), ("negates", -z)] if z else []:
        ends = [dict.fromkeys([bound, int(np.clip(bound + used - z, *limits))]) for bound in stage._bounds]
        for low, high in product(*ends):
            finding = Finding(
                "zero-point",
                f"{verb} the output's zero point, {z}",
                f"pass zero_point={used} and clamp=({low}, {high})",
            )
            yield Guess(finding, partial(_moved, stage, used - z, low, high))


def _moved(stage: ScaleStage, by: int, low: int, high: int, acc: Array) -> Array:
    return np.asarray(np.clip(unclamped(stage, acc) + by, low, high))


def _wrapped(stage: ScaleStage, low: int, high: int, acc: Array) -> Array:
    return _moved(stage, 0, low, high, acc).astype(stage.dtype)


def _wraps(stage: ScaleStage) -> Iterator[Guess]:
    (low, high), far, bits = stage._bounds, 2**62, 8 * stage.dtype.itemsize
    for ends, how in (
        ((-far, far), "no clamp"),
        ((low, far), "only the lower bound"),
        ((-far, high), "only the upper bound"),
    ):
        finding = Finding(
            "wrap", f"keeps the low {bits} bits where it should saturate", f"apply {how}, then .astype('{stage.dtype}')"
        )
        yield Guess(finding, partial(_wrapped, stage, *ends))
    finding = Finding("wrap", "keeps the low 16 bits before the clamp", "apply .astype('int16') before the clamp")
    yield Guess(finding, lambda acc: np.clip(unclamped(stage, acc).astype(np.int16), low, high))
    finding = Finding("wrap", f"keeps the low {bits} bits before the clamp", f"apply .astype('{stage.dtype}') first")
    yield Guess(finding, lambda acc: np.clip(_wrapped(stage, -far, far, acc), low, high))
    if stage.acc_dtype != INT32:
        finding = Finding("wrap", "keeps the low 32 bits of the accumulator", "pass acc.astype('int32')")
        yield Guess(finding, lambda acc: as_rule(stage)(acc.astype(np.int32)))


def omissions(evidence: Evidence) -> Iterator[Guess]:
    """Guess that the device omits one step. These faults have no number to fit."""
    stage, bias = evidence.stage, evidence.bias
    if stage._channels > 1:
        finding = Finding(
            "per-tensor", "uses channel 0's multiplier and shift for all channels", "pass weight_scale[0] alone"
        )
        yield Guess(finding, as_rule(stage._of_channels([0])))
    if bias is not None:
        addend = -bias.astype(stage.acc_dtype)
        yield Guess(Finding("bias", "omits the bias", "pass bias=None"), lambda acc: as_rule(stage)(acc + addend))
    yield from _output_zero_points(stage)
    if stage.clamp:
        finding = Finding("activation", f"omits the activation's clamp to {stage._bounds}", "pass activation=None")
        yield Guess(finding, as_rule(stage._with(clamp=None)))
        low, high = stage._bounds
        finding = Finding("activation", f"omits the activation's upper bound, {high}", f"pass clamp=({low}, None)")
        yield Guess(finding, as_rule(stage._with(clamp=(low, None))))
    yield from _wraps(stage)
