"""The operators that read, write and declare variables. A variable is an ordinary input or output here."""

from dataclasses import dataclass, field

from .._base.errors import NotComputedError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO, XNNPACK, Quirk
from .bound import BoundNode
from .moves import Reshape, as_copy
from .registry import NO_TENSOR, arithmetic

_TYPES = dict.fromkeys([MICRO, LITERT_REF], "int8 int16") | {XNNPACK: "int8", BUILTIN: "int16"}


@dataclass(frozen=True)
class Declaration(Operation):
    """Names or initializes variables. The reader has done that, so nothing is left to compute."""

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        return []


@dataclass(frozen=True)
class ReadVariable(Reshape):
    is_initialized: bool = field(kw_only=True)


@dataclass(frozen=True)
class AssignVariable(Reshape):
    pass


@arithmetic(Declaration, dict.fromkeys([MICRO, LITERT_REF, BUILTIN], NO_TENSOR), lambda _: [])
def declare(_node: BoundNode[Declaration]) -> list[Array]:
    return []


@arithmetic(ReadVariable, _TYPES, as_copy)
def read_variable(node: BoundNode[ReadVariable], state: Array) -> Array:
    if not node.op.is_initialized and not node.has(Quirk.RESETS_VARIABLES):
        raise NotComputedError(f"its variable has no first value, which {node.target.like} needs")
    return state.reshape(node.op.shape)


@arithmetic(AssignVariable, _TYPES, as_copy)
def assign_variable(node: BoundNode[AssignVariable], x: Array) -> Array:
    return x.reshape(node.op.shape)
