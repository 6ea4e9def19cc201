"""Finds the tensors that are held with their channels last."""

from collections import defaultdict

from ..._graph.tensor import Shape
from .draft import Draft, DraftNode
from .kinds import KINDS
from .operands import Layout
from .signatures import Signature


def channels_last(rank: int) -> Shape:
    """Give the `file_axes` of a marked tensor. One of fewer than three axes has its channels last already."""
    return (0, rank - 1, *range(1, rank - 1)) if rank > 2 else ()


def marked_names(draft: Draft, signatures: dict[DraftNode, Signature]) -> set[str]:
    """Mark what convolutions and pools touch, and all that is joined to it by operators that keep the axes."""
    joined: dict[str, list[str]] = defaultdict(list)
    unvisited = []
    for node, signature in signatures.items():
        layout = KINDS[node.kind].layout
        if layout is Layout.IMAGES:
            unvisited += [signature.data["x"], *node.outputs]
        elif layout is Layout.KEPT:
            for name in (*signature.data.values(), *node.outputs):
                if name not in draft.constants:  # each reader of a constant gets a copy of its own
                    joined[node.output].append(name)
                    joined[name].append(node.output)
    marked = set()
    while unvisited:
        name = unvisited.pop()
        marked.add(name)
        unvisited += joined.pop(name, [])
    return marked
