"""Runs all 2^32 accumulators through each vector kernel that this CPU has for a stage, and through the scalar code."""

import argparse
import math
import sys

import numpy as np
from runner import SHAPE, kernel_for

import qstage
from qstage import Dequantize, FixedPointScale, FloatScale, IntegerScale

CHUNK = 2**16  # stays in the cache

Stage = IntegerScale | FixedPointScale | FloatScale | Dequantize


def integer_stages(rule: str) -> list[Stage]:
    return [
        IntegerScale(offset=offset, multiplier=m, right_shift=s, rounding=rule, dtype=dtype, clamp=clamp)
        for offset, m, s, dtype, clamp in [
            (70000, 3, 11, "uint8", None),
            (-5, -77, 24, "int8", (-100, 90)),
            (0, 1, 0, "int16", None),
            (2**31 - 1, 2**31 - 1, 31, "int8", None),
        ]
    ]


def fixed_point_stages(rule: str) -> list[Stage]:
    extreme = 2**31 - 1 if rule in ("rndnu16", "scale16") else -(2**31)  # these take no negative multiplier
    return [
        FixedPointScale(multiplier=m, right_shift=s, zero_point=z, rounding=rule, dtype=dtype, clamp=clamp)
        for m, s, z, dtype, clamp in [
            (1395864371, 9, 100, "uint8", None),
            (2**30, 23, -3, "int8", (-100, 90)),
            (extreme, 16, 7, "int16", None),
            (1879048192, -2, -(2**31), "int16", None),
        ]
    ]


def float_stages(rule: str, real_offset: float | None = None, real_offset_scale: float = 1) -> list[Stage]:
    return [
        FloatScale(
            scale=scale,
            zero_point=z,
            rounding=rule,
            dtype=dtype,
            clamp=clamp,
            real_offset=real_offset,
            real_offset_scale=real_offset_scale,
        )
        for scale, z, dtype, clamp in [
            (0.0013, 100, "uint8", None),
            (2.0**-24, -3, "int8", (-100, 90)),
            (1.5e-5, -32768, "int16", None),
            (2.0**17, 0, "int8", None),
        ]
    ]


# For each rule that rounds: a usual stage, a clamped one with a long shift, and two at the limits.
STAGES: dict[str, list[Stage]] = {
    **{rule: integer_stages(rule) for rule in IntegerScale._roundings},
    **{rule: fixed_point_stages(rule) for rule in FixedPointScale._roundings},
    **{rule: float_stages(rule) for rule in FloatScale._roundings},
    "f32_offset": float_stages("f32", real_offset=-0.7, real_offset_scale=1234.567),
    "dequantize": [Dequantize(scale=0.0013, real_bias=-0.7), Dequantize(scale=1e30, real_bias=3, clamp=(0, 1e38))],
}


def routes(stage: Stage) -> list[tuple[str, int]]:
    """Each instruction set that has a kernel for the stage, with the accumulators in one call."""
    sets = {kernel_for(backend, stage._native)[0] for backend in qstage.backends()} - {"portable"}
    short = [("avx512", math.prod(SHAPE))] if "avx512" in sets else []  # these may end in store_strip
    return [(instructions, CHUNK) for instructions in sorted(sets)] + short


def mismatches(stage: Stage) -> dict[tuple[str, int], int]:
    """For each route."""
    acc = np.arange(CHUNK, dtype=np.int32)
    scalar = qstage.configure(acc, None, None, stage, backend="portable")
    outs = {route: np.zeros_like(scalar.run()) for route in routes(stage)}
    plans = [
        qstage.configure(acc[start : start + size], None, out[start : start + size], stage, backend=instructions)
        for (instructions, size), out in outs.items()
        for start in range(0, CHUNK, size)
    ]
    counts = dict.fromkeys(outs, 0)
    for _ in range(2**32 // CHUNK):
        expected = scalar.run()
        for plan in plans:
            plan.run()
        for route, out in outs.items():
            counts[route] += int(np.count_nonzero(out != expected))
        acc += CHUNK  # wraps
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", nargs="+", choices=list(STAGES), default=list(STAGES), help="default: all")
    parser.add_argument("--usual", action="store_true", help="only the usual stage of each rule")
    arguments = parser.parse_args()
    stages = [stage for rule in arguments.rules for stage in STAGES[rule][: 1 if arguments.usual else None]]
    if qstage.backends() == ("portable",):
        sys.exit("This CPU has no vector back end.")
    total = 0
    for stage in stages:
        for (instructions, size), count in mismatches(stage).items():
            total += count
            print(f"{count} mismatches on {instructions}, {size} at a time: {stage}", flush=True)
    sys.exit(total > 0)
