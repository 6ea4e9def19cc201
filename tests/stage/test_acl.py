import dataclasses
import re

import numpy as np
import pytest
from support import same

import qstage
from qstage import TensorInfo
from qstage.acl import DataType, GEMMLowpOutputStageInfo, GEMMLowpOutputStageType, NEGEMMLowpOutputStage
from qstage.acl import NEGEMMLowpQuantizeDownInt32ToUint8Scale as Scale
from qstage.acl import NEGEMMLowpQuantizeDownInt32ToUint8ScaleByFixedPoint as ByFixedPoint

NONE, INTEGER, FIXED, FLOAT = GEMMLowpOutputStageType
UNKNOWN, U8, S8, S16 = DataType
DTYPES = {U8: "uint8", S8: "int8", S16: "int16"}
VERSIONS = "acl@53", "acl@24.11", "acl"


def info_of(kind=FIXED, to=S8, per_channel=False, **fields):
    """By default it halves. The fields are named without their prefix."""
    fields = {f"gemmlowp_{name}": value for name, value in ({"multiplier": 2**30} | fields).items()}
    return GEMMLowpOutputStageInfo(kind, output_data_type=to, is_quantized_per_channel=per_channel, **fields)


def output(acc, info, *like):
    acc = np.int32(acc)
    out = np.zeros(acc.shape, DTYPES[info.output_data_type])
    assert NEGEMMLowpOutputStage.validate(acc, None, out, info)
    function = NEGEMMLowpOutputStage(*like)
    function.configure(acc, None, out, info)
    function.run()
    return out.tolist()


def test_info_has_the_defaults_of_acl():
    expected = NONE, 0, 0, 0, -(2**31), 2**31 - 1, (), (), 0.0, False, UNKNOWN
    assert dataclasses.astuple(GEMMLowpOutputStageInfo()) == expected


@pytest.mark.parametrize(
    ("info", "message"),
    [
        (GEMMLowpOutputStageInfo(), "type is GEMMLowpOutputStageType.NONE; it must be"),
        (info_of(FLOAT), "type is GEMMLowpOutputStageType.QUANTIZE_DOWN_FLOAT; it must be"),
        (info_of("QUANTIZE_DOWN"), "it must be GEMMLowpOutputStageType.QUANTIZE_DOWN or"),
        (None, "info is None; it must be a GEMMLowpOutputStageInfo"),
        (info_of(to=UNKNOWN), "output_data_type is DataType.UNKNOWN; it must be DataType.QASYMM8"),
        (info_of(to="int8"), "output_data_type is int8; it must be DataType.QASYMM8"),
        (info_of(to=U8), "out has dtype int8; it must be uint8"),
        (info_of(min_bound=9, max_bound=8), "gemmlowp_min_bound must not exceed gemmlowp_max_bound"),
        (info_of(INTEGER, min_bound=9, max_bound=8), "gemmlowp_min_bound must not exceed gemmlowp_max_bound"),
        (info_of(INTEGER), "gemmlowp_min_bound is -2147483648; it must be in -128..127"),
        (info_of(INTEGER, min_bound=0, max_bound=128), "gemmlowp_max_bound is 128; it must be in -128..127"),
        (info_of(INTEGER, S16, min_bound=0, max_bound=0), "with QUANTIZE_DOWN it must be QASYMM8 or QASYMM8_SIGNED"),
        (info_of(INTEGER, shift=-1, min_bound=0, max_bound=0), "gemmlowp_shift is -1; it must be in 0..31"),
        (info_of(min_bound=8, max_bound=300), "gemmlowp_max_bound is 300; it must be in -128..127"),
        (info_of(max_bound=100), "gemmlowp_min_bound is -2147483648; it must be in -128..127"),
        (info_of(shift=32), "gemmlowp_shift is 32; it must be in -30..31"),
        (info_of(multiplier=0.5), "gemmlowp_multiplier is 0.5; it must be an integer"),
        (info_of(offset=2**31), "gemmlowp_offset is 2147483648; it must be within int32"),
        (info_of(per_channel="no"), "is_quantized_per_channel is 'no'; it must be True or False"),
        (info_of(per_channel=True), "gemmlowp_multipliers is (); it must be one integer for each channel"),
        (info_of(per_channel=True, multipliers=[1, 2, 3], shifts=[1]), "has 3 values and gemmlowp_shifts has 1"),
        (info_of(per_channel=True, multipliers=[1, 2, 3], shifts=[1, 32, 1]), "gemmlowp_shifts is 32 at channel 1"),
        (info_of(per_channel=True, multipliers=[1, 2], shifts=[1, 1]), "one for each of the 3 channels"),
    ],
)
def test_invalid_info_is_named_and_changes_nothing(info, message):
    status = NEGEMMLowpOutputStage.validate(TensorInfo((2, 3), "int32"), None, TensorInfo((2, 3), "int8"), info)
    assert not status
    assert message in status.message
    acc, first, second = np.full((2, 3), 8, "i4"), np.zeros((2, 3), "i1"), np.zeros((2, 3), "i1")
    function = NEGEMMLowpOutputStage()
    function.configure(acc, None, first, info_of())
    with pytest.raises(qstage.ValidationError, match=re.escape(message)):
        function.configure(acc, None, second, info)
    function.run()
    assert (first == 4).all()
    assert not second.any()


