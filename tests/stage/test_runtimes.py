"""From real scales to a stage."""

import ctypes
import os
import re
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from support import DATA, recorded, same

import qstage
from qstage import RUNTIMES, ValidationError, quantize_multiplier, requantize

# These tests give every name the same dtype and operator. test_versions.py has the rest.
pytestmark = pytest.mark.filterwarnings("ignore:dtype is int8:UserWarning")
from_scales = partial(qstage.from_scales, op="depthwise")
each_name = pytest.mark.parametrize("like", RUNTIMES)

RECORDINGS = {
    "litert_xnnpack": "litert",
    "litert_xnnpack_u8_arm64": "litert-uint8-arm64",
    "litert_xnnpack_u8_a53": "litert-uint8-a53",
    "litert_builtin_x86": "litert-builtin-x86",
    "litert_builtin_arm64": "litert-builtin-arm64",
    "litert_builtin_arm64_1row": "litert-builtin-arm64-1row",
    "litert_ref_conv": "litert-ref-conv",
    "litert_ref_fc": "litert-ref-fc",
    "onnxruntime_conv": "onnxruntime",
    "onnxruntime_matmul": "onnxruntime",
    "onnx_reference_matmul": "onnx-ref-matmul",
    "onnx_reference_conv": "onnx-ref-conv",
    "torch_fbgemm": "torch-fbgemm",
    "torch_qnnpack": "torch-qnnpack",
}


@pytest.mark.parametrize(("file", "like"), RECORDINGS.items())
def test_the_scales_alone_reproduce_a_recording(file, like):
    for case, acc, bias, out in recorded(DATA / f"{file}.npz"):
        stage = from_scales(
            *(case[f"{role}_scale"] for role in ("input", "weight", "output")),
            like=like,
            zero_point=case["zero_point"],
            dtype=case["dtype"],
            activation=case["clamp"] and "relu",
        )
        same(requantize(acc, stage, bias), out)


def test_only_onednn_has_scales_and_no_name():
    with_scales = {path.stem for path in DATA.glob("*.npz") if "input_scale" in next(recorded(path))[0]}
    assert with_scales - set(RECORDINGS) == {"torch_onednn"}


# ---- quantize_multiplier ----


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        (0.5416631102561951 * 0.003441296052187681 / 0.1264280378818512, (2026365287, 6)),
        (1, (2**30, -1)),
        (1 - 2**-33, (2**30, -1)),
        (1 - 2**-31, (2**31 - 1, 0)),
        (0.5 + 2**-32, (2**30 + 1, 0)),  # a tie
        (2**-32, (2**30, 31)),
        (2**-33, (0, 0)),
        (5e-324, (0, 0)),
        (0, (0, 0)),
        (2**30 - 0.5, (2**31 - 1, -30)),
    ],
)
def test_multiplier(scale, expected):
    result = quantize_multiplier(scale)
    assert result == expected
    assert list(map(type, result)) == [int, int]


def test_multipliers_are_the_nearest(rng):
    scales = 2.0 ** rng.uniform(-32, 29, (20, 10))
    multipliers, shifts = quantize_multiplier(scales)
    assert (multipliers.shape, multipliers.dtype, shifts.dtype) == (scales.shape, np.int32, np.int32)
    for k, m, s in zip(scales.flat, multipliers.flat, shifts.flat, strict=True):
        assert m >= 2**30
        assert abs(Fraction(k) * 2 ** (31 + int(s)) - int(m)) <= Fraction(1, 2)


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf, 2.0**30, 2**30 - 0.25])
def test_a_scale_without_a_multiplier(bad):
    with pytest.raises(ValidationError, match=f"scale is {bad} at channel 1"):
        quantize_multiplier([0.5, bad])


# ---- Scales ----


@pytest.mark.parametrize(("like", "expected"), [("tflite-micro", -119), ("litert", -120)])
def test_how_scales_combine(like, expected):
    stage = from_scales(0.05296124517917633, 0.024093778803944588, 0.11484327912330627, like=like, zero_point=-126)
    same(requantize([585], stage), [expected])


@each_name
def test_scales_count_as_float32(like):
    scales = 0.1, [0.003, 0.007], 0.3
    assert from_scales(*scales, like=like) == from_scales(*map(np.float32, scales), like=like)


@each_name
def test_any_scale_may_be_per_channel(like):
    expected = from_scales(1, [0.5, 0.25], 1, like=like)
    assert from_scales([0.5, 0.25], [1], 1, like=like) == from_scales(1, 1, [2, 4], like=like) == expected


@each_name
def test_a_scale_of_one_or_more(like):
    stage = from_scales(0.052, 2.39, 0.112, like=like)
    same(requantize([-100, -1, 0, 1, 9, 100, 115], stage), [-111, -1, 0, 1, 10, 111, 127])
    same(
        requantize([[-3, -3, -3], [1, 1, 1]], from_scales(1, [1, 2, 40], 1, like=like)),
        [[-3, -6, -120], [1, 2, 40]],
    )


@each_name
def test_dead_channels(like):
    stage = from_scales(1, [1.3336180730841248e-11, 1e-45, 0, 0.5], 1, like=like, zero_point=-128)
    same(requantize([2**30, 2**30, 2**30, 8], stage), [-128, -128, -128, -124])


