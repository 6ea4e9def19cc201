"""Opens a .tflite model in an installed runtime, in this process."""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NamedTuple

from .._base.values import Array
from .._runtimes.runtime import Interpreter


class Runner(NamedTuple):
    invoke: Callable[[Sequence[Array]], list[Array]]  # from the graph's inputs to its outputs
    declined: set[int]  # the outputs that XNNPACK left to other kernels, or that ONNX Runtime does not have
    version: str
    as_users_run_it: Callable[[Sequence[Array]], object] | None = None  # if `invoke` is slower
    remarks: Callable[[], list[str]] = list  # sentences on the runs so far


REMARKS = "remarks"  # sent to a child in place of inputs, this asks for them


class TimedCalls(NamedTuple):
    """Sent to a child in place of inputs, this asks how many seconds that many inferences take."""

    inputs: Sequence[Array]
    calls: int


def open_litert(kernels: Interpreter, content: bytes, outputs: Sequence[int]) -> Runner:
    litert = import_module("ai_edge_litert.interpreter")
    resolver = litert.OpResolverType[kernels.value]
    interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver, num_threads=1)
    interpreter.allocate_tensors()
    input_indices = [details["index"] for details in interpreter.get_input_details()]

    def invoke(inputs: Sequence[Array]) -> list[Array]:
        for index, array in zip(input_indices, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    declined: set[int] = set()
    if kernels is Interpreter.LITERT_DEFAULT:
        delegates = [op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE"]
        declined = set(outputs).difference(*(op["outputs"] for op in delegates))
    return Runner(invoke, declined, f"ai-edge-litert {version('ai-edge-litert')}")


def open_micro(content: bytes, outputs: Sequence[int], elements: int) -> Runner:
    """Open the model in TFLite Micro. `elements` counts the values of all tensors, to size the arena."""
    micro = import_module("tflite_micro.python.tflite_micro.runtime")
    interpreter = micro.Interpreter.from_bytes(content, arena_size=2**20 + 4 * elements)

    def invoke(inputs: Sequence[Array]) -> list[Array]:
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        interpreter.invoke()
        return [interpreter.get_output(position) for position in range(len(outputs))]

    return Runner(invoke, set(), f"tflite-micro {version('tflite-micro')}")
