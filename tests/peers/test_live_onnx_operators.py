"""The operators between an ONNX model's layers, against ONNX Runtime. As a script, it records them for `make test`."""

import json
import os

import pytest
from model_cases import digest
from onnx_cases import CASES, RECORD, models_of, recorded_models
from support import same
from whole_models import ONNX_RUNNERS

import qstage

pytestmark = pytest.mark.peers
MODELS = int(os.environ.get("QSTAGE_MODELS_PER_CASE", "4"))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("like", ONNX_RUNNERS)
def test_operator(like, case, rng):
    for content, inputs in models_of(case, rng, MODELS):
        [expected] = ONNX_RUNNERS[like](content, inputs)
        actual = qstage.Model(content, like=like)(*inputs.values())
        same(actual, expected)
        assert actual.tobytes() == expected.tobytes()  # the sign of a zero too


if __name__ == "__main__":
    for name, run in ONNX_RUNNERS.items():
        digests = {case: digest(run(*model)[0] for model in recorded_models(case)) for case in CASES}
        (RECORD / f"{name}.json").write_text(json.dumps(digests, indent=0) + "\n", "utf-8")
