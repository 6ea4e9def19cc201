"""The state before each sample of a batch, so that each operator can then be computed for all samples at once."""

from collections.abc import Callable

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._program.program import Program
from .compiled import CompiledModel
from .operator import Operator

Lookup = Callable[[Tensor], Array | None]  # gives all samples of a tensor, if they are known


def fresh_states(model: CompiledModel, samples: int) -> dict[Tensor, Array]:
    """Give the states for samples that each start a new session."""
    return {state.before: np.broadcast_to(state.first, (samples, *state.before.shape)) for state in model.states}


def _what_states_need(model: CompiledModel, look_up: Lookup) -> tuple[list[Operator], dict[Tensor, Array]] | None:
    """Find the operators that lead to the next state, and the known tensors that they start from."""
    needed = {state.after for state in model.states}
    operators: list[Operator] = []
    for operator in reversed(model.operators):
        if any(tensor in needed and look_up(tensor) is None for tensor in operator.results):
            if operator.refusal:
                return None
            operators.insert(0, operator)
            needed = needed.difference(operator.results).union(operator.inputs)
    known = {}
    for tensor in needed.difference(state.before for state in model.states):
        if (array := look_up(tensor)) is None:
            return None
        known[tensor] = array.reshape(-1, *tensor.shape)
    return operators, known


def streamed_states(model: CompiledModel, samples: int, look_up: Lookup) -> dict[Tensor, Array]:
    """Give the states for consecutive frames of one session. The result is empty if too little is known.

    Each state follows from the known tensors that are nearest to it. So it is the device's own if they are a device's.
    """
    found = _what_states_need(model, look_up) if model.states else None
    if found is None:
        return {}
    operators, known = found
    befores, afters = [state.before for state in model.states], [state.after for state in model.states]
    steps = [step for operator in operators for step in operator.steps]
    program = Program(steps, [*known, *befores], afters, model.target.backend)
    history = {tensor: array.copy() for tensor, array in fresh_states(model, samples).items()}
    for frame in range(samples - 1):
        inputs = [array[frame] for array in (*known.values(), *history.values())]
        for array, after in zip(history.values(), program(inputs), strict=True):
            array[frame + 1] = after
    return history
