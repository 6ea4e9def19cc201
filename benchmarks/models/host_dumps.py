"""`qstage export` and `qstage diff` on MobileNetV2, each as a whole process: wall time and peak memory."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import qstage
from benchmarks.models import model_cases
from qstage._cli.timing import table
from qstage._models.operator import Operator
from qstage._vectors.formats import WRITERS, Part
from qstage._vectors.layout import folder_name

MODEL = model_cases.Case("MobileNetV2").path
MOST_SECONDS, MOST_MEGABYTES = {"export": 60, "diff": 10}, 1000  # the seconds are for each sample
LOG_BYTES = 10**8


def measured(*arguments: object) -> tuple[str, float, float]:
    """What a command prints, its seconds and its peak megabytes. Linux counts this process's peak in, if higher."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "qstage", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"qstage {arguments[0]} failed")
    return printed, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def largest_layer(model: qstage.Model) -> tuple[Operator, int]:
    """Find the layer with the most outputs, and the index of the operator that feeds it."""
    operator = max((each for each in model.operators if each.layer), key=lambda each: each.output.size)
    [before] = [each.index for each in model.operators if each.output in operator.inputs]
    return operator, before


def plant_fault(model: qstage.Model, x: np.ndarray, folder: Path, encoding: str) -> int:
    """The layer with the most outputs gets a wrong bias in one channel. Returns its index."""
    operator, before = largest_layer(model)
    outputs = []
    for sample in x:
        acc = operator.layer.accumulate(model.trace(sample)[before])
        acc[..., acc.mean((0, 1, 2)).argmax()] -= 60
        outputs.append(qstage.requantize(acc, operator.layer.stage))
    WRITERS[encoding](Part(folder / folder_name(operator), "", {"output": np.concatenate(outputs)}, {}))
    return operator.index


def unlisted_faults(layer: qstage.Conv2d, x: np.ndarray) -> dict[str, tuple[str, np.ndarray]]:
    """Give the cause and the output of some faults that only the estimates find, and of damage that has no cause."""
    acc, y = layer.accumulate(x), layer(x)
    without_last_input = x.copy()
    without_last_input[..., -1] = layer.input_zero_point
    damaged = np.random.default_rng(0).random(y.shape) < 0.01
    return {
        "rotated input channels": ("weights", layer(np.roll(x, 1, 3))),
        "a missing input channel": ("weights", layer(without_last_input)),
        "a 12-bit accumulator": ("accumulator", qstage.requantize(acc.clip(-(2**11), 2**11 - 1), layer.stage)),
        "random damage": (
            "unknown",
            np.where(damaged, np.random.default_rng(1).permutation(y.ravel()).reshape(y.shape), y),
        ),
    }


def estimate_rows(model: qstage.Model) -> list[list[object]]:
    """Time the diagnosis of the largest layer, from a dump of its input and its output."""
    operator, before = largest_layer(model)
    x = np.random.default_rng(0).integers(-128, 128, model.inputs[0].shape).astype(model.inputs[0].dtype)
    given, rows = model.trace(x)[before], []
    for name, (cause, y) in unlisted_faults(operator.layer, given).items():
        with TemporaryDirectory() as scratch:
            for file, array in {"input": x, before: given, operator.index: y}.items():
                array.tofile(Path(scratch, f"{file}.bin"))
            printed, *cost = measured("diff", MODEL, scratch, "--json")
        assert json.loads(printed)["operators"][operator.index]["cause"] == cause, printed
        rows.append(row("diff", name, 1, *cost))
    return rows


def write_log(model: qstage.Model, path: Path) -> int:
    """Write whole inferences as Zephyr would log them, until the log has 100 MB. Return their number."""
    [image], rng, inferences = model.inputs, np.random.default_rng(0), 0
    with path.open("w") as file:
        while file.tell() < LOG_BYTES:
            x = rng.integers(-128, 128, image.shape).astype(image.dtype)
            outputs = {f"op {index} output": y for index, y in enumerate(model.trace(x))}
            for label, array in ({"input": x} | outputs).items():
                prefix, flat = f"[00:00:{inferences:02}.000,000] <inf> nn: ", array.ravel()
                file.write(f"{prefix}{label}:\n")
                rows = (flat[start : start + 32].tolist() for start in range(0, flat.size, 32))
                file.writelines(f"{prefix}{' '.join(map(str, values))}\n" for values in rows)
            inferences += 1
    return inferences


def log_row(model: qstage.Model) -> list[object]:
    with TemporaryDirectory() as scratch:
        log = Path(scratch, "uart.log")
        inferences = write_log(model, log)
        printed, *cost = measured("diff", MODEL, log, "--json")
        assert {each["mismatches"] for each in json.loads(printed)["operators"]} == {0}
        return row("diff", f"log of {log.stat().st_size / 1e6:.0f} MB", inferences, *cost)


def row(command: str, encoding: str, batch: int, seconds: float, megabytes: float) -> list[object]:
    most = MOST_SECONDS[command] * batch
    reached = "yes" if seconds < most and megabytes < MOST_MEGABYTES else "SHORT"
    return [command, encoding, batch, f"{seconds:.2f}", most, f"{megabytes:.0f}", MOST_MEGABYTES, reached]


def main() -> None:
    if "MobileNetV2" not in model_cases.models():
        return
    model, rows, diff_seconds = qstage.load(MODEL), [], {}
    [image] = model.inputs
    for encoding, batch in ("memh", 1), ("npy", 1), ("npy", 10):
        x = np.random.default_rng(0).integers(-128, 128, (batch, *image.shape[1:])).astype(image.dtype)
        with TemporaryDirectory() as scratch:
            folder, given = Path(scratch, "vectors"), Path(scratch, "x.npy")
            np.save(given, x)
            _, *cost = measured("export", MODEL, folder, "--format", encoding, "--input", given)
            rows.append(row("export", encoding, batch, *cost))
            planted = plant_fault(model, x, folder, encoding)
            printed, *cost = measured("diff", MODEL, folder, "--json")
        causes = {each["index"]: each["cause"] for each in json.loads(printed)["operators"] if each["cause"]}
        assert causes == {planted: "bias"}, causes
        rows.append(row("diff", encoding, batch, *cost))
        diff_seconds[encoding, batch] = cost[0]
    rows += [log_row(model), *estimate_rows(model)]
    print("MobileNetV2: an export, and a diff of it with one channel's bias wrong in its largest layer, measured")
    print(table(["command", "format", "batch", "seconds", "goal", "peak MB", "goal", "reached"], rows))
    print(f"diff takes {diff_seconds['npy', 10] / diff_seconds['npy', 1]:.1f} times as long for 10 times the batch")


if __name__ == "__main__":
    main()