@pytest.mark.parametrize("like", VERSIONS)
@pytest.mark.parametrize(
    ("to", "bounds", "expected"),
    [
        (U8, (0, 255), [0, 0, 5, 255]),
        (U8, (7, 7), [0, 0, 5, 255]),
        (S8, (7, 7), [-128, -1, 5, 127]),
        (S8, (-9, 4), [-9, -1, 4, 4]),
    ],
)
def test_quantize_down_floors(like, to, bounds, expected):
    info = info_of(INTEGER, to, offset=2, multiplier=3, shift=2, min_bound=bounds[0], max_bound=bounds[1])
    assert output([-999, -3, 5, 999], info, like) == expected


# The three rules differ on a quarter of these.
QUARTERED = [-6, -3, 1, 5]
FLOOR_UP, DOUBLE, DOUBLE_UP = [-1, -1, 0, 1], [-2, -1, 1, 2], [-1, 0, 1, 2]


@pytest.mark.parametrize("to", [U8, S8])
@pytest.mark.parametrize(
    ("like", "expected"), [((), FLOOR_UP), (["acl@53"], FLOOR_UP), (["acl@24.11"], DOUBLE), (["acl"], DOUBLE)]
)
def test_fixed_point_to_bytes(to, like, expected):
    assert output(QUARTERED, info_of(to=to, shift=1, offset=10), *like) == [value + 10 for value in expected]


@pytest.mark.parametrize(("like", "expected"), [("acl@53", DOUBLE_UP), ("acl@24.11", DOUBLE), ("acl", DOUBLE)])
def test_fixed_point_to_int16_ignores_the_offset(like, expected):
    assert output(QUARTERED, info_of(to=S16, shift=1, offset=10), like) == expected


def test_acl_53_truncates_without_a_shift():
    assert output([-3, 1, 2, 5], info_of(multiplier=3 * 2**29)) == [-3, 0, 1, 3]


@pytest.mark.parametrize("like", VERSIONS)
@pytest.mark.parametrize("to", DTYPES)
def test_fixed_point_bounds_are_literal(like, to):
    acc, limits = [-(10**6), 20, 10**6], np.iinfo(DTYPES[to])
    assert output(acc, info_of(to=to, min_bound=7, max_bound=7), like) == [7, 7, 7]
    assert output(acc, info_of(to=to, min_bound=8, max_bound=99), like) == [8, 10, 99]
    for bounds in ({}, {"min_bound": limits.min, "max_bound": limits.max + 1}):
        assert output(acc, info_of(to=to, **bounds), like) == [limits.min, 10, limits.max]


