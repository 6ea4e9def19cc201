"""A node together with the runtime that it is computed for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar, cast

from .._base.backends import choose_backend
from .._base.file_format import Format
from .._graph.node import Node, Operation
from .._graph.tensor import Tensor
from .._layers.conv import Conv2d
from .._layers.linear import Linear
from .._runtimes.runtime import Quirk, Runtime
from .._runtimes.scales import activation_clamp
from .._runtimes.table import TABLE

Op_co = TypeVar("Op_co", bound=Operation, covariant=True)


class Target(NamedTuple):
    """What a model is loaded for."""

    like: str
    rounding: str | None = None  # replaces the rule of the layers alone
    named_backend: str | None = None

    @property
    def runtime(self) -> Runtime:
        return TABLE[self.like]

    @property
    def backend(self) -> str:
        return choose_backend(self.named_backend)


@dataclass(frozen=True)
class Activated(Operation):
    """An operation that ends in a fused activation, named as `from_scales` takes it."""

    activation: str | None


@dataclass(frozen=True)
class BoundNode(Generic[Op_co]):
    """The first argument of every arithmetic."""

    op: Op_co
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    target: Target
    format: Format = Format.TFLITE  # of its file

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def has(self, quirk: Quirk) -> bool:
        return quirk in self.target.runtime.quirks

    @cached_property
    def clamp(self) -> tuple[int, int]:
        """The bounds of the output, after the fused activation."""
        y = self.output
        if not isinstance(self.op, Activated) or self.op.activation is None:
            return y.range
        y.check_quantized()
        bounds = activation_clamp(self.target.runtime, self.op.activation, y.scales, y.zero_point, y.range)
        return cast("tuple[int, int]", bounds)

    @cached_property
    def layer(self) -> Linear | Conv2d | None:
        """The layer that computes the node, if its operation has a method `build_layer`."""
        build = getattr(self.op, "build_layer", None)
        return build(self) if build else None


def bind(node: Node, target: Target) -> BoundNode[Operation]:
    return BoundNode(node.operation, node.inputs, node.outputs, target, node.format)
