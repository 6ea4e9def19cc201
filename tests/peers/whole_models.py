"""The installed runtimes, on a model's bytes. For each frame of one session, they give the tensors of these indices.

The runtimes' aarch64 wheels run this file as a script under qemu, and answer the requests of `on_arm`.
"""

import os
import pickle
import subprocess
import sys
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

X86 = os.uname().machine == "x86_64"
SCRIPTS = Path(__file__).parents[2] / "scripts"
ARM_CPUS = {"litert-arm64": os.environ.get("QSTAGE_ARM_CPU", "neoverse-n1"), "litert-a53": "cortex-a53"}


def stream_micro(content, frames, indices):
    from tflite_micro.python.tflite_micro import runtime

    # The runtime cannot keep every tensor if it follows a memory plan from the file.
    content = content.replace(b"OfflineMemoryAllocation", b"IgnoredMemoryAllocation")
    keep = runtime.InterpreterConfig.kPreserveAllTensors
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=2**23 + 8 * len(content), intrepreter_config=keep)
    for inputs in frames:
        for place, values in enumerate(inputs):
            interpreter.set_input(values, place)
        interpreter.invoke()
        yield [interpreter.GetTensor(index, 0)["tensor_data"].copy() for index in indices]


def _open_litert(content, kernels):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType[kernels],
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    return interpreter


def delegated_tensors(content):
    """List the indices of the tensors that XNNPACK writes in the default interpreter."""
    operators = _open_litert(content, "AUTO")._get_ops_details()
    return [int(index) for each in operators if each["op_name"] == "DELEGATE" for index in each["outputs"]]


def stream_litert(content, frames, indices, kernels="BUILTIN_REF"):
    interpreter = _open_litert(content, kernels)
    for inputs in frames:
        for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], values)
        interpreter.invoke()
        yield [interpreter.get_tensor(index) for index in indices]


def stream_default(content, frames, indices):
    return list(stream_litert(content, frames, indices, "AUTO"))


def run_onnxruntime(content, inputs, settings):
    """Give the graph's outputs, at the extended level of optimization."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    for key, value in settings.items():
        options.add_session_config_entry(key, value)
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"]).run(None, inputs)


@cache
def _emulated_python(cpu):
    root = subprocess.check_output([SCRIPTS / "arm-cpuinfo", cpu], text=True).strip()
    environment = os.environ | {"ARM_LIBC_ROOT": root, "QEMU_CPU": cpu}
    command = [SCRIPTS / "arm-python", __file__]
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def on_arm(cpu, function, *arguments):
    """Call a function of this file on an emulated CPU. Only the runtime is emulated, and not qstage or the test."""
    python = _emulated_python(cpu)
    pickle.dump((function.__name__, arguments), python.stdin)
    python.stdin.flush()
    try:
        answer = pickle.load(python.stdout)
    except EOFError:
        _emulated_python.cache_clear()
        raise RuntimeError(f"the runtime crashed on {cpu}") from None
    if isinstance(answer, Exception):
        raise answer
    return answer


def _answer_requests():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the runtime may print
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = globals()[name](*arguments)
        except (RuntimeError, ValueError) as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()


def _for_one_frame(stream):
    return lambda content, inputs, indices: next(iter(stream(content, [inputs], indices)))


OLD_LITERT = version("ai-edge-litert").startswith("2.3.")
STREAMS = {"litert-ref@2.3" if OLD_LITERT else "litert-ref": stream_litert}
if X86:  # tflite-micro is built for nothing else
    STREAMS["tflite-micro@2026.09" if version("tflite-micro") < "0.dev202610" else "tflite-micro"] = stream_micro
RUNNERS = {like: _for_one_frame(stream) for like, stream in STREAMS.items()}
FEBRUARY = X86 and version("tflite-micro") < "0.dev202603"

# The names of LiteRT's default interpreter. Each has a stream too, and a function that lists what XNNPACK runs.
DELEGATED = {like: partial(on_arm, cpu, delegated_tensors) for like, cpu in ARM_CPUS.items()}
STREAMS |= {like: partial(on_arm, cpu, stream_default) for like, cpu in ARM_CPUS.items()}
if X86:
    DELEGATED["litert"], STREAMS["litert"] = delegated_tensors, stream_default

ONNX_RUNNERS = {"onnxruntime-arm64": lambda *model: on_arm(ARM_CPUS["litert-arm64"], run_onnxruntime, *model, {})}
if X86:
    ONNX_RUNNERS["onnxruntime"] = partial(run_onnxruntime, settings={"session.qdqisint8allowed": "1"})

if __name__ == "__main__":
    sys.path.append(str(SCRIPTS.parent / "build/arm/onnxruntime"))
    _answer_requests()
