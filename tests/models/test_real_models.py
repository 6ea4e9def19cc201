"""Each real model gives the outputs that were recorded from its runtime. As a program, this file records new ones."""

import json

import numpy as np
import pytest
from model_cases import digest, outputs_of
from model_maker import random_values
from support import DATA, real_model

import qstage

RECORD = DATA / "real_models.json"
BOTH = "tflite-micro", "litert-ref"
MODELS = {
    **dict.fromkeys(["ad01_int8", "kws_ref_model", "pretrainedResnet_quant", "vww_96_int8"], BOTH),
    **dict.fromkeys(["more/hello_world", "more/micro_speech", "more/mcunet_vww", "more/mobilenet_v2_int8"], BOTH),
    **dict.fromkeys(["more/streaming_vad", "more/wake_word", "more/lstm_mnist", "more/rnnoise"], BOTH),
    **dict.fromkeys(["more/speaker_16x8", "more/presence", "more/yolo_person", "more/mobilenet_shape"], BOTH),
    "more/shufflenet_detector": BOTH,
    "more/person_detect": ["tflite-micro"],
    "more/keyword_svdf": ["tflite-micro"],
    "more/deeplab_uint8": ["litert-ref"],
    "more/mobilenet_v1_uint8": ["litert-ref"],
}
# These have operators whose bytes depend on the CPU, or state. The two Arm names differ only in uint8 layers.
ON_ARM = {
    "litert-arm64": ["kws_ref_model", "pretrainedResnet_quant", "more/mcunet_vww", "more/streaming_vad"],
    "litert-a53": ["more/mobilenet_v1_uint8"],
}
ON_ARM["litert-arm64"] += ["more/lstm_mnist", "more/rnnoise", "more/speaker_16x8", "more/mobilenet_v1_uint8"]
CASES = [(name, like) for name, names in MODELS.items() for like in names]
CASES += [(name, "litert") for name, names in MODELS.items() if "litert-ref" in names]
CASES += [(name, like) for like, names in ON_ARM.items() for name in names]


def frames_of(model):
    """Draw two seeded lists of inputs, which run as the frames of one session."""
    rng = np.random.RandomState(0)
    return [[random_values(rng, tensor) for tensor in model.inputs] for _ in range(2)]


def recorded():
    return json.loads(RECORD.read_text("utf-8"))


@pytest.mark.parametrize(("name", "like"), CASES)
def test_a_call_gives_the_recorded_outputs(name, like):
    model = qstage.load(real_model(name), like=like)
    assert digest(outputs_of(model, frames_of(model))) == recorded()[f"{name} {like}"]


def live_outputs(name, like):
    from peers.whole_models import STREAMS

    from qstage._check.check import total_elements
    from qstage._check.child import in_child

    model, content = qstage.load(real_model(name), like=like), real_model(name).read_bytes()
    indices = [tensor.index for tensor in model.outputs]
    if like in ON_ARM:
        return STREAMS[like](content, frames_of(model), indices)
    with in_child(like, content, indices, total_elements(model._compiled)) as runner:
        return [runner.invoke(inputs) for inputs in frames_of(model)]


if __name__ == "__main__":
    digests = recorded()
    for case in (case for case in CASES if " ".join(case) not in digests):
        digests[" ".join(case)] = digest(y for outputs in live_outputs(*case) for y in outputs)
    RECORD.write_text(json.dumps(digests, indent=1) + "\n", "utf-8")
