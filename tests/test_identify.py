"""Naming the runtime behind some bytes."""

import re

import numpy as np
import pytest
from support import DATA, recorded
from test_runtimes import RECORDINGS

import qstage
from qstage import Match, ValidationError, identify

TIES = [-10, -6, -2, 2, 5, 10, -7, 1]  # at k = 0.25
AWAY = [-3, -2, -1, 1, 1, 3, -2, 0]
DOUBLE = [-3, -2, -1, 1, 2, 3, -2, 1]


def on_ties(observed, dtype="int8", **keywords):
    return identify(TIES, np.array(observed, dtype), 0.5, 0.5, 1, **keywords)


def matching(ranking):
    return [match.like for match in ranking if match.mismatches == 0]


def words(ranking):
    return " ".join(str(ranking).split())


@pytest.mark.parametrize(("file", "like"), RECORDINGS.items())
def test_a_recording_is_recognised(file, like):
    for case, acc, bias, out in recorded(DATA / f"{file}.npz"):
        scales = case["input_scale"], case["weight_scale"], case["output_scale"]
        activation = case["clamp"] and "relu"
        ranking = identify(acc, out, *scales, zero_point=case["zero_point"], bias=bias, activation=activation)
        assert like in matching(ranking)


def test_fewest_mismatches_come_first():
    ranking = on_ties(AWAY)
    assert ranking[0] == Match(like="litert-ref-fc", mismatches=0, max_error=0)
    assert Match("tflite-micro", 2, 1) in ranking
    assert [match.mismatches for match in ranking] == sorted(match.mismatches for match in ranking)
    assert str(ranking).endswith("Only litert-ref-fc matches.")


def test_only_runtimes_that_produce_the_dtype_are_ranked():
    names = {dtype: {match.like for match in on_ties([0] * 8, dtype)} for dtype in ("uint8", "int8", "int16")}
    assert names["uint8"] == set(qstage.RUNTIMES) - {"tflite-micro"}
    assert "torch-qnnpack" not in names["int8"]
    assert names["int16"] & {"tflite-micro", "litert", "onnxruntime", "acl"} == {"tflite-micro"}


def test_runtimes_that_no_data_can_tell_apart():
    ranking = on_ties(DOUBLE)
    assert matching(ranking) == ["tflite-micro", "litert-ref-conv", "acl"]
    assert "3 runtimes match: tflite-micro, litert-ref-conv, acl. They compute this layer alike" in words(ranking)


@pytest.mark.parametrize("acc", [[8, 16], 8, []])
def test_data_without_ties_tell_nothing(acc):
    ranking = identify(acc, np.array(acc, "int8") // np.int8(4), 0.5, 0.5, 1)
    assert len(matching(ranking)) == len(ranking) > 1
    assert "These data cannot tell them apart; more outputs may." in words(ranking)


def test_a_wrong_zero_point_is_not_blamed_on_rounding():
    ranking = on_ties(DOUBLE, zero_point=-128)
    assert not matching(ranking)
    assert "No runtime matches. Errors above 1 are rarely rounding" in words(ranking)


def test_errors_do_not_wrap():
    assert identify([10**6], np.int16([-32768]), 1, 1, 1)[0].max_error == 65535


def test_bias_and_scales_follow_the_axis():
    acc, arguments = np.full((2, 3), 8), {"bias": [0, 8], "axis": 0}
    observed = np.int8([[4, 4, 4], [16, 16, 17]])
    ranking = identify(acc, observed, 1, [0.5, 1], 1, **arguments)
    assert {match[1:] for match in ranking} == {(1, 1)}
    assert "weight 2 channels" in str(ranking)
    assert str(ranking).endswith("at (1, 2), acc 8 + bias 8 gives 16, observed 17.")


def test_byte_order_plays_no_part():
    assert on_ties(DOUBLE, ">i2") == on_ties(DOUBLE, "<i2")


def test_the_report():
    ranking = on_ties(np.floor_divide(TIES, 4))
    assert repr(ranking) == str(ranking)
    assert str(ranking).splitlines() == [
        f"qstage {qstage.__version__} identify: 8 int8 outputs, shape (8,), axis -1",
        "scales: input 0.5, weight 0.5, output 1",
        "zero point 0, no bias, activation None",
        "",
        "mismatches  max error  runtime[rule]; those in one row give the same bytes on these data",
        "         2          1  litert[f32], onnxruntime[f32], onnx-ref-matmul[f64], onnx-ref-conv[f64_zp]",
        "         2          1  litert-ref-fc[f64_away]",
        "         4          1  tflite-micro[double], litert-ref-conv[double], acl[double]",
        "         5          1  litert-builtin-arm64[single]",
        "         8          1  litert-builtin-x86[double_up], litert-builtin-arm64-1row[double_up]",
        "",
        "No runtime matches. The closest is off by 1 at most, which suggests another rounding rule.",
        "First difference from litert: at (0,), acc -10 gives -2, observed -3.",
    ]


@pytest.mark.parametrize(
    ("acc", "observed", "message"),
    [
        ([1, 2], [1, 2], "observed has dtype int64; it must be uint8, int8 or int16"),
        ([1, 2], np.float32([1, 2]), "observed has dtype float32"),
        ([1, 2], np.int8([[1, 2]]), "observed has shape (1, 2); it must have that of acc, (2,)"),
        ([1.0, 2.0], np.int8([1, 2]), "acc has dtype float64"),
    ],
)
def test_refusal(acc, observed, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        identify(acc, observed, 1, 1, 1)
