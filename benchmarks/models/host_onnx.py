"""Whole ONNX models on this machine beside ONNX Runtime, in interleaved wall time on one thread."""

import logging
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

import qstage
from benchmarks.goals import judged
from benchmarks.models.onnx_nets import ds_cnn, resnet8, write_quantized
from qstage._check.host import host_cpu
from qstage._cli.timing import interleave, table
from qstage._runtimes.table import ORT_BY_CPU

MOBILENET_V2 = "more/mobilenet_v2_qdq.onnx"
SESSIONS = {"no options": {}, "qdqisint8allowed": {"session.qdqisint8allowed": "1"}}


def session(path: Path, entries: dict[str, str], x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    """At its best: all optimizations are on, the input is in place, and the output goes into `y`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    opened = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    binding = opened.io_binding()
    binding.bind_ortvalue_input(opened.get_inputs()[0].name, onnxruntime.OrtValue.ortvalue_from_numpy(x))
    binding.bind_ortvalue_output(opened.get_outputs()[0].name, onnxruntime.OrtValue.ortvalue_from_numpy(y))
    return partial(opened.run_with_iobinding, binding)


def row(name: str, path: Path) -> list[object]:
    model = qstage.load(path, like=ORT_BY_CPU[host_cpu()])
    x = np.random.default_rng(0).normal(0, 1, model.inputs[0].shape).astype(np.float32)
    exact = model(x)
    outputs = {label: np.full_like(exact, np.nan) for label in SESSIONS}
    runs = {label: session(path, entries, x, outputs[label]) for label, entries in SESSIONS.items()}
    times = interleave({"qstage": partial(model, x), **runs}, rounds=41)
    faster = min(SESSIONS, key=times.get)
    microseconds = (f"{time * 1e6:.0f}" for time in times.values())
    is_exact = "yes" if np.array_equal(outputs[faster], exact) else "no"
    return [name, *microseconds, *judged(times["qstage"] / times[faster], 1, 0.7), faster, is_exact]


def models(folder: Path) -> Iterator[tuple[str, Path]]:
    if (path := Path(os.environ.get("QSTAGE_MODELS", ""), MOBILENET_V2)).exists():
        yield "MobileNetV2", path
    else:
        print(f"MobileNetV2 is not measured: the folder in QSTAGE_MODELS lacks {MOBILENET_V2}")
    for name, build in ("ResNet-8", resnet8), ("DS-CNN", ds_cnn):
        for dtype in "int8", "uint8":
            write_quantized(build(), dtype, path := folder / f"{name}_{dtype}.onnx")
            yield f"{name}, {dtype}", path


def main() -> None:
    logging.disable(logging.WARNING)  # the quantizer's advice
    print(f"A QDQ model at batch 1 beside ONNX Runtime {onnxruntime.__version__}, in microseconds, measured")
    header = ["model", "qstage", *SESSIONS, "time over the faster's", "must", "aim", "reached", "faster", "it is exact"]
    with TemporaryDirectory() as folder:
        print(table(header, [row(*model) for model in models(Path(folder))]))


if __name__ == "__main__":
    main()
