"""Dequantize, and FloatScale's offsets."""

from fractions import Fraction

import numpy as np
import pytest
from support import INT32_MAX, INT32_MIN, draw, same

import qstage
from qstage import Dequantize, FloatScale, reference


def everywhere(acc, stage, backend):
    """The outputs for `acc`, once they are the same bits in 16 lanes, in the left-over and in the reference."""
    expected = reference.requantize(acc, stage)
    for copies in 1, 1100:
        assert qstage.requantize(list(acc) * copies, stage, backend=backend).tobytes() == expected.tobytes() * copies
    return expected


def test_dequantize_is_cast_multiply_add(rng, backend):
    acc, (scale, bias) = draw(rng, (9, 37), "int32") >> 5, rng.uniform(0, 1e-3, (2, 37)).astype(np.float32)
    result = qstage.requantize(acc, Dequantize(scale=scale, real_bias=-bias), range(37), backend=backend)
    assert result.dtype == np.float32
    same(result, (acc + np.arange(37)).astype(np.float32) * scale - bias)


def test_dequantize_is_not_fused(backend):
    same(everywhere([10], Dequantize(scale=0.1, real_bias=-1), backend), [0])


def test_dequantize_at_the_ends(backend):
    acc = [INT32_MIN, -1, 0, 1, INT32_MAX]
    same(everywhere(acc, Dequantize(scale=2.0**120), backend), [-np.inf, -(2.0**120), 0, 2.0**120, np.inf])
    same(everywhere(acc, Dequantize(scale=0.5, clamp=(None, 0.25)), backend), [-(2**30), -0.5, 0, 0.25, 0.25])
    for clamp in None, (0, 6), (-0.0, 6), (-1, -0.0):
        assert not np.signbit(everywhere(acc, Dequantize(scale=0, real_bias=-0.0, clamp=clamp), backend)).any()


def test_a_real_offset_is_rounded_once(backend):
    """The exact sum is a hair over a tie of float32. By way of float64 it would fall on the tie, and go down."""
    offset, factor = 1 + 2**-11, 1 - 2**-11 + 2**-22
    assert Fraction(offset) * Fraction(factor) == 1 + 2**-33
    stage = FloatScale(scale=2**-16, real_offset=offset, real_offset_scale=64 * factor, dtype="int16")
    same(everywhere([2**30 + 2**15], stage, backend), [2**14 + 1])
    same(everywhere([2**30 + 2**15], FloatScale(scale=2**-16, real_offset=64, dtype="int16"), backend), [2**14])


def test_an_offset_wraps_like_the_bias(rng, backend):
    acc, offset = draw(rng, (9, 37), "int32"), draw(rng, 37, "int32")
    for given in offset, offset[0]:
        stage = FloatScale(scale=1e-5, offset=given, dtype="int16")
        expected = qstage.requantize(acc + given, FloatScale(scale=1e-5, dtype="int16"))
        same(qstage.requantize(acc, stage, backend=backend), expected)
        same(reference.requantize(acc, stage), expected)
        same(qstage.Linear(np.zeros((37, 1), "i1"), stage, bias=acc[0], backend=backend)(np.int8([1])), expected[0])


@pytest.mark.parametrize(
    "stage", [Dequantize(scale=[1, 2], real_bias=3, clamp=(0, np.inf)), FloatScale(scale=1, real_offset=[1, 2])]
)
def test_they_are_values(stage):
    assert hash(eval(repr(stage), vars(qstage))) == hash(stage)
    assert stage not in (Dequantize(scale=[1, 2], clamp=(0, None)), FloatScale(scale=1))


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        (Dequantize, {"scale": -1}, "scale is -1.0; it must be finite and >= 0"),
        (Dequantize, {"scale": [1, 1e39]}, r"scale is 1e\+39 at channel 1; it must be finite in float32"),
        (Dequantize, {"real_bias": np.nan}, "real_bias is nan"),
        (Dequantize, {"scale": [1, 2], "real_bias": [1, 2, 3]}, "scale has 2 values and real_bias has 3"),
        (Dequantize, {"clamp": (6, 0)}, "low <= high"),
        (Dequantize, {"clamp": (0, np.nan)}, r"clamp is \(0, nan\)"),
        (Dequantize, {"clamp": (np.inf, None)}, r"clamp is \(inf, None\)"),
        (FloatScale, {"real_offset": 1, "rounding": "f64"}, "rounding is 'f64'; it must be f32"),
        (FloatScale, {"real_offset": np.inf}, "real_offset is inf"),
        (FloatScale, {"real_offset": [0, 1e30]}, r"abs\(real_offset \* real_offset_scale\) is 1e\+30 at channel 1"),
        (FloatScale, {"real_offset": 1, "scale": 1e6}, "at most 2\\^17"),
        (FloatScale, {"real_offset_scale": 2}, "1 when real_offset is None"),
        (FloatScale, {"offset": 0.5}, "offset is 0.5"),
    ],
)
def test_refusals(kind, change, message):
    with pytest.raises(qstage.ValidationError, match=message):
        kind(**{"scale": 1} | change)
