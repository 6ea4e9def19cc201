"""One lane of csrc/stage/avx512/lanes.h, instruction by instruction."""

from avx2 import convert, sllv, srav, srlv
from formulas import (
    MIN32,
    Kernel,
    Term,
    as_byte,
    clamp,
    high,
    low,
    number,
    s,
    saturate,
    signed,
    times_m,
    unsigned,
    wrap,
    x,
    z,
)
from z3 import And, If


def scale_fixed_point(rule: str) -> Term:
    half, p = number(2**30), times_m(x)
    last = sllv(half, unsigned(s), 64)
    total = wrap(p + (last if rule == "single" else last + half), 64)
    if rule == "double":
        total = If(p < 0, wrap(total + MIN32, 64), total)
    return srav(total >> 32, s - 1)


def finish(v: Term) -> Term:
    """How tall blocks and edges end."""
    return as_byte(clamp(v, wrap(low - z), wrap(high - z)) + z)


def store_strip(v: Term) -> Term:
    """How a block in L1 ends. requantize_any_body decides whether it is clamped."""

    def packed(lower: Term) -> Term:
        return saturate(saturate(saturate(v, 16) + wrap(z - lower, 16), 16), 8)

    lower = If(signed, number(0), number(128))
    clamped = clamp(packed(lower), wrap(low - lower, 8), wrap(high - lower, 8)) ^ lower
    return as_byte(If(And(low == -128, high == 127), packed(0), clamped))


ENDINGS = {"finish": finish, "store_strip": store_strip}


def quick(rule: str, ending: str) -> Kernel:
    return Kernel(convert() if rule == "f32" else scale_fixed_point(rule), ENDINGS[ending])


def single_to_words() -> Kernel:
    by = unsigned(s + 31)
    half = srlv(sllv(number(1), by, 64), 1, 64)
    return Kernel(wrap(times_m(x) + half, 64) >> by, lambda v: wrap(wrap(clamp(v, low - z, high - z)) + z, 16), 64)


def general(rule: str) -> Kernel:
    return {"single": single_to_words}[rule]()
