"""TensorFlow Lite Micro, under the name of the version that is installed."""

import os
from functools import partial
from importlib.metadata import version

import pytest
from models.test_models import MODELS
from one_layer import run_layer, run_without_bias
from runners import run_micro
from support import real_model
from ties import LARGE, MEDIUM, check, draw, dtypes
from whole_layers import check_16x8_layers

from qstage._cli import main

X86 = os.uname().machine == "x86_64"
OLD = X86 and version("tflite-micro") < "0.dev202610"
FEBRUARY = X86 and version("tflite-micro") < "0.dev202603"

pytestmark = [
    pytest.mark.peers,
    pytest.mark.skipif(not X86, reason="tflite-micro is built for x86-64 only"),
]
run = partial(run_layer, run_micro)

LAYERS = [(op, dtype) for op in ("fc", "conv", "depthwise") for dtype in dtypes("tflite-micro")]
LAYERS.remove(("depthwise", "int16"))  # it takes no int32 bias


@pytest.fixture(params=["tflite-micro@2026.09" if OLD else "tflite-micro"])
def like(request):
    return request.param


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(("op", "dtype"), LAYERS)
def test_name(like, op, dtype, per_channel, rng):
    check(like, partial(run, op), draw(rng, dtype, per_channel), op)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("op", ["fc", "conv", "depthwise"])
def test_name_with_an_int64_bias(like, op, per_channel, rng):
    check(like, partial(run, op), draw(rng, "int16", per_channel, acc_dtype="int64"), op)


@pytest.mark.parametrize("per_channel", [False, True])
def test_name_with_int16_and_no_bias(like, per_channel, rng):
    beyond_int32 = -17, -16.5  # a smaller k would need a deeper product
    cases = draw(rng, "int16", per_channel, [beyond_int32, MEDIUM, LARGE], acc_dtype="int64")
    if FEBRUARY:  # it still adds up such a layer in int32
        cases = draw(rng, "int16", per_channel, [MEDIUM, LARGE])
    check(like, partial(run_without_bias, run_micro), cases, "fc")


@pytest.mark.parametrize("op", ["fc", "conv", "depthwise"])
def test_whole_16x8_layers(like, op, rng):
    check_16x8_layers(like, run_micro, op, rng)


@pytest.mark.parametrize("name", MODELS)
def test_models(name, capsys):
    assert main(["check", str(real_model(name)), "--like", "tflite-micro", "--runs", "4"]) == 0
    assert "Not checked" not in capsys.readouterr().out


def test_check_tells_its_bytes_from_literts_rule_on_a_model_with_few_ties(capsys):
    path = real_model("more/hello_world")
    assert main(["check", str(path), "--like", "tflite-micro", "--rounding", "f64_away"]) == 1
    assert "Runtimes that match in every layer: tflite-micro," in capsys.readouterr().out


def test_check_lists_what_it_leaves_out(capsys):
    assert main(["check", str(real_model("more/lenet_float_tail")), "--like", "tflite-micro", "--runs", "4"]) == 0
    assert "Not checked: LOG_SOFTMAX at 6" in capsys.readouterr().out
