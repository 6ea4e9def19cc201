"""Reads a .tflite file into a Graph."""

from collections.abc import Iterator
from typing import Any

from ..._base.errors import NotComputedError, ValidationError
from ..._base.values import Array
from ..._graph import limits
from ..._graph.node import Graph, Node, Unsupported
from ..._graph.tensor import Tensor
from ..._operators.folding import fold
from ..._operators.state import AssignVariable, Declaration, ReadVariable
from .kinds import KINDS
from .operands import FileNode, translate
from .tables import Subgraph, reading
from .variables import Variables

# The custom operator into which each compiler packs a network.
_NPU_COMPILERS = {"ethos-u": "Arm's Vela compiler for Ethos-U", "edgetpu-custom-op": "the Edge TPU compiler"}
_CONTROL_FLOW = ("IF", "WHILE", "CALL", "STABLEHLO_WHILE", "STABLEHLO_COMPOSITE")
# The operators on resource variables, with their numbers of inputs and outputs.
VARIABLE_KINDS = {"CALL_ONCE": (0, 0), "VAR_HANDLE": (0, 1), "READ_VARIABLE": (1, 1), "ASSIGN_VARIABLE": (2, 0)}
_CUSTOM_CODE_FIELD = 6  # in an OperatorCode's vtable
_CONTAINER_FIELD, _SHARED_NAME_FIELD = 4, 6  # in that of VarHandleOptions


