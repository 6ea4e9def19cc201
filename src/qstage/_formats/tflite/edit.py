"""Changes a model's outputs, so that a runtime keeps its inner tensors."""

import struct
from collections.abc import Sequence

from .tables import schema

_OUTPUTS_FIELD, _OPERATORS_FIELD = 8, 10  # in a SubGraph's vtable


def with_outputs(content: bytes, tensors: Sequence[int]) -> bytes:
    """Append a new list of outputs to the file, and point its graph at it. No other offset moves."""
    graph = schema().Model.GetRootAs(content).Subgraphs(0)._tab
    field = graph.Pos + graph.Offset(_OUTPUTS_FIELD)
    # TFLite Micro would follow a plan made for the old outputs, in which these overlap.
    edited = bytearray(content.replace(b"OfflineMemoryAllocation", b"IgnoredMemoryAllocation"))
    edited += bytes(-len(edited) % 4)
    struct.pack_into("<I", edited, field, len(edited) - field)
    return bytes(edited + struct.pack(f"<I{len(tensors)}i", len(tensors), *tensors))


def with_first_operators(content: bytes, count: int) -> bytes:
    """Shorten the list of the graph's operators, by changing only its length."""
    graph = schema().Model.GetRootAs(content).Subgraphs(0)._tab
    edited = bytearray(content)
    struct.pack_into("<I", edited, graph.Vector(graph.Offset(_OPERATORS_FIELD)) - 4, count)
    return bytes(edited)
