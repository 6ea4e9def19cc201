"""Which runtime produced these bytes?"""

import hashlib
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _values as values
from ._errors import ValidationError
from ._plan import requantize
from ._runtimes import TABLE, Activation, from_scales
from ._values import LIMITS, Array
from ._version import __version__


class Match(NamedTuple):
    """How far one runtime's bytes are from the observed ones."""

    like: str
    mismatches: int
    max_error: int


Match.__module__ = "qstage"


class _Ranking(list[Match]):
    """Matches that print as a report."""

    report: str

    def __repr__(self) -> str:
        return self.report


def _observed(observed: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = values.as_array("observed", observed)
    dtype = array.dtype.newbyteorder("=")
    if dtype not in LIMITS:
        raise ValidationError(
            f"observed has dtype {array.dtype}; it must be uint8, int8 or int16, which sets where outputs saturate"
        )
    if array.shape != shape:
        raise ValidationError(f"observed has shape {array.shape}; it must have that of acc, {shape}")
    return array.astype(dtype, copy=False)


def _table(groups: list[list[Match]]) -> list[str]:
    lines = ["mismatches  max error  runtimes (a row's runtimes give the same bytes on these data)"]
    for group in groups:
        figures = f"{group[0].mismatches:10}  {group[0].max_error:9}  "
        names = ", ".join(f"{match.like}[{TABLE[match.like].rounding}]" for match in group)
        lines += textwrap.wrap(
            names, 100, initial_indent=figures, subsequent_indent=" " * len(figures), break_on_hyphens=False
        )
    return lines


def _verdict(best: list[Match]) -> str:
    names = ", ".join(match.like for match in best)
    if best[0].mismatches == 0:
        if len(best) == 1:
            return f"Only {names} matches."
        return f"These data cannot tell apart the {len(best)} runtimes that match: {names}."
    if best[0].max_error == 1:
        return "No runtime matches. The closest is never off by more than 1, which suggests another rounding rule."
    return "No runtime matches. Errors above 1 are rarely rounding: check the scales, zero point, bias, axis and activation."


def _first_difference(like: str, acc: Array, predicted: Array, observed: Array) -> str:
    index = tuple(map(int, np.unravel_index(np.argmax(predicted != observed), acc.shape)))
    return f"First difference from {like}: at {index}, acc {acc[index]} gives {predicted[index]}, observed {observed[index]}."


def _describe(scale: ArrayLike) -> str:
    array = np.asarray(scale)
    return repr(array.item()) if array.size == 1 else f"{array.size} channels"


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
) -> Sequence[Match]:
    """Ranks the runtimes that can produce `observed.dtype`, fewest mismatches first. Print it for a report."""
    x = values.as_int32("acc", acc)
    seen = _observed(observed, x.shape)
    scales = input_scale, weight_scale, output_scale

    def predict(like: str) -> Array:
        stage = from_scales(
            *scales, like=like, zero_point=zero_point, dtype=seen.dtype, activation=activation
        )
        return requantize(x, stage, bias, axis=axis)

    by_bytes: dict[bytes, list[Match]] = {}
    for like, runtime in TABLE.items():
        if seen.dtype.name in runtime.dtypes.split():
            predicted = predict(like)
            errors = np.abs(predicted.astype(np.int32) - seen)
            match = Match(like, int(np.count_nonzero(errors)), int(errors.max(initial=0)))
            by_bytes.setdefault(hashlib.sha256(predicted.tobytes()).digest(), []).append(match)
    groups = sorted(by_bytes.values(), key=lambda group: (group[0].mismatches, group[0].max_error))

    ranking = _Ranking(match for group in groups for match in group)
    lines = [
        f"qstage {__version__} identify: {seen.size} {seen.dtype} outputs, shape {seen.shape}, axis {axis}",
        "scales: input {}, weight {}, output {}".format(*map(_describe, scales)),
        f"zero point {zero_point}, {'no' if bias is None else 'with'} bias, activation {activation}",
        "",
        *_table(groups),
        "",
        *textwrap.wrap(_verdict(groups[0]), 100, break_on_hyphens=False),
    ]
    if ranking[0].mismatches:
        lines.append(_first_difference(ranking[0].like, x, predict(ranking[0].like), seen))
    ranking.report = "\n".join(lines)
    return ranking
