"""Names with versions, and what else selects a runtime's arithmetic."""

import json
import pickle
import re

import numpy as np
import pytest
from support import DATA, same

import qstage
from qstage import RUNTIMES, ValidationError, from_scales, requantize

pytestmark = pytest.mark.filterwarnings("error")

FILES = sorted((DATA / "versions").glob("*.npz"))
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def layers(path):
    """Yields (arguments of from_scales, acc, out)."""
    with np.load(path) as file:
        for i, case in enumerate(json.loads(str(file["cases"]))):
            yield case | {"real_bias": file.get(f"real_bias_{i}")}, file[f"acc_{i}"], file[f"out_{i}"]


def test_all_layers_are_present():
    assert sum(1 for path in FILES for _ in layers(path)) == 338


@each_file
def test_recorded_layers(path):
    for arguments, acc, out in layers(path):
        stage = from_scales(**arguments)
        assert pickle.loads(pickle.dumps(stage)) == stage
        same(qstage.reference.requantize(acc, stage), out)
        for backend in qstage.backends():
            same(requantize(acc, stage, backend=backend), out)


# ---- Where versions part ----


@pytest.mark.parametrize(
    ("like", "op", "expected"),
    [
        ("acl@53", "fc", [-3, 0, 1, 3]),
        ("acl@53", "conv", [-3, 0, 1, 3]),
        ("acl@53", "depthwise", [-2, 1, 2, 4]),
        ("acl@24.11", None, [-2, 1, 2, 4]),
        ("acl", None, [-2, 1, 2, 4]),
    ],
)
def test_acl_53_truncates(like, op, expected):
    same(requantize([-3, 1, 2, 5], from_scales(1, 0.75, 1, like=like, op=op)), expected)


@pytest.mark.parametrize(("like", "expected"), [("acl", 0), ("acl@24.11", 90), ("acl@53", 90)])
def test_later_acl_keeps_small_scales(like, expected):
    same(requantize([10**7], from_scales(1, 9e-6, 1, like=like, op="fc")), [expected])


@pytest.mark.parametrize(
    ("like", "op", "channels", "expected"),
    [
        ("tflite-micro@2026.09", "fc", 1, -118),
        ("tflite-micro@2026.09", "fc", 2, -119),
        ("tflite-micro@2026.09", "conv", 1, -119),
        ("tflite-micro", "fc", 1, -119),
    ],
)
def test_older_micro_multiplies_scales_in_float32(like, op, channels, expected):
    stage = from_scales(0.086, [0.0011] * channels, 0.58, like=like, op=op)
    same(requantize([-726532] * 2, stage), [expected] * 2)


@pytest.mark.parametrize(("acc_dtype", "expected"), [("int32", [34, 507, 574]), ("int64", [33, 508, 575])])
def test_micro_shortens_the_multiplier_of_64_bit_accumulators(acc_dtype, expected):
    stage = from_scales(0.0011, 0.0037, 0.0013, like="tflite-micro", dtype="int16", acc_dtype=acc_dtype)
    same(requantize([10700, 162100, 183500], stage), expected)


@pytest.mark.parametrize(("real_bias", "expected"), [(None, 0), (0.25, 1), ([0.25], 1)])
def test_fbgemm_adds_its_bias_as_a_float(real_bias, expected):
    same(requantize([1], from_scales(1, 1, 2, like="torch-fbgemm", dtype="uint8", real_bias=real_bias)), [expected])


def test_qnnpack_rounds_its_bias_first():
    stage = from_scales(1, 1, 2, like="torch-qnnpack", dtype="uint8", real_bias=[0.25, 0.75, 2.5])
    same(requantize([1, 1, 3], stage), [0, 1, 2])


# ---- op ----


@pytest.mark.parametrize("output", [{}, {"dtype": "uint8"}, {"dtype": "int16", "acc_dtype": "int64"}])
@pytest.mark.parametrize(("op", "like"), [("fc", "fc"), ("Conv", "conv"), ("depthwise", "conv")])
def test_litert_ref_chooses_by_op(op, like, output):
    expected = from_scales(0.1, 0.2, 0.3, like=f"litert-ref-{like}", **output)
    assert from_scales(0.1, 0.2, 0.3, like="litert-ref", op=op, **output) == expected


@pytest.mark.parametrize("like", ["acl@53", "litert-ref", "litert-ref@2.3", "tflite-micro@2026.09"])
def test_op_is_required_where_it_matters(like):
    with pytest.raises(ValidationError, match=f"op is required, because the arithmetic of {like} depends on the op"):
        from_scales(1, 1, 1, like=like)


