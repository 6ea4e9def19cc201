"""Runs compiled kernels for the proofs. It needs no z3, so it also runs in the emulated Python.

runner.py INSTRUCTIONS forms   pickles the (rule, level) of each form that the C table compiles
runner.py INSTRUCTIONS run     unpickles the arguments of many calls of `run`, and pickles their results
"""

import itertools
import pickle
import sys
from typing import Any

import numpy as np

import qstage
from qstage._native import ffi, lib

SHAPE = (16, 256)  # whole bands of whole vectors: only that body has the immediate and the unclamped forms
TALL_SHAPE = (32, 256)  # too large for AVX-512's store_strip, which SHAPE just fits

# The models start after these, so the accumulators are chosen to undo them. An odd multiplier has an inverse.
BIAS, INTEGER_MULTIPLIER = 0x5A5A5A5A, 77

# For `f32_offset`. Their product is too long for float32, but exact in float64 with any accumulator added.
REAL_OFFSET, REAL_OFFSET_SCALE = 4097 / 1024, -4097 / 2048


def names(enum: str) -> dict[str, int]:
    return {name.removeprefix("QS_").lower(): value for name, value in ffi.typeof(enum).relements.items()}


RULES, LEVELS = names("qs_rule"), names("qs_level")
NOT_ROUNDING = {"dequantize"}  # only float arithmetic, which sweep.py covers


def kernel_for(backend: str, native: Any) -> tuple[str, int, int]:
    """Its instructions, rule and level."""
    kernel = lib.qs_kernel_for(lib.qs_backend_at(qstage.backends().index(backend)), native)
    return ffi.string(kernel.instructions).decode(), kernel.rule, kernel.level


def gets_kernel(instructions: str, native: Any, rule: str, level: str) -> bool:
    return kernel_for(instructions, native) == (instructions, RULES[rule], LEVELS[level])


def forced(rule: str, level: str, dtype: str, m: int, s: int, scale: float, z: int, low: int, high: int) -> Any:
    """A stage that asks for this form, whether or not its parameters allow that."""
    stage: Any
    if rule in qstage.IntegerScale._roundings:
        stage = qstage.IntegerScale(multiplier=INTEGER_MULTIPLIER, right_shift=s, rounding=rule, dtype=dtype)
    elif rule in qstage.FixedPointScale._roundings:
        stage = qstage.FixedPointScale(multiplier=m, right_shift=0, dtype=dtype)  # `double` leaves m as it is
        stage._native.parameters.shift[0] = s
    elif rule == "f32_offset":
        stage = qstage.FloatScale(
            scale=scale, real_offset=REAL_OFFSET, real_offset_scale=REAL_OFFSET_SCALE, dtype=dtype
        )
    else:
        stage = qstage.FloatScale(scale=scale, rounding=rule, dtype=dtype)
    native = stage._native
    native.rule, native.level = RULES[rule], LEVELS[level]
    native.zero_point, native.low, native.high = z, low, high
    return stage


def forms(instructions: str) -> list[tuple[str, str]]:
    found = []
    rules = sorted(RULES.keys() - NOT_ROUNDING, key=RULES.__getitem__)
    for level, rule in itertools.product(sorted(LEVELS, key=LEVELS.__getitem__), rules):
        stage = forced(rule, level, "uint8", m=2**30, s=1, scale=0.25, z=0, low=0, high=255)
        if gets_kernel(instructions, stage._native, rule, level):
            found.append((rule, level))
    return found


def run(instructions: str, rule: str, level: str, ending: str, x: bytes, **parameters: Any) -> bytes:
    """The least and the greatest result for each int32 of `x`, over all its places in the array, as int16."""
    stage = forced(rule, level, **parameters)
    if not gets_kernel(instructions, stage._native, rule, level):
        sys.exit(f"{stage} does not get the kernel {instructions} {level} {rule}")
    values = np.frombuffer(x, np.uint32)
    if isinstance(stage, qstage.IntegerScale):
        values = values * np.uint32(pow(INTEGER_MULTIPLIER, -1, 2**32))
    shape = TALL_SHAPE if ending == "finish" else SHAPE
    acc = np.resize(values - np.uint32(BIAS), shape).view(np.int32)
    out = qstage.configure(acc, np.full(shape[1], BIAS, np.int32), None, stage, backend=instructions).run()
    copies = out.reshape(-1, len(values))
    return np.array([copies.min(0), copies.max(0)], np.int16).tobytes()


if __name__ == "__main__":
    instructions, command = sys.argv[1:]
    if instructions not in qstage.backends():
        sys.exit(f"This CPU cannot run {instructions}.")
    if command == "forms":
        pickle.dump(forms(instructions), sys.stdout.buffer)
    else:
        pickle.dump([run(instructions, **call) for call in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
