"""Estimates the faults that change a byte where it is: a fill that was never overwritten, and faulty data lines.

The wrong bytes themselves show the fill, and which bits ever change.
"""

from collections.abc import Iterator
from math import log

import numpy as np

from .._base.values import Array
from .buffers import Buffers, Content, spread
from .worked import runs

_SCREENED = 4096
_NOT_WRITTEN = (
    "Check the loop bounds, the length of the DMA transfer, and that the cache is cleaned before the buffer is read."
)
_DATA_LINES = "Check the data lines of that memory or bus, and any code that packs bytes into words."


def fills(buffers: Buffers) -> Iterator[Content]:
    """Guess that the wrong bytes hold one constant of 1, 2 or 4 bytes."""
    at = buffers.probes
    for width in 1, 2, 4:
        word = np.zeros(width, np.uint8)
        word[at % width] = buffers.seen[0, at]
        if (word[at % width] != buffers.seen[0, at]).any():
            continue
        text = f"0x{word[::-1].tobytes().hex()}"
        right = buffers.expected.view(buffers.dtype)
        value = np.resize(word, max(width, right.itemsize)).view(buffers.dtype)
        # Wrong arithmetic also saturates a whole channel, or the whole tensor.
        saturates = word.any() and np.isin(value, [right.min(), right.max()]).all()
        if not (saturates and (buffers.seen == np.resize(word, buffers.size)).all()):
            values, how = np.resize(word, buffers.size), f"store {text}"
            yield Content(
                f"leaves the constant {text}", values, width * log(256), how, _NOT_WRITTEN, True, not saturates
            )
        return


def old_samples(buffers: Buffers) -> Iterator[Content]:
    """Guess that the wrong bytes are an earlier sample's, or that they never change."""
    numbers, right = buffers.wrong_samples, buffers.all_expected
    varies = (right[:, buffers.addresses] != right[0, buffers.addresses]).any(0)
    if 2 * varies.sum() < len(varies):  # samples that are alike prove nothing
        return
    look_at = "Check that the cache is invalidated after the write, and that the write ends before the read starts."
    what, how = "keeps the previous sample's values", "store the previous sample's output"
    yield Content(what, right[numbers - 1], 0, how, look_at, (numbers > 0)[:, None])
    what, how = "keeps the same old values for every sample", "store the first wrong sample's bytes"
    yield Content(what, buffers.seen[0], 0, how, _NOT_WRITTEN, (numbers > numbers[0])[:, None], may_repeat=False)


def _bits(words: Array) -> Array:
    return np.unpackbits(words, axis=-1, bitorder="little")


def _named(bits: Array, width: int) -> str:
    word = f" of each {8 * width}-bit word" if width > 1 else ""
    return f"{'bits' if len(bits) > 1 else 'bit'} {runs(bits)}{word}"


def _lines_of_width(buffers: Buffers, width: int) -> Iterator[Content]:
    words, seen = buffers.expected.reshape(-1, width), buffers.seen.reshape(-1, width)
    picked = spread(np.unique(spread(np.flatnonzero(buffers.wrong), _SCREENED) // width), _SCREENED)
    right_bits, seen_bits = _bits(words[picked]), _bits(seen[picked])
    changed = np.flatnonzero((right_bits != seen_bits).any(0))
    mask = np.bitwise_or.reduce(words[picked] ^ seen[picked])
    if width > 1 and np.count_nonzero(mask) == 1:  # one lane of bytes says the same more plainly
        return
    named, shape = _named(changed, width), buffers.seen.shape
    cost = len(changed) * log(8 * width * 2)

    levels = seen_bits[:, changed]
    if (levels == levels[0]).all() and 0xFF not in mask:  # a whole stuck byte is a fill
        what = f"has {named} stuck at {', '.join(map(str, levels[0] if np.ptp(levels) else levels[0, :1]))}"
        stuck = words & ~mask | seen[picked[0]] & mask
        yield Content(what, stuck.reshape(shape), cost, f"force {named}", _DATA_LINES)
    if (levels != right_bits[:, changed]).all():
        yield Content(f"inverts {named}", (words ^ mask).reshape(shape), cost, f"invert {named}", _DATA_LINES)

    agrees = [(right_bits == seen_bits[:, [bit]]).all(0) for bit in changed]
    if all(each.any() for each in agrees):
        sources = np.arange(8 * width)
        sources[changed] = [each.argmax() for each in agrees]
        moved = np.packbits(_bits(words)[:, sources], axis=-1, bitorder="little").reshape(shape)
        origins = ", ".join(map(str, sources[changed]))
        is_swap = len(changed) == 2 and (sources[changed] == changed[::-1]).all()
        what = f"swaps {named}" if is_swap else f"takes {named} from bit(s) {origins}"
        yield Content(what, moved, 2 * cost, f"take {named} from bit(s) {origins}", _DATA_LINES)


def data_lines(buffers: Buffers) -> Iterator[Content]:
    """Guess that some bits of each byte or word are stuck, inverted or taken from other bits."""
    for width in 1, 2, 4, 8:
        if buffers.size % width == 0:
            yield from _lines_of_width(buffers, width)
