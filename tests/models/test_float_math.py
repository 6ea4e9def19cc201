"""The fused multiply-add, compared with exact fractions."""

from fractions import Fraction

import numpy as np

from qstage._operators.float_math import fma


def exact_fma(*operands):
    a, b, c = (Fraction(float(each)) for each in operands)
    exact = a * b + c
    near = np.float32(float(exact))
    candidates = near, np.nextafter(near, np.float32(-np.inf)), np.nextafter(near, np.float32(np.inf))
    return min(candidates, key=lambda each: (abs(Fraction(float(each)) - exact), int(each.view(np.int32)) % 2))


def test_random_operands():
    rng = np.random.default_rng(0)
    a, b, c = (rng.normal(size=(3, 1000)) * 2.0 ** rng.integers(-70, 40, (3, 1000))).astype(np.float32)
    c[::2] = -(a * b)[::2]
    assert fma(a, b, c).tolist() == list(map(exact_fma, a, b, c))


def test_sums_that_float64_rounds_onto_a_tie():
    rng = np.random.default_rng(0)
    a, b = (rng.integers(2048, 2896, (2, 200)) * 2 + 1).astype(np.float32)  # each product is odd, and has 25 bits
    c = rng.choice([-(2.0**-40), 0, 2.0**-40], 200).astype(np.float32)
    expected = list(map(exact_fma, a, b, c))
    assert fma(a, b, c).tolist() == expected
    assert (a.astype(np.float64) * b + c).astype(np.float32).tolist() != expected


def test_scalars_and_infinities():
    assert fma(2, 3, 1) == 7
    assert fma([3e38, np.inf, 1], [3e38, -1, 1], [0, 1, np.inf]).tolist() == [np.inf, -np.inf, np.inf]
