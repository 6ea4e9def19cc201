"""A graph compiled for one runtime. `Model` is its public face; the commands work on it directly."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from .._base.errors import ValidationError, blaming
from .._base.float_state import round_to_nearest
from .._base.values import Array
from .._graph import limits
from .._graph.node import Graph, State
from .._operators.bound import Target
from .._program.program import Program
from .._program.steps import Step, copy_step, in_file_order
from .operator import Operator, build_operator, grouped_by_reason
from .rewrites import steps_by_operator


class CompiledModel:
    @round_to_nearest()
    def __init__(self, content: bytes, graph: Graph, target: Target) -> None:
        self.content, self.graph, self.target = content, graph, target
        self.inputs, self.outputs, self.states = graph.inputs, graph.outputs, graph.states
        # Operators take images with their channels last. The programs take and give the file's order, as users do.
        self.file_inputs = tuple(tensor.in_file_order for tensor in graph.inputs)
        self.file_outputs = tuple(tensor.in_file_order for tensor in graph.outputs)
        self.until = len(graph.nodes) if graph.nodes_left_out else None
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
        return f"qstage cannot run this model whole. {'; '.join(reasons)}{self._advice()}" if reasons else None

    def _advice(self) -> str:
        """Suggest `until` if only the model's tail is refused, that is, if no layer comes after the first refusal."""
        first = next((each.index for each in self.operators if each.refusal), 0)
        has_layers = [any(each.layer for each in part) for part in (self.operators[:first], self.operators[first:])]
        if has_layers != [True, False]:
            return ""
        return f". To run the operators before that, pass until={first}, or --until {first} to a command"

    def check_runs_whole(self) -> None:
        if self.refusal:
            raise ValidationError(self.refusal)

    @cached_property
    @round_to_nearest()
    def steps_of_a_call(self) -> dict[Operator, list[Step]]:
        return steps_by_operator(self.operators, [*self.outputs, *(state.after for state in self.states)])

    def _program(self, tracing: bool, streaming: bool) -> Program:
        """A streaming program takes the state after the inputs, and gives the next one after the outputs."""
        self.check_runs_whole()
        with blaming("the model"):
            for tensor in self.inputs:
                tensor.check_size()
            steps = [
                step for each in self.operators for step in (each.steps if tracing else self.steps_of_a_call[each])
            ]
            outputs = [tensor for each in self.operators for tensor in each.outputs] if tracing else self.outputs
            results = [replace(tensor.in_file_order) if tensor.file_axes else tensor for tensor in outputs]
            steps = in_file_order(
                steps, zip(self.inputs, self.file_inputs, strict=True), zip(outputs, results, strict=True)
            )
            if streaming:
                befores, afters = [each.before for each in self.states], [each.after for each in self.states]
                return Program(steps, [*self.file_inputs, *befores], [*results, *afters], self.target.backend)
            return Program([*map(_start_step, self.states), *steps], self.file_inputs, results, self.target.backend)

    @cached_property
    def program(self) -> Program:
        """The program of a call, which starts from the first state."""
        return self._program(tracing=False, streaming=False)

    @cached_property
    def tracer(self) -> Program:
        """The same, but it gives every operator's outputs."""
        return self._program(tracing=True, streaming=False)

    @cached_property
    def stream_program(self) -> Program:
        return self._program(tracing=False, streaming=True) if self.states else self.program

    @cached_property
    def stream_tracer(self) -> Program:
        return self._program(tracing=True, streaming=True) if self.states else self.tracer

    def by_operator(self, traced: Sequence[Array]) -> list[Any]:
        """Group a tracer's results: an array for each operator, a tuple if it has several outputs, or None."""
        remaining = iter(traced)
        groups = [tuple(islice(remaining, len(operator.outputs))) for operator in self.operators]
        return [group[0] if len(group) == 1 else group or None for group in groups]


def _start_step(state: State) -> Step:
    first = np.ascontiguousarray(state.first).reshape(-1).view(np.uint8)
    return copy_step(replace(state.before, data=first), state.before)


def recompute_all(operator: Operator, inputs: Sequence[Array], samples: int = 1) -> list[Array]:
    """Compute an operator's `results` from checked arrays for its `inputs`."""
    return operator._program(inputs, samples)


def recompute(operator: Operator, inputs: Sequence[Array], samples: int = 1) -> Array:
    """Compute an operator's first output."""
    return recompute_all(operator, inputs, samples)[0]
