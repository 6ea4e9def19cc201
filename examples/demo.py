"""Requantizes a 1083 x 1921 tensor, checks it against the reference, and compares the speed with plain NumPy."""

import sys
from statistics import median
from timeit import repeat

import numpy as np

import qstage

ROWS, WIDTH = 1083, 1921

rng = np.random.default_rng(0)
acc = rng.integers(-(2**17), 2**17, (ROWS, WIDTH), np.int32)
bias = rng.integers(-(2**13), 2**13, WIDTH, np.int32)
stage = qstage.FixedPointScale(multiplier=1395864371, right_shift=9, zero_point=100)
plan = qstage.configure(acc, bias, None, stage)


def in_numpy() -> np.ndarray:
    """Computes the same stage in int64. It rounds twice: the product's high half, then the shift (ties away from 0)."""
    high = ((acc + bias).astype(np.int64) * stage.multiplier + 2**30) >> 31
    shifted = (high + 2 ** (stage.right_shift - 1) - (high < 0)) >> stage.right_shift
    return np.clip(shifted + stage.zero_point, 0, 255).astype(np.uint8)


expected = qstage.reference.requantize(acc, stage, bias)
if not (np.array_equal(plan.run(), expected) and np.array_equal(in_numpy(), expected)):
    sys.exit("The output differs from qstage.reference.requantize; they must be equal.")

ours, numpys = (median(repeat(run, number=1, repeat=15)) * 1e9 / acc.size for run in (plan.run, in_numpy))
print(f"{ROWS} x {WIDTH} int32 accumulators, with bias, through\n  {stage}")
print("All bytes match the reference.")
print(f"Back end: {plan.backend}")
print(f"qstage: {ours:.2f} ns per element")
print(f"NumPy:  {numpys:.2f} ns per element, {numpys / ours:.0f} times as long")
