"""Counts how many planted faults `diff` names, on one sample, in layers of real models.

    PYTHONPATH=tests python tests/diagnose/planted_trial.py [FILE...] [--only FAULT...]

To add faults, put a file in planted/. A fault is a function that is marked `@fault(cause)`. It takes a PlantedLayer,
and returns the device's output, or None if it does not apply to that layer.
"""

import argparse
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
from planted_layer import PlantedLayer
from test_diagnose import draw_input, loaded, outcome_of

FILES = sorted((Path(__file__).parent / "planted").glob("*.py"))
# 3x3, 3x3 with stride 2, 3x3 with 64 channels, depthwise, 1x1, depthwise with stride 2, and fully connected
LAYERS = [
    *(("pretrainedResnet_quant", index) for index in (1, 4, 9)),
    *(("kws_ref_model", index) for index in (3, 4)),
    ("vww_96_int8", 7),
    ("ad01_int8", 1),
]


def faults_in(paths):
    return {name: each for path in paths for name, each in runpy.run_path(path).items() if hasattr(each, "causes")}


def real_layers():
    for name, index in LAYERS:
        model = loaded(name, "tflite-micro")
        x = model.trace(draw_input(np.random.default_rng(0), model.inputs[0], 1))[index - 1]
        yield f"{name} {index}", model.operators[index], model, "tflite-micro", x


def verdict_on(fault, layer, operator, model, x):
    """Return named, false or unknown, and the diagnosis. Return None if the fault changes nothing here."""
    y = fault(layer)
    if y is None or np.array_equal(y, layer.y):
        return None
    y = y.astype(layer.y.dtype).reshape(-1, *operator.output.shape[1:])
    diagnosis = outcome_of(operator, model, x, y).fault.diagnosis
    if not diagnosis.findings:
        return "unknown", diagnosis
    return "named" if any(each.cause in fault.causes for each in diagnosis.findings) else "false", diagnosis


def trial(faults, layers):
    verdicts = Counter()
    for place, operator, model, like, x in layers:
        layer = PlantedLayer(operator, like, x)
        for name, fault in faults.items():
            if result := verdict_on(fault, layer, operator, model, x):
                verdict, diagnosis = result
                verdicts[verdict] += 1
                said = [each.what for first in diagnosis.findings[:1] for each in (first, first.also) if each]
                print(f"{verdict:8}{name:38}{place:26}{diagnosis.cause}: {' AND '.join(said)}", flush=True)
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=FILES)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    chosen = {name: each for name, each in faults_in(arguments.files).items() if name in (arguments.only or [name])}
    print(dict(trial(chosen, real_layers())))
