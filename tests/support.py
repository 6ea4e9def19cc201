"""What several test files share."""

import ctypes
import json
import mmap
import os
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import qstage

DATA = Path(__file__).parent / "data"
INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
IS_32_BIT = sys.maxsize == INT32_MAX
DTYPES = ["uint8", "int8", "int16"]
INTEGER_RULES, FIXED_RULES, FLOAT_RULES = (
    list(kind._roundings) for kind in (qstage.IntegerScale, qstage.FixedPointScale, qstage.FloatScale)
)
RULES = INTEGER_RULES + FIXED_RULES + FLOAT_RULES
# With the two rules of the kernels that have a float bias: Dequantize, and `f32` with a real offset.
ALL_RULES, ALL_DTYPES = [*RULES, "dequantize", "f32_offset"], [*DTYPES, "float32"]
WIDE_RULES = ["scale16", "f64", "f64_zp", "f64_away"]


def need(module):
    """Imports an optional module. Without it the test skips, except in CI."""
    return import_module(module) if os.environ.get("CI") == "true" else pytest.importorskip(module)


def same(actual, expected):
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    if not np.array_equal(actual, expected):
        np.testing.assert_array_equal(actual, expected)


def draw(rng, shape, dtype):
    """Values over the whole range of an integer type."""
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def noise(rng, shape, bits=17):
    return rng.integers(-(2**bits), 2**bits, shape, np.int32)


def stage_at(k, rule, dtype="int8", **keywords):
    """A fixed-point or float stage with the real scale k."""
    if rule in FLOAT_RULES:
        return qstage.FloatScale(scale=k, rounding=rule, dtype=dtype, **keywords)
    multiplier, shift = qstage.quantize_multiplier(k)
    return qstage.FixedPointScale(multiplier=multiplier, right_shift=shift, rounding=rule, dtype=dtype, **keywords)


def real_bias_stage(rule, k, real_bias, dtype="int8", clamp=None):
    if rule == "dequantize":
        return qstage.Dequantize(scale=k, real_bias=real_bias, clamp=clamp)
    return qstage.FloatScale(
        scale=k, real_offset=real_bias, real_offset_scale=777.7, zero_point=9, dtype=dtype, clamp=clamp
    )


def random_stage(rng, rule, dtype="int8", channels=None, clamp=None):
    """A stage that spreads `noise` over most of the output type."""
    middle, gain = (128, 0) if dtype == "uint8" else (0, 8 * (dtype == "int16"))
    if rule in INTEGER_RULES:
        return qstage.IntegerScale(
            offset=rng.integers(-999, 999, channels) + 500 * middle,
            multiplier=rng.integers(3, 9, channels),
            right_shift=rng.integers(12, 14, channels) - gain,
            rounding=rule,
            dtype=dtype,
            clamp=clamp,
        )
    k = 2.0 ** (rng.uniform(-11, -9, channels) + gain)
    if rule not in RULES:
        return real_bias_stage(rule, k, rng.uniform(-9, 9, channels), dtype, clamp)
    return stage_at(k, rule, dtype, zero_point=middle + int(rng.integers(-20, 20)), clamp=clamp)


def recorded(path):
    """Yields (case, acc, bias, out) for each case of a file in tests/data."""
    with np.load(path) as file:
        for i, case in enumerate(json.loads(str(file["cases"]))):
            yield case, file[f"acc_{i}"], file.get(f"bias_{i}"), file[f"out_{i}"]


class Fence:
    """Memory between two pages that fault on any access."""

    def __init__(self, size):
        page = mmap.PAGESIZE
        size = -(-size // page) * page
        whole = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
        for offset in (0, page + size):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(whole.ctypes.data + offset), page, 0) == 0
        self.inside = whole[page : page + size]

    def place(self, array, side):
        """A copy of the array whose first byte (side "start") or last byte ("end") touches a guard page."""
        start = 0 if side == "start" else self.inside.size - array.nbytes
        placed = self.inside[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
        placed[...] = array
        return placed

    def place_rows(self, array, side, gap):
        """The same for a 2-d array with `gap` unused elements between its rows."""
        rows, width = array.shape
        span = self.place(np.zeros(rows * (width + gap) - gap, array.dtype), side)
        placed = np.lib.stride_tricks.as_strided(span, array.shape, ((width + gap) * array.itemsize, array.itemsize))
        placed[...] = array
        return placed


def real_model(name: str, ending: str = ".tflite") -> Path:
    """Return the path of a model in the folder QSTAGE_MODELS. The test skips only if that variable is not set."""
    folder = os.environ.get("QSTAGE_MODELS")
    if not folder:
        pytest.skip("QSTAGE_MODELS is not set, so there are no real models")
    path = Path(folder, name + ending)
    if not path.is_file():
        pytest.fail(f"QSTAGE_MODELS is set, but {path} is missing")
    return path
