"""Estimates the faults that put right bytes at wrong addresses: seen[a] = expected[f(a)].

A rare wrong byte can come from only a few addresses. Each of them suggests an offset, an XOR mask or a row pitch, and
the other wrong bytes vote.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, permutations
from math import log

import numpy as np

from .._base.values import Array
from .buffers import Buffers, Content, spread

_MOST_ORIGINS, _RARE_BYTES, _ROWS_TRIED, _NEEDLE = 2048, 4, 32, 12
_MOST_AXES = 4
_ADDRESS_LINES = "Check the address lines of that memory, and the code that computes the output's address."


def _votes(buffers: Buffers, origins: Array) -> Array:
    """Count the probes whose byte is the right byte of `origins`, which has the shape (..., probes)."""
    inside = (origins >= 0) & (origins < buffers.size)
    matches = buffers.expected[0].take(origins, mode="clip") == buffers.seen[0, buffers.probes]
    return np.asarray((inside & matches).sum(-1))


def _moved(buffers: Buffers, origin_of: Callable[[Array], Array], what: str, cost: float, look_at: str) -> Content:
    origins = origin_of(np.arange(buffers.size))
    values = buffers.expected.take(origins, 1, mode="clip")
    return Content(what, values, cost, "move the bytes in that way", look_at, (origins >= 0) & (origins < buffers.size))


def _is_likely(buffers: Buffers, origin_of: Callable[[Array], Array]) -> bool:
    return bool(3 * _votes(buffers, origin_of(buffers.probes)) >= len(buffers.probes))


def _best_number(buffers: Buffers, apply: np.ufunc, solve: np.ufunc) -> int:
    """Find the k for which most wrong bytes at a come from apply(a, k). solve(origin, a) gives k."""
    rarest = buffers.probes[np.argsort(-buffers.rarity[buffers.seen[0, buffers.probes]])[:_RARE_BYTES]]
    numbers = [np.zeros(1, np.intp)]
    for address in rarest:
        origins = np.flatnonzero(buffers.expected[0] == buffers.seen[0, address])
        numbers.append(solve(origins[np.argsort(abs(origins - address))[:_MOST_ORIGINS]], address))
    tried = np.concatenate(numbers)
    return int(tried[_votes(buffers, apply(buffers.probes, tried[:, None])).argmax()])


def displacements(buffers: Buffers) -> Iterator[Content]:
    offset = _best_number(buffers, np.add, np.subtract)
    if not offset:
        return
    what = f"stores its output {abs(offset)} byte(s) too {'early' if offset > 0 else 'late'}"
    look_at = "Check the buffer's address and alignment, and whether the transfer drops or repeats bytes."
    content = _moved(buffers, partial(np.add, offset), what, log(2 * buffers.size), look_at)
    # A window that is off by whole rows also displaces the output, but it computes new values at the edge.
    is_rows = len(buffers.shape) > 2 and offset % (buffers.size // buffers.shape[0]) == 0
    rolled = np.roll(buffers.expected, -offset, 1)
    edge = ~np.asarray(content.known)
    if np.array_equal(rolled[:, edge], buffers.seen[:, edge]):
        yield content._replace(values=rolled, known=True)
    elif not is_rows or np.ptp(buffers.seen[:, edge]) == 0:
        yield content


def inverted_address_bits(buffers: Buffers) -> Iterator[Content]:
    mask = _best_number(buffers, np.bitwise_xor, np.bitwise_xor)
    what, look_at = f"stores the byte for address a at address a XOR {mask}", _ADDRESS_LINES
    if mask in (1, 3, 7, 15):
        what = f"reverses the byte order of each {8 * (mask + 1)}-bit word"
        look_at = "Check the endianness of the stores, and of the tool that wrote the dump."
    if mask:
        yield _moved(buffers, partial(np.bitwise_xor, mask), what, log(buffers.size), look_at)


def _with_bits_swapped(low: int, high: int, addresses: Array) -> Array:
    differ = (addresses >> low ^ addresses >> high) & 1
    return np.asarray(addresses ^ (differ << low | differ << high))


def address_lines(buffers: Buffers) -> Iterator[Content]:
    bits = range((buffers.size - 1).bit_length())
    maps: dict[str, Callable[[Array], Array]] = {}
    for bit in bits:
        maps[f"has address bit {bit} stuck at 0"] = partial(np.bitwise_and, ~(1 << bit))
        maps[f"has address bit {bit} stuck at 1"] = partial(np.bitwise_or, 1 << bit)
    for low, high in combinations(bits, 2):
        maps[f"swaps address bits {low} and {high}"] = partial(_with_bits_swapped, low, high)
    if maps:
        what = max(maps, key=lambda what: int(_votes(buffers, maps[what](buffers.probes))))
        yield _moved(buffers, maps[what], what, log(len(maps)), _ADDRESS_LINES)


def _pitch_in(haystack: Array, rows: Array, stride: int) -> int:
    """Find the distance at which the rows of `rows` most often appear in `haystack`. It is 0 if none does."""
    text, pitches = haystack.tobytes(), Counter[int]()
    for row in spread(np.arange(1, (len(rows) // stride + 1) // 2 + 1), _ROWS_TRIED).tolist():
        needle = rows[row * stride :][: min(max(stride // 2, 3), _NEEDLE)].tobytes()
        place = text.find(needle, row * (stride // 2))
        if place > 0 and place % row == 0 and place != row * stride:
            pitches[place // row] += 1
    return max(pitches, key=pitches.__getitem__, default=0)


def _with_pitches(stored: int, right: int, addresses: Array) -> Array:
    """Give the origin of each byte, or -1 for the gaps between the rows."""
    row, place = np.divmod(addresses, stored)
    return np.where(place < right, row * right + place, -1)


def row_pitches(buffers: Buffers) -> Iterator[Content]:
    """Guess that rows or pixels were written, or read, at another distance from each other."""
    look_at = "Check the output's row stride, and whether the rows or channels are padded for alignment."
    expected, seen = buffers.expected[0], buffers.seen[0]
    for stride in buffers.strides:
        written, read = _pitch_in(seen, expected, stride), _pitch_in(expected, seen, stride)
        for verb, pitch, pair in ("writes", written, (written, stride)), ("reads back", read, (stride, read)):
            if pitch and _is_likely(buffers, origin_of := partial(_with_pitches, *pair)):
                what = f"{verb} its output with a pitch of {pitch} bytes instead of {stride}"
                yield _moved(buffers, origin_of, what, log(buffers.size), look_at)


def axis_orders(buffers: Buffers) -> Iterator[Content]:
    """Guess that the axes are stored in another order. Channels-first is left to the cause `layout`."""
    rank = len(buffers.shape)
    if rank > _MOST_AXES or np.prod(buffers.shape) * buffers.dtype.itemsize != buffers.size:
        return
    addresses = np.arange(buffers.size).reshape(*buffers.shape, -1)
    channels_first = np.moveaxis(addresses, rank - 1, 0).ravel()
    for order in list(permutations(range(rank)))[1:]:
        origins = addresses.transpose(*order, rank).ravel()
        if _is_likely(buffers, origins.take) and not np.array_equal(origins, channels_first):
            what = f"stores the axes in the order {(0, *(axis + 1 for axis in order))}"
            yield _moved(buffers, origins.take, what, rank * log(rank), "Check the output's strides.")
