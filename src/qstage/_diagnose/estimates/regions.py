"""Finds the simplest part of the output that holds every wrong byte, and no byte that a change would spoil.

A fault is often in one path of a kernel: the left-over channels, the borders, every other pixel, one lane or one tile.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import log2
from typing import NamedTuple

import numpy as np

from ..._base.values import Array
from ..worked import runs
from .arrays import LayerArrays
from .chance import choice_bits
from .run import Change, Run

_PERIODS = 2, 3, 4, 5, 6, 8, 12, 16, 32, 64


class Region(NamedTuple):
    words: str
    holds: Callable[[Array], Array]  # tells for each index whether it is in the region
    bits: float


def _between(start: int, stop: int, index: Array) -> Array:
    return (index >= start) & (index < stop)


def _repeating(pattern: Array, index: Array) -> Array:
    return np.asarray(pattern[index % len(pattern)])


def _in_both(width: int, pixels: Region, channels: Region | None, index: Array) -> Array:
    return pixels.holds(index // width) & (channels.holds(index % width) if channels else True)


def _sets(name: str, needed: Array) -> Iterator[Region]:
    """Yield sets of indices that hold all that are needed."""
    size, members = len(needed), np.flatnonzero(needed)
    first, last = int(members[0]), int(members[-1])
    starts = sorted({first // unit * unit for unit in (1, 2, 4, 8, 16, 32)})
    for start in starts:
        for stop in sorted({size, *(min(-(-(last + 1) // unit) * unit, size) for unit in (1, 4, 8, 16))}):
            words = f"{name} {start}" if stop == start + 1 else f"{name}s {start}-{stop - 1}"
            free_ends = 1 if stop == start + 1 else (start > 0) + (stop < size)
            bits = free_ends * log2(size) - (start % 4 == 0) / 4 - (stop % 4 == 0) / 4
            yield Region(f"{words} of {size}", partial(_between, start, stop), bits)
    for period in (each for each in _PERIODS if each < size):
        rests = np.unique(members % period)
        words = f"each {name} i with i % {period} = {runs(rests)}"
        bits = choice_bits(period, len(rests)) + 1
        yield Region(words, partial(_repeating, np.isin(np.arange(period), rests)), bits)
    yield Region(
        f"{name}s {runs(members, 12)} of {size}", lambda i: np.isin(i, members), choice_bits(size, len(members))
    )


def _best(name: str, index: Array, needed: Array, barred: Array) -> Region | None:
    """Describe places by one coordinate. `index` has that coordinate for each place."""
    size = int(index.max()) + 1
    needed, barred = np.bincount(index[needed], minlength=size) > 0, np.flatnonzero(np.bincount(index[barred]))
    if needed[barred].any():
        return None
    return min((each for each in _sets(name, needed) if not each.holds(barred).any()), key=lambda each: each.bits)


def _of_pixels(layer: LayerArrays, needed: Array, barred: Array) -> Iterator[Region]:
    samples, height, width, _ = layer.shape
    pixels = np.arange(len(needed))
    coordinates: dict[str, Callable[[Array], Array]] = {
        "column": lambda i: i % width,
        "row": lambda i: i // width % height,
        "pixel": lambda i: i % (height * width),
        "sample": lambda i: i // (height * width),
    }

    def along(name: str, needed: Array, barred: Array) -> Region | None:
        found = _best(name, coordinates[name](pixels), needed, barred) if needed.any() else None
        return found and found._replace(holds=lambda i: found.holds(coordinates[name](i)))

    yield from filter(None, (along(name, needed, barred) for name in coordinates))
    column = pixels % width
    rows = along("row", needed, barred & np.isin(column, column[needed]))
    if rows and (columns := along("column", needed, barred & rows.holds(pixels))):
        words, bits = f"{rows.words}, in {columns.words}", rows.bits + columns.bits + 2
        yield Region(words, lambda i: rows.holds(i) & columns.holds(i), bits)
    whole_rows = along("row", needed & np.isin(column, column[barred]), barred)
    if whole_rows and (rest := along("column", needed & ~whole_rows.holds(pixels), barred)):
        words, bits = f"{whole_rows.words} and {rest.words}", whole_rows.bits + rest.bits + 2
        yield Region(words, lambda i: whole_rows.holds(i) | rest.holds(i), bits)
    padded = reaches_padding(layer)
    for words, members in ("reaches the padding", padded), ("lies inside the image", ~padded):
        members = np.tile(members, samples)
        if members[needed].all() and not members[barred].any():
            image = members[: layer.image_size]
            yield Region(f"the pixels whose window {words}", partial(_repeating, image), 1)


def reaches_padding(layer: LayerArrays) -> Array:
    """Tell for each pixel of one sample whether its window holds any padding."""
    if not layer.operands:
        return np.zeros(layer.image_size, bool)
    return np.asarray(~Run(layer, np.arange(layer.image_size), np.zeros(1, int))["inside"].all(-1))


def _any(mask: Array, axis: int) -> Array:
    return np.asarray(mask.any(axis))


def simplest_region(layer: LayerArrays, needed: Array, barred: Array) -> Region | None:
    """Both masks have the shape (pixels, channels). The region takes indices into the flattened output."""
    width, channels = layer.channels, np.arange(layer.channels)
    found = []
    if lanes := _best("channel", channels, _any(needed, 0), _any(barred, 0)):
        found.append(lanes._replace(holds=lambda i: lanes.holds(i % width)))
    for each in _of_pixels(layer, _any(needed, 1), _any(barred, 1)):
        found.append(each._replace(holds=partial(_in_both, width, each, None)))
    some = _best("channel", channels, _any(needed, 0), _any(barred[needed.any(1)], 0))
    for each in _of_pixels(layer, _any(needed, 1), _any(barred[:, some.holds(channels)], 1)) if some else ():
        assert some
        words, bits = f"{some.words}, in {each.words}", some.bits + each.bits + 2
        found.append(Region(words, partial(_in_both, width, each, some), bits))
    size = layer.image_size * width
    if not found and size <= 2**16:
        places = _best("output", np.arange(needed.size) % size, needed.ravel(), barred.ravel())
        found += [places._replace(holds=lambda i: places.holds(i % size))] if places else []
    best = min(found, key=lambda each: each.bits, default=None)
    return best and best._replace(bits=best.bits + 4)  # for the choice among these forms


def limited(change: Change, region: Region, before: Sequence[Change]) -> Change:
    """Make a change that acts only in the region. `before` are the changes that it follows."""

    def output(value: Array, run: Run) -> Array:
        changed = Run(run.layer, run.pixels, run.channels, [*before, change])["output"]
        return np.where(region.holds(run.pixels * run.layer.channels + run.channels), changed, value)

    what, look_at = (
        f"{change.what}, but only in {region.words}",
        f"Find the code for just these outputs. {change.look_at}",
    )
    return change._replace(what=what, edits={"output": output}, look_at=look_at, bits=change.bits + region.bits)
