"""The kernels against the reference, on every back end."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    ALL_RULES,
    DTYPES,
    FIXED_RULES,
    FLOAT_RULES,
    INT32_MAX,
    INT32_MIN,
    INTEGER_RULES,
    RULES,
    Fence,
    draw,
    noise,
    random_stage,
    same,
    stage_at,
)  # fmt: skip
from test_forms import STAGE_BACKENDS

import qstage
from qstage import reference

EXTREMES = [INT32_MIN, INT32_MIN + 1, -(2**30), -1, 0, 1, 2**30, INT32_MAX - 1, INT32_MAX]
int32s = st.one_of(st.sampled_from(EXTREMES), st.integers(INT32_MIN, INT32_MAX), st.integers(-300, 300))


def check(acc, stage, bias=None, axis=-1):
    expected = reference.requantize(acc, stage, bias, axis=axis)
    for backend in STAGE_BACKENDS:
        result = qstage.configure(acc, bias, None, stage, axis=axis, backend=backend).run()
        assert result.dtype == stage.dtype
        same(result, expected)


def spaced(array):
    """The same values in rows that are not adjacent, so that they are not folded into one run."""
    return np.pad(array, ((0, 0), (0, 1)))[:, :-1]


def any_magnitude(rng, shape):
    acc = draw(rng, shape, "int32") >> rng.integers(0, 32, shape, np.int32)
    return np.where(rng.random(shape) < 0.1, rng.choice(EXTREMES, shape), acc).astype(np.int32)


@st.composite
def stages(draw, rule, channels):
    def parameter(values):
        return draw(values | st.lists(values, min_size=1, max_size=3).map(lambda few: np.resize(few, channels)))

    dtype = draw(st.sampled_from(DTYPES))
    in_type = st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)
    output = {
        "rounding": rule,
        "dtype": dtype,
        "clamp": draw(st.none() | st.tuples(in_type, in_type).map(sorted)),
    }
    if rule in INTEGER_RULES:
        shift = parameter(st.integers(0, 31))
        return qstage.IntegerScale(offset=parameter(int32s), multiplier=parameter(int32s), right_shift=shift, **output)
    if rule in FLOAT_RULES:
        scales = st.floats(0, 1e300) | st.floats(0, 2) | st.integers(-30, 2).map(lambda power: 2.0**power)
        return qstage.FloatScale(scale=parameter(scales), zero_point=draw(in_type), **output)
    normal = st.sampled_from([0, 2**30, INT32_MAX]) | st.integers(2**30, INT32_MAX)
    others = {"rndnu16": st.nothing(), "scale16": st.integers(0, INT32_MAX)}.get(rule, int32s)
    multiplier = parameter(normal | others)
    shift = parameter(st.integers(-7 if rule == "scale16" else -30, 31) | st.integers(0, 18))
    return qstage.FixedPointScale(multiplier=multiplier, right_shift=shift, zero_point=draw(in_type | int32s), **output)


@given(st.data())
def test_any_parameters(data):
    shape = data.draw(st.tuples(st.integers(1, 9), st.integers(1, 50)))
    axis, rng = data.draw(st.integers(0, 1)), np.random.default_rng(shape)
    acc, bias = any_magnitude(rng, shape), data.draw(st.sampled_from([None, any_magnitude(rng, shape[axis])]))
    for rule in data.draw(st.lists(st.sampled_from(RULES), min_size=4, max_size=4)):
        check(spaced(acc), data.draw(stages(rule, shape[axis])), bias, axis)


@pytest.mark.parametrize("rule", INTEGER_RULES + FIXED_RULES)
def test_ties_at_every_shift(rule):
    """Each of these forms is a kernel of its own on NEON."""
    for shift, dtype, clamp in itertools.product(range(32), DTYPES, [None, (1, 100)]):
        output = {"right_shift": shift, "rounding": rule, "dtype": dtype, "clamp": clamp}
        if rule in INTEGER_RULES:
            stage, half = qstage.IntegerScale(multiplier=1, **output), 2**shift // 2
        else:
            stage, half = qstage.FixedPointScale(multiplier=2**30, zero_point=9, **output), 2**shift
        ties = np.add.outer(np.array([-301, -17, -3, -1, 1, 3, 181, 601]) * half, np.arange(-2, 3))
        check(spaced(np.resize(ties.clip(INT32_MIN, INT32_MAX), (5, 31)).astype(np.int32)), stage)


@pytest.mark.parametrize("rule", ["double", "double_up", "single", "floor_up"])
def test_the_borders_of_the_shortcuts(rule):
    acc = spaced(np.resize(np.int32([*EXTREMES, -33, -6, -2, 6, 33, -16400, 16400, -66000, 66000]), (5, 29)))
    zero_points = [INT32_MIN, -16384, -8193, -8192, 0, 1, 8192, 8193, 16384, INT32_MAX]
    for m, s, z in itertools.product([INT32_MIN, 0, 2**30, INT32_MAX], [-30, -1, 0, 1], zero_points):
        for dtype, clamp in [("uint8", None), ("int8", (-1, None)), ("int16", None)]:
            output = {"rounding": rule, "dtype": dtype, "clamp": clamp}
            check(acc, qstage.FixedPointScale(multiplier=m, right_shift=s, zero_point=z, **output))


@pytest.mark.parametrize("rule", ALL_RULES)
def test_every_form(rng, rule):
    acc = noise(rng, (7, 47))
    for dtype, clamp, axis, per_channel in itertools.product(DTYPES, [None, (3, 120)], [0, 1], [False, True]):
        stage = random_stage(rng, rule, dtype, acc.shape[axis] if per_channel else None, clamp)
        for bias in [None, noise(rng, acc.shape[axis], 13)]:
            check(acc if axis == 0 else spaced(acc), stage, bias, axis)


@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("backend", STAGE_BACKENDS)
def test_wide_rows_against_guard_pages(rng, backend, dtype, side):
    fences = [Fence(8192) for _ in range(3)]
    for width in range(34, 131):  # test_forms.py has the narrower ones
        # Each of 4 rows and 5 is last in turn: a band, then a single row.
        rule = RULES[width % len(RULES)]
        for rows, axis, gap in [(9, 1, 0), (4, 1, 1), (5, 1, 1), (4 + width % 2, 0, 0)]:
            acc = noise(rng, (rows, width))
            bias = fences[0].place(noise(rng, acc.shape[axis], 13), side)
            stage = random_stage(rng, rule, dtype, len(bias) if rows % 2 else None)
            expected = reference.requantize(acc, stage, bias, axis=axis)
            fenced_acc, out = fences[1].place_rows(acc, side, gap), fences[2].place_rows(~expected, side, gap)
            same(qstage.requantize(fenced_acc, stage, bias, axis=axis, out=out, backend=backend), expected)


@pytest.mark.parametrize(("rule", "expected"), [("double", -2), ("double_up", -1), ("single", -1), ("f32", -2)])
def test_one_value_gives_one_result_in_every_column(backend, rule, expected):
    for width in range(1, 131):
        acc = np.full((5, width), -6, np.int32)
        for layout in (acc, spaced(acc)):
            same(qstage.requantize(layout, stage_at(0.25, rule), backend=backend), np.full(acc.shape, expected))


@pytest.mark.parametrize("shape", [(1083, 1921), (3, 2, 485, 641), (3117, 4159), (4, 1, 595, 799)])
@pytest.mark.parametrize("rule", ["floor", "double"])
def test_acl_odd_shapes(rng, shape, rule):
    # The rows repeat after a prime count, which keeps the reference quick under emulation.
    rows, bias, stage = (
        noise(rng, (37, shape[-1])),
        noise(rng, shape[-1], 13),
        random_stage(rng, rule, "uint8"),
    )
    acc, expected = np.resize(rows, shape), np.resize(reference.requantize(rows, stage, bias), shape)
    for backend in qstage.backends():
        same(qstage.requantize(acc, stage, bias, backend=backend), expected)


@pytest.mark.parametrize(
    ("acc", "k", "results"),
    [
        (
            [-10, -6, -2, 2, 5, 10, -7, 1],
            0.25,
            {
                "double": [-3, -2, -1, 1, 2, 3, -2, 1],
                "double_up": [-2, -1, 0, 1, 2, 3, -1, 1],
                "single": [-2, -1, 0, 1, 1, 3, -2, 0],
                "f32": [-2, -2, 0, 0, 1, 2, -2, 0],
                "f64_away": [-3, -2, -1, 1, 1, 3, -2, 0],
            },
        ),
        ([-3, 1, 2, 5], 0.75, {"floor_up": [-3, 0, 1, 3], "single": [-2, 1, 2, 4]}),
        ([10700, -10700], 0.0011 * 0.0037 / 0.0013, {"scale16": [33, -33], "double": [34, -34]}),
        ([7984], 1583594044 / 2**40, {"double": [12], "single": [11]}),
        ([1610612736, -1610612736], 1.0, {"single": [127, -128], "f32": [127, -128]}),
        ([INT32_MAX, 1, 0, -1, INT32_MIN], 1e300, {rule: [127, 127, 0, -128, -128] for rule in FLOAT_RULES}),
        ([2**30, -(2**30)], 0.0, {rule: [0, 0] for rule in RULES[2:]}),
    ],
)
def test_known_values(backend, acc, k, results):
    for rule, expected in results.items():
        same(qstage.requantize(acc * 300, stage_at(k, rule), backend=backend), expected * 300)
        same(reference.requantize(acc, stage_at(k, rule)), expected)


def test_rndnu16_with_a_far_zero_point(backend):
    acc = np.resize(np.int32([*EXTREMES, -70000, -40000, 40000, 70000]), (5, 29))
    for s, z in itertools.product([-30, -16, -1, 0, 1], [INT32_MIN, -65537, -65000, -32769, 32768, 65534, INT32_MAX]):
        for m in 2**31 - 2**15 - 1, INT32_MAX:
            stage = qstage.FixedPointScale(multiplier=m, right_shift=s, zero_point=z, rounding="rndnu16", dtype="int16")
            same(qstage.requantize(spaced(acc), stage, backend=backend), reference.requantize(acc, stage))


def test_the_last_number_under_a_half_is_no_tie(backend):
    stage = stage_at(np.nextafter(0.5, 0), "f64_away")
    same(qstage.requantize([-1, 1] * 600, stage, backend=backend), [0] * 1200)


def test_the_bias_wraps_and_the_zero_point_does_not(backend):
    stage = qstage.FixedPointScale(multiplier=INT32_MAX, right_shift=0, zero_point=10)
    same(qstage.requantize([[INT32_MAX] * 2] * 150, stage, [0, 1], backend=backend), [[255, 0]] * 150)
