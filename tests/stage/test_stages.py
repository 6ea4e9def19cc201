"""Stages as values: what they accept, and how they compare and print."""

import numpy as np
import pytest
from support import same

import qstage
from qstage import FixedPointScale, FloatScale, IntegerScale

VALID = {
    IntegerScale: {"multiplier": 3, "right_shift": 2},
    FixedPointScale: {"multiplier": 2**30, "right_shift": 2},
    FloatScale: {"scale": 0.5},
}


def build(kind, **change):
    return kind(**{**VALID[kind], **change})


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        (IntegerScale, {"multiplier": 1.0}, "multiplier is 1.0; it must be an integer, not float"),
        (IntegerScale, {"multiplier": np.float32(1.5)}, "multiplier is .*1.5"),
        (IntegerScale, {"multiplier": True}, "multiplier is True"),
        (IntegerScale, {"multiplier": "3"}, "multiplier is '3'"),
        (IntegerScale, {"multiplier": None}, "multiplier is None"),
        (IntegerScale, {"multiplier": [1, 2.5]}, "multiplier has dtype float64"),
        (IntegerScale, {"multiplier": [[1, 2], [3, 4]]}, r"multiplier has shape \(2, 2\)"),
        (IntegerScale, {"offset": 2**31}, "offset is 2147483648; it must be within int32"),
        (IntegerScale, {"offset": [0, -(10**30)]}, "offset is -10+ at channel 1"),
        (IntegerScale, {"right_shift": -1}, r"right_shift is -1; it must be in 0\.\.31"),
        (IntegerScale, {"right_shift": 32}, "right_shift is 32"),
        (IntegerScale, {"rounding": "double"}, "rounding is 'double'; it must be one of floor, away"),
        (
            IntegerScale,
            {"offset": [1, 2], "multiplier": [1, 2, 3]},
            "offset has 2 values and multiplier has 3",
        ),
        (
            FixedPointScale,
            {"right_shift": [0, -31]},
            r"right_shift is -31 at channel 1; it must be in -30\.\.31",
        ),
        (FixedPointScale, {"zero_point": 2**31}, "zero_point is 2147483648"),
        (FixedPointScale, {"zero_point": [1, 2]}, r"zero_point has shape \(2,\)"),
        (FixedPointScale, {"multiplier": [0, 5], "rounding": "rndnu16"}, "rndnu16 is 5 at channel 1"),
        (FloatScale, {"scale": -1e-9}, "scale is -1e-09; it must be finite and >= 0"),
        (FloatScale, {"scale": [1, np.nan]}, "scale is nan at channel 1"),
        (FloatScale, {"scale": np.inf}, "scale is inf"),
        (FloatScale, {"scale": "0.5"}, "scale is '0.5'"),
        (FloatScale, {"scale": 1j}, "scale is 1j"),
        (FloatScale, {"zero_point": -1}, r"zero_point for uint8 is -1; it must be in 0\.\.255"),
        (FloatScale, {"dtype": "int32"}, "dtype is 'int32'; it must be uint8, int8 or int16"),
        (FloatScale, {"dtype": "qint8"}, "dtype is 'qint8'"),
        (FloatScale, {"dtype": np.dtype("i2").newbyteorder()}, "dtype is '>i2'"),
        (FloatScale, {"clamp": (8, 300)}, "high end of clamp for uint8 is 300"),
        (FloatScale, {"clamp": (9, 8)}, "low <= high"),
        (FloatScale, {"clamp": (0.0, 6.0)}, "low end of clamp for uint8 is 0.0"),
        (FloatScale, {"clamp": 6}, "clamp is 6"),
        (FloatScale, {"clamp": (1, 2, 3)}, r"clamp is \(1, 2, 3\)"),
    ],
)
def test_refusals(kind, change, message):
    with pytest.raises(qstage.ValidationError, match=message):
        build(kind, **change)


@pytest.mark.parametrize(
    ("kind", "given", "clean"),
    [
        (IntegerScale, {"multiplier": np.uint64(3)}, {}),
        (IntegerScale, {"multiplier": np.array([3], ">i2")}, {}),
        (IntegerScale, {"offset": range(3)}, {"offset": (0, 1, 2)}),
        (FixedPointScale, {"zero_point": np.array([-128])}, {"zero_point": -128}),
        (FixedPointScale, {"rounding": "DOUBLE"}, {}),
        (FloatScale, {"scale": np.float16([0.5])}, {}),
        (FloatScale, {"dtype": np.int8, "clamp": np.array([0, 6])}, {"dtype": "i1", "clamp": (0, 6)}),
        (FloatScale, {"dtype": np.dtype("B"), "clamp": [None, None]}, {}),
    ],
)
def test_spellings_give_the_same_stage(kind, given, clean):
    assert build(kind, **given) == build(kind, **clean)
    assert hash(build(kind, **given)) == hash(build(kind, **clean))


@pytest.mark.parametrize("kind", VALID)
def test_a_stage_is_a_value(kind):
    stage = build(kind, clamp=(None, 9))
    assert eval(repr(stage), vars(qstage)) == stage
    assert stage not in (build(kind), build(kind, clamp=(None, 9), dtype="int8"), None)
    with pytest.raises(AttributeError, match="immutable"):
        stage.clamp = None
    with pytest.raises(AttributeError, match="immutable"):
        del stage.clamp
    with pytest.raises(TypeError):
        kind(*VALID[kind].values())


def test_a_stage_keeps_its_own_parameters():
    multipliers = np.int32([1, 2])
    stage = IntegerScale(multiplier=multipliers, right_shift=0)
    multipliers[:] = 0
    assert stage.multiplier == (1, 2)
    same(qstage.requantize([5, 5], stage), [5, 10])


def test_many_channels_print_briefly():
    assert "scale=(0.0, 1.0, ..., 999.0; 1000 channels)" in repr(FloatScale(scale=range(1000)))


def test_a_clamp_is_literal():
    same(qstage.requantize([-50, 900], FloatScale(scale=1, clamp=(0, 0))), [0, 0])
    same(qstage.requantize([-50, 900], FloatScale(scale=1, dtype="int8", clamp=(-3, None))), [-3, 127])
