"""`qstage bench --model`: times a model on this device, beside the runtimes that are installed."""

import json
import os
import platform
import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from timeit import timeit
from typing import Any

import numpy as np

from .._base.errors import ValidationError, blaming
from .._base.file_format import Format
from .._base.values import Array
from .._check.check import total_elements
from .._check.child import in_child
from .._check.interpreters import TimedCalls
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .._models.model import load
from .._models.noise import draw
from .._models.operator import Operator
from .._program.program import Program
from .._program.steps import Step
from .._runtimes.runtime import Interpreter
from .._runtimes.table import TABLE
from .._version import __version__
from .options import inert, progress
from .timing import table

MODEL_SECONDS, OPERATOR_SECONDS = 0.5, 0.02  # about how long each is timed
ROUNDS = 9
# The name to print, the module, and the package that holds it.
PEERS = {
    Interpreter.LITERT_DEFAULT: ("LiteRT", "ai_edge_litert", "ai-edge-litert"),
    Interpreter.MICRO: ("TFLite Micro", "tflite_micro", "tflite-micro"),
    Interpreter.ONNX_RUNTIME: ("ONNX Runtime", "onnxruntime", "onnxruntime"),
}


def _microseconds(seconds_for: Callable[[int], Any], budget: float) -> float:
    """Return the median time of one call. `seconds_for` times a given number of calls."""
    warm = min(seconds_for(1) for _ in range(2))
    calls = int(budget / ROUNDS / max(warm, 1e-7)) + 1
    return float(median(seconds_for(calls) for _ in range(ROUNDS)) / calls * 1e6)


def _time_here(call: Callable[[], object], budget: float) -> float:
    return _microseconds(lambda calls: timeit(call, number=calls), budget)


def _random_inputs(tensors: list[Tensor]) -> list[Array]:
    rng = np.random.default_rng(0)
    return [np.asarray(draw(rng, tensor, 1)) for tensor in tensors]


def _name_of(interpreter: Interpreter) -> str:
    return next(like for like, runtime in TABLE.items() if runtime.interpreter is interpreter)


def _time_peer(interpreter: Interpreter, model: CompiledModel, inputs: list[Array]) -> dict[str, Any]:
    """Time a runtime in a child process, so that its crash is only a note in the report."""
    name, module, package = PEERS[interpreter]
    result = {"name": name, "version": None, "microseconds": None, "note": None}
    if not find_spec(module):
        return result | {"note": f"it is not installed (pip install {package})"}
    outputs = [tensor.index for tensor in model.outputs] if model.graph.format is Format.TFLITE else []
    try:
        with in_child(_name_of(interpreter), model.content, outputs, total_elements(model)) as runner:
            ask: Callable[[Any], Any] = runner.invoke
            time = _microseconds(lambda calls: ask(TimedCalls(inputs, calls)), MODEL_SECONDS)
    except ValidationError as error:
        return result | {"note": inert(str(error))}
    return result | {"version": runner.version, "microseconds": time}


def _time_steps(steps: list[Step], outputs: tuple[Tensor, ...], backend: str) -> float:
    written = {tensor for step in steps for tensor in step.outputs}
    read = dict.fromkeys(tensor for step in steps for tensor in step.inputs)
    inputs = [tensor for tensor in read if tensor not in written and not tensor.is_constant]
    program, arrays = Program(steps, inputs, outputs, backend), tuple(_random_inputs(inputs))
    return _time_here(lambda: program.run_if_exact(arrays) or program(arrays), OPERATOR_SECONDS)


def _first_shape(tensors: Sequence[Tensor | None]) -> tuple[int, ...] | None:
    return next((tensor.in_file_order.shape for tensor in tensors if tensor), None)


def _time_operator(operator: Operator, steps: list[Step], backend: str) -> dict[str, Any]:
    """Time the steps that a call of the model runs for the operator. One that the call leaves out costs 0."""
    return {
        "index": operator.index,
        "kind": operator.kind,
        "input_shape": _first_shape(operator.node.inputs),
        "output_shape": _first_shape(operator.outputs),
        "microseconds": _time_steps(steps, operator.results, backend) if steps else 0.0,
    }


