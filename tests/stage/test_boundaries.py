import numpy as np
import pytest
from support import DTYPES, INT32_MAX, INT32_MIN, RULES, WIDE_RULES, random_stage, same, stage_at

import qstage
from qstage import reference


def steps_among(stage, x):
    """Each accumulator whose output differs from that of the one before."""
    return x[1:][np.diff(reference.requantize(x, stage).astype(int)) != 0]


@pytest.mark.host  # nearly all of its work is the NumPy reference
@pytest.mark.parametrize("rule", RULES)
def test_both_sides_of_every_step(rng, rule):
    x = np.arange(-(2**20), 2**20)
    for dtype, clamp in zip(DTYPES[:2], [None, (-3, 90)], strict=True):
        stage = random_stage(rng, rule, dtype, 2, clamp)
        found = qstage.boundaries(stage)
        assert (found.dtype, found.shape[1]) == (np.int32, 2)
        for channel, column in enumerate(found.T):
            steps = steps_among(stage._of_channels([channel]), x)
            assert len(steps) > 90
            same(np.unique(column)[1:-1], np.union1d(steps - 1, steps))


@pytest.mark.parametrize(
    ("stage", "ends"),
    [
        (stage_at(0.01, "double"), (INT32_MIN, INT32_MAX)),
        (stage_at(3, "double"), (-(2**29), 2**29 - 1)),
        (stage_at(3, "single"), (INT32_MIN, INT32_MAX)),
        (stage_at(0, "f32"), (INT32_MIN, INT32_MAX)),
        (qstage.IntegerScale(offset=10, multiplier=4, right_shift=9), (-(2**29) - 10, 2**29 - 11)),
        (qstage.IntegerScale(multiplier=-4, right_shift=9), (-(2**29) + 1, 2**29)),
        (qstage.FloatScale(scale=0.1, offset=5), (INT32_MIN, INT32_MAX - 5)),
        *((stage_at(1e-9, rule, "int16", acc_dtype="int64"), (-(2**47), 2**47 - 1)) for rule in WIDE_RULES),
    ],
)
def test_the_ends_are_those_within_which_nothing_wraps(stage, ends):
    [column] = qstage.boundaries(stage).T
    assert (column[0], column[-1]) == ends
    assert column.dtype == stage.acc_dtype


@pytest.mark.parametrize(("k", "dtype"), [(3.3, "int8"), (300.7, "int16"), (1e6, "uint8")])
def test_a_steep_stage(k, dtype):
    stage = stage_at(k, "f64", dtype)
    steps = steps_among(stage, np.arange(-999, 999))
    same(qstage.boundaries(stage)[1:-1, 0], np.union1d(steps - 1, steps))


def test_a_falling_stage():
    stage = qstage.FixedPointScale(multiplier=-(2**30), right_shift=3, dtype="int8")
    steps = steps_among(stage, np.arange(-9999, 9999))
    same(qstage.boundaries(stage)[1:-1, 0], np.union1d(steps - 1, steps))


@pytest.mark.parametrize("most", [2, 3, 4, 41, 512])
def test_too_many_steps_are_spread_evenly(most):
    stage = stage_at(0.001, "double", "int16")
    outputs = qstage.requantize(qstage.boundaries(stage, most=most), stage)[:, 0].astype(int)
    assert len(outputs) == most // 2 * 2
    assert (outputs[2:-1:2] - outputs[1:-1:2] == 1).all()
    assert len(np.unique(np.diff(outputs[2:-1:2]))) <= 2


def test_they_tell_neighbouring_rules_apart():
    acc = qstage.boundaries(stage_at(2.0**-13 * 0.7, "double"))
    results = {
        qstage.requantize(acc, stage_at(2.0**-13 * 0.7, rule)).tobytes() for rule in ("double", "double_up", "single")
    }
    assert len(results) == 3


@pytest.mark.parametrize(
    ("stage", "most", "message"),
    [
        (qstage.Dequantize(scale=1), 512, "stage is Dequantize.*; it must be a stage with integer outputs"),
        ("f32", 512, "stage is"),
        (stage_at(1, "f32"), 1, "most is 1"),
    ],
)
def test_refusals(stage, most, message):
    with pytest.raises(qstage.ValidationError, match=message):
        qstage.boundaries(stage, most=most)
