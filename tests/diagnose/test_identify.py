"""Naming the runtime behind some bytes."""

import re

import numpy as np
import pytest
from stage.test_runtimes import RECORDINGS
from stage.test_versions import each_file, layers
from support import DATA, recorded

import qstage
from qstage import Match, ValidationError, identify

pytestmark = pytest.mark.filterwarnings("error")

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
    assert str(on_ties(AWAY, op="conv")).endswith("Only litert-ref-fc matches.")


def test_only_runtimes_that_produce_the_dtype_are_ranked():
    names = {dtype: {match.like for match in on_ties([0] * 8, dtype)} for dtype in ("uint8", "int8", "int16")}
    assert names["uint8"] == set(qstage.RUNTIMES) - {"tflite-micro", "tflite-micro@2026.09", "cmsis-nn-single"}
    assert "torch-qnnpack" not in names["int8"]
    assert names["int16"] & {"tflite-micro", "litert", "onnxruntime", "acl"} == {"tflite-micro"}


def test_runtimes_that_no_data_can_tell_apart():
    ranking = on_ties(DOUBLE, op="fc")
    names = ["tflite-micro", "litert-ref-conv", "acl", "tflite-micro@2026.09", "acl@24.11"]
    assert matching(ranking) == names
    assert f"5 runtimes match: {', '.join(names)}. They use the same arithmetic" in words(ranking)


@each_file
def test_a_version_is_recognised_without_its_op(path):
    for arguments, acc, out in list(layers(path))[::3]:
        like = arguments.pop("like")
        del arguments["dtype"], arguments["op"]
        assert like in matching(identify(acc, out, **arguments))


def test_without_op_a_name_is_scored_at_its_best():
    def acl_53(observed, **keywords):
        ranking = identify([-3, 1, 2, 5], np.int8(observed), 1, 0.75, 1, **keywords)
        [match] = (match for match in ranking if match.like == "acl@53")
        return match.mismatches, re.search(r"acl@53\[(.*?)\]", str(ranking))[1]

    assert acl_53([-3, 0, 1, 3]) == (0, "fc/conv:floor_up")
    assert acl_53([-2, 1, 2, 4]) == (0, "depthwise:double")
    assert acl_53([-2, 1, 2, 4], op="FC") == (4, "floor_up")


def test_the_first_names_stay_first_among_equals():
    """Two rows of the report are equally far off here, and the first of them holds later names."""
    ranking = identify([-2, 2], np.int8([-1, 0]), 0.5, 0.5, 1, op="fc")
    equals = [match.like for match in ranking if match.mismatches == 1]
    later = "litert-ref", "litert-arm64", "litert-a53", "onnxruntime-arm64", "cmsis-nn-single"
    is_later = ["@" in like or like in later for like in equals]
    assert {"tflite-micro", "acl@24.11", "litert"} <= set(equals)
    assert is_later == sorted(is_later)


def test_64_bit_accumulators():
    acc, bias, observed = np.int64([10700, 162100, 183500]) + 2**40, [-(2**40)] * 3, np.int16([33, 508, 575])
    ranking = identify(acc, observed, 0.0011, 0.0037, 0.0013, bias=bias, acc_dtype="int64")
    assert ranking[0] == Match("tflite-micro", 0, 0)
    assert "litert" not in {match.like for match in ranking}
    assert "int64 accumulators" in str(ranking)


def test_a_real_bias_tells_pytorchs_engines_apart():
    ranking = identify([1], np.uint8([1]), 1, 1, 2, real_bias=0.25)
    assert ranking == [Match("torch-fbgemm", 0, 0), Match("torch-qnnpack", 1, 1)]


def test_a_runtime_that_cannot_hold_the_layer_is_left_out():
    ranking = identify([3], np.int16([600]), 1, 200, 1, acc_dtype="int64", op="fc")
    assert ranking[0] == Match("litert-ref-fc", 0, 0)
    assert "tflite-micro" not in {match.like for match in ranking}
    assert "Left out, because from_scales refuses this layer for them: tflite-micro," in words(ranking)


