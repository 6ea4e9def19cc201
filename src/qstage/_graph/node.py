"""The nodes of a graph, and the graph."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from .._base.errors import ValidationError
from .._base.file_format import Format
from .._base.values import Array
from .tensor import Shape, Tensor

CHANNELS_LAST = "nhwc"


@dataclass(frozen=True)
class Operation:
    """The base of each operator's attributes. The subclass says what a node does."""

    RESCALES: ClassVar[bool] = False  # its integer inputs and outputs must have a scale
    TAKES_SCALE_0: ClassVar[bool] = False  # in a constant input. Converters give that to a tensor of zeros
    MIXES_TYPES: ClassVar[bool] = False  # its inputs may differ in type
    ONLY_MOVES: ClassVar[bool] = False  # it does no arithmetic, so its specification serves for any type

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        """Work out the shapes of the outputs, or raise if the inputs do not fit. By default it is the first input's."""
        return [inputs[0].shape]


@dataclass(frozen=True)
class Unsupported(Operation):
    """Stands for a node that a reader cannot translate."""

    reason: str


class Node(NamedTuple):
    """One operator. Its inputs are data; axes, sizes and the like are attributes of its operation."""

    kind: str  # the file format's name for it
    operation: Operation
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    format: Format = Format.TFLITE


class State(NamedTuple):
    """A variable. What `after` holds at the end of one frame is in `before` at the start of the next."""

    before: Tensor
    after: Tensor
    first: Array


class Graph(NamedTuple):
    nodes: tuple[Node, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    states: tuple[State, ...] = ()
    nodes_left_out: int = 0  # the file has so many more, after these
    format: Format = Format.TFLITE
    layout: str | None = None  # CHANNELS_LAST, if the file's order of axes was dropped


def with_channels_last(graph: Graph) -> Graph:
    """Forget the file's order of axes, so that nothing is reordered on its way to or from the user."""
    ends = [(graph.inputs, graph.outputs), *((node.inputs, node.outputs) for node in graph.nodes)]
    plain = {each: replace(each, file_axes=()) for pair in ends for part in pair for each in part if each.file_axes}

    def replaced(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(plain.get(each, each) for each in tensors)

    nodes = tuple(node._replace(inputs=replaced(node.inputs), outputs=replaced(node.outputs)) for node in graph.nodes)
    inputs, outputs = replaced(graph.inputs), replaced(graph.outputs)
    return graph._replace(nodes=nodes, inputs=inputs, outputs=outputs, layout=CHANNELS_LAST)


def check_flow(graph: Graph) -> None:
    """Check that each tensor is written once, and before it is read."""
    written = set(graph.inputs)
    if len(written) < len(graph.inputs) or any(tensor.data is not None for tensor in written):
        raise ValidationError("the model: its inputs must be distinct tensors, and must not be constants")
    written.update(state.before for state in graph.states)
    for index, node in enumerate(graph.nodes):
        name = f"operator {index} ({node.kind})"
        # An NPU's operator lists its scratch memory as inputs, so an unsupported one may read anything.
        for tensor in () if isinstance(node.operation, Unsupported) else node.inputs:
            if tensor.size and not tensor.is_constant and tensor not in written:
                raise ValidationError(
                    f"{name}: it reads tensor {tensor.index}, which has no data and which nothing has written"
                )
        for tensor in node.outputs:
            if tensor in written or tensor.data is not None:
                raise ValidationError(f"{name}: it writes tensor {tensor.index}, which already has its values")
            written.add(tensor)
    if not graph.outputs or any(tensor not in written for tensor in graph.outputs):
        raise ValidationError("the model: it must have an output, and each must be an input or an operator's output")