def test_acl_drops_scales_under_1e_5():
    edge = np.float32(1e-5)
    stage = from_scales(1, [np.nextafter(edge, np.float32(0)), edge], 1, like="acl")
    same(requantize([10**7, 10**7], stage), [0, 100])


# ---- Activations ----


@each_name
@pytest.mark.parametrize(
    ("activation", "clamp"),
    [
        (None, None),
        ("relu", (-20, 127)),
        ("ReLU6", (-20, 40)),
        ("relu_n1_to_1", (-30, -10)),
        ((-0.52, 2), (-25, 0)),
        ((None, 0), (-128, -20)),
        (np.array([-1e300, np.inf]), (-128, 127)),
        ((50, 60), (127, 127)),
    ],
)
def test_activation(like, activation, clamp):
    assert from_scales(1, 0.01, 0.1, like=like, zero_point=-20, activation=activation).clamp == clamp


@pytest.mark.parametrize(
    ("like", "highs"),
    [
        ("tflite-micro", [3, 4, 14]),
        ("acl", [3, 4, 14]),
        ("litert", [2, 4, 14]),
        ("onnxruntime", [3, 3, 13]),
        ("torch-qnnpack", [2, 4, 14]),
    ],
)
def test_a_bound_on_a_tie(like, highs):
    """6 / sy is 1.5, 2.5 and 12.5."""
    stages = [from_scales(1, 1, sy, like=like, zero_point=1, activation="relu6") for sy in (4, 2.4, 0.48)]
    assert [stage.clamp[1] for stage in stages] == highs


@each_name
def test_relu_at_a_subnormal_output_scale(like):
    assert from_scales(1e-20, 1e-20, 1e-38, like=like, zero_point=3, activation="relu").clamp == (3, 127)


# ---- Names and refusals ----


@each_name
def test_names_match_in_any_case(like):
    assert from_scales(0.1, 0.2, 0.3, like=like.upper()) == from_scales(0.1, 0.2, 0.3, like=like)


@pytest.mark.parametrize("like", ["tflite", "", None, 3])
def test_an_unknown_name_lists_the_known_ones(like):
    with pytest.raises(ValidationError, match=f"like is {like!r}; it must be one of {', '.join(RUNTIMES)}"):
        from_scales(1, 1, 1, like=like)


def test_runtimes_is_read_only():
    with pytest.raises(TypeError):
        RUNTIMES["mine"] = "My runtime"


VALID = {"input_scale": 0.1, "weight_scale": [0.1, 0.2, 0.3], "output_scale": 0.5, "like": "acl"}


@pytest.mark.parametrize("name", ["input_scale", "weight_scale", "output_scale"])
@pytest.mark.parametrize("bad", [-0.5, np.inf, np.nan, 1e39])
def test_a_bad_scale_is_refused_with_its_channel(name, bad):
    with pytest.raises(ValidationError, match=f"^{name} .* at channel 2; it must be finite"):
        from_scales(**VALID | {name: [0.1, 0.1, bad]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"output_scale": [1, 0, 1]}, "output_scale is 0.0 at channel 1; it must be finite and > 0"),
        ({"output_scale": 1e-50}, "output_scale as float32 is 0.0;"),
        ({"input_scale": 1e30, "weight_scale": [0, 1e30]}, "/ output_scale is inf at channel 1"),
        ({"weight_scale": [1, 1e12]}, "at channel 1; it must be under 2^30"),
        ({"input_scale": [1, 1]}, "input_scale has 2 values and weight_scale has 3"),
        ({"weight_scale": np.ones((2, 2))}, "weight_scale has shape (2, 2)"),
        ({"input_scale": "0.1"}, "input_scale is '0.1'"),
        ({"input_scale": None}, "input_scale is None"),
        ({"zero_point": 128}, "zero_point for int8 is 128; it must be in -128..127"),
        ({"zero_point": 1.0}, "zero_point for int8 is 1.0"),
        ({"dtype": "int32"}, "dtype is 'int32'"),
        ({"activation": "tanh"}, "activation is 'tanh'; it must be one of relu, relu6, relu_n1_to_1"),
        ({"activation": (6, 0)}, "activation is (6, 0)"),
        ({"activation": (0, np.nan)}, "activation is (0, nan)"),
        ({"activation": 6}, "activation is 6"),
        ({"activation": "relu6", "output_scale": [1, 2, 3]}, "output_scale has per-channel values that give different"),
    ],
)
def test_refusal(change, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        from_scales(**VALID | change)


# ---- The caller's rounding mode ----


@pytest.mark.parametrize("direction", [1, 2, 3])
def test_the_rounding_mode_plays_no_part(direction, rng):
    libm = ctypes.CDLL("libm.so.6")
    mode = direction << (10 if os.uname().machine == "x86_64" else 22)
    weights, outputs = rng.uniform(1e-4, 1e-2, 50), [0.3, 2.4, 0.48]

    def build():
        keywords = {"zero_point": 1, "activation": "relu6"}
        stages = [from_scales(0.1, weights, sy, like=like, **keywords) for like in RUNTIMES for sy in outputs]
        return stages, quantize_multiplier(weights)[0].tolist()

    expected = build()
    assert libm.fesetround(mode) == 0
    try:
        actual, mode_after = build(), libm.fegetround()
    finally:
        libm.fesetround(0)
    assert (actual, mode_after) == (expected, mode)
