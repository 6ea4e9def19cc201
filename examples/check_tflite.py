"""Runs a quantized .tflite model on random input, and recomputes each layer from its input with qstage.

Exits with 1 if any byte differs, and with 2 if the model cannot be checked.
"""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.schema_py_generated import ModelT, TensorT
from tflite_layers import DTYPES, Layer, ModelError, read_layers, read_model

Arrays = Sequence[np.ndarray]


def pack(model: ModelT) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run_litert(kernels: OpResolverType, model: ModelT, inputs: Arrays, watched: Sequence[int]) -> Arrays:
    """The graph's outputs. The default kernels must leave the `watched` ones to XNNPACK."""
    interpreter = Interpreter(model_content=pack(model), experimental_op_resolver_type=kernels, num_threads=1)
    interpreter.allocate_tensors()
    if kernels == OpResolverType.AUTO:
        delegates = [op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE"]
        if others := set(watched).difference(*(op["outputs"] for op in delegates)):
            raise ModelError(f"XNNPACK declined the layers that write tensors {sorted(map(int, others))}")
    graph = model.subgraphs[0]
    for index, array in zip(graph.inputs, inputs, strict=True):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(index) for index in graph.outputs]


def run_micro(model: ModelT, inputs: Arrays, watched: Sequence[int]) -> Arrays:
    from tflite_micro.python.tflite_micro import runtime  # optional, and built for x86-64 only

    graph = model.subgraphs[0]
    elements = sum(int(np.prod(tensor.shape)) for tensor in graph.tensors if tensor.shape is not None)
    interpreter = runtime.Interpreter.from_bytes(pack(model), arena_size=2**20 + 4 * elements)
    for position, array in enumerate(inputs):
        interpreter.set_input(array, position)
    interpreter.invoke()
    return [interpreter.get_output(position) for position in range(len(graph.outputs))]


RUNNERS = {
    "litert-ref": partial(run_litert, OpResolverType.BUILTIN_REF),
    "litert": partial(run_litert, OpResolverType.AUTO),
    "tflite-micro": run_micro,
}


def random_input(rng: np.random.Generator, tensor: TensorT) -> np.ndarray:
    dtype = np.dtype(DTYPES[tensor.type])
    if dtype.kind == "f":
        return rng.standard_normal(tensor.shape).astype(dtype)
    return rng.integers(0, 256, tensor.shape).astype(dtype)


def record(path: Path, like: str, layers: list[Layer]) -> dict[int, np.ndarray]:
    """The input and output of every layer as the runtime computes them, by tensor index."""
    model = read_model(path)
    graph = model.subgraphs[0]
    # As outputs of the graph they survive the run, in every runtime.
    ends = {index for layer in layers for index in (layer.input, layer.output)}
    graph.outputs = sorted(ends.difference(graph.inputs).union(graph.outputs))
    rng = np.random.default_rng(0)
    try:
        inputs = [random_input(rng, graph.tensors[index]) for index in graph.inputs]
        outputs = RUNNERS[like](model, inputs, [layer.output for layer in layers])
    except (ImportError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"{like} cannot run it: {error}") from error
    return dict(zip([*graph.inputs, *graph.outputs], [*inputs, *outputs], strict=True))


def errors(layer: Layer, tensors: dict[int, np.ndarray]) -> np.ndarray:
    """How far qstage is from the runtime, at each output."""
    theirs = tensors[layer.output]
    ours = layer.compute(tensors[layer.input].reshape(layer.input_shape))
    return np.abs(ours.reshape(theirs.shape).astype(int) - theirs)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .tflite file, quantized to int8 or uint8")
    parser.add_argument(
        "--like",
        type=str.lower,
        choices=RUNNERS,
        default="litert-ref",
        help="the runtime to run and to imitate (default: LiteRT's reference kernels)",
    )
    args = parser.parse_args(argv)
    try:
        layers = read_layers(args.model, args.like)
        tensors = record(args.model, args.like, layers)
    except ModelError as error:
        print(f"{args.model}: {error}", file=sys.stderr)
        return 2

    row = "{:>8}  {:9}  {:18}  {:>10}  {:>9}".format
    print(row("operator", "kind", "output shape", "mismatches", "max error"))
    mismatches = outputs = 0
    for layer in layers:
        error = errors(layer, tensors)
        print(row(layer.operator, layer.kind, str(error.shape), np.count_nonzero(error), error.max()))
        mismatches, outputs = mismatches + np.count_nonzero(error), outputs + error.size
    print(f"{mismatches} of {outputs} outputs in {len(layers)} layers differ from {args.like}")
    return int(mismatches > 0)


if __name__ == "__main__":
    sys.exit(main())
