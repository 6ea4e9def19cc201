"""Proves each vector instruction sequence equal to its formula, and each twin, with a condition dropped, not."""

import itertools
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import avx2
import formulas as f
import neon
import z3

import qstage
from qstage._native import lib

RULES = ["floor", "away", "double", "double_up", "single", "f32"]
QUICK_RULES = [rule for rule in RULES if rule != "away"]
SOLVE = z3.Then("simplify", "ackermannize_bv", "qfbv")


class Claim(NamedTuple):
    name: str
    kernel: f.Kernel
    rule: str
    conditions: dict[str, Any]
    twins: list[str]  # conditions that the claim must fail without


def claims() -> Iterator[Claim]:
    for isa in (neon, avx2):
        for rule in RULES:
            yield Claim(f"{isa.__name__} general {rule}", isa.general(rule), rule, f.accepted(rule), ["bounds"])
        for rule in QUICK_RULES:
            twins = ["bytes"] if rule in ("floor", "f32") else ["small zero point", "right shift"]
            if isa is avx2 and rule in ("double_up", "single"):  # in `double`, the sign fix-up wraps 2^31 back
                twins.append("multiplier")
            yield Claim(f"{isa.__name__} quick {rule}", isa.quick(rule), rule, f.accepted(rule) | f.quick(rule), twins)
    for rule in ("floor", "double", "double_up"):
        conditions = f.accepted(rule) | f.quick(rule) | {"immediate": f.within(f.s, 1, 16)}
        twins = ["bytes" if rule == "floor" else "small zero point"]
        yield Claim(f"neon immediate {rule}", neon.quick(rule, True), rule, conditions, twins)


def possible(*terms: Any) -> bool:
    solver = SOLVE.solver()
    solver.add(*terms)
    result = solver.check()
    if result == z3.unknown:
        raise RuntimeError(f"z3 gave up: {solver.reason_unknown()}")
    return result == z3.sat


def holds(claim: Claim) -> bool:
    """In two steps, each far quicker than the whole. For some t:

    1. The kernel has t, saturated, at its cut, and the formula has t with the fraction rounded off.
    2. Whatever t is, both end alike from there.
    """
    kernel, rule, given = claim.kernel, claim.rule, z3.And(*claim.conditions.values())
    t = f.halves(rule) if kernel.fraction else f.scaled(rule)

    def at_cut(t: Any) -> tuple[Any, Any]:
        return f.saturate(t, kernel.bits), f.up(t, f.number(kernel.fraction))

    def fits(t: Any) -> Any:
        return f.within(t, -(2**62), 2**62) if rule in ("single", "f32") else f.wrap(t, 32 + kernel.fraction) == t

    held, exact = at_cut(t)
    wrong = z3.And(given, z3.Or(kernel.shifted != held, f.scaled(rule) != exact, ~fits(t)))
    if any(possible(z3.substitute(wrong, (f.s, f.number(shift)))) for shift in range(-30, 32)):
        return False
    any_t = f.unknown("t", 64)
    held, exact = at_cut(any_t)
    return not possible(given, fits(any_t), kernel.finish(held) != f.finished(exact))


def settle(index: int) -> tuple[bool, str]:
    claim = next(itertools.islice(claims(), index, None))
    if not holds(claim):
        return False, f"FAILED  {claim.name}"
    wrong = claim.kernel.finish(claim.kernel.shifted) != f.finished(f.scaled(claim.rule))
    for twin in claim.twins:
        if not possible(wrong, *(term for name, term in claim.conditions.items() if name != twin)):
            return False, f"FAILED  {claim.name}: no counterexample without {twin}"
    return True, f"proved  {claim.name}; refuted without: {', '.join(claim.twins)}"


def relu_shortcut() -> tuple[bool, str]:
    """`double` runs as `double_up` if low >= z. The twin has low >= z - 1."""
    h, s = f.unknown("h", 32), f.maximum(f.s, 0)
    away, up = f.away(h, s), f.up(h, s)
    a, b = f.unknown("a", 32), f.unknown("b", 32)
    given = f.accepted("double").values()
    good = (
        not possible(*given, away != up, z3.Or(away > 0, up > 0))  # they differ only where neither is positive
        and not possible(*given, f.RELU, a <= 0, b <= 0, f.finished(a) != f.finished(b))
        and possible(*given, f.low >= f.z - 1, f.finished(away) != f.finished(up))
    )
    return good, f"{'proved' if good else 'FAILED'}  double as double_up under a ReLU; refuted with a bound 1 lower"


def conditions_match_the_c_code() -> bool:
    """Compares them with the compiled qs_choose_shortcuts on both sides of every border."""
    edge = f.QUICK_ZERO_POINT
    grid = itertools.product(
        ["double", "single"],
        ["int8", "int16"],
        [f.MIN32, f.MIN32 + 1, 0, 1],
        [-1, 0, 1, 31],
        [-edge - 1, -edge, 0, 1, edge, edge + 1],
    )
    for rule, dtype, m, s, z in grid:
        stage = qstage.FixedPointScale(
            multiplier=m, right_shift=s, zero_point=z, rounding=rule, dtype=dtype, clamp=(0, 9)
        )
        values = [(term, f.number(value)) for term, value in [(f.m, m), (f.s, s), (f.z, z), (f.low, 0)]]
        values.append((f.words, z3.BoolVal(dtype == "int16")))
        quick, relu = (
            z3.is_true(z3.simplify(z3.substitute(term, *values))) for term in (z3.And(*f.quick(rule).values()), f.RELU)
        )
        if (stage._native.quick, stage._native.rule == lib.QS_DOUBLE_UP) != (quick, relu and rule == "double"):
            print(f"FAILED  the C code chooses otherwise for {stage}")
            return False
    return True


if __name__ == "__main__":
    outcomes = [conditions_match_the_c_code()]
    with ProcessPoolExecutor() as pool:
        for good, line in itertools.chain(pool.map(settle, range(len(list(claims())))), [relu_shortcut()]):
            print(line, flush=True)
            outcomes.append(good)
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    sys.exit(not all(outcomes))
