"""Estimates which of the products are wrong, when the others are right: those of a left-over loop, a lane or a tap.

For each way in which a product can be wrong, one cumulative sum gives the error of every subset at once.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import log2

import numpy as np

from ..._base.values import Array
from .arrays import Operands
from .maps import wrap
from .problem import Problem
from .run import Change, Edit, Run

_LOOP = "Check the bounds of the loop over these products, and the code that handles what whole vectors leave over."
_BEST = 2  # subsets to propose for each mistake and axis


def _rolled(by: int, values: Array, run: Run) -> Array:
    return np.roll(values.reshape(*values.shape[:-2], -1), by, -1).reshape(values.shape)


def _other_sign(values: Array, run: Run) -> Array:
    return np.where(values < 0, values & 255, wrap(8, values))


def _stuck(bit: int, level: int, values: Array, run: Run) -> Array:
    changed = values & ~(1 << bit) | level << bit
    return wrap(8, changed) if run.operands.x.dtype == np.int8 else changed


def _mistakes(operands: Operands) -> Iterator[tuple[str, str, str, Edit]]:
    """Yield the cause, the words, the step and its edit."""
    zero_point = operands.zero_point
    yield "weights", "leaves out {}", "centered_weight", lambda v, _: 0 * v
    yield "weights", "counts {} twice", "centered_weight", lambda v, _: 2 * v
    yield "weights", "subtracts {} where it should add", "centered_weight", lambda v, _: -v
    yield "zero-point", "omits the input's zero point in {}", "centered_input", lambda v, _: v + zero_point
    yield "zero-point", "omits the input's zero point in {}", "stored_input", lambda v, _: v + zero_point
    yield "zero-point", "negates the input's zero point in {}", "stored_input", lambda v, _: v + 2 * zero_point
    yield "zero-point", "subtracts the input's zero point twice in {}", "stored_input", lambda v, _: v - zero_point
    yield "zero-point", "omits the weights' zero point in {}", "centered_weight", lambda _, run: run["weight"]
    yield "geometry", "reads raw 0 for the inputs of {}", "stored_input", lambda v, _: 0 * v
    yield "weights", "mistakes the signedness of the weights of {}", "weight", _other_sign
    yield "accumulator", "mistakes the signedness of the inputs of {}", "stored_input", _other_sign
    for step, cause, name in ("weight", "weights", "weights"), ("stored_input", "accumulator", "inputs"):
        for bit, level in product(range(8), (0, 1)):
            yield cause, f"has bit {bit} stuck at {level} in the {name} of {{}}", step, partial(_stuck, bit, level)
    for by in 1, -1, 2, -2, 4, -4, *([operands.weights.shape[2], -operands.weights.shape[2]]):
        other = f"{abs(by)} place(s) {'earlier' if by > 0 else 'later'}"
        yield "weights", f"uses the weights from {other} in {{}}", "weight", partial(_rolled, by)
        yield "geometry", f"uses the inputs from {other} in {{}}", "input", partial(_rolled, by)


def _axes(operands: Operands) -> dict[str, Array]:
    """Give each product's index along each axis."""
    _, taps, depth = operands.weights.shape
    tap, channel = np.indices((taps, depth))
    axes = {"input channel": channel, "tap": tap}
    if taps > 1 < depth:
        axes["product"] = tap * depth + channel
    if operands.rows.kernel > 1 < operands.columns.kernel:
        axes |= {"kernel row": operands.taps[0][tap], "kernel column": operands.taps[1][tap]}
    return {name: index for name, index in axes.items() if index.any()}


def _subsets(size: int) -> Array:
    """List the start, the stop and the step of each subset."""
    listed = [(i, i + 1, 1) for i in range(size)]
    listed += [(i, size, 1) for i in range(1, size - 1)] + [(0, i, 1) for i in range(2, size)]
    for block in (each for each in (2, 3, 4, 8, 16, 32, 64) if each < size):
        listed += [(i, min(i + block, size), 1) for i in range(block, size, block)]
        listed += [(i, size, block) for i in range(block)]
    return np.array(listed)


def _sums(errors: Array, subsets: Array) -> Array:
    totals = np.pad(errors.cumsum(1), [(0, 0), (1, 0)])
    sums = totals[:, subsets[:, 1]] - totals[:, subsets[:, 0]]
    for number in np.flatnonzero(subsets[:, 2] > 1):
        sums[:, number] = errors[:, slice(*subsets[number])].sum(1)
    return np.asarray(sums)


def _words(name: str, members: range, size: int, operands: Operands) -> str:
    if len(members) == 1:
        return (
            f"tap {divmod(members[0], operands.columns.kernel)}" if name == "tap" else f"{name} {members[0]} of {size}"
        )
    if members.step > 1:
        return f"each {name} i with i % {members.step} = {members.start}"
    return f"{name}s {members[0]}-{members[-1]} of {size}"


def _only(chosen: Array, edit: Edit, value: Array, run: Run) -> Array:
    return np.where(chosen, edit(value, run), value)


def wrong_subsets(problem: Problem) -> Iterator[Change]:
    if not (operands := problem.layer.operands):
        return
    run, count = problem.probe.run, problem.probe.wrong
    least, most = (each[run.pixels, run.channels][:count, None] for each in problem.intervals)
    unexplained = np.log2(1 + np.maximum(np.maximum(least, -most), 0)).sum()
    axes = {name: (index, _subsets(index.max() + 1)) for name, index in _axes(operands).items()}
    for rank, (cause, words, step, edit) in enumerate(_mistakes(operands)):
        errors = (run.with_edits(**{step: edit})["product"] - run["product"])[:count].reshape(count, -1)
        for name, (index, subsets) in axes.items() if errors.any() else ():
            size = int(index.max()) + 1
            sums = _sums(errors[:, index.ravel().argsort(kind="stable")].reshape(count, size, -1).sum(2), subsets)
            misses = np.log2(1 + np.maximum(np.maximum(least - sums, sums - most), 0)).sum(0)
            best = misses.argsort(kind="stable")[:_BEST]
            for number in best[misses[best] < unexplained]:
                members = range(*subsets[number].tolist())
                what = words.format(_words(name, members, size, operands))
                edits = {step: partial(_only, np.isin(index, members), edit)}
                yield Change(cause, what, edits, _LOOP, log2(len(subsets)) - 4 + min(rank / 8, 2))
