"""Lists what can happen to any number and to any index. The methods apply each map to each step of a layer."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base.values import Array

POWERS = [2**n for n in range(1, 21)]
_USUAL_WIDTHS = 8, 16, 24, 32


class Map(NamedTuple):
    words: str  # with {} for the number or the index
    apply: Callable[[Array], Array]
    bits: float = 0  # larger for a less usual mistake


def saturate(bits: int, v: Array) -> Array:
    return np.asarray(np.minimum(np.maximum(v, -(1 << bits - 1)), (1 << bits - 1) - 1))


def wrap(bits: int, v: Array) -> Array:
    return v << 64 - bits >> 64 - bits


def keep_significant(bits: int, rounded: Callable[[Array], Array], v: Array) -> Array:
    """Keep so many significant bits, as a floating-point type does."""
    fraction, exponent = np.frexp(v)
    return np.asarray(np.ldexp(rounded(fraction * 2.0**bits), exponent - bits))


FLOATS = {
    "float32": partial(keep_significant, 24, np.rint),
    "float16": partial(keep_significant, 11, np.rint),
    "bfloat16": partial(keep_significant, 8, np.rint),
    "bfloat16 without rounding": partial(keep_significant, 8, np.trunc),
}


def _narrowings(bits: int) -> Iterator[Map]:
    rare = float(bits not in _USUAL_WIDTHS)
    yield Map(f"saturates {{}} to {bits} bits", partial(saturate, bits), rare)
    yield Map(f"wraps {{}} at {bits} bits", partial(wrap, bits), rare)
    yield Map(f"reads {{}} as an unsigned number of {bits} bits", lambda v: v & (1 << bits) - 1, rare)
    yield Map(f"saturates {{}} to {bits} unsigned bits", lambda v: v.clip(0, (1 << bits) - 1), 2 + rare)
    limit = (1 << bits - 1) - 1
    yield Map(f"limits {{}} to the range -{limit} to {limit}", lambda v: v.clip(-limit, limit), 2 + rare)


def _shifts(n: int) -> Iterator[Map]:
    low = "the lowest bit" if n == 1 else f"the low {n} bits"
    yield Map(f"clears {low} of {{}}", lambda v: v >> n << n, 1)
    yield Map(f"rounds {{}} to a multiple of {2**n}", lambda v: (v + 2**n // 2) // 2**n * 2**n, 2)
    yield Map(f"rounds {{}} to a multiple of {2**n}, with ties to even", lambda v: np.rint(v / 2**n) * 2**n, 3)
    yield Map(f"truncates {{}} toward zero to a multiple of {2**n}", lambda v: v - np.fmod(v, 2**n), 3)
    yield Map(f"shifts {{}} right by {n}", lambda v: v >> n, 2)
    yield Map(f"shifts {{}} left by {n}", lambda v: v << n, 2)


def _bit_faults(bit: int, in_type: Callable[[Array], Array]) -> Iterator[Map]:
    yield Map(f"has bit {bit} of {{}} stuck at 0", lambda v: in_type(v & ~(1 << bit)), 3)
    yield Map(f"has bit {bit} of {{}} stuck at 1", lambda v: in_type(v | 1 << bit), 3)
    yield Map(f"flips bit {bit} of {{}}", lambda v: in_type(v ^ 1 << bit), 3)
    yield Map(f"swaps bits {bit} and {bit + 1} of {{}}", lambda v: in_type(v ^ ((v ^ v >> 1) >> bit & 1) * 3 << bit), 4)


def _reversed_fields(width: int, size: int, v: Array) -> Array:
    return np.asarray(sum((v >> at & (1 << size) - 1) << width - size - at for at in range(0, width, size)))


def value_maps(width: int, used: int, signed: bool = True) -> Iterator[Map]:
    """Yield the faults of numbers in a type of `width` bits, of which they need `used`."""
    top = 1 << width - 1

    def in_type(v: Array) -> Array:
        return wrap(width, v) if signed else v & 2 * top - 1

    yield Map("uses 0 for {}", np.zeros_like, -1)
    yield Map("negates {}", np.negative)
    yield Map("doubles {}", lambda v: 2 * v)
    yield Map("drops the sign of {}", abs, 1)
    yield Map("replaces {} with 0 if it is negative", lambda v: np.maximum(v, 0), 1)
    yield Map("replaces {} with 0 if it is positive", lambda v: np.minimum(v, 0), 2)
    yield Map("inverts the bits of {}", lambda v: in_type(~v), 2)
    yield Map("reads {} as sign and magnitude", lambda v: np.where(v < 0, -(v & top - 1), v), 2)
    yield Map("codes {} as sign and magnitude", lambda v: np.where(v < 0, -v - top, v), 2)
    yield Map("adds 1 to {} if it is negative, as in ones' complement", lambda v: v + (v < 0), 3)
    yield Map("subtracts 1 from {} if it is negative", lambda v: v - (v < 0), 3)
    for extreme in -top, top - 1, -1, 1:
        yield Map(f"uses 0 for {{}} if it is {extreme}", partial(lambda e, v: v * (v != e), extreme), 4)
    for small in 1, 2, 3, 4, 7:
        yield Map(f"uses 0 for {{}} if it is within {small} of 0", partial(lambda s, v: v * (abs(v) > s), small), 4)
    for n in 1, 2, 3, 4:
        yield Map(f"shifts {{}} right by {n} if it is negative", partial(lambda n, v: np.maximum(v, v >> n), n), 4)
    for amount in 1, -1, 2, -2, 3, -3, 4, -4, 8, -8, 128, -128:
        yield Map(f"adds {amount} to {{}}", partial(np.add, amount), 1 + min(abs(amount), 3) / 2)
    for size, fields in (8, "bytes"), (16, "16-bit halves"), (4, "nibbles"), (1, "bits"):
        if size < width:
            reverse = partial(_reversed_fields, width, size)
            yield Map(f"reverses the {fields} of {{}}", partial(lambda f, v: in_type(f(v)), reverse), 2)
    for name, convert in FLOATS.items():
        yield Map(f"converts {{}} to {name}", convert, 2)
    for bits in sorted({*range(max(used - 14, 2), min(used, width) + 1), *_USUAL_WIDTHS, 12, 18, 20}):
        if bits <= width:
            yield from _narrowings(bits)
    for n in range(1, min(used, 17)):
        yield from _shifts(n)
    for bit in sorted({*range(min(used + 4, width)), width - 1}):
        yield from _bit_faults(bit, in_type)


def _displacements(size: int, by: int) -> Iterator[Map]:
    words, rare = f"{{}} {'+' if by > 0 else '-'} {abs(by)}", float(abs(by) > 1)
    yield Map(f"({words}) % {size}", lambda i: (i + by) % size, rare)
    yield Map(f"{words}, or the nearest that exists", lambda i: (i + by).clip(0, size - 1), 1 + rare)
    yield Map(f"{words}, or its own at the end", lambda i: np.where((i + by) // size == 0, i + by, i), 2 + rare)
    yield Map(words, lambda i: i + by, 1.5 + rare)


def _in_blocks(size: int, block: int) -> Iterator[Map]:
    yield Map(f"{{}} % {block}", lambda i: i % block)
    yield Map(f"{{}} // {block} * {block}", lambda i: i // block * block, 1)
    yield Map(f"{{}} XOR {block}", lambda i: np.where(i ^ block < size, i ^ block, i), 1)
    yield Map(f"{{}} with bit {block.bit_length() - 1} cleared", lambda i: i & ~block, 2)
    yield Map(f"{{}} with bit {block.bit_length() - 1} set", lambda i: i | block, 2)
    yield Map(f"min({{}}, {block - 1})", lambda i: np.minimum(i, block - 1), 2)
    if 1 < block <= 64:
        yield Map(f"{{}} // {block}", lambda i: i // block, 2)
        yield Map(f"{{}} * {block} % {size}", lambda i: i * block % size, 2)
        yield Map(f"{{}} * {block}", lambda i: i * block, 2)
        yield Map(f"the last of {{}}'s block of {block}", lambda i: np.minimum(i | block - 1, size - 1), 2)
        yield Map(f"{{}} - {block}, from {block} on", lambda i: np.where(i < block, i, i - block), 2)


def _reordered(words: str, order: Array, size: int) -> Map:
    """Reorder each whole block, and leave the rest as it is."""
    block = len(order)
    return Map(words, lambda i: np.where(i < size - size % block, i - i % block + order[i % block], i), 2)


def index_maps(size: int) -> Iterator[Map]:
    """Yield the faults of an index below `size`. Some lead outside that range."""
    if size < 2:
        return
    yield Map("0", np.zeros_like, -1)
    yield Map(f"{size - 1}", lambda i: np.full_like(i, size - 1))
    yield Map(f"{size - 1} - {{}}", lambda i: size - 1 - i)
    for by in 1, 2, 3, 4, 8, 16, 32:
        if by < size:
            yield from _displacements(size, by)
            yield from _displacements(size, -by)
    for block in [1, *POWERS]:
        if block < size:
            yield from _in_blocks(size, block)
    for block in 3, 4, 8, 16, 32:
        if block <= size:
            within, blocks = np.arange(block), f"in blocks of {block}"
            yield _reordered(f"{{}}, reversed {blocks}", within[::-1], size)
            yield _reordered(f"{{}} + 1, rotating {blocks}", np.roll(within, -1), size)
            yield _reordered(f"{{}} - 1, rotating {blocks}", np.roll(within, 1), size)
    for block in dict.fromkeys([4, 8, 16, 32, 64, min(size, 4096)]):
        for ways in sorted({2, 3, 4, 8, 16, block // 8, block // 4, block // 2}):
            if 1 < ways < block <= size and block % ways == 0:
                order = np.arange(block).reshape(-1, ways).T.ravel()
                listed = ", ".join(map(str, order[:4]))
                yield _reordered(f"{{}}, taken in the order {listed}, ... in blocks of {block}", order, size)
