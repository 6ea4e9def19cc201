"""The convolutions and fully connected layers of real models, from the folder in QSTAGE_MODELS."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from tflite_layers import read_layers

FILES = {
    "ResNet-8": "pretrainedResnet_quant.tflite",
    "DS-CNN": "kws_ref_model.tflite",
    "MobileNet": "vww_96_int8.tflite",
}


class Case(NamedTuple):
    model: str
    backend: str | None = None

    @property
    def path(self) -> str:
        return os.path.join(os.environ["QSTAGE_MODELS"], FILES[self.model])


def models() -> list[str]:
    if "QSTAGE_MODELS" in os.environ:
        return list(FILES)
    print("No models are measured: QSTAGE_MODELS does not name a folder with those of MLPerf Tiny.")
    return []


def contenders(case: Case, _peers: object = None) -> dict[str, Callable[[], object]]:
    """One call from Python for each layer, which allocates its output."""
    rng = np.random.default_rng(0)
    layers = read_layers(case.path, "litert", case.backend)
    calls = [(layer.compute, rng.integers(0, 256, layer.input_shape).astype(layer.input_dtype)) for layer in layers]

    def run() -> None:
        for compute, x in calls:
            compute(x)

    return {"qstage": run}
