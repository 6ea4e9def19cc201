"""Each operator that `load` offers, and each tensor of real models, against the installed runtimes.

As a script, with tests/ on PYTHONPATH, it adds the outputs of new cases to tests/data/operators.
An argument is a pattern that the names of those cases must contain.
"""

import json
import re
import sys

import model_maker
import numpy as np
import pytest
from model_cases import RECORD, as_list, cases_of, digest, models_of, recorded_digests, recorded_models
from support import real_model, same
from whole_models import DELEGATED, FEBRUARY, STREAMS

import qstage
from qstage._models.operator import library_of

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")]

CASES = [(like, case) for like in STREAMS for case in cases_of(like)]
# Of the other .tflite files in more/, person_detect_vela is NPU code, and lenet_float_tail has its own test.
BOTH = ["ad01_int8", "kws_ref_model", "pretrainedResnet_quant", "vww_96_int8"]
BOTH += [f"more/{name}" for name in ("hello_world", "mcunet_vww", "micro_speech", "mobilenet_v2_int8", "seanet_conv0")]
BOTH += [f"more/{name}" for name in ("streaming_vad", "wake_word", "lstm_mnist", "rnnoise", "speaker_16x8")]
BOTH += [f"more/{name}" for name in ("presence", "yolo_person", "mobilenet_shape", "shufflenet_detector")]
REAL = {
    "tflite-micro": [*BOTH, "more/person_detect", "more/keyword_svdf"],
    "litert-ref": [*BOTH, "more/mobilenet_v1_uint8", "more/deeplab_uint8"],
}
REAL["litert"] = REAL["litert-ref"]
REAL["litert-arm64"] = [*BOTH, "more/mobilenet_v1_uint8"]  # DeepLab is slow under qemu, so only one CPU runs it
REAL["litert-a53"] = ["kws_ref_model", "more/mobilenet_v1_uint8", "more/deeplab_uint8"]  # only uint8 layers differ


def live_outputs(like, content, frames):
    indices = [tensor.index for tensor in qstage.Model(content, like=like).outputs]
    return [output for outputs in STREAMS[like](content, frames, indices) for output in outputs]


def live_digest(like, case):
    return digest(output for each in recorded_models(case) for output in live_outputs(like, *each))


def check_each_tensor(like, content, model, frames):
    tensors = [tensor for operator in model.operators for tensor in operator.outputs]
    traced, called = model.session(), model.session()
    if like in DELEGATED:
        check_each_library(like, content, model)
    for frame, live in zip(frames, STREAMS[like](content, frames, [each.index for each in tensors]), strict=True):
        theirs = dict(zip(tensors, live, strict=True))
        for operator, outputs in zip(model.operators, traced.trace(*frame), strict=True):
            for tensor, ours in zip(operator.outputs, as_list(outputs), strict=True):
                wrong = np.flatnonzero(ours.ravel() != theirs[tensor].ravel())
                assert not wrong.size, (
                    operator,
                    operator.node.op,
                    wrong[:8],
                    ours.flat[wrong[:8]],
                    theirs[tensor].flat[wrong[:8]],
                )
        for tensor, ours in zip(model.outputs, as_list(called(*frame)), strict=True):
            same(ours.ravel(), theirs[tensor].ravel())


def check_each_library(like, content, model):
    """Check that `show` names XNNPACK for just the operators that the default interpreter hands to it."""
    delegated = set(DELEGATED[like](content))
    for operator in (each for each in model.operators if each.outputs):
        is_delegated = operator.output.index in delegated
        assert library_of(operator) == ("XNNPACK" if is_delegated else "built-in"), (operator, operator.node)


@pytest.mark.parametrize(("like", "case"), CASES)
def test_operator(like, case):
    if FEBRUARY and like.startswith("tflite-micro") and case.startswith("DEPTHWISE") and case.endswith("none"):
        pytest.skip("February's build crashes on a depthwise layer with no bias")
    for content, frames in models_of(case, 40):
        model = qstage.Model(content, like=like)
        check_each_tensor(like, content, model, frames)
    assert live_digest(like, case) == recorded_digests(like)[case]


@pytest.mark.parametrize("like", STREAMS)
def test_small_networks(like, rng):
    for content in map(model_maker.small_network, range(10)):
        model = qstage.Model(content, like=like)
        check_each_tensor(like, content, model, [[model_maker.random_values(rng, model.inputs[0])]])


@pytest.mark.parametrize(("like", "name"), [(like, name) for like in STREAMS for name in REAL[like.partition("@")[0]]])
def test_real_model(like, name, rng):
    path = real_model(name)
    model = qstage.load(path, like=like)
    frames = [[noise(rng, tensor, amplitude) for tensor in model.inputs] for amplitude in (1, 1 / 4, 1 / 32)]
    check_each_tensor(like, path.read_bytes(), model, frames * (10 if model._compiled.states else 1))


@pytest.mark.parametrize("like", [like for like in STREAMS if "@" not in like])
def test_a_real_model_with_a_float_tail(like, rng):
    path = real_model("more/lenet_float_tail")
    model = qstage.load(path, like=like, until=6)
    check_each_tensor(like, path.read_bytes(), model, [[noise(rng, model.inputs[0], 1)] for _ in range(3)])


def noise(rng, tensor, amplitude):
    return (model_maker.random_values(rng, tensor) * amplitude + tensor.zero_point * (1 - amplitude)).astype(
        tensor.dtype
    )


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("like", [like for like in STREAMS if "@" not in like])
def test_variables(like, dtype, rng):
    ops, initializer = model_maker.streaming_ops(dtype=dtype)
    contents = [model_maker.build(ops, initializer=initializer)]
    if like == "tflite-micro":  # it alone gives a first value to a variable that has none
        contents.append(model_maker.build(ops[1:]))
    for content in contents:
        model = qstage.Model(content, like=like)
        check_each_tensor(like, content, model, [[noise(rng, model.inputs[0], 1)] for _ in range(5)])


def record_new_cases(like, pattern):
    recorded = recorded_digests(like)
    for case in (case for case in cases_of(like) if case not in recorded and re.search(pattern, case)):
        path = RECORD / like / f"{case.partition('-')[0]}.json"
        path.parent.mkdir(exist_ok=True)
        digests = json.loads(path.read_text("utf-8")) if path.exists() else {}
        path.write_text(json.dumps(digests | {case: live_digest(like, case)}, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    for like in STREAMS:
        record_new_cases(like, "".join(sys.argv[1:]))