@pytest.mark.parametrize(("kind", "unit"), [(FIXED, 2**28), (INTEGER, 1)])
def test_the_flag_chooses_parameters_per_channel(kind, unit):
    shift = 3 if kind is INTEGER else 0
    lists = {"multipliers": np.array([1, 2, 4]) * unit, "shifts": [shift, shift + 2, shift]}
    info = info_of(kind, multiplier=unit, shift=shift, min_bound=-128, max_bound=127, **lists)
    assert output([[64, 64, 64]], info) == [[8, 8, 8]]
    info.is_quantized_per_channel = True
    assert output([[64, 64, 64]], info) == [[8, 4, 32]]


@pytest.mark.parametrize(
    ("value", "multiplier", "shift", "expected"),
    [(2**31 - 1, 2**31 - 1, 30, 2), (-(2**31), -(2**31), 30, 2), (2**28 + 1, 2**30, -4, 8)],
)
def test_overflow_gives_the_same_in_every_column(value, multiplier, shift, expected):
    assert output([[value] * 21], info_of(multiplier=multiplier, shift=shift)) == [[expected] * 21]


def test_configure_binds_the_arrays_and_copies_the_info():
    acc, bias, out, info = np.zeros((2, 3), "i4"), np.zeros(3, "i4"), np.zeros((2, 3), "i1"), info_of()
    function = NEGEMMLowpOutputStage()
    function.configure(acc, bias, out, info)
    acc[...], bias[...], info.gemmlowp_offset = 10, [0, 2, 4], 99
    assert function.run() is None
    same(out, [[5, 6, 7]] * 2)


def test_misuse_of_the_output_stage():
    with pytest.raises(qstage.ValidationError, match="run was called before configure"):
        NEGEMMLowpOutputStage().run()
    with pytest.raises(qstage.ValidationError, match="like is 'litert'; it must be one of acl@53, acl@24.11, acl"):
        NEGEMMLowpOutputStage("litert")
    assert "output is None" in NEGEMMLowpOutputStage.validate(TensorInfo(2, "i4"), None, None, info_of()).message


# ---- The functions of 2017 ----

each_class = pytest.mark.parametrize("kind", [Scale, ByFixedPoint])


@each_class
@pytest.mark.parametrize(
    ("width", "dtype", "bounds", "message"),
    [
        (21, "uint8", (0, 205), ""),
        (21, "uint8", (8, 300), "max is 300; it must be in 0..255"),
        (20, "int32", (0, 205), "out has dtype int32; it must be uint8"),
        (21, "uint8", (-1, -1), "min is -1; it must be in 0..255"),
        (21, "uint8", (9, 8), "min is 9 and max is 8; min must not exceed max"),
    ],
)
def test_validate_and_configure_agree(kind, width, dtype, bounds, message):
    infos = TensorInfo((13, width), "int32"), TensorInfo((width,), "int32"), TensorInfo((13, width), dtype)
    status = kind.validate(*infos, *bounds)
    assert (bool(status), status.message) == (not message, message)
    if message:
        with pytest.raises(qstage.ValidationError, match=message):
            kind().configure(*(np.zeros(info.shape, info.dtype) for info in infos), 1, 1, 1, *bounds)


@pytest.mark.parametrize(("kind", "parameters"), [(Scale, (40, 2, 3)), (ByFixedPoint, (2**30, 1, 10))])
@pytest.mark.parametrize(("bounds", "expected"), [((), [0, 13, 255]), ((7, 7), [0, 13, 255]), ((5, 205), [5, 13, 205])])
def test_run(kind, parameters, bounds, expected):
    acc, bias, out = np.zeros((13, 3), "i4"), np.zeros(3, "i4"), np.zeros((13, 3), "u1")
    function = kind()
    function.configure(acc, bias, out, *parameters, *bounds)
    acc[...], bias[...] = [-999, 8, 9999], 4
    assert function.run() is None
    same(out, [expected] * 13)


@each_class
def test_misuse(kind):
    with pytest.raises(qstage.ValidationError, match="run was called before configure"):
        kind().run()
    assert "output is None" in kind.validate(TensorInfo((2, 2), "i4"), None, None).message
    with pytest.raises(qstage.ValidationError, match="result_shift is 32"):
        kind().configure(np.zeros(2, "i4"), None, np.zeros(2, "u1"), 1, *((1, 32) if kind is Scale else (32, 1)))
