"""A graph with the file's kinds, names and order of inputs, which is rewritten until it is the one that runs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..._base.errors import ValidationError, blaming
from ..._base.values import Array
from ..._graph import limits
from ..._graph.tensor import Tensor

QUANTIZE, DEQUANTIZE, SHAPE = "QuantizeLinear", "DequantizeLinear", "Shape"
ACTIVATIONS = ("Relu", "Clip")
JOINED = "joined"  # the attribute of a Gemm that lowering made of a MatMul and an Add
UNKNOWN = "unknown"  # the type of a tensor whose type or shape cannot be worked out

Value = TypeVar("Value")


@dataclass(eq=False)
class Attributed:
    """Has a node's attributes. One with no default is required."""

    attributes: dict[str, Any]  # a list of numbers is an array

    def _attribute(self, name: str, default: Value | None, wanted: type[Value], described: str) -> Value:
        value = self.attributes.get(name, default)
        if not isinstance(value, wanted):
            raise ValidationError(f"it must have the attribute `{name}`, as {described}")
        return value

    def integer(self, name: str, default: int | None = None) -> int:
        return self._attribute(name, default, int, "an integer")

    def real(self, name: str, default: float | None = None) -> float:
        return self._attribute(name, default, float, "a real number")

    def text(self, name: str, default: str | None = None) -> str:
        return self._attribute(name, default, str, "text")


@dataclass(eq=False)
class DraftNode(Attributed):
    kind: str
    inputs: list[str]  # "" stands for one that is left out
    outputs: list[str]
    refusal: str | None = None

    def input(self, place: int) -> str:
        return self.inputs[place] if place < len(self.inputs) else ""

    @property
    def output(self) -> str:
        return self.outputs[0]

    def __str__(self) -> str:
        return f"the {self.kind} that writes {self.output[:80]!r}"


# A rule gives the nodes that take a node's place, or None to leave it. It may `remove` nodes that come later.
Rule = Callable[["Draft", DraftNode], list[DraftNode] | None]


@dataclass
class Draft:
    opset: int
    spare_bytes: int  # for the constants that are computed or copied at load
    nodes: list[DraftNode] = field(default_factory=list)
    inputs: dict[str, Tensor] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    constants: dict[str, Tensor] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)  # of all names, in the order in which they were first seen
    same_shape: dict[str, str] = field(default_factory=dict)  # for a tensor that is gone, one that has its shape
    has_symbolic_batch: bool = False
    _spent_bytes: int = 0
    _writers: dict[str, DraftNode] = field(default_factory=dict)
    _readers: dict[str, dict[DraftNode, None]] = field(default_factory=dict)
    _removed: set[DraftNode] = field(default_factory=set)
    _output_names: frozenset[str] = frozenset()

    # ---- Tensors ----

    def number(self, name: str) -> int:
        return self.numbers.setdefault(name, len(self.numbers))

    def new_name(self, stem: str) -> str:
        name = stem
        while name in self.numbers:
            name = f"{name}_{len(self.numbers)}"
        self.number(name)
        return name

    def spend(self, size_in_bytes: int) -> None:
        """Account for an array before it is made. Nodes can share a constant, so the file's size bounds nothing."""
        self._spent_bytes += size_in_bytes
        limits.check("the size in bytes of the constants that are made at load", self._spent_bytes, self.spare_bytes)

    def tensor(self, name: str, shape: Sequence[int], type_name: str, **fields: Any) -> Tensor:
        limits.check(f"the number of axes of {name[:80]!r}", len(shape), limits.RANK)
        return Tensor(name[: limits.NAME_BYTES], tuple(shape), type_name, self.number(name), **fields)

    def set_constant(self, name: str, array: Array) -> str:
        self.constants[name] = self.tensor(name, array.shape, array.dtype.name, data=as_data(array))
        return name

    def add_constant(self, stem: str, array: Array) -> str:
        return self.set_constant(self.new_name(stem), array)

    def values(self, name: str) -> Array | None:
        """Give the values of a constant that can be read."""
        tensor = self.constants.get(name)
        return None if tensor is None or tensor.unreadable else tensor.values

    # ---- Neighbours, while a rule is applied ----

    def writer(self, name: str, *kinds: str) -> DraftNode | None:
        node = self._writers.get(name)
        return node if node and node.kind in kinds and not node.refusal else None

    def readers(self, name: str) -> list[DraftNode]:
        """List the nodes that read a tensor's values. There are none for an output, since it must stay as it is."""
        return [] if name in self._output_names else list(self._readers.get(name, ()))

    def is_read_by(self, name: str, kind: str) -> bool:
        return any(node.kind == kind for node in self._readers.get(name, ()))

    def sole_reader(self, name: str, *kinds: str) -> DraftNode | None:
        if len(self._readers.get(name, ())) != 1:
            return None
        return next((node for node in self.readers(name) if node.kind in kinds and not node.refusal), None)

    def _link(self, node: DraftNode) -> None:
        self._writers.update(dict.fromkeys(filter(None, node.outputs), node))
        for name in node.inputs if node.kind != SHAPE else ():  # a shape will be a constant
            self._readers[name][node] = None

    def remove(self, node: DraftNode) -> None:
        self._removed.add(node)
        for name in node.inputs:
            self._readers[name].pop(node, None)

    def redirect(self, node: DraftNode, name: str) -> None:
        """Give a node another first input."""
        self._readers[node.inputs[0]].pop(node, None)
        node.inputs[0] = name
        self._link(node)

    # ---- Passes ----

    def apply(self, rule: Rule, backwards: bool = False) -> None:
        """Show the rule each node once."""
        self._writers, self._readers, self._removed = {}, defaultdict(dict), set()
        self._output_names = frozenset(self.outputs)
        for node in self.nodes:
            self._link(node)
        replacements: dict[DraftNode, list[DraftNode]] = {}
        for node in reversed(self.nodes) if backwards else self.nodes:
            with blaming(str(node)):
                new_nodes = None if node in self._removed else rule(self, node)
            if new_nodes is not None:
                self.remove(node)
                replacements[node] = new_nodes
                for new in new_nodes:
                    self._link(new)
        nodes = (new for node in self.nodes for new in replacements.get(node, [node]))
        self.nodes = [node for node in nodes if node not in self._removed]

    def drop_unused_nodes(self) -> None:
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                kept.append(node)
                needed.update(filter(None, node.inputs))
        self.nodes = kept[::-1]


def as_data(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def given(names: Iterable[str]) -> list[str]:
    return [name for name in names if name]
