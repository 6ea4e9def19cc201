"""Whole models on this machine beside LiteRT and TFLite Micro, in interleaved wall time on one thread."""

import platform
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
LITERT_NAME = "litert" if platform.machine() == "x86_64" else "litert-arm64"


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


def litert_row(name: str) -> list[object]:
    """Time LiteRT's own bytes, beside qstage's time for TFLite Micro's and beside LiteRT."""
    path = model_cases.Case(name).path
    as_micro = model_cases.contenders(model_cases.Case(name))["qstage"]
    as_litert = partial(qstage.load(path, like=LITERT_NAME), *as_micro.args)
    peer = Interpreter(path)
    peer.allocate_tensors()
    peer.set_tensor(peer.get_input_details()[0]["index"], *as_micro.args)
    peer.invoke()
    np.testing.assert_array_equal(as_litert(), peer.get_tensor(peer.get_output_details()[0]["index"]))
    ours, micro_time, theirs = interleave(
        {"ours": as_litert, "micro": as_micro, "theirs": litert(path, *as_micro.args)}, rounds=41
    ).values()
    return [name, f"{ours * 1e6:.0f}", *judged(ours / micro_time, 1.1, 1), f"{ours / theirs:.2f}"]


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
    print(f'The same with like="{LITERT_NAME}"')
    header = ["model", "qstage", "time over tflite-micro's", "must", "aim", "reached", "time over LiteRT's"]
    print(table(header, map(litert_row, names)))
    loads = {name: partial(qstage.load, model_cases.Case(name).path, like="tflite-micro") for name in names}
    rows = [[name, *judged(seconds, 0.5, 0.15)] for name, seconds in interleave(loads, rounds=5).items()]
    print(table(["model", "seconds to load", "must", "aim", "reached"], rows))


if __name__ == "__main__":
    main()
