"""Estimates the accumulators' error as a sum of a few terms with integer factors.

A wrong zero point adds a multiple of the sum of the weights. A tap that reads another cell adds one product and
removes another. So one regression finds such faults, alone or together, whatever their numbers are.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import log2
from typing import NamedTuple

import numpy as np

from ..._base.values import Array
from ..worked import runs
from .arrays import Operands
from .chance import number_bits
from .problem import Problem
from .regression import few_integers
from .run import Change, Run, dot, take

_SAMPLED, _MOST_TERMS, _MOST_COLUMNS = 800, 40, 1500
_LOOK_AT = {
    "bias": "Check where the kernel adds the bias, and what the compiler folded into it.",
    "zero-point": "Check the offsets that the kernel is given, and the sums that were folded into the bias.",
    "padding": "Check what fills the padding, or the im2col buffer. It must be the input's zero point.",
    "geometry": "Check how the kernel computes the address of each tap.",
    "weights": "Check the bounds and the step of the loops over the taps and the input channels.",
}


class Family(NamedTuple):
    size: int
    values: Callable[[Run, Array], Array]  # the chosen terms of each output, along a last axis
    describe: Callable[[dict[int, int]], tuple[str, str]]  # from the terms' factors to the cause and its words


def _single(value: Callable[[Run], Array], cause: str, words: Callable[[int], str]) -> Family:
    return Family(1, lambda run, _: value(run)[..., None], lambda factors: (cause, words(factors[0])))


def _weights_at(cells: Callable[[Run], Array], run: Run) -> Array:
    return np.asarray((run["centered_weight"].sum(-1) * cells(run)).sum(-1))


def _zero_point_words(whose: str, right: int, note: str, factor: int) -> str:
    if factor == right:
        return f"omits the {whose} zero point, {right}{note}"
    return f"uses {right - factor} as the {whose} zero point, not {right}{note}"


def _offsets(operands: Operands) -> Iterator[Family]:
    zero_point, (height, width) = operands.zero_point, operands.x.shape[1:3]
    yield _single(
        lambda run: run["bias"], "bias", lambda n: "omits the bias" if n == -1 else f"adds the bias {n + 1} times"
    )
    words = partial(_zero_point_words, "input's", zero_point)
    yield _single(partial(_weights_at, lambda run: run["inside"]), "zero-point", partial(words, ""))
    weight_words = partial(_zero_point_words, "weights'", int(operands.weight_zero_points[0]))
    yield _single(lambda run: run["centered_input"].sum((-2, -1)), "zero-point", partial(weight_words, ""))
    note = ", in the term with the sum of the raw inputs"
    yield _single(lambda run: run["input"].sum((-2, -1)), "zero-point", partial(weight_words, note))
    if not any(each.before or each.after for each in (operands.rows, operands.columns)):
        return
    note = f", and still pads with {zero_point}"
    yield _single(lambda run: run["centered_weight"].sum((-2, -1)), "zero-point", partial(words, note))
    sides: dict[str, Callable[[Run], Array]] = {
        "": lambda run: ~run["inside"],
        " at the top": lambda run: run["row"] < 0,
        " at the bottom": lambda run: run["row"] >= height,
        " at the left": lambda run: run["column"] < 0,
        " at the right": lambda run: run["column"] >= width,
        " at the left of each row": lambda run: (run["column"] < 0) & (run["row"] // height == 0),
        " at the right of each row": lambda run: (run["column"] >= width) & (run["row"] // height == 0),
        " in the corners": lambda run: (run["column"] // width != 0) & (run["row"] // height != 0),
    }
    for side, cells in sides.items():
        pads = partial(lambda side, n: f"pads with {zero_point + n}{side}, not with the zero point, {zero_point}", side)
        yield _single(partial(_weights_at, cells), "padding", pads)


def _counts(name: str, factors: dict[int, int]) -> tuple[str, str]:
    said = []
    for factor in sorted(set(factors.values())):
        listed = f"{name} {runs([term for term in factors if factors[term] == factor], 12)}"
        said.append(f"leaves out {listed}" if factor == -1 else f"counts {listed} {factor + 1} times")
    return "weights", ", and ".join(said)


def _displaced_taps(operands: Operands) -> Family:
    """Make a term of each tap's weights with each cell near the window."""
    taps, (_, height, width, channels) = operands.weights.shape[1], operands.x.shape
    own = np.stack([operands.taps[0] * operands.rows.dilation, operands.taps[1] * operands.columns.dilation], 1)
    near = np.argwhere(np.ones(own.max(0) + 5)) - 2
    distances = abs(near[None] - own[:, None]).sum(2)
    nearest = distances.ravel().argsort(kind="stable")[:_MOST_COLUMNS]
    tap_of, cell_of = np.divmod(nearest, len(near))

    def values(run: Run, chosen: Array) -> Array:
        cells, which = np.unique(cell_of[chosen], return_inverse=True)
        row, column = run["row"][..., :1] + near[cells, 0], run["column"][..., :1] + near[cells, 1]
        pixel = (run.position()[0][..., None] * height + row) * width + column
        inputs = take(operands.x, pixel[..., None] * channels + run["input_channel"]) - operands.zero_point
        inputs = inputs * ((row // height == 0) & (column // width == 0))[..., None]
        weights = run["centered_weight"]
        pairs = zip(which.tolist(), tap_of[chosen].tolist(), strict=True)
        return np.stack([dot(inputs[..., cell, None, :], weights[..., tap, None, :]) for cell, tap in pairs], -1)

    def describe(factors: dict[int, int]) -> tuple[str, str]:
        reads = {tap: {tuple(own[tap].tolist()): 1} for tap in range(taps)}
        for term, factor in factors.items():
            cells, cell = reads[int(tap_of[term])], tuple(near[cell_of[term]].tolist())
            cells[cell] = cells.get(cell, 0) + factor
        said = []
        for tap in sorted(set(tap_of[list(factors)].tolist())):
            read = [f"cell {cell}" + (f" {n} times" if n != 1 else "") for cell, n in reads[tap].items() if n]
            said.append(f"tap {divmod(tap, operands.columns.kernel)} reads {' and '.join(read) or 'nothing'}")
        moved = distances.ravel()[nearest[list(factors)]].any()
        return "geometry" if moved else "weights", f"uses a window in which {', '.join(said)}"

    return Family(len(nearest), values, describe)


def _large_families(operands: Operands) -> Iterator[Family]:
    _, taps, depth = operands.weights.shape
    if operands.x[0, ..., 0].size > 1:
        yield _displaced_taps(operands)
    if depth > 1:
        yield Family(depth, lambda run, i: run["product"][..., i].sum(-2), partial(_counts, "input channels"))
    if taps > 1 < depth and taps * depth <= _MOST_COLUMNS:
        yield Family(
            taps * depth, lambda run, i: run["product"][..., i // depth, i % depth], partial(_counts, "products")
        )


def _added(used: list[tuple[Family, Array]], acc: Array, run: Run) -> Array:
    for family, factors in used:
        chosen = np.flatnonzero(factors)
        acc = acc + family.values(run, chosen) @ factors[chosen]
    return acc


def _change(used: list[tuple[Family, Array]], columns: int) -> Change:
    said: dict[str, list[str]] = {}
    bits = -4.0
    for family, factors in used:
        nonzero = {int(term): int(factors[term]) for term in np.flatnonzero(factors)}
        cause, words = family.describe(nonzero)
        said.setdefault(cause, []).append(words)
        bits += sum(log2(columns) + 1 + number_bits(abs(factor) - 1) * 0.75 for factor in nonzero.values())
    change = None
    for cause in reversed(said):
        change = Change(cause, ", and ".join(said[cause]), {}, _LOOK_AT[cause], also=change)
    assert change
    return change._replace(edits={"acc": partial(_added, used)}, bits=bits)


def sums_of_terms(problem: Problem) -> Iterator[Change]:
    if not (operands := problem.layer.operands):
        return
    run, errors, steps = problem.sample(problem.wrong, _SAMPLED)
    if len(errors) < 3:
        return

    def columns(family: Family) -> Array:
        return np.asarray(family.values(run, np.arange(family.size)) / steps[:, None])

    offsets = [(family, columns(family)) for family in _offsets(operands)]
    choices = [[each] for each in offsets] + [offsets[:3], offsets]
    for choice in choices + [[*offsets, (family, columns(family))] for family in _large_families(operands)]:
        factors = few_integers(np.hstack([terms for _, terms in choice]), errors, _MOST_TERMS)
        parts = np.split(factors, np.cumsum([family.size for family, _ in choice])[:-1])
        if used := [(family, part) for (family, _), part in zip(choice, parts, strict=True) if part.any()]:
            yield _change(used, max(len(factors), len(offsets)))
