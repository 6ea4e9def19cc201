"""Real models, from the folder in QSTAGE_MODELS."""

import os
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import qstage

FILES = {
    "ResNet-8": "pretrainedResnet_quant.tflite",
    "DS-CNN": "kws_ref_model.tflite",
    "MobileNet": "vww_96_int8.tflite",
    "MobileNetV2": "more/mobilenet_v2_int8.tflite",
}


class Case(NamedTuple):
    model: str
    backend: str | None = None

    @property
    def path(self) -> str:
        return os.path.join(os.environ.get("QSTAGE_MODELS", ""), FILES[self.model])


def models() -> list[str]:
    missing = [name for name in FILES if not os.path.exists(Case(name).path)]
    for name in missing:
        print(f"{name} is not measured: the folder in QSTAGE_MODELS lacks {FILES[name]}")
    return [name for name in FILES if name not in missing]


def contenders(case: Case, _peers: object = None) -> dict[str, "partial[Any]"]:
    """One call from Python, which checks its input and allocates its output."""
    model = qstage.load(case.path, like="tflite-micro", backend=case.backend)
    return {"qstage": partial(model, np.random.default_rng(0).integers(-128, 128, model.inputs[0].shape, np.int8))}