@pytest.mark.parametrize(
    ("weight_scale", "arguments"),
    [
        (0.2, {"like": "acl@24.11"}),
        (0.2, {"like": "acl@53", "rounding": "single"}),
        ([0.2, 0.4], {"like": "tflite-micro@2026.09"}),
        (0.2, {"like": "litert-builtin-x86@2.3", "dtype": "uint8"}),
    ],
)
def test_op_is_optional_elsewhere(weight_scale, arguments):
    stages = {from_scales(0.1, weight_scale, 0.3, op=op, **arguments) for op in (None, "fc", "conv", "depthwise")}
    assert len(stages) == 1


# ---- rounding ----


@pytest.mark.parametrize("like", ["tflite-micro", "tflite-micro@2026.09", "acl"])
def test_rounding_keeps_the_rest(like):
    arguments = {"like": like, "op": "fc", "zero_point": 1, "activation": "relu6"}
    usual, single, real = (from_scales(0.086, 0.0011, 2.4, rounding=r, **arguments) for r in (None, "Single", "f64"))
    assert repr(single) == repr(usual).replace("'double'", "'single'") != repr(usual)
    assert (real.rounding, real.clamp) == ("f64", usual.clamp)
    assert qstage.quantize_multiplier(real.scale) == (usual.multiplier, usual.right_shift)


# ---- Warnings and refusals ----


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"like": "torch-fbgemm"}, "dtype is int8, but torch-fbgemm produces only uint8 from int32 accumulators"),
        ({"like": "tflite-micro", "dtype": "uint8"}, "produces only int8 and int16"),
        ({"like": "tflite-micro", "acc_dtype": np.int64}, "tflite-micro produces only int16 from int64 accumulators"),
    ],
)
def test_a_dtype_that_the_runtime_lacks_warns_the_caller(arguments, message):
    with pytest.warns(UserWarning, match=message) as caught:
        stage = from_scales(1, 0.5, 1, **arguments)
    assert [warning.filename for warning in caught] == [__file__]
    same(requantize([8], stage), [4])


FBGEMM, QNNPACK = ({"like": like, "dtype": "uint8"} for like in ("torch-fbgemm", "torch-qnnpack"))
WIDE = {"like": "tflite-micro", "dtype": "int16", "acc_dtype": "int64"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"like": "acl@52"}, "like is 'acl@52'; it must be one of"),
        ({"like": "acl", "op": "matmul"}, "op is 'matmul'; it must be one of fc, conv, depthwise"),
        ({"like": "acl", "rounding": "floor"}, "rounding is 'floor'; it must be one of double"),
        ({"like": "acl", "acc_dtype": "int16"}, "acc_dtype is 'int16'"),
        (
            {"like": "acl", "acc_dtype": "int64"},
            "int64, which acl does not support; use int32, or one of these runtimes: tflite-micro",
        ),
        (WIDE | {"rounding": "single"}, "int64"),
        (WIDE | {"weight_scale": [1, 128]}, "is 128.0 at channel 1; it must be under 128 for scale16"),
        (
            {"like": "litert", "real_bias": 1},
            "real_bias is given, but only torch-fbgemm and torch-qnnpack support it; for litert, pass an integer",
        ),
        (FBGEMM | {"real_bias": 1, "rounding": "f64"}, "rounding is 'f64'; it must be f32 when real_bias is given"),
        (FBGEMM | {"real_bias": [1, 2, 3]}, "weight_scale has 2 values and real_bias has 3"),
        (FBGEMM | {"real_bias": [[1, 2], [3, 4]]}, "real_bias has shape (2, 2)"),
        (FBGEMM | {"real_bias": "1"}, "real_bias is '1'"),
        (FBGEMM | {"real_bias": [0, np.nan]}, "real_bias is nan at channel 1"),
        (FBGEMM | {"real_bias": 1, "weight_scale": [1, 0]}, "weight_scale) is inf at channel 1"),
        (FBGEMM | {"real_bias": 0, "weight_scale": 0}, "weight_scale) is nan"),
        (QNNPACK | {"real_bias": [0, 2.0**29]}, "at channel 1; it must be within int32"),
    ],
)
def test_refusal(arguments, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        from_scales(**{"input_scale": 1, "weight_scale": [0.5, 0.25], "output_scale": 1} | arguments)


@pytest.mark.parametrize("like", RUNTIMES)
def test_a_description_says_what_was_run(like):
    assert re.search(r"\(run: .*(x86-64|emulated).*\)$", RUNTIMES[like])
    assert re.search(r"\d\.\d|0\.dev\d|commit [0-9a-f]{8}", RUNTIMES[like])
