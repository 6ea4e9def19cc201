"""TensorFlow Lite Micro."""

import os
from functools import partial
from itertools import islice

import check_tflite
import numpy as np
import pytest
from one_layer import run_layer
from support import same
from test_models import MODELS, model_path
from ties import check, draw, dtypes

import qstage

pytestmark = [
    pytest.mark.peers,
    pytest.mark.skipif(os.uname().machine != "x86_64", reason="tflite-micro is built for x86-64 only"),
]
run = partial(run_layer, check_tflite.run_micro)

LAYERS = [(op, dtype) for op in ("fc", "conv", "depthwise") for dtype in dtypes("tflite-micro")]
LAYERS.remove(("depthwise", "int16"))  # it takes no int32 bias


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(("op", "dtype"), LAYERS)
def test_name(op, dtype, per_channel, rng):
    check("tflite-micro", partial(run, op), draw(rng, dtype, per_channel))


@pytest.mark.parametrize("op", ["fc", "conv", "depthwise"])
def test_an_int64_bias_shortens_the_multiplier(op, rng):
    """The recipe in docs/rounding.md."""
    for case in islice(draw(rng, "int16", per_channel=True, activations=()), 50):
        named = qstage.from_scales(case.sx, case.sw, case.sy, like="tflite-micro")
        short = np.minimum((np.array(named.multiplier) + 2**15) >> 16, 2**15 - 1) << 16
        stage = qstage.FixedPointScale(
            multiplier=short, right_shift=named.right_shift, rounding="single", dtype="int16"
        )
        same(qstage.requantize(case.acc, stage), run(op, case, bias_dtype="int64"))


@pytest.mark.parametrize("name", MODELS)
def test_models(name, capsys):
    assert check_tflite.main([str(model_path(name)), "--like", "tflite-micro"]) == 0
    assert f"in {MODELS[name]} layers differ from tflite-micro" in capsys.readouterr().out
