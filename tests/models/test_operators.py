"""Each operator that `load` offers gives the bytes that were recorded from its runtime."""

import pytest
from model_cases import NAMES, cases_of, digest, models_of, recorded_digests, recorded_models

import qstage


def digests(like, backend=None):
    return {
        case: digest(qstage.Model(content, like=like, backend=backend)(*x) for content, x in recorded_models(case))
        for case in cases_of(like)
    }


@pytest.mark.parametrize("like", [name for name in NAMES if "@" not in name])
def test_recorded_outputs(like, backend):
    assert digests(like, backend) == recorded_digests(like)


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
        ("litert", "ADD-int8-int8", "offered for tflite-micro and litert-ref, not for litert"),
        ("tflite-micro", "ADD-uint8-uint8", "not offered in uint8"),
        ("tflite-micro", "QUANTIZE-uint8-uint8", "not offered in uint8"),
        ("tflite-micro", "QUANTIZE-float32-uint8", "not offered from float32 to uint8"),
        ("litert-ref", "MAX_POOL_2D-int16-int16", "not offered in int16"),
        ("tflite-micro", "DEPTHWISE_CONV_2D-int16-int8-int32", "misreads its int32 bias"),
        ("litert-ref", "DEPTHWISE_CONV_2D-int16-int4-int64", "misreads its int4 weights"),
        ("tflite-micro@2026.09", "FULLY_CONNECTED-int16-int8-none", "some builds .* add up in int32"),
        ("tflite-micro@2026.09", "RESIZE_NEAREST_NEIGHBOR-int8-int8-centered", "half-pixel centers"),
    ],
)
def test_what_no_runtime_vouches_for_is_refused(like, case, cause):
    [(content, inputs)] = models_of(case, 1)
    model = qstage.Model(content, like=like)
    with pytest.raises(qstage.ValidationError, match=f"{case.partition('-')[0]} at 0: .*{cause}"):
        model(*inputs)
