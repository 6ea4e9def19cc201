"""The fused matrix kernels give the bytes of the two passes, and touch nothing outside their arrays."""

import numpy as np
import pytest
from support import Fence, draw, same, stage_at

import qstage
from qstage._native import lib

FUSING = "neon-i8mm", "neon-dotprod", "neon", "avx2", "avx512", "avx512-vnni"
RULES = "double", "double_up", "single", "f32"
INPUT_FENCE, OUTPUT_FENCE = Fence(2**16), Fence(2**16)


def stage_for(rng, rule, outputs, depth, dtype="int8", clamp=None):
    """Spread the sums of random bytes over the output's range, with some saturating."""
    k = rng.uniform(0.5, 2, outputs) / (100 * np.sqrt(depth))
    return stage_at(k, rule, dtype, zero_point=int(rng.integers(-30, 30)) + 128 * (dtype == "uint8"), clamp=clamp)


def check(backend, x, weight, stage, rng, **geometry):
    """Run with both arrays against a guard page, at their start and then at their end."""
    keywords = {"bias": rng.integers(-9999, 9999, len(weight)), "input_zero_point": int(x.flat[0]), **geometry}
    kind = qstage.Linear if weight.ndim == 2 else qstage.Conv2d
    expected = qstage.reference.requantize(kind(weight, **keywords, backend="portable")(x), stage)
    layer = kind(weight, stage, **keywords, backend=backend)
    for side in "start", "end":
        out = OUTPUT_FENCE.place(~expected, side)
        same(layer(INPUT_FENCE.place(x, side), out=out), expected)
    native = layer._bind(x, out).native
    is_aarch64_or_x86 = backend != "neon" or np.intp(0).itemsize == 8
    assert (native.path == lib.QS_FUSED_MATRIX) == (backend in FUSING and is_aarch64_or_x86)
    return native


def weights(rng, shape, lowest=-127):
    return np.maximum(draw(rng, shape, "int8"), lowest)


@pytest.mark.parametrize("lowest", [-127, -128])
def test_every_number_of_rows_and_columns(backend, lowest, rng):
    for outputs in [*range(2, 42), 64, 72, 88]:
        rows, depth = outputs * 7 % 19 + 1, int(rng.choice([8, 16, 24]))
        w = weights(rng, (outputs, depth), lowest)
        w[0, :4] = lowest
        x = draw(rng, (rows, depth), "int8")
        x[-1, :4] = -128
        check(backend, x, w, stage_for(rng, "double", outputs, depth), rng)


def test_one_row_at_every_number_of_half_panels(backend, rng):
    for outputs in range(8, 137, 8):
        check(backend, draw(rng, (1, 24), "int8"), weights(rng, (outputs, 24)), stage_for(rng, "f32", outputs, 24), rng)


def test_every_depth_at_every_tile_height(backend, rng):
    for depth in range(1, 41):
        for rows in depth % 9 + 1, 15:
            check(
                backend,
                draw(rng, (rows, depth), "int8"),
                weights(rng, (24, depth)),
                stage_for(rng, "single", 24, depth),
                rng,
            )


@pytest.mark.parametrize("rule", RULES)
def test_every_form(backend, rule, rng):
    for dtype, low, high in [("int8", -128, 127), ("int8", -9, 60), ("uint8", 0, 255), ("uint8", 140, 200)]:
        for per_channel, input_dtype in (True, "int8"), (False, "uint8"):
            stage = stage_for(rng, rule, 88 if per_channel else None, 32, dtype, (low, high))
            check(backend, draw(rng, (15, 32), input_dtype), weights(rng, (88, 32)), stage, rng)


@pytest.mark.parametrize("rule", RULES)
def test_ties_and_extreme_sums(backend, rule):
    """A scale of 1/8 makes every eighth sum a tie, and the biases reach the ends of int32."""
    bias = np.int32([0, 1, -1, 4, -4, 12, 2**31 - 200, -(2**31) + 200] * 3)
    x = np.zeros((256, 8), np.int8)
    x[:, 0] = np.arange(-128, 128)
    w = np.ones((24, 8), np.int8)
    stage = stage_at(0.125, rule, zero_point=3)
    same(qstage.Linear(w, stage, bias=bias, backend=backend)(x), qstage.reference.requantize(x[:, :1] + bias, stage))


@pytest.mark.parametrize("channels", [1, 3, 8, 20])
def test_convolutions(backend, channels, rng):
    for kernel, stride, padding, dilation in [
        (1, 2, 0, 1),
        (3, 1, 1, 1),
        (3, 2, "same", 1),
        (2, 1, 0, 1),
        (3, 1, 0, 2),
    ]:
        x, w = draw(rng, (2, 9, 11, channels), "int8"), weights(rng, (27, kernel, kernel, channels))
        stage = stage_for(rng, "double_up", 27, w[0].size)
        native = check(backend, x, w, stage, rng, stride=stride, padding=padding, dilation=dilation)
        if backend.startswith("neon") and native.path == lib.QS_FUSED_MATRIX and channels == 8:
            assert native.in_place == (padding == 0)


def test_many_patches_and_slabs_on_two_threads(backend, rng):
    for x, w in [((1, 70, 900, 8), (24, 1, 1, 8)), ((1, 1, 5, 1024), (600, 1, 1, 1024))]:
        x, w = draw(rng, x, "int8"), weights(rng, w)
        stage = stage_for(rng, "double", len(w), w[0].size)
        expected = qstage.requantize(qstage.conv2d(x, w, stride=2, backend=backend), stage)
        same(qstage.conv2d(x, w, stage, stride=2, threads=2, backend=backend), expected)
