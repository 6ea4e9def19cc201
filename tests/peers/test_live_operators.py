"""Each operator that `load` offers, and each tensor of real models, against the installed runtimes.

As a script, with tests/ on PYTHONPATH, it adds the outputs of new cases to tests/data/operators.
"""

import json

import model_maker
import numpy as np
import pytest
from model_cases import RECORD, cases_of, digest, models_of, recorded_digests, recorded_models
from support import real_model, same
from whole_models import FEBRUARY, RUNNERS

import qstage

pytestmark = pytest.mark.peers

CASES = [(like, case) for like in RUNNERS for case in cases_of(like)]
# The others in more/ have operators that qstage lacks: keyword_svdf, person_detect_vela and streaming_vad.
BOTH = ["ad01_int8", "kws_ref_model", "pretrainedResnet_quant", "vww_96_int8"]
BOTH += [f"more/{name}" for name in ("hello_world", "mcunet_vww", "micro_speech", "mobilenet_v2_int8", "seanet_conv0")]
REAL = {"tflite-micro": [*BOTH, "more/person_detect"], "litert-ref": [*BOTH, "more/mobilenet_v1_uint8"]}


def live_output(like, content, inputs):
    return RUNNERS[like](content, inputs, [qstage.Model(content, like=like).outputs[0].index])[0]


def live_digest(like, case):
    return digest(live_output(like, *each) for each in recorded_models(case))


def check_each_tensor(like, content, model, inputs):
    live = RUNNERS[like](content, inputs, [operator.output.index for operator in model.operators])
    for operator, ours, theirs in zip(model.operators, model.trace(*inputs), live, strict=True):
        assert np.array_equal(ours.ravel(), theirs.ravel()), operator
    same(model(*inputs).ravel(), live[-1].ravel())


@pytest.mark.parametrize(("like", "case"), CASES)
def test_operator(like, case):
    if FEBRUARY and like.startswith("tflite-micro") and case.startswith("DEPTHWISE") and case.endswith("none"):
        pytest.skip("February's build crashes on a depthwise layer with no bias")
    for content, inputs in models_of(case, 40):
        check_each_tensor(like, content, qstage.Model(content, like=like), inputs)
    assert live_digest(like, case) == recorded_digests(like)[case]


@pytest.mark.parametrize("like", RUNNERS)
def test_small_networks(like, rng):
    for content in map(model_maker.small_network, range(10)):
        model = qstage.Model(content, like=like)
        check_each_tensor(like, content, model, [model_maker.random_values(rng, model.inputs[0])])


@pytest.mark.parametrize(("like", "name"), [(like, name) for like in RUNNERS for name in REAL[like.partition("@")[0]]])
def test_real_model(like, name, rng):
    path = real_model(name)
    model = qstage.load(path, like=like)
    (tensor,) = model.inputs
    for amplitude in 1, 1 / 4, 1 / 32:
        noise = model_maker.random_values(rng, tensor)
        x = noise * amplitude + tensor.zero_point * (1 - amplitude)
        check_each_tensor(like, path.read_bytes(), model, [x.astype(tensor.dtype)])


if __name__ == "__main__":
    for like in RUNNERS:
        new = [case for case in cases_of(like) if case not in recorded_digests(like)]
        digests = recorded_digests(like) | {case: live_digest(like, case) for case in new}
        (RECORD / f"{like}.json").write_text(json.dumps(digests, indent=1) + "\n", "utf-8")
