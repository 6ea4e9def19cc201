"""Checks an installed qstage's commands on models, in the current folder. It needs the two makers from tests/."""

import json
import subprocess
import sys
from pathlib import Path

import model_maker
import numpy as np
import onnx_maker

COMMAND = Path(sys.executable).with_name("qstage")


def qstage(*arguments: str, status: int = 0) -> str:
    done = subprocess.run([COMMAND, *arguments], stdout=subprocess.PIPE, text=True)
    assert done.returncode == status, done
    return done.stdout


def check_commands(model: str, content: bytes, x: np.ndarray, last_operator: str, other_rule: str) -> None:
    Path(model).write_bytes(content)
    np.save("x.npy", x)
    right, wrong = f"{model}.right", f"{model}.wrong"

    qstage("run", model, "x.npy", "-o", "y.npy")
    qstage("export", model, right, "--input", "x.npy")
    np.testing.assert_array_equal(np.load("y.npy"), np.load(f"{right}/{last_operator}/output.npy"))
    qstage("diff", model, right)

    qstage("export", model, wrong, "--input", "x.npy", "--rounding", other_rule, "--format", "memh")
    report = json.loads(qstage("diff", model, wrong, "--json", status=1))
    assert {each["cause"] for each in report["operators"]} == {"rounding", None}, report


rng = np.random.default_rng(0)
images = rng.integers(-128, 128, (3, 12, 12, 3), np.int8)
check_commands("model.tflite", model_maker.small_network(), images, "007_softmax", "single")
images = rng.normal(0, 3, (3, 3, 12, 10)).astype(np.float32)
check_commands("model.onnx", onnx_maker.small_network(), images, "008_dequantizelinear", "double")

qstage("suite", "suite.tflite")
assert all(each["computed"] for each in json.loads(qstage("show", "suite.tflite", "--json"))["operators"])
print("run, export, diff and suite work")