class _Reader:
    """Makes the nodes of one subgraph."""

    def __init__(self, content: bytes, number: int, variables: Variables) -> None:
        self.file, self.variables = Subgraph(content, number), variables
        self.handles: dict[Tensor, tuple[str, str]] = {}  # the variable that each resource tensor names
        self.folded: dict[Tensor, Array] = {}
        self.operand_count, self.has_initializer = 0, False

    def operators(self) -> Iterator[tuple[str, str, Any]]:
        """Yield each operator's name for messages, its kind, and its table."""
        for index in range(self.file.graph.OperatorsLength()):
            with reading(f"operator {index}"):
                operator = self.file.graph.Operators(index)
                kind = self.file.kind(operator.OpcodeIndex())
            yield f"operator {index} ({kind})", kind, operator

    def operands(self, kind: str, operator: Any) -> tuple[tuple[Tensor | None, ...], tuple[Tensor, ...]]:
        inputs, outputs = self.file.inputs_of(operator), self.file.operands("outputs", operator.OutputsAsNumpy())
        self.operand_count += len(inputs)
        limits.check("with it, the number of all operators' inputs", self.operand_count, limits.TENSORS)
        counts = len(list(filter(None, inputs))), len(outputs)
        if kind in VARIABLE_KINDS and (counts != VARIABLE_KINDS[kind] or None in inputs):
            needed = " and ".join(map(str, VARIABLE_KINDS[kind]))
            raise ValidationError(f"it has {counts[0]} input(s) and {counts[1]} output(s); it must have {needed}")
        return inputs, outputs

    # ---- Resource variables ----

    def note_handle(self, operator: Any, handle: Tensor) -> None:
        options = self.file.options("VarHandleOptions", operator)
        self.handles[handle] = self.file.text(options, _CONTAINER_FIELD), self.file.text(options, _SHARED_NAME_FIELD)

    def variable_of(self, handle: Tensor) -> tuple[str, str]:
        if handle not in self.handles:
            raise NotComputedError(f"its tensor {handle.index} must come from an earlier VAR_HANDLE")
        return self.handles[handle]

    def initialize_variables(self) -> None:
        """Take this subgraph as the initializer that CALL_ONCE runs."""
        for name, kind, operator in self.operators():
            inputs, outputs = self.operands(kind, operator)
            if kind == "VAR_HANDLE":
                self.note_handle(operator, outputs[0])
            elif kind == "ASSIGN_VARIABLE":
                handle, value = filter(None, inputs)
                self.variables.initialize(self.variable_of(handle), value)
            else:
                raise NotComputedError(f"its subgraph has {name}; it may only assign constants to variables")

    def variable_node(self, kind: str, operator: Any, inputs: list[Tensor], outputs: tuple[Tensor, ...]) -> Node:
        if kind == "READ_VARIABLE":
            variable, [y] = self.variable_of(inputs[0]), outputs
            operation = ReadVariable(y.shape, is_initialized=self.variables.is_initialized(variable))
            return Node(kind, operation, (self.variables.read(variable, y),), outputs)
        if kind == "ASSIGN_VARIABLE":
            after = self.variables.write(self.variable_of(inputs[0]), inputs[1])
            return Node(kind, AssignVariable(after.shape), (inputs[1],), (after,))
        if kind == "VAR_HANDLE":
            self.note_handle(operator, outputs[0])
        elif self.has_initializer:
            raise NotComputedError("the model has an earlier CALL_ONCE; it may have only one")
        else:
            self.has_initializer = True
            number = self.file.options("CallOnceOptions", operator).InitSubgraphIndex()
            _Reader(self.file.content, number, self.variables).initialize_variables()
        return Node(kind, Declaration(), (), ())

    # ---- All other operators ----

    def check_known(self, kind: str, operator: Any) -> None:
        if kind == "CUSTOM":
            name = self.file.text(self.file.model.OperatorCodes(operator.OpcodeIndex()), _CUSTOM_CODE_FIELD)
            if name in _NPU_COMPILERS:
                raise NotComputedError(
                    f"it is NPU code from {_NPU_COMPILERS[name]}; use the .tflite file from before that compiler ran"
                )
            raise NotComputedError(f"qstage has no such operator: its name is {name!r}")
        if kind in _CONTROL_FLOW:
            raise NotComputedError("it runs another subgraph; qstage reads only the subgraph of a CALL_ONCE")
        if kind not in KINDS:
            raise NotComputedError("qstage has no such operator")

    def check_variables(self, inputs: tuple[Tensor | None, ...], kept: list[Tensor]) -> None:
        """Check that the file's variable tensors among the inputs are those in which the operator keeps its state."""
        for tensor in filter(None, inputs):
            if tensor.index in self.file.variables and tensor not in kept:
                raise NotComputedError(
                    f"its tensor {tensor.index} is a variable; only a recurrent layer's state may be"
                )
        for tensor in kept:
            if tensor.index not in self.file.variables or tensor.is_constant or kept.count(tensor) > 1:
                raise NotComputedError(
                    f"its tensor {tensor.index} holds state; it must be a variable of its own, with no data"
                )

    def plain_node(
        self, kind: str, operator: Any, inputs: tuple[Tensor | None, ...], outputs: tuple[Tensor, ...]
    ) -> Node:
        self.check_known(kind, operator)
        intermediates = self.file.operands("intermediates", operator.IntermediatesAsNumpy())
        given = FileNode(outputs, intermediates, self.file.options(KINDS[kind].options, operator), self.folded)
        operation, data, kept = translate(KINDS[kind], inputs, given)
        self.check_variables(inputs, kept)
        befores = [self.variables.read(tensor, tensor) for tensor in kept]
        afters = [self.variables.write(tensor, tensor) for tensor in kept]
        return fold(Node(kind, operation, (*data, *befores), (*outputs, *afters)), self.folded)

    def nodes(self) -> Iterator[Node]:
        for name, kind, operator in self.operators():
            with reading(name):
                inputs, outputs = self.operands(kind, operator)
                given = list(filter(None, inputs))
                try:
                    if kind in VARIABLE_KINDS:
                        node = self.variable_node(kind, operator, given, outputs)
                    else:
                        node = self.plain_node(kind, operator, inputs, outputs)
                except NotComputedError as reason:
                    node = Node(kind, Unsupported(str(reason)), tuple(given), outputs)
            yield node


def is_tflite(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


def read_graph(content: bytes) -> Graph:
    if not is_tflite(content):
        raise ValidationError("not a TFLite model: it lacks the identifier TFL3")
    with reading("the model"):
        reader = _Reader(content, 0, Variables())
        inputs = reader.file.operands("inputs", reader.file.graph.InputsAsNumpy())
        outputs = reader.file.operands("outputs", reader.file.graph.OutputsAsNumpy())
    nodes = tuple(reader.nodes())
    return Graph(nodes, inputs, outputs, reader.variables.states)
