"""The logistic and tanh functions inside LiteRT's integer LSTM: those of gemmlowp, in 16 bits throughout.

The method is that of fixed_point.py, with each constant rounded to 16 bits. All take and return int64 arrays.
"""

import numpy as np

from .._base.values import Array
from .fixed_point import _A_THIRD, _EXP_OF_MINUS_AN_EIGHTH, _EXP_OF_POWERS, away, saturated, up

_ONE = 2**15 - 1  # in Q0.15
_ONE_IN_Q2_13 = 2**13


def _constant(in_32_bits: int) -> Array:
    return away(np.array(in_32_bits, np.int64), 16)


def _times(a: Array, b: Array) -> Array:
    return saturated(up(a * b, 15), 16)


def _exp_within_a_quarter(a: Array) -> Array:
    """For a in [-1/4, 0), with x = a + 1/8: exp(a) = exp(-1/8) * (1 + x + x^2 / 2 + x^3 / 6 + x^4 / 24)."""
    x = a + 2**12
    x2 = _times(x, x)
    x3, x4 = _times(x2, x), _times(x2, x2)
    series = x + away(_times(away(x4, 2) + x3, _constant(_A_THIRD)) + x2, 1)
    factor = _constant(_EXP_OF_MINUS_AN_EIGHTH)
    return saturated(factor + _times(series, factor), 16)


def _exp_of_negative(x: Array, integer_bits: int) -> Array:
    """Give exp(x) in Q0.15, for x < 0: exp of the part within a quarter, times a constant for each bit of the rest."""
    quarter = 1 << (13 - integer_bits)
    rest = (x & (quarter - 1)) - quarter
    quarters = (rest - x) // quarter
    y = _exp_within_a_quarter(rest << integer_bits)
    for bit, factor in enumerate(_EXP_OF_POWERS):
        y = np.where(quarters >> bit & 1, _times(y, _constant(factor)), y)
    return np.where(quarters >> len(_EXP_OF_POWERS), 0, y)


def _two_over_one_plus(x: Array) -> Array:
    """Give 1 / d in Q2.13, where d = (1 + x) / 2 and x is Q0.15: three Newton steps from 48/17 - 32/17 * d."""
    d = up(x + _ONE, 1)
    y = _constant(1515870810) + _times(d, _constant(-1010580540))
    for _ in range(3):
        y = y + saturated(4 * _times(y, _ONE_IN_Q2_13 - _times(d, y)), 16)
    return np.asarray(y)


def logistic(x: Array) -> Array:
    """Give 1 / (1 + exp(-x)), from Q3.12 to Q0.15."""
    of_magnitude = saturated(2 * _two_over_one_plus(_exp_of_negative(-abs(x), 3)), 16)
    return np.select([x > 0, x < 0], [of_magnitude, _ONE - of_magnitude], 2**14)


def tanh(x: Array, integer_bits: int) -> Array:
    """Give sign(x) * (2 / (1 + exp(-2 |x|)) - 1), in Q0.15."""
    quotient = _two_over_one_plus(_exp_of_negative(-abs(x), integer_bits + 1))
    return np.asarray(np.sign(x) * saturated(4 * (quotient - _ONE_IN_Q2_13), 16))
