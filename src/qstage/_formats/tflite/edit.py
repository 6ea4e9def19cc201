"""Changes a model's outputs, so that a runtime keeps its inner tensors."""

import struct
from collections.abc import Sequence

from .read import schema

_OUTPUTS_FIELD = 8  # in a SubGraph's vtable


def with_outputs(content: bytes, tensors: Sequence[int]) -> bytes:
    """Append a new list of outputs to the file, and point its graph at it. No other offset moves."""
    graph = schema().Model.GetRootAs(content).Subgraphs(0)._tab
    field = graph.Pos + graph.Offset(_OUTPUTS_FIELD)
    # TFLite Micro would follow a plan made for the old outputs, in which these overlap.
    edited = bytearray(content.replace(b"OfflineMemoryAllocation", b"IgnoredMemoryAllocation"))
    edited += bytes(-len(edited) % 4)
    struct.pack_into("<I", edited, field, len(edited) - field)
    return bytes(edited + struct.pack(f"<I{len(tensors)}i", len(tensors), *tensors))
