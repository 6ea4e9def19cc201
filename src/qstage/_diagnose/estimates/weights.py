"""Estimates the weights that the device really used, from each wrong channel's errors and the inputs of its pixels.

It tries one wrong weight, then a few, and then all. The last needs several times as many pixels as weights.
"""

from collections.abc import Iterator
from math import log2

import numpy as np

from ..._base.values import Array
from ..worked import runs
from .arrays import Operands
from .chance import choice_bits, fitted_bits
from .problem import Problem
from .regression import few_integers, within
from .run import Change, Run

_LOOK_AT = "Read the weights back from the device, and compare them with the model's. Then check how they are copied."
_MOST_INPUTS, _MOST_WORK, _MOST_IN_A_CHANNEL, _LISTED = 2**21, 2**29, 16, 4


def _gives_all(added: Array, least: Array, most: Array) -> Array:
    return np.asarray(((added >= least) & (added <= most)).all(0))


def _one_weight(inputs: Array, least: Array, most: Array, right: Array) -> Array | None:
    """Find one weight whose change gives every byte. Prefer a flipped bit."""
    divisor = np.where(inputs == 0, 1e-9, inputs)
    ends = least[:, None] / divisor, most[:, None] / divisor
    low, high = np.ceil(np.minimum(*ends).max(0)).clip(-255), np.floor(np.maximum(*ends).min(0)).clip(None, 255)
    flips = (right ^ (1 << np.arange(8)).astype(right.dtype)[:, None]).astype(np.int64) - right
    amounts = np.vstack([flips, (low + high) // 2])
    fitting = np.argwhere((amounts >= low) & (amounts <= high))
    if not len(fitting):
        return None
    errors = np.zeros(len(right))
    errors[fitting[0, 1]] = amounts[tuple(fitting[0])]
    return errors


def _errors_of(inputs: Array, least: Array, most: Array, right: Array, may_fit_all: bool) -> Array | None:
    if (errors := _one_weight(inputs, least, most, right)) is not None:
        return errors
    known = np.isfinite(most - least)
    if known.sum() < 6:
        return None
    step = float(np.median((most - least)[known])) + 1
    errors = few_integers(inputs[known] / step, (least + most)[known] / 2 / step, _MOST_IN_A_CHANNEL)
    if _gives_all(inputs @ errors, least, most):
        return errors
    if not may_fit_all or (errors := within(inputs / step, (least - 0.49) / step, (most + 0.49) / step)) is None:
        return None
    return np.rint(errors) if _gives_all(inputs @ np.rint(errors), least, most) else errors


def _described(operands: Operands, errors: Array) -> tuple[str, str]:
    places = np.argwhere(abs(errors) >= 0.5)
    places = places[np.argsort(-abs(errors[tuple(places.T)]), kind="stable")]
    said = []
    for channel, tap, depth in places[:_LISTED].tolist():
        right = int(operands.weights[channel, tap, depth])
        used = right + round(errors[channel, tap, depth])
        flipped = (used ^ right) & 255
        bit = f": bit {flipped.bit_length() - 1} is flipped" if flipped.bit_count() == 1 else ""
        row, column = divmod(tap, operands.columns.kernel)
        index = [0, row, column, channel] if operands.is_depthwise else [channel, row, column, depth]
        said.append(f"weight {index} is {used}, not {right}{bit}")
    if len(places) == 1:
        return f"has one wrong weight. {said[0].capitalize()}", ""
    channels = np.flatnonzero(errors.any((1, 2)))
    exact = "" if (errors == np.rint(errors)).all() else " These are estimates, and more samples make them exact."
    evidence = f"About {len(places)} weights differ. The largest errors: {'; '.join(said)}.{exact}" if said else ""
    return f"uses other weights in {len(channels)} output channel(s): {runs(channels)}", evidence


def real_weights(problem: Problem) -> Iterator[Change]:
    layer, channels = problem.layer, problem.wrong_channels
    if not (operands := layer.operands) or len(problem.seen) < 2:
        return
    errors, bits = np.zeros(operands.weights.shape), choice_bits(layer.channels, len(channels))
    pixels = np.sort(problem.pick(np.ones(len(problem.seen), bool), _MOST_INPUTS // layer.depth + 1))
    work = len(pixels) * layer.depth * len(channels)
    may_fit_all = len(pixels) > 2 * layer.depth and work * layer.depth <= _MOST_WORK
    run = Run(layer, pixels, channels[:1], problem.changes)
    for channel in channels if work * _MOST_IN_A_CHANNEL <= _MOST_WORK else ():
        if operands.groups > 1:
            run = Run(layer, pixels, np.array([channel]), problem.changes)
        inputs = run["centered_input"].reshape(len(pixels), -1).astype(np.float64)
        least, most = (each[pixels, channel] for each in problem.intervals)
        found = _errors_of(inputs, least, most, operands.weights[channel].ravel(), may_fit_all)
        if found is None:
            return
        errors[channel], count = found.reshape(errors.shape[1:]), np.count_nonzero(found)
        is_whole = (found == np.rint(found)).all()
        bits += choice_bits(layer.depth, count) + (9 * count if is_whole else fitted_bits(count, problem.seen[:, 0]))

    def added(total: Array, run: Run) -> Array:
        products = np.einsum("...ti,...ti->...", run["centered_input"], errors[run["channel"]])
        return np.asarray(total + np.rint(products).astype(np.int64))

    if errors.any():
        what, evidence = _described(operands, errors)
        yield Change("weights", what, {"sum": added}, _LOOK_AT, bits, evidence)


def blank_weights(problem: Problem) -> Iterator[Change]:
    """Estimate a run of addresses at which the weights hold one value, as after a copy that is too short."""
    layer = problem.layer
    if not (operands := layer.operands) or operands.is_depthwise:
        return
    for blank in 0, -1 if operands.weights.dtype.kind == "i" else 255:
        ends = []
        for channel, is_first in (problem.wrong_channels[0], True), (problem.wrong_channels[-1], False):
            pixels = problem.pick(problem.wrong[:, channel], 64)
            run = Run(layer, pixels, np.array([channel]), problem.changes)
            errors = (run["centered_input"] * (blank - run["weight"])).reshape(len(pixels), -1)
            before = np.pad(errors.cumsum(1), [(0, 0), (1, 0)])
            added = before[:, -1:] - before if is_first else before
            least, most = (each[pixels, channel][:, None] for each in problem.intervals)
            misses = np.maximum(np.maximum(least - added, added - most), 0).sum(0)
            fitting = channel * layer.depth + np.flatnonzero(misses == misses.min())
            ends.append(int(fitting[np.argmax(fitting & -fitting)]))  # the best aligned
        start, stop = ends

        def blanked(weights: Array, run: Run, start: int = start, stop: int = stop, blank: int = blank) -> Array:
            return np.where((run["weight_address"] >= start) & (run["weight_address"] < stop), blank, weights)

        what = f"reads {blank} for the weights at addresses {start}-{stop - 1} of {operands.weights.size}"
        yield Change("weights", what, {"weight": blanked}, _LOOK_AT, 2 * log2(operands.weights.size) - 6)
