"""Leaves out the tail of a graph."""

from .._base import values
from .._base.errors import ValidationError
from .node import Graph


def cut(graph: Graph, until: int) -> Graph:
    """Leave out operator `until` and all after it.

    The outputs are the graph's own that are already computed, and then the tensors that the tail would have read.
    """
    until = values.integer("until", until, 1, len(graph.nodes))
    head, tail = graph.nodes[:until], graph.nodes[until:]
    written = {tensor for node in head for tensor in node.outputs}
    read = {tensor for node in head for tensor in node.inputs}
    for state in graph.states:
        if state.before in read and state.after not in written and state.after is not state.before:
            writer = next(index for index, node in enumerate(graph.nodes) if state.after in node.outputs)
            raise ValidationError(
                f"until is {until}, but operator {writer} writes state that an earlier one reads; "
                f"it must be above {writer}"
            )
    available = {tensor for tensor in written.union(graph.inputs) if not tensor.is_state}
    wanted = dict.fromkeys([*graph.outputs, *(tensor for node in tail for tensor in node.inputs)])
    outputs = tuple(tensor for tensor in wanted if tensor in available) if tail else graph.outputs
    if not outputs:
        raise ValidationError(f"until is {until}, which leaves the model with no output")
    states = tuple(state for state in graph.states if state.before in read)
    return Graph(head, graph.inputs, outputs, states, nodes_left_out=len(tail), format=graph.format)
