"""Estimates the inputs that the device really read, where a small part of the input buffer held something else.

A wrong input spoils the outputs whose windows hold it. So the suspects are the inputs that only wrong pixels read, and
the outputs of those pixels give linear equations for them.
"""

from collections.abc import Iterator
from functools import partial
from math import log2

import numpy as np

from ..._base.values import Array
from ..worked import runs
from .problem import Problem
from .regression import stored_errors
from .run import Change, Run, take

_DAMAGED = "Check what else writes to the input buffer, and that the cache is cleaned or invalidated for it."
_OVERLAP = "Check the memory plan. This layer's input and output must not share addresses."
_MOST_SUSPECTS, _MOST_PRODUCTS, _LISTED = 400, 2**21, 4


def _addresses(run: Run) -> Array:
    """Give each product's input address among all samples, or -1 for padding."""
    start = run.position()[0][..., None, None] * run.operands.x[0].size
    return np.where(run["inside"][..., None], start + run["input_address"], -1)


def _suspects(problem: Problem) -> tuple[Array, Array] | None:
    """Return the addresses of the suspect inputs, and the output pixels that read them."""
    layer, wrong = problem.layer, problem.wrong.any(1)
    assert layer.operands
    channels = layer.operands.x.shape[3]
    if wrong.sum() > _MOST_SUSPECTS:
        return None
    cells = _addresses(Run(layer, np.arange(len(wrong)), np.zeros(1, int)).with_edits(input_channel=_first))[..., 0]
    readers = np.bincount(cells[cells >= 0] // channels)
    wrong_readers = np.bincount(cells[wrong][cells[wrong] >= 0] // channels, minlength=len(readers))
    shares = wrong_readers / np.maximum(readers, 1)
    pixels = np.flatnonzero(shares >= max(shares.max(initial=0), 0.1))
    used = np.arange(channels)
    if layer.operands.is_depthwise:
        used = np.unique(problem.wrong_channels // (layer.channels // channels))
    if not 0 < len(pixels) * len(used) <= _MOST_SUSPECTS:
        return None
    return (pixels[:, None] * channels + used).ravel(), np.flatnonzero(np.isin(cells // channels, pixels).any(1))


def _first(channels: Array, run: Run) -> Array:
    return np.zeros(1, np.int64)


def real_inputs(problem: Problem) -> Iterator[Change]:
    layer = problem.layer
    if not (operands := layer.operands) or not (found := _suspects(problem)):
        return
    suspects, pixels = found
    places = (pixels[:, None] * layer.channels + np.arange(layer.channels)).ravel()
    if len(places) * max(layer.depth, len(suspects)) > _MOST_PRODUCTS:
        return
    run = problem.run_at(places)
    addresses, weights = np.broadcast_arrays(_addresses(run), run["centered_weight"])
    reads = np.isin(addresses, suspects)
    terms = np.zeros((len(places), len(suspects)))
    np.add.at(terms, (np.nonzero(reads)[0], np.searchsorted(suspects, addresses[reads])), weights[reads])
    least, most = (each.ravel()[places] for each in problem.intervals)
    right = operands.x.ravel()[suspects]
    if not (fit := stored_errors(terms, least, most, right, problem.seen.ravel()[places], True)):
        return
    errors = np.zeros(operands.x.size + 1)  # the last is for padding
    errors[suspects] = fit.errors

    def added(total: Array, run: Run) -> Array:
        products = np.einsum("...ti,...ti->...", errors.take(_addresses(run), mode="wrap"), run["centered_weight"])
        return np.asarray(total + np.rint(products).astype(np.int64))

    largest = [i for i in np.argsort(-abs(fit.errors))[:_LISTED] if fit.errors[i]]
    said = [f"Input {suspects[i]} is about {round(right[i] + fit.errors[i])}, not {right[i]}." for i in largest]
    what = f"reads other inputs than {'the right ones' if problem.hidden else 'those in the dump'}"
    what += f", at addresses {runs(suspects[fit.errors != 0])}"
    cause, bits = "upstream" if problem.hidden else "memory", fit.bits + log2(operands.x.size)
    if largest:
        yield Change(cause, what, {"sum": added}, _DAMAGED, bits, " ".join(said))


def _overwritten(seen: Array, start: int, lag: int, inputs: Array, run: Run) -> Array:
    """The output begins at input address `start`. Each pixel is stored once `lag` later pixels are computed."""
    size, channels = run.layer.image_size, run.layer.channels
    sample, pixel = np.divmod(run["pixel"][..., None, None], size)
    place = run["input_address"] - start
    done = (pixel - lag) * channels if lag >= 0 else pixel * channels + run["channel"][..., None, None]
    return np.where((place >= 0) & (place < done), take(seen, sample * size * channels + place), inputs)


def overlaps(problem: Problem) -> Iterator[Change]:
    """Propose that the output overwrites the input. The dump shows what it wrote there."""
    layer = problem.layer
    if not (operands := layer.operands):
        return
    size, row = operands.x[0].size, operands.x[0, 0].size
    spare = size - layer.image_size * layer.channels
    for start in dict.fromkeys([0, spare, -row, row, size // 2, -operands.x.shape[3], operands.x.shape[3]]):
        for lag in -1, 0, 1:
            what = f"overwrites its input while it still reads it: the output begins at input address {start}"
            yield Change("memory", what, {"stored_input": partial(_overwritten, problem.seen, start, lag)}, _OVERLAP, 3)
