"""Each real model gives the outputs that were recorded from its runtime. Run as a program, this file records them."""

import hashlib
import json

import numpy as np
import pytest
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
CASES = [(name, like) for name, names in MODELS.items() for like in names]


def digest_of(run, model):
    """Run two seeded inputs, as frames of one session. `run` takes a list of inputs and gives a list of outputs."""
    rng = np.random.RandomState(0)
    outputs = [y for _ in range(2) for y in run([random_values(rng, tensor) for tensor in model.inputs])]
    return hashlib.sha256(b"".join(y.tobytes() for y in outputs)).hexdigest()[:16]


@pytest.mark.parametrize(("name", "like"), CASES)
def test_a_call_gives_the_recorded_outputs(name, like):
    model = qstage.load(real_model(name), like=like)
    session = model.session()

    def run(inputs):
        outputs = session(*inputs)
        return outputs if isinstance(outputs, tuple) else [outputs]

    assert digest_of(run, model) == json.loads(RECORD.read_text("utf-8"))[f"{name} {like}"]


def live_digest(name, like):
    from qstage._check.check import total_elements
    from qstage._check.child import in_child

    model = qstage.load(real_model(name), like=like)
    with in_child(
        like, real_model(name).read_bytes(), [tensor.index for tensor in model.outputs], total_elements(model._compiled)
    ) as runner:
        return digest_of(runner.invoke, model)


if __name__ == "__main__":
    RECORD.write_text(json.dumps({" ".join(case): live_digest(*case) for case in CASES}, indent=1) + "\n", "utf-8")
