"""Each operator between an ONNX model's layers gives the bytes that were recorded from ONNX Runtime."""

import json

import pytest
from model_cases import digest
from onnx_cases import CASES, NAMES, RECORD, recorded_models

import qstage


def recorded_digests(like):
    return json.loads((RECORD / f"{like}.json").read_text("utf-8"))


@pytest.mark.parametrize("like", NAMES)
def test_recorded_outputs(like):
    digests = {
        case: digest(qstage.Model(content, like=like)(*inputs.values()) for content, inputs in recorded_models(case))
        for case in CASES
    }
    assert digests == recorded_digests(like)


@pytest.mark.parametrize("case", ["QLinearAdd-int8", "QLinearMul-uint8", "Resize-linear-float32", "HardSigmoid-float32"])
def test_the_record_tells_the_cpus_apart(case):
    x86, arm64 = map(recorded_digests, NAMES)
    assert x86[case] != arm64[case]


@pytest.mark.parametrize("case", ["PRelu-table-int8", "gated-table-uint8"])
def test_float_operators_on_one_tensor_of_bytes_become_a_table(case):
    content, _ = list(recorded_models(case))[-1]
    compiled = qstage.Model(content)._compiled
    steps = [step for operator, each in compiled.steps_of_a_call.items() if operator.kind != "MaxPool" for step in each]
    assert [step.name for step in steps] in (["table"], ["channel_table"])
