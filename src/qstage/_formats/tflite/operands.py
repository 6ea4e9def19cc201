"""What the entries in kinds/ are made of, and how one turns a file's operator into an operation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._base import values
from ..._base.errors import NotComputedError, ValidationError
from ..._base.values import Array
from ..._graph import limits
from ..._graph.node import Operation
from ..._graph.tensor import Tensor
from ..._operators.folding import known_values

ACTIVATIONS = None, "relu", "relu_n1_to_1", "relu6"


@dataclass
class FileNode:
    """An operator as the file has it."""

    outputs: tuple[Tensor, ...]
    intermediates: tuple[Tensor, ...]
    options: Any  # the flatbuffer's table
    folded: dict[Tensor, Array]  # the tensors that were computed at load
    operands: dict[str, Tensor] = field(default_factory=dict)  # by the names in its Kind
    listed_inputs: int = 0  # how many the file lists, with those that it marks as missing

    @property
    def x(self) -> Tensor:
        return self.operands["x"]

    @property
    def activation(self) -> str | None:
        code = self.options.FusedActivationFunction()
        if not 0 <= code < len(ACTIVATIONS):
            raise NotComputedError(f"its fused activation is number {code}; it must be none, or a kind of ReLU")
        return ACTIVATIONS[int(code)]

    @property
    def padding(self) -> str:
        return ("same", "valid")[values.integer("its padding", self.options.Padding(), 0, 1)]

    @property
    def stride(self) -> tuple[int, int]:
        return self.options.StrideH(), self.options.StrideW()

    def are_plain(self, *names: str, types: tuple[str, ...] = ("int32",)) -> bool:
        """Tell whether these operands are constants of the file and have one of these types, as XNNPACK asks."""
        operands = (self.operands[name] for name in names)
        return all((each.is_constant or not each.size) and each.type_name in types for each in operands)

    def integers(self, name: str, most: int = 2 * limits.RANK) -> tuple[int, ...]:
        """Read a constant operand, such as axes or sizes."""
        tensor = self.operands[name]
        if tensor.type_name not in ("int32", "int64") or tensor.size > most:
            given = f"{tensor.type_name} {tensor.shape}"
            raise ValidationError(f"its operand `{name}` is {given}; it must be at most {most} integers")
        if not tensor.size:
            return ()
        return tuple(known_values(tensor, self.folded).ravel().tolist())


class Kind(NamedTuple):
    """How to read one kind of operator.

    `operands` names its inputs in the file. "@" marks one that becomes an attribute, "?" one that may be missing, and
    "*" any number. "$" marks a variable tensor: the node gets it after its other inputs, and gives its next value after
    its other outputs.
    """

    operation: type[Operation]
    operands: str = "x"
    options: str | None = None  # the schema's name for its table of options
    attributes: Callable[[FileNode], tuple[Any, ...]] = lambda _: ()


def _named(kind: Kind, inputs: tuple[Tensor | None, ...]) -> dict[str, Tensor]:
    """Check the number of inputs, and give each its name in the kind's list, with the marks."""
    names = kind.operands.split()
    if kind.operands == "x*":
        names = [f"x{place or ''}" for place in range(max(len(inputs), 1))]
    given = {name: tensor for name, tensor in zip(names, inputs, strict=False) if tensor}
    required = [name for name in names if not name.endswith("?")]
    if len(inputs) > len(names) or any(name not in given for name in required):
        counts = f"{len(required)} to {len(names)}" if len(required) < len(names) else len(names)
        raise ValidationError(f"it has {len(list(filter(None, inputs)))} inputs; it must have {counts}")
    return given


def translate(
    kind: Kind, inputs: tuple[Tensor | None, ...], node: FileNode
) -> tuple[Operation, list[Tensor], list[Tensor]]:
    """Fill in the node's operands. Give its operation, its inputs that are data, with x first, and its variables."""
    given = _named(kind, inputs)
    if not node.outputs:
        raise ValidationError("it has no output")
    node.listed_inputs = len(inputs)
    node.operands = {name.strip("@$?"): tensor for name, tensor in given.items()}
    data = [given[name] for name in sorted(given, key=lambda name: name != "x") if name[0] not in "@$"]
    variables = [tensor for name, tensor in given.items() if name[0] == "$"]
    return kind.operation(*kind.attributes(node)), data, variables
