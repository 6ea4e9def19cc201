"""Turns TFLite's two kinds of state, variable tensors and resource variables, into ordinary inputs and outputs."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..._base.errors import NotComputedError
from ..._base.values import Array
from ..._graph.node import State
from ..._graph.tensor import Tensor


def _at_rest(tensor: Tensor) -> Array:
    """Give the value that the runtimes reset a variable to: the zero point for int8, and else 0."""
    tensor.check_size()
    if tensor.dtype.kind not in "iuf":
        raise NotComputedError(f"its state is {tensor.type_name}; it must hold numbers")
    value = tensor.zero_point if tensor.type_name == "int8" else 0
    return np.broadcast_to(np.array(value).astype(tensor.dtype), tensor.shape)


class Variables:
    """Follows each variable through the graph. Every write makes a new tensor, so each tensor is written once."""

    def __init__(self) -> None:
        self._first_values: dict[Hashable, Tensor] = {}
        self._states: dict[Hashable, State] = {}

    @property
    def states(self) -> tuple[State, ...]:
        return tuple(self._states.values())

    def initialize(self, key: Hashable, constant: Tensor) -> None:
        if key in self._states:
            raise NotComputedError("it initializes a variable that an earlier operator uses; it must come first")
        _ = constant.values  # raises unless it is a whole constant
        self._first_values[key] = constant

    def is_initialized(self, key: Hashable) -> bool:
        return key in self._first_values or (
            key in self._states and self._states[key].after is not self._states[key].before
        )

    def read(self, key: Hashable, like: Tensor) -> Tensor:
        """Give the tensor that holds the variable now. `like` has the type and the shape that the operator expects."""
        if key not in self._states:
            given = self._first_values.get(key)
            before = replace(given or like, index=-1, data=None, is_state=True)
            self._states[key] = State(before, before, given.values if given else _at_rest(like))
        now = self._states[key].after
        if (now.type_name, now.size) != (like.type_name, like.size):
            raise NotComputedError(
                f"its variable is {now.type_name} {now.shape} elsewhere, and {like.type_name} {like.shape} here; "
                "it must keep its type and size"
            )
        return now

    def write(self, key: Hashable, like: Tensor) -> Tensor:
        """Give a new tensor, which holds the variable from now on."""
        after = replace(self.read(key, like))
        self._states[key] = self._states[key]._replace(after=after)
        return after
