"""A model's operators: each with its steps, or with the reason why qstage does not compute it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from .._base.errors import NotComputedError
from .._base.values import Array
from .._graph.node import Node, Operation
from .._graph.tensor import Tensor
from .._layers.conv import Conv2d
from .._layers.linear import Linear
from .._operators.batch_matmul import BatchMatMul, accumulators
from .._operators.bound import BoundNode, Target, bind
from .._operators.layer_checks import stage_runtime
from .._operators.layers import LayerOperation, stage_of
from .._operators.registry import arithmetic_of, steps_of
from .._program.program import Program
from .._program.steps import Step
from .._runtimes.runtime import LIBRARIES
from .._runtimes.table import TABLE
from .._stage.stages import FixedPointScale, FloatScale


@dataclass(frozen=True, eq=False)
class Operator:
    """One operator of a model. `node`, `steps` and `results` are private; the other attributes are public."""

    index: int
    kind: str
    layer: Linear | Conv2d | None
    node: BoundNode[Operation] = field(repr=False)
    steps: tuple[Step, ...] = field(repr=False)
    refusal: str | None = field(default=None, repr=False)

    @property
    def inputs(self) -> list[Tensor]:
        """The inputs that are not constants, each once."""
        return [tensor for tensor in dict.fromkeys(self.node.inputs) if not tensor.is_constant]

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """The outputs that the file lists."""
        return tuple(tensor for tensor in self.node.outputs if not tensor.is_state)

    @property
    def results(self) -> tuple[Tensor, ...]:
        """The outputs, and then the state that it writes."""
        return self.node.outputs

    @property
    def output(self) -> Tensor:
        """The first output."""
        return self.node.outputs[0]

    def _layer_input(self, x: Array) -> Array:
        """Arrange any number of samples of a layer's input as the layer takes them."""
        return cast("LayerOperation", self.node.op).layer_input(self.node, x)

    @property
    def _acc_dtype(self) -> str | None:
        """The type of its accumulators, or None if it is not a computed layer or matrix product."""
        if self.layer and self.layer.stage:
            return self.layer.stage.acc_dtype.name
        if isinstance(self.node.op, BatchMatMul) and not self.refusal:
            return stage_for(self, self.node.target).acc_dtype.name
        return None

    def _accumulate(self, arrays: Sequence[Array]) -> Array:
        """Compute the accumulators from any number of samples of its `inputs`."""
        if self.layer:
            return self.layer.accumulate(self._layer_input(arrays[0]))
        given = dict(zip(self.inputs, arrays, strict=True))
        operands = (tensor.values if tensor.is_constant else given[tensor] for tensor in self.node.inputs)
        return accumulators(cast("BoundNode[BatchMatMul]", self.node), *operands)

    @cached_property
    def _program(self) -> Program:
        return Program(self.steps, self.inputs, self.results, self.node.target.backend)

    def __str__(self) -> str:
        return f"operator {self.index} ({self.kind})"


def build_operator(index: int, node: Node, target: Target) -> Operator:
    bound = bind(node, target)
    try:
        with np.errstate(all="ignore"):
            steps = tuple(steps_of(bound))
    except NotComputedError as reason:
        return Operator(index, node.kind, None, bound, (), str(reason))
    return Operator(index, node.kind, bound.layer, bound, steps)


def is_reordered(operator: Operator) -> bool:
    """Tell whether the file has any of its tensors in another order of axes."""
    return any(tensor.file_axes for tensor in (*operator.node.inputs, *operator.results))


def described_in_file_order(operator: Operator) -> Operator:
    """Give the operator with its tensors' shapes as users see them. The result is for reading, and not for running."""
    if not is_reordered(operator):
        return operator
    inputs, outputs = (tuple(each.in_file_order for each in part) for part in (operator.node.inputs, operator.results))
    return replace(operator, node=replace(operator.node, inputs=inputs, outputs=outputs), steps=())


def stage_for(operator: Operator, target: Target) -> FixedPointScale | FloatScale:
    """Build the stage that a computed layer would have for another runtime."""
    return stage_of(cast("BoundNode[LayerOperation]", replace(operator.node, target=target)))


def library_of(operator: Operator) -> str | None:
    """Name the library whose kernel computes the operator, if the runtime has more than one."""
    if operator.refusal or not operator.results:
        return None
    return LIBRARIES.get(arithmetic_of(operator.node).family)


def has_output_type(layer: Operator, target: Target) -> bool:
    """Tell whether a runtime can produce the type of a computed layer's output."""
    return layer.output.type_name in TABLE[stage_runtime(replace(layer.node, target=target))].outputs()


def rule_of(operator: Operator) -> str:
    """Name a computed operator's arithmetic: a layer's rounding rule, or else the name of the specification."""
    if operator._acc_dtype:
        return f"the rule {stage_for(operator, operator.node.target).rounding}"
    return arithmetic_of(operator.node).specification.__name__.strip("_").replace("_", " ")


def grouped_by_reason(reasons: Iterable[tuple[Operator, str]]) -> list[str]:
    """Name together the operators of one kind that share a reason, as in "ADD at 3, 7: the reason"."""
    indices: dict[tuple[str, str], list[str]] = {}
    for operator, reason in reasons:
        indices.setdefault((operator.kind, reason), []).append(str(operator.index))
    return [f"{kind} at {', '.join(listed)}: {reason}" for (kind, reason), listed in indices.items()]
