"""Estimates the weights that the device really used, from each wrong channel's errors and the inputs of its pixels.

It tries one wrong weight, then a few, and then all. The last needs several times as many pixels as weights.
"""

from collections.abc import Iterator

import numpy as np

from ..._base.values import Array
from ..worked import runs
from .arrays import Operands
from .chance import choice_bits
from .problem import Problem
from .regression import stored_errors
from .run import Change, Run

_LOOK_AT = "Read the weights back from the device, and compare them with the model's. Then check how they are copied."
_MOST_INPUTS, _MOST_WORK, _LISTED = 2**21, 2**29, 4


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
    may_fit_all = len(pixels) > 1.5 * layer.depth and work * layer.depth <= _MOST_WORK
    run = Run(layer, pixels, channels[:1], problem.changes)
    for channel in channels if work <= _MOST_WORK // 16 else ():
        if operands.groups > 1:
            run = Run(layer, pixels, np.array([channel]), problem.changes)
        inputs = run["centered_input"].reshape(len(pixels), -1).astype(np.float64)
        least, most = (each[pixels, channel] for each in problem.intervals)
        fit = stored_errors(inputs, least, most, operands.weights[channel].ravel(), problem.seen[:, 0], may_fit_all)
        if not fit:
            return
        errors[channel], bits = fit.errors.reshape(errors.shape[1:]), bits + fit.bits

    def added(total: Array, run: Run) -> Array:
        products = np.einsum("...ti,...ti->...", run["centered_input"], errors[run["channel"]])
        return np.asarray(total + np.rint(products).astype(np.int64))

    if errors.any():
        what, evidence = _described(operands, errors)
        yield Change("weights", what, {"sum": added}, _LOOK_AT, bits - 7, evidence)
