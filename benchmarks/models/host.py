"""Whole models on this machine beside LiteRT and TFLite Micro, in interleaved wall time on one thread."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import qstage
from benchmarks.goals import judged
from benchmarks.models import model_cases
from qstage._cli.timing import interleave, table

BACKENDS = qstage.backends()[:-1] or qstage.backends()  # without the portable one


def litert(path: str, x: np.ndarray) -> Callable[[], object]:
    """At its best: the input is in place, and the output stays there."""
    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    return interpreter.invoke


def micro(path: str, x: np.ndarray, expected: np.ndarray) -> Callable[[], object]:
    from tflite_micro.python.tflite_micro import runtime

    interpreter = runtime.Interpreter.from_file(path, arena_size=2**24)

    def run() -> None:
        interpreter.set_input(x, 0)  # a run overwrites it
        interpreter.invoke()

    run()
    np.testing.assert_array_equal(interpreter.get_output(0), expected)
    return run


def row(name: str) -> list[object]:
    path = model_cases.Case(name).path
    runs = {backend: model_cases.contenders(model_cases.Case(name, backend))["qstage"] for backend in BACKENDS}
    best = runs[BACKENDS[0]]
    times = interleave({**runs, "litert": litert(path, *best.args)}, rounds=41)
    cells = [
        name,
        *(f"{time * 1e6:.0f}" for time in times.values()),
        *judged(times[BACKENDS[0]] / times["litert"], 0.9, 0.6),
    ]
    if not find_spec("tflite_micro"):
        return [*cells, "", ""]
    times = interleave({"qstage": best, "micro": micro(path, *best.args, best())}, rounds=5)
    return [*cells, *judged(times["micro"] / times["qstage"], 20, 50)[::3]]


def main() -> None:
    names = model_cases.models()
    print('A model with like="tflite-micro" at batch 1, in microseconds, measured')
    header = [
        "model",
        *BACKENDS,
        "LiteRT",
        "time over LiteRT's",
        "must",
        "aim",
        "reached",
        "speed over TFLite Micro's",
        "reached",
    ]
    print(table(header, map(row, names)))
    loads = {name: partial(qstage.load, model_cases.Case(name).path, like="tflite-micro") for name in names}
    rows = [[name, *judged(seconds, 0.5, 0.15)] for name, seconds in interleave(loads, rounds=5).items()]
    print(table(["model", "seconds to load", "must", "aim", "reached"], rows))


if __name__ == "__main__":
    main()
