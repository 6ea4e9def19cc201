"""Seeded models of one operator, for each name, kind and type that qstage offers.

tests/peers/test_live_operators.py holds them to the runtimes, and records what test_operators.py expects.
"""

import hashlib
import json
import re
import zlib
from functools import cache

import model_maker as make
import numpy as np
from cases import MODULES
from model_maker import LAYERS, random_values
from support import DATA

from qstage._formats.tflite.kinds import KINDS
from qstage._operators.registry import supported
from qstage._runtimes.table import TABLE

NAMES = "tflite-micro", "tflite-micro@2026.09", "litert-ref", "litert-ref@2.3", "litert", "litert-arm64", "litert-a53"
RECORD = DATA / "operators"
FRAMES = 5  # for a model with state
_MAKERS = {kind: maker for module in MODULES for kind, maker in module.MAKERS.items()}
_COUNTS = {kind: count for module in MODULES for kind, count in module.COUNTS.items()}


def cases_of(like):
    """Such as "ADD-int8-int8"."""
    between = {kind: supported(entry.operation, TABLE[like]) for kind, entry in KINDS.items() if kind not in LAYERS}
    cases = [f"{kind}-{x}-{y}" for kind, types in between.items() for x, y in types]
    cases += [case for module in MODULES for case in module.more_cases(like, cases)]
    not_run = [pattern for module in MODULES for name, pattern in module.NOT_RUN.items() if re.match(name, like)]
    return [case for case in cases if not any(re.search(pattern, case) for pattern in not_run)]


def draw(rng, case):
    kind, *types = case.split("-")
    return _MAKERS[kind](rng, kind, *types)


def models_of(case, count):
    """Yields (the file's bytes, its frames), where a frame is a list of inputs."""
    rng = np.random.RandomState(zlib.crc32(case.encode()))
    for _ in range(count):
        op, inputs = draw(rng, case)
        frames = FRAMES if any(tensor and tensor.variable for tensor in op.inputs) else 1
        drawn = ([random_values(rng, tensor) for tensor in make.inputs_of([op])] for _ in range(frames))
        yield make.build([op]), [inputs] if inputs else list(drawn)


@cache
def recorded_models(case):
    return list(models_of(case, _COUNTS.get(case.partition("-")[0], 3)))


def as_list(outputs):
    """Lists what a call or a trace gives for one operator."""
    return [] if outputs is None else list(outputs) if isinstance(outputs, tuple) else [outputs]


def outputs_of(model, frames):
    """Lists all outputs of all frames of one session."""
    session = model.session()
    return [output for frame in frames for output in as_list(session(*frame))]


def digest(outputs):
    return hashlib.sha256(b"".join(output.tobytes() for output in outputs)).hexdigest()[:16]


def recorded_digests(like):
    """Reads the runtime's own file, and the folder that has one more file for each later kind of operator."""
    paths = [*RECORD.glob(f"{like}.json"), *sorted((RECORD / like).glob("*.json"))]
    return {case: value for path in paths for case, value in json.loads(path.read_text("utf-8")).items()}
