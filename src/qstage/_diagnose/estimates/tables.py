"""Estimates a table through which every weight, or every input, may have passed: a wrong decoding, say.

With one unknown for each of the 256 values, the error is linear in the unknowns, and all outputs share them.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..._base.values import Array
from .chance import fitted_bits
from .problem import Problem
from .regression import NOISE, few_integers, within
from .run import Change, Run, whole

_LOOK_AT = "Check how these values are decoded, converted or compressed on their way to the multiplier."
_LEVELS, _SAMPLED, _ROUNDS, _LISTED, _MOST_PRODUCTS = 256, 1500, 6, 6, 2**21
_OTHER_FACTOR = {"weight": "centered_input", "input": "centered_weight"}


def _terms(step: str, run: Run) -> Array:
    """Sum, for each output and each value of the step, the factors by which that value is multiplied."""
    values, factors = np.broadcast_arrays(run[step], run[_OTHER_FACTOR[step]])
    if step == "input":
        factors = factors * run["inside"][..., None]
    bins = values % _LEVELS + _LEVELS * np.arange(len(values))[:, None, None]
    return np.bincount(bins.ravel(), factors.ravel(), _LEVELS * len(values)).reshape(-1, _LEVELS)


def _added(step: str, errors: Array, total: Array, run: Run) -> Array:
    changes = errors[run[step] % _LEVELS] * (run["inside"][..., None] if step == "input" else 1)
    return np.asarray(total + np.rint(np.einsum("...ti,...ti->...", changes, run[_OTHER_FACTOR[step]])), np.int64)


def _tables(problem: Problem, step: str) -> Iterator[Array]:
    run, errors, steps = problem.sample(problem.wrong, _SAMPLED)
    if len(errors) < 12:
        return
    terms = _terms(step, run) / steps[:, None]
    if (few := few_integers(terms, errors, 4)).any():
        yield few
    if len(errors) < 2 * np.count_nonzero(terms.any(0)):
        return
    fitted = np.linalg.solve(terms.T @ terms + 1e-9 * np.eye(_LEVELS), errors @ terms)
    if np.mean((errors - terms @ fitted) ** 2) > 2 * NOISE:
        return
    # Fit a sample, and add the outputs that the fit gets wrong, until there are none.
    places = run.pixels * problem.layer.channels + run.channels
    for _ in range(_ROUNDS):
        run = problem.run_at(places)
        least, most = (each.ravel()[places] * run["scale"] for each in problem.intervals)
        slack = 0.49 * run["scale"]
        if (table := within(_terms(step, run) * run["scale"][:, None], least - slack, most + slack)) is None:
            return
        change = Change("", "", {"sum": partial(_added, step, table)}, "")
        missed = whole(problem.layer, [*problem.changes, change]) != problem.seen
        if not missed.any():
            yield table
            return
        places = np.append(places, problem.pick(missed, min(_SAMPLED, _MOST_PRODUCTS // problem.layer.depth)))


def value_tables(problem: Problem) -> Iterator[Change]:
    if not (operands := problem.layer.operands):
        return
    input_cause = "upstream" if problem.hidden else "accumulator"
    for step, cause, stored in ("weight", "weights", operands.weights), ("input", input_cause, operands.x):
        for table in _tables(problem, step) if stored.itemsize == 1 else ():
            values, counts = np.unique(stored, return_counts=True)
            errors = np.rint(table[values.view(np.uint8)]).astype(np.int64)
            shown = [i for i in np.argsort(-counts * abs(errors))[:_LISTED] if errors[i]]
            said = ", ".join(f"{values[i]} as {values[i] + errors[i]}" for i in sorted(shown))
            what = f"changes each {step} in a way that depends only on its value"
            bits, edit = fitted_bits(int(np.count_nonzero(table)), problem.seen), partial(_added, step, table)
            yield Change(cause, what, {"sum": edit}, _LOOK_AT, bits, f"It reads about {said}." if said else "")
