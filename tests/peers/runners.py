"""`qstage check`'s runtimes, in this process, on a model built from LiteRT's schema."""

from math import prod

import flatbuffers

from qstage._check.interpreters import open_litert, open_micro
from qstage._runtimes.runtime import Interpreter


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run_litert(kernels, model, inputs, watched):
    """The graph's outputs. The default kernels must leave the `watched` ones to XNNPACK."""
    runner = open_litert(Interpreter(kernels.name), pack(model), model.subgraphs[0].outputs)
    assert runner.declined.isdisjoint(watched), "XNNPACK declined the layer"
    return runner.invoke(inputs)


def run_micro(model, inputs, watched):
    graph = model.subgraphs[0]
    return open_micro(pack(model), graph.outputs, sum(prod(tensor.shape) for tensor in graph.tensors)).invoke(inputs)
