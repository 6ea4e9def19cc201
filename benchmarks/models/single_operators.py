"""Cuts a .tflite file into one model for each operator, which any runtime can then run alone."""

from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

KINDS = {code: kind for kind, code in vars(schema.BuiltinOperator).items() if kind.isupper()}
OMITTED = -1  # the index of an optional input that is not given


class SingleOperator(NamedTuple):
    kind: str
    shapes: str
    path: Path


def split(path: Path, folder: Path) -> list[SingleOperator]:
    """Write a file into `folder` for each operator of the model's first subgraph."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph = model.subgraphs[0]
    folder.mkdir(parents=True, exist_ok=True)
    singles = []
    for index, operator in enumerate(graph.operators):
        code = model.operatorCodes[operator.opcodeIndex]
        kind = KINDS[max(code.builtinCode, code.deprecatedBuiltinCode)]
        inputs = ", ".join(_shape(graph.tensors[each]) for each in operator.inputs[:2] if each != OMITTED)
        shapes = f"{inputs} to {_shape(graph.tensors[operator.outputs[0]])}"
        single = SingleOperator(kind, shapes, folder / f"{index}.tflite")
        single.path.write_bytes(_pack(_model_of(operator, model)))
        singles.append(single)
    return singles


def _shape(tensor: Any) -> str:
    if tensor.shape is None or not len(tensor.shape):
        return "scalar"
    return "x".join(map(str, tensor.shape))


def _model_of(operator: Any, model: Any) -> Any:
    """Build a model that holds one operator and only the tensors that it uses."""
    used = [index for index in dict.fromkeys([*operator.inputs, *operator.outputs]) if index != OMITTED]
    new_index = {old: new for new, old in enumerate(used)} | {OMITTED: OMITTED}

    single = schema.ModelT()
    single.version = model.version
    single.operatorCodes = [model.operatorCodes[operator.opcodeIndex]]
    single.buffers = [schema.BufferT()]  # the format reserves the first buffer
    graph = schema.SubGraphT()
    single.subgraphs = [graph]
    graph.tensors = []
    graph.inputs = []
    for index in used:
        tensor = copy(model.subgraphs[0].tensors[index])
        buffer = model.buffers[tensor.buffer]
        tensor.buffer = len(single.buffers)
        single.buffers.append(buffer)
        graph.tensors.append(tensor)
        is_constant = buffer.data is not None and len(buffer.data) > 0
        if index in operator.inputs and not is_constant:
            graph.inputs.append(new_index[index])

    renumbered = copy(operator)
    renumbered.opcodeIndex = 0
    renumbered.inputs = [new_index[index] for index in operator.inputs]
    renumbered.outputs = [new_index[index] for index in operator.outputs]
    graph.operators = [renumbered]
    graph.outputs = renumbered.outputs
    return single


def _pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
