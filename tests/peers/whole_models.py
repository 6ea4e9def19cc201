"""The installed runtimes, on a model's bytes. For each frame of one session, they give the tensors of these indices."""

import os
from importlib.metadata import version

X86 = os.uname().machine == "x86_64"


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


def stream_litert(content, frames, indices):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    for inputs in frames:
        for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], values)
        interpreter.invoke()
        yield [interpreter.get_tensor(index) for index in indices]


def _for_one_frame(stream):
    return lambda content, inputs, indices: next(stream(content, [inputs], indices))


STREAMS = {"litert-ref@2.3" if version("ai-edge-litert").startswith("2.3.") else "litert-ref": stream_litert}
if X86:  # tflite-micro is built for nothing else
    STREAMS["tflite-micro@2026.09" if version("tflite-micro") < "0.dev202610" else "tflite-micro"] = stream_micro
RUNNERS = {like: _for_one_frame(stream) for like, stream in STREAMS.items()}
FEBRUARY = X86 and version("tflite-micro") < "0.dev202603"
