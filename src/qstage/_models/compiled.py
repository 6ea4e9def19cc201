"""A graph compiled for one runtime. `Model` is its public face; the commands work on it directly."""

from collections.abc import Sequence
from functools import cached_property

from .._base.errors import ValidationError, blaming
from .._base.float_state import round_to_nearest
from .._base.values import Array
from .._graph import limits
from .._graph.node import Graph
from .._operators.bound import Target
from .._program.program import Program
from .operator import Operator, build_operator, grouped_by_reason
from .rewrites import steps_by_operator


class CompiledModel:
    @round_to_nearest()
    def __init__(self, content: bytes, graph: Graph, target: Target) -> None:
        self.content, self.graph, self.target = content, graph, target
        self.inputs, self.outputs = graph.inputs, graph.outputs
        operators, cost = [], 0
        for index, node in enumerate(graph.nodes):
            with blaming(f"operator {index} ({node.kind})"):
                operators.append(build_operator(index, node, target))
            cost += sum(step.cost for step in operators[-1].steps)
            limits.check("the model: the work of one run", cost, limits.COST)
        self.operators = tuple(operators)

    def with_runtime(self, like: str, rounding: str | None) -> "CompiledModel":
        """Compile the same graph, with the same tensors, for another runtime."""
        return CompiledModel(self.content, self.graph, self.target._replace(like=like, rounding=rounding))

    @cached_property
    def refusal(self) -> str | None:
        """Why the model cannot run whole, or None if it can."""
        reasons = grouped_by_reason((each, each.refusal) for each in self.operators if each.refusal)
        for tensor in self.inputs:
            if tensor.dtype.kind not in "iuf" or not tensor.size:
                reasons.append(f"its input {tensor.index} is {tensor.type_name} {tensor.shape}; it must hold numbers")
        return f"qstage cannot run this model whole. {'; '.join(reasons)}" if reasons else None

    def check_runs_whole(self) -> None:
        if self.refusal:
            raise ValidationError(self.refusal)

    @cached_property
    @round_to_nearest()
    def program(self) -> Program:
        """The program of a call."""
        self.check_runs_whole()
        with blaming("the model"):
            for tensor in self.inputs:
                tensor.check_size()
            steps = [step for steps in steps_by_operator(self.operators, self.outputs).values() for step in steps]
            return Program(steps, self.inputs, self.outputs, self.target.backend)

    @cached_property
    def tracer(self) -> Program:
        """The program that keeps every operator's outputs."""
        self.check_runs_whole()
        steps = [step for operator in self.operators for step in operator.steps]
        kept = [tensor for operator in self.operators for tensor in operator.outputs]
        return Program(steps, self.inputs, kept, self.target.backend)


def recompute(operator: Operator, inputs: Sequence[Array], samples: int = 1) -> Array:
    """Compute one operator's output from checked arrays for its `inputs`."""
    program = Program(operator.steps, operator.inputs, operator.outputs, operator.node.target.backend)
    return program(inputs, samples)[0]
