"""What the elementwise operators of LiteRT's default interpreter share."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Tensor
from .._program.steps import Step, all_values, table_step
from .._runtimes.runtime import BUILTIN
from .._runtimes.table import LITERT_REFERENCE
from .bound import BoundNode
from .registry import Condition, arithmetic, steps_of

Rule = Callable[[BoundNode[Any], Array], Array]


def scale_ratio(x: Tensor, y: Tensor) -> np.float32:
    return np.float32(x.scale) / np.float32(y.scale)


def as_reference(node: BoundNode[Any]) -> BoundNode[Any]:
    """Bind the node to LiteRT's reference kernels. The built-in ones round an activation's bounds as those do."""
    return replace(node, target=node.target._replace(like=LITERT_REFERENCE))


def builtin_as_reference(
    operation: type[Operation], types: str, specification: Callable[..., Array], when: Condition | None = None
) -> None:
    """Register a specification of `litert-ref` for the built-in kernel of an operator with a fused activation."""

    @wraps(specification)
    def rebound(node: BoundNode[Any], *arrays: Array) -> Array:
        return specification(as_reference(node), *arrays)

    arithmetic(operation, {BUILTIN: types}, lambda node: steps_of(as_reference(node)), when)(rebound)


def with_scalar_tail(lanes: int, in_vectors: Array, in_tail: Array) -> Array:
    """Join the results of a kernel's two loops. The scalar one computes the last `size % lanes` values."""
    places = np.arange(in_vectors.size).reshape(in_vectors.shape)
    return np.where(places < in_vectors.size - in_vectors.size % lanes, in_vectors, in_tail)


def as_two_tables(lanes: int, vector_rule: Rule, scalar_rule: Rule, node: BoundNode[Any]) -> list[Step]:
    """Run `with_scalar_tail` as a table for each of the two rules."""
    x, y = node.input, node.output
    in_vectors, in_tail = (rule(node, all_values(x)) for rule in (vector_rule, scalar_rule))
    return [table_step(x, y, in_vectors, in_tail, y.size % lanes)]
