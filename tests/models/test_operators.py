"""Each operator that `load` offers gives the bytes that were recorded from its runtime."""

import pytest
from model_cases import NAMES, cases_of, digest, models_of, outputs_of, recorded_digests, recorded_models
from model_maker import LAYERS
from support import same

import qstage
from qstage._operators.registry import specification_step
from qstage._program.program import Program


def digests(like, backend=None, cases=None):
    return {
        case: digest(
            y
            for content, frames in recorded_models(case)
            for y in outputs_of(qstage.Model(content, like=like, backend=backend), frames)
        )
        for case in cases or cases_of(like)
    }


# These back ends differ from a plainer one only in their layers.
LAYER_BACKENDS = [name for name in qstage.backends() if name.endswith(("vnni", "dotprod", "i8mm"))]


@pytest.mark.parametrize("backend", [name for name in qstage.backends() if name not in LAYER_BACKENDS])
@pytest.mark.parametrize("like", [name for name in NAMES if "@" not in name])
def test_recorded_outputs(like, backend):
    assert digests(like, backend) == recorded_digests(like)


@pytest.mark.parametrize("backend", LAYER_BACKENDS or qstage.backends()[:1])
@pytest.mark.parametrize("like", ["litert-ref", "litert-a53"])
def test_recorded_layers(like, backend):
    kinds = *LAYERS, "TRANSPOSE_CONV", "BATCH_MATMUL", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"
    cases = [case for case in cases_of(like) if case.startswith(kinds)]
    recorded = recorded_digests(like)
    assert digests(like, backend, cases) == {case: recorded[case] for case in cases}


@pytest.mark.host
@pytest.mark.parametrize("like", [name for name in NAMES if "@" in name])
def test_recorded_outputs_of_older_versions(like):
    assert digests(like) == recorded_digests(like)


@pytest.mark.parametrize("case", ["MUL-int8-int8", "MUL-uint8-uint8"])
def test_the_record_tells_the_versions_of_litert_apart(case):
    assert recorded_digests("litert-ref")[case] != recorded_digests("litert-ref@2.3")[case]


@pytest.mark.parametrize(
    ("like", "case", "cause"),
    [
        ("tflite-micro", "RELU_N1_TO_1-int8-int8", "does not compute it for tflite-micro, only for litert, "),
        ("tflite-micro", "ADD-uint8-uint8", "its type is uint8; for tflite-micro it must be one of"),
        ("tflite-micro", "QUANTIZE-uint8-uint8", "its type is uint8; for tflite-micro it must be one of"),
        ("tflite-micro", "QUANTIZE-float32-uint8", "its type is float32 to uint8"),
        ("litert-ref", "MAX_POOL_2D-float32-float32", "its type is float32"),
        ("tflite-micro", "DEPTHWISE_CONV_2D-int16-int8-int32", "misreads its int32 bias"),
        ("litert-ref", "DEPTHWISE_CONV_2D-int16-int4-int64", "misreads its int4 weights"),
        ("tflite-micro@2026.09", "FULLY_CONNECTED-int16-int8-none", "some builds .* add up in int32"),
        ("tflite-micro@2026.09", "RESIZE_NEAREST_NEIGHBOR-int8-int8-centered", "half-pixel centers"),
    ],
)
def test_what_no_runtime_vouches_for_is_refused(like, case, cause):
    [(content, [inputs, *_])] = models_of(case, 1)
    model = qstage.Model(content, like=like)
    with pytest.raises(qstage.ValidationError, match=f"{case.partition('-')[0]} at 0: .*{cause}"):
        model(*inputs)


@pytest.mark.host
@pytest.mark.parametrize(
    ("like", "case"), [(like, case) for like in NAMES if "@" not in like for case in cases_of(like)]
)
def test_the_c_steps_give_the_bytes_of_the_numpy_specification(like, case):
    for content, frames in recorded_models(case):
        model = qstage.Model(content, like=like)._compiled
        [operator], state = model.operators, [each.first for each in model.states]
        quick = model.stream_program
        specified = Program([specification_step(operator.node)], quick.inputs, quick.outputs, "portable")
        for inputs in frames:
            results = quick([*inputs, *state])
            for actual, expected in zip(results, specified([*inputs, *state]), strict=True):
                same(actual, expected)
            state = results[len(model.outputs) :]
