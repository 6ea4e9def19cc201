"""Each operator between an ONNX model's layers gives the bytes that were recorded from ONNX Runtime."""

import json

import pytest
from model_cases import digest
from onnx_cases import CASES, NAMES, RECORD, Case, on_bytes, pairs, recorded_models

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


@pytest.mark.parametrize(
    "case", ["QLinearAdd-int8", "QLinearMul-uint8", "Resize-linear-float32", "HardSigmoid-float32"]
)
def test_the_record_tells_the_cpus_apart(case):
    x86, arm64 = map(recorded_digests, NAMES)
    assert x86[case] != arm64[case]


@pytest.mark.parametrize("case", ["PRelu-table-int8", "gated-table-uint8"])
def test_float_operators_on_one_tensor_of_bytes_become_a_table(case):
    content, _ = list(recorded_models(case))[-1]
    compiled = qstage.Model(content, like="onnxruntime")._compiled
    steps = [step for operator, each in compiled.steps_of_a_call.items() if operator.kind != "MaxPool" for step in each]
    assert [step.name for step in steps] in (["table"], ["channel_table"])


def image(case):
    return case.fed(case.bytes(1, 2, 6, 6))


def resized(case, ratios=(1, 1, 2, 2), **attributes):
    case.node("Resize", image(case), "", case.constant(ratios, "float32"), **attributes)


REFUSALS = {
    "dilations are": lambda case: case.node("MaxPool", image(case), kernel_shape=[2, 2], dilations=[2, 1]),
    "it is 3-d": lambda case: case.node("MaxPool", case.fed(case.bytes(1, 2, 3, 3, 3)), kernel_shape=[2, 2, 2]),
    "explicit pads": lambda case: case.node(
        "MaxPool", image(case), kernel_shape=[1, 1], strides=[3, 3], auto_pad="SAME_UPPER"
    ),
    "sums it in float": lambda case: case.node("Softmax", case.real(image(case))),
    "must be float32": lambda case: case.node("Add", image(case), image(case)),
    "negative ones": lambda case: case.node("Pad", image(case), case.constant([0, 0, -1, 0] * 2, "int64")),
    "to reflect": lambda case: case.node("Pad", image(case), case.constant([1] * 8, "int64"), mode="reflect"),
    "'cubic'": lambda case: resized(case, mode="cubic"),
    "antialiased": lambda case: resized(case, mode="linear", antialias=1),
    "last two of four": lambda case: resized(case, (1, 2, 2, 1), mode="linear"),
    "combined scale": lambda case: on_bytes(case, "QLinearGlobalAveragePool", case.bytes(1, 2, 3, 3), 1e-9),
    "steps; they must be under": lambda case: pairs(case, "QLinearAdd", output_size=1e-12),
}


@pytest.mark.parametrize("like", NAMES)
@pytest.mark.parametrize("reason", REFUSALS)
def test_what_was_not_run_is_refused(reason, like, rng):
    case = Case(rng, "uint8", 0)
    REFUSALS[reason](case)
    content, inputs = case.model()
    model = qstage.Model(content, like=like)
    with pytest.raises(qstage.ValidationError, match=reason):
        model(*inputs.values())
