"""64-bit accumulators."""

import itertools

import numpy as np
import pytest
from layer_support import exact_convolution
from support import DTYPES, WIDE_RULES, Fence, draw, same, stage_at

import qstage
from qstage import TensorInfo, reference

EXTREMES = [sign * 2**power + step for sign in (-1, 1) for power in (31, 47, 62) for step in (-1, 0, 1)]
EXTREMES += [-(2**63), 2**63 - 1, 0]
each_rule = pytest.mark.parametrize("rule", WIDE_RULES)


def wide_stage(k, rule="scale16", dtype="int16", **keywords):
    return stage_at(k, rule, dtype, acc_dtype="int64", **keywords)


def any_magnitude(rng, shape):
    return draw(rng, shape, "int64") >> rng.integers(14, 50, shape)


@each_rule
def test_the_sum_saturates_to_48_bits(backend, rule):
    acc = np.repeat(EXTREMES, len(EXTREMES)).reshape(len(EXTREMES), -1)
    sums = [[min(max(a + b, -(2**47)), 2**47 - 1) for b in EXTREMES] for a in EXTREMES]
    for k, z in [(1.25 * 2**-32, 9000), (1.25 * 2**-32, -9000), (75, 0)]:  # no tie, so the rules agree
        stage = wide_stage(k, rule, zero_point=z)
        expected = [[min(max(round(x * k) + z, -32768), 32767) for x in row] for row in sums]
        same(qstage.requantize(acc, stage, EXTREMES, backend=backend), expected)
        same(reference.requantize(acc, stage, EXTREMES), expected)


@each_rule
def test_any_layout(rng, backend, rule):
    whole = any_magnitude(rng, (5, 17, 70))
    for acc, axis, dtype in zip(
        [whole, whole[:, ::-1, 1:], whole.T, whole[..., ::2]], [2, 1, 0, 0], itertools.cycle(DTYPES)
    ):
        for channels, bias in itertools.product(
            [None, acc.shape[axis]], [None, any_magnitude(rng, 2 * acc.shape[axis])[::2]]
        ):
            stage = wide_stage(2 ** rng.uniform(-31, -12, channels), rule, dtype, zero_point=3, clamp=(1, None))
            result = qstage.configure(acc, bias, None, stage, axis=axis, backend=backend).run()
            same(result, reference.requantize(acc, stage, bias, axis=axis))


@pytest.mark.parametrize("side", ["start", "end"])
def test_guard_pages(rng, backend, side):
    fences, stage = [Fence(4096) for _ in range(3)], wide_stage(1e-7)
    for width in range(1, 34):
        acc, bias = (
            fences[0].place(any_magnitude(rng, (5, width)), side),
            fences[1].place(any_magnitude(rng, width), side),
        )
        expected = reference.requantize(acc, stage, bias)
        same(qstage.requantize(acc, stage, bias, out=fences[2].place(~expected, side), backend=backend), expected)


def test_threads(rng):
    acc, bias, stage = (
        any_magnitude(rng, (7001, 77)),
        any_magnitude(rng, 77),
        wide_stage(2 ** rng.uniform(-31, -12, 77)),
    )
    same(qstage.requantize(acc, stage, bias, threads=2), reference.requantize(acc, stage, bias))


@each_rule
@pytest.mark.parametrize("groups", [1, 6])
def test_layers_take_an_int64_bias(rng, backend, rule, groups):
    x, weight = draw(rng, (1, 6, 5, 6), "uint8"), draw(rng, (84, 2, 2, 6 // groups), "int8")
    bias, keywords = any_magnitude(rng, 84), {"input_zero_point": 9, "weight_zero_point": -4, "groups": groups}
    bias[:2] = 2**63 - 1, -(2**63)
    stage = wide_stage(2 ** rng.uniform(-31, -8, 84), rule)
    expected = reference.requantize(exact_convolution(x, weight, **keywords), stage, bias)
    same(qstage.conv2d(x, weight, stage, bias=bias, backend=backend, **keywords), expected)


def test_configure_takes_only_the_stages_own_type():
    wide, narrow = TensorInfo(3, "int64"), TensorInfo(3, "int32")
    assert qstage.validate(wide, wide, None, wide_stage(1))
    assert (
        "acc has dtype int32; it must be int64 in native byte order"
        in qstage.validate(narrow, wide, None, wide_stage(1)).message
    )
    assert "bias has dtype int32" in qstage.validate(wide, narrow, None, wide_stage(1)).message
    with pytest.raises(qstage.ValidationError, match="acc is 9223372036854775808; it must be within int64"):
        qstage.requantize(np.uint64([2**63]), wide_stage(1))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: wide_stage(1, "single"),
            "rounding is 'single'; it must be one of scale16, f64, .* when acc_dtype is int64",
        ),
        (lambda: wide_stage(1, "f32"), "rounding is 'f32'"),
        (lambda: wide_stage(1, "f64", offset=1), "offset is 1; it must be 0 when acc_dtype is int64"),
        (lambda: stage_at(1, "f64", acc_dtype="int16"), "acc_dtype is 'int16'; it must be int32 or int64"),
        (lambda: stage_at(1, "f64", acc_dtype=None), "acc_dtype is None"),
        (lambda: wide_stage(128), r"right_shift for scale16 is -8; it must be in -7\.\.31"),
        (lambda: qstage.FixedPointScale(multiplier=-1, right_shift=0, rounding="scale16"), "for scale16 is -1"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(qstage.ValidationError, match=message):
        build()


def test_only_int64_shows_in_repr():
    assert "acc_dtype" not in repr(stage_at(1, "f64", acc_dtype=np.int32))
    assert eval(repr(wide_stage(1)), vars(qstage)) == wide_stage(1) != stage_at(1, "scale16", "int16")
