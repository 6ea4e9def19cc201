"""One model of each family on this machine, beside the fastest runtime that runs it, in interleaved wall time."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import qstage
from benchmarks.goals import judged
from qstage._cli.timing import interleave, table
from qstage._vectors.vectors import seeded

# Each with the arguments of `load`, if it needs others than like="tflite-micro".
MODELS = {
    "streaming_vad": {},
    "wake_word": {},
    "lstm_mnist": {},
    "keyword_svdf": {},
    "rnnoise": {},
    "speaker_16x8": {},
    "presence": {},
    "yolo_person": {},
    "mobilenet_shape": {},
    "shufflenet_detector": {},
    "deeplab_uint8": {"like": "litert-ref"},
}


def inputs_for(model: qstage.Model) -> list[np.ndarray]:
    return [seeded(tensor, seed).copy() for seed, tensor in enumerate(model.inputs)]


def litert(path: Path, inputs: list[np.ndarray]) -> Callable[[], object]:
    """Give one frame of the default interpreter. As in qstage's call, the inputs go in and the outputs come out."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    given = [(details["index"], x) for details, x in zip(interpreter.get_input_details(), inputs, strict=True)]
    wanted = [details["index"] for details in interpreter.get_output_details()]

    def run() -> list[np.ndarray]:
        for index, x in given:
            interpreter.set_tensor(index, x)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in wanted]

    return run


def micro(path: Path, inputs: list[np.ndarray]) -> Callable[[], object]:
    from tflite_micro.python.tflite_micro import runtime

    interpreter = runtime.Interpreter.from_file(str(path), arena_size=2**24)

    def run() -> np.ndarray:
        for position, x in enumerate(inputs):
            interpreter.set_input(x, position)
        interpreter.invoke()
        return interpreter.get_output(0)

    return run


def litert_runs(path: Path) -> bool:
    """Try it in another process, since LiteRT aborts on some files."""
    return (
        subprocess.run([sys.executable, "-m", __spec__.name, str(path)], capture_output=True, check=False).returncode
        == 0
    )


def row(name: str) -> list[object]:
    path = Path(os.environ["QSTAGE_MODELS"], "more", f"{name}.tflite")
    model = qstage.load(path, **{"like": "tflite-micro", **MODELS[name]})
    inputs = inputs_for(model)
    peer_name, peer, goals = ("LiteRT", litert, (1, 0.7)) if litert_runs(path) else ("TFLite Micro", micro, (0.1, 0.07))
    times = interleave({"qstage": partial(model.session(), *inputs), "peer": peer(path, inputs)}, rounds=21)
    microseconds = [f"{time * 1e6:.1f}" for time in times.values()]
    return [name, peer_name, *microseconds, *judged(times["qstage"] / times["peer"], *goals)]


def main() -> None:
    if sys.argv[1:]:
        path = Path(sys.argv[1])
        litert(path, inputs_for(qstage.load(path)))()
    elif "QSTAGE_MODELS" not in os.environ:
        sys.exit("Set QSTAGE_MODELS to the folder of real models.")
    else:
        print("One frame from Python on one thread, in microseconds, measured")
        print(
            table(
                ["model", "peer", "qstage", "the peer", "time over the peer's", "must", "aim", "reached"],
                map(row, MODELS),
            )
        )


if __name__ == "__main__":
    main()
