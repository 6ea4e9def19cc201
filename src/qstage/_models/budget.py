"""Limits what all of a model's operators may ask for together, before any of it is allocated."""

from math import prod

from .._base.errors import blaming
from .._graph import limits
from .._graph.node import Graph, Node
from .._graph.tensor import Shape, Tensor
from .._operators.float_product import FloatProduct
from .._operators.layers import Convolution, LayerOperation
from .._operators.lstm import Lstm
from .._operators.registry import table_key
from .._operators.reordered import Reordered
from .._operators.svdf import Svdf
from .._operators.unary import Unary


def _has_its_data(w: Tensor) -> bool:
    return w.data is not None and 0 < w.size <= 2 * w.data.size


def _kernel_shapes(node: Node) -> list[Shape]:
    """Give (outputs, ..., inputs) for all that a node packs. Weights that lack data are refused before that."""
    if isinstance(node.operation, Svdf | Lstm):
        return [w.shape for w in node.inputs[1:] if len(w.shape) == 2 and _has_its_data(w)]
    operation = node.operation
    while isinstance(operation, Reordered | FloatProduct):
        operation = operation.inner
    if isinstance(operation, LayerOperation) and _has_its_data(node.inputs[1]):
        return operation.packed_shapes(node.inputs[1])
    return []


def _most_packed_bytes(node: Node, kernel_shape: Shape) -> int:
    """On any back end, inputs are padded to 8 at most, and each group gets up to 16 more outputs."""
    (outputs, *taps, inputs), x = kernel_shape, node.inputs[0]
    groups = x.shape[-1] // inputs if x.shape and isinstance(node.operation, Convolution) else 1
    groups = outputs if inputs == 1 else min(groups, outputs)
    return prod(taps) * (inputs + -inputs % 8) * (outputs + 16 * groups)


def _count_int16_tables(graph: Graph) -> int:
    nodes = [node for node in graph.nodes if isinstance(node.operation, Unary) and node.inputs[0].type_name == "int16"]
    return len({table_key(node.operation, node.inputs[0], node.outputs[0]) for node in nodes})


def check_budget(graph: Graph, file_bytes: int) -> None:
    limits.check("the model: the number of its different int16 tables", _count_int16_tables(graph), limits.INT16_TABLES)
    most_copies, copies, channels = limits.most_copied_bytes(file_bytes), 0, 0
    state_bytes = sum(state.before.nbytes for state in graph.states)
    limits.check("the model: the size in bytes of its state", state_bytes, limits.TENSOR_BYTES)
    for index, node in enumerate(graph.nodes):
        for tensor in node.inputs:
            if tensor.data is not None and tensor.data.ctypes.data % tensor.dtype.itemsize:  # it will be copied
                copies += min(tensor.nbytes, tensor.data.size)
        for kernel_shape in _kernel_shapes(node):
            copies += _most_packed_bytes(node, kernel_shape)
            channels += kernel_shape[0]
        with blaming(f"operator {index} ({node.kind})"):
            limits.check("with it, the size in bytes of packed weights and unaligned constants", copies, most_copies)
            limits.check("with it, the number of all layers' channels", channels, limits.CHANNELS)