@pytest.mark.parametrize("acc", [[8, 16], 8, []])
def test_data_without_ties_tell_nothing(acc):
    ranking = identify(acc, np.array(acc, "int8") // np.int8(4), 0.5, 0.5, 1)
    assert len(matching(ranking)) == len(ranking) > 1
    assert "match: see the first row. This data cannot tell them apart. Try more outputs." in words(ranking)
    assert "acl@53[floor_up/double]" in str(ranking)


def test_a_wrong_zero_point_is_not_blamed_on_rounding():
    ranking = on_ties(DOUBLE, zero_point=-128)
    assert not matching(ranking)
    assert "No runtime matches. The device omits the output's zero point, -128." in words(ranking)


def a_layer(rng):
    """Accumulators with the channels first, a bias, and the scales."""
    return (
        rng.integers(-9000, 9000, (12, 20, 20)),
        rng.integers(-999, 999, 12),
        (0.02, rng.uniform(0.01, 0.02, 12), 0.03),
    )


@pytest.mark.parametrize("like", ["tflite-micro", "litert", "acl@53", "litert-builtin-arm64"])
@pytest.mark.parametrize("error", [60, -5000])
def test_a_wrong_bias_is_not_blamed_on_rounding(rng, like, error):
    acc, bias, scales = a_layer(rng)
    stage = qstage.from_scales(*scales, like=like, op="conv")
    observed = qstage.requantize(acc, stage, bias + error * (np.arange(12) == 5), axis=0)
    report = words(identify(acc, observed, *scales, bias=bias, axis=0))
    least, most = re.search(r"has a bias error of ([-+]\d+)(?: to ([-+]\d+))? in channel 5\.", report).groups()
    assert int(least) <= error <= int(most or least)
    assert "rounding" not in report and "x86 without" not in report


@pytest.mark.parametrize("error", [1, 9])
def test_what_nothing_explains(rng, error):
    acc, bias, scales = a_layer(rng)
    observed = qstage.requantize(acc, qstage.from_scales(*scales, like="litert"), bias, axis=0)
    observed[rng.random(acc.shape) < 0.05] ^= error
    report = words(identify(acc, observed, *scales, bias=bias, axis=0))
    assert "No known fault gives this output." in report
    assert "If the layer is uint8 x int8 and ran on x86" in report
    assert ("Rounding rarely causes" in report) == (error > 1)


def test_a_lone_value_that_nothing_explains():
    assert "First difference from" in str(identify(8, np.int8(77), 0.5, 0.5, 1, bias=3))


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
        "mismatches  max error  runtime[rule] (runtimes in one row give the same output for this data)",
        "         2          1  litert[f32], onnxruntime[f32], onnx-ref-matmul[f64], onnx-ref-conv[f64_zp],",
        "                       litert-arm64[f32], litert-a53[f32], onnxruntime-arm64[f32]",
        "         2          1  litert-ref-fc[f64_away], litert-ref[fc:f64_away], litert-ref@2.3[fc:f64_away]",
        "         4          1  tflite-micro[double], litert-ref-conv[double], acl[double],",
        "                       tflite-micro@2026.09[double], acl@24.11[double], acl@53[depthwise:double]",
        "         5          1  litert-builtin-arm64[single], cmsis-nn-single[single],",
        "                       litert-builtin-arm64@2.3[single]",
        "         8          1  litert-builtin-x86[double_up], litert-builtin-arm64-1row[double_up],",
        "                       litert-builtin-x86@2.3[double_up]",
        "",
        "[op:rule]: the rule depends on the operator, and the best one is shown. Pass op to choose.",
        "",
        "No runtime matches. The device floors where it should round.",
        "To reproduce the output, starting from litert: scale by floor(acc * m / 2^(31 + s)).",
        "First difference from litert: at (0,), acc -10 gives -2, observed -3.",
    ]


@pytest.mark.parametrize(
    ("acc", "observed", "message"),
    [
        ([1, 2], np.int64([1, 2]), "observed has dtype int64; it must be uint8, int8 or int16"),
        ([1, 2], np.float32([1, 2]), "observed has dtype float32"),
        ([1, 2], np.int8([[1, 2]]), "observed has shape (1, 2); it must have the shape of acc, (2,)"),
        ([1.0, 2.0], np.int8([1, 2]), "acc has dtype float64"),
    ],
)
def test_refusal(acc, observed, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        identify(acc, observed, 1, 1, 1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"op": "linear"}, "op is 'linear'; it must be one of fc, conv, depthwise"),
        ({"acc_dtype": "int64"}, "observed has dtype int8, which no runtime produces from int64 accumulators"),
        ({"real_bias": 1}, "which no runtime produces from int32 accumulators and a real_bias"),
        ({"dtype": "uint8", "real_bias": np.inf}, "real_bias is inf"),
        ({"zero_point": 128}, "zero_point for int8 is 128"),
    ],
)
def test_bad_keywords(keywords, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        on_ties([0] * 8, **keywords)
