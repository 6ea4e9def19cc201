"""Writes the parts of the report that `identify` prints."""

import textwrap

import numpy as np
from numpy.typing import ArrayLike

from .._base import values
from .._base.values import Array
from .causes import Diagnosis
from .scores import Score

_MOST_REPEATED = 5  # names that the verdict repeats from the table
_SATURATING_PAIRS = (
    "If the layer is uint8 x int8 and ran on x86 without VNNI, the device's accumulators may differ from these: "
    "PMADDUBSW saturates the sum of each pair of products to 16 bits."
)


def wrap(text: str, start: str = "") -> list[str]:
    return textwrap.wrap(text, 100, initial_indent=start, subsequent_indent=" " * len(start), break_on_hyphens=False)


def _label(score: Score) -> str:
    ops = f"{'/'.join(score.ops)}:" if score.ops else ""
    rules = "/".join(dict.fromkeys(stage.rounding for stage in score.stages))
    return f"{score.match.like}[{ops}{rules}]"


def table(groups: list[list[Score]]) -> list[str]:
    lines = ["mismatches  max error  runtime[rule] (runtimes in one row give the same output for this data)"]
    for group in groups:
        mismatches, max_error = group[0].distance
        lines += wrap(", ".join(map(_label, group)), f"{mismatches:10}  {max_error:9}  ")
    if any(score.ops for group in groups for score in group):
        lines += ["", "[op:rule]: the rule depends on the operator, and the best one is shown. Pass op to choose."]
    return lines


def explanation(diagnosis: Diagnosis, base: str, max_error: int, sums_in_32_bits: bool) -> list[str]:
    """Explain why no runtime matches. `base` is the runtime to which the faults were applied."""
    sentences = ["No runtime matches.", *diagnosis.sentences()]
    if diagnosis.findings:
        start = "" if diagnosis.cause == "rounding" else f", starting from {base}"
        return [*wrap(" ".join(sentences)), *wrap(f"To reproduce the output{start}: {diagnosis.findings[0].how}.")]
    if max_error > 1:
        sentences.append(
            "Rounding rarely causes errors above 1. Check the scales, zero point, bias, axis and activation."
        )
    if sums_in_32_bits:
        sentences.append(_SATURATING_PAIRS)
    return wrap(" ".join(sentences))


def verdict(best: list[Score]) -> str:
    names = ", ".join(score.match.like for score in best)
    if len(best) == 1:
        return f"Only {names} matches."
    matching = f"{len(best)} runtimes match: {names if len(best) <= _MOST_REPEATED else 'see the first row'}."
    if len({stage for score in best for stage in score.stages}) == 1:
        return f"{matching} They use the same arithmetic for this layer, so no data can tell them apart."
    return f"{matching} This data cannot tell them apart. Try more outputs."


def first_difference(acc: Array, bias: Array | None, axis: int, predicted: Array, seen: Array) -> str:
    index = tuple(map(int, np.unravel_index(np.argmax(predicted != seen), acc.shape)))
    added = "" if bias is None else f" + bias {np.ravel(bias)[index[axis] if index else 0]}"
    return f"at {index}, acc {acc[index]}{added} gives {predicted[index]}, observed {seen[index]}"


def describe(scale: ArrayLike) -> str:
    array = values.as_array("scale", scale)
    return repr(array.item()) if array.size == 1 else f"{array.size} channels"