def _cpu() -> str:
    """Name the CPU as far as the system tells. On Arm, Linux gives each kind of core as a part number."""
    try:
        text = Path("/proc/cpuinfo").read_text("utf-8", "replace")
    except OSError:
        text = ""
    names = re.findall(r"^(?:model name|Model)\s*: (.+)", text, re.MULTILINE)
    cores = re.findall(r"^CPU implementer\s*: (\w+).*?^CPU part\s*: (\w+)", text, re.MULTILINE | re.DOTALL)
    names += [f"implementer {implementer} part {part}" for implementer, part in cores]
    return ", ".join(dict.fromkeys(names)) or platform.processor() or "unknown"


def _measure(path: Path, like: str | None, show: Callable[[str], None]) -> dict[str, Any]:
    with blaming(str(path)):
        model = load(path, like=like)
        compiled = model._compiled
        compiled.check_runs_whole()
    inputs, backend = _random_inputs(list(model.inputs)), compiled.target.backend

    show("timing qstage")
    time = _time_here(partial(model, *inputs), MODEL_SECONDS)
    runtimes: list[dict[str, Any]] = [{"name": "qstage", "version": __version__, "microseconds": time, "note": None}]
    for interpreter, (name, *_) in PEERS.items():
        if TABLE[_name_of(interpreter)].format is compiled.graph.format:
            show(f"timing {name}")
            runtimes.append(_time_peer(interpreter, compiled, inputs))
    operators = []
    for operator, steps in compiled.steps_of_a_call.items():
        show(f"timing {operator}")
        operators.append(_time_operator(operator, steps, backend))
    return {
        "model": path.name,
        "like": compiled.target.like,
        "cpu": _cpu(),
        "cpus": os.cpu_count(),
        "machine": platform.machine(),
        "system": f"{platform.system()} {platform.release()}",
        "backend": backend,
        "version": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "runtimes": runtimes,
        "operators": operators,
    }


def _runtime_table(runtimes: list[dict[str, Any]]) -> str:
    ours = runtimes[0]["microseconds"]
    rows = [
        [each["name"], each["version"], f"{each['microseconds']:.1f}", f"{each['microseconds'] / ours:.2f}"]
        for each in runtimes
        if not each["note"]
    ]
    return table(["runtime", "version", "microseconds", "time / qstage's"], rows)


def _shape_text(shape: tuple[int, ...] | None) -> str:
    return "none" if shape is None else "x".join(map(str, shape)) or "scalar"


def _operator_table(operators: list[dict[str, Any]]) -> str:
    total = sum(each["microseconds"] for each in operators) or 1
    rows = []
    for each in operators:
        shapes = (_shape_text(each[key]) for key in ("input_shape", "output_shape"))
        time = each["microseconds"]
        rows.append([each["index"], each["kind"], *shapes, f"{time:.1f}", f"{time / total:.1%}"])
    return table(["index", "operator", "input", "output", "microseconds", "share"], rows)


def _markdown(report: dict[str, Any]) -> str:
    header = [
        f"- Model: {report['model']}, like {report['like']}",
        f"- CPU: {report['cpu']} ({report['machine']}, {report['cpus']} CPUs), {report['system']}",
        f"- Back end: {report['backend']}",
        f"- Versions: qstage {report['version']}, Python {report['python']}, NumPy {report['numpy']}",
    ]
    paragraphs = [
        "\n".join(map(inert, header)),
        "The median time of one inference from Python, on one thread, with random inputs:",
        _runtime_table(report["runtimes"]),
        *(f"{each['name']} was not timed: {each['note']}" for each in report["runtimes"] if each["note"]),
        "Each operator alone in qstage, with its own call from Python. 0 means that the model's call leaves it out:",
        _operator_table(report["operators"]),
    ]
    return "\n\n".join(paragraphs)


def bench_model(path: Path, like: str | None, as_json: bool) -> None:
    with progress() as show:
        report = _measure(path, like, show)
    print(json.dumps(report, indent=2) if as_json else _markdown(report))
