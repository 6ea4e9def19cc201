"""The first step of lowering: computes constants, drops what only copies, and gives each Q and DQ a zero point."""

import numpy as np

from ..._base.errors import ValidationError, blaming
from ..._graph.tensor import Tensor
from .constants import fold
from .draft import DEQUANTIZE, QUANTIZE, SHAPE, UNKNOWN, Draft, DraftNode
from .kinds import KINDS
from .parse import type_name
from .signatures import output_type, signature_of


def _add_zero(draft: Draft, wanted: str) -> str:
    name, dtype = draft.new_name(f"{wanted}_zero_point"), Tensor("", (), wanted).dtype
    if dtype.name == wanted:
        return draft.set_constant(name, np.zeros((), dtype))
    draft.constants[name] = draft.tensor(name, (), wanted, unreadable=f"is {wanted}")
    return name


def _complete_conversion(draft: Draft, node: DraftNode, types: dict[str, str], zeros: dict[str, str]) -> None:
    """Give a Q or DQ three inputs and one output, so that the later steps need not ask."""
    if len(node.inputs) not in (2, 3) or not all(node.inputs[:2]) or len(node.outputs) != 1:
        raise ValidationError("it must have an input, a scale, maybe a zero point, and one output")
    if not node.input(2):
        named = node.integer("output_dtype", 0)
        wanted = types[node.inputs[0]] if node.kind == DEQUANTIZE else type_name(named) if named else "uint8"
        if wanted not in zeros:
            zeros[wanted] = _add_zero(draft, wanted)
            types[zeros[wanted]] = wanted
        node.inputs[2:] = [zeros[wanted]]
    if node.integer("block_size", 0):
        node.refusal = "it is quantized in blocks; quantize the model per tensor or per channel"
    # Both name a type of floats, which is float32 if they are 0 or 1.
    if node.integer("precision" if node.kind == QUANTIZE else "output_dtype", 0) > 1:
        node.refusal = "it asks for another type of floats than float32"


def type_of_outputs(node: DraftNode, types: dict[str, str]) -> str:
    if node.kind == "Cast":
        return type_name(node.integer("to"))
    if node.kind not in KINDS:
        return "int64" if node.kind == SHAPE else UNKNOWN
    return output_type(node, signature_of(node, KINDS[node.kind].operands), types)


def _only_copies(node: DraftNode, types: dict[str, str]) -> bool:
    if node.kind not in ("Identity", "Cast") or len(node.outputs) != 1 or not node.input(0):
        return False
    return node.kind == "Identity" or types[node.inputs[0]] == type_of_outputs(node, types) != UNKNOWN


def tidy(draft: Draft) -> None:
    draft.drop_unused_nodes()
    types = {name: tensor.type_name for name, tensor in (draft.inputs | draft.constants).items()}
    sources: dict[str, str] = {}  # of the copies that were dropped
    renamed: dict[str, str] = {}  # a tensor whose copy is an output takes that name
    zeros: dict[str, str] = {}  # for each type, the constant that stands for a missing zero point
    outputs, kept = set(draft.outputs), []
    for node in draft.nodes:
        with blaming(str(node)):
            node.inputs = [sources.get(name, name) for name in node.inputs]
            if node.kind in (QUANTIZE, DEQUANTIZE):
                _complete_conversion(draft, node, types, zeros)
            if _only_copies(node, types):
                source = node.inputs[0]
                is_taken = any(source in names for names in (outputs, renamed, draft.inputs, draft.constants))
                if node.output not in outputs or not is_taken:
                    sources[node.output] = source
                    renamed |= {source: node.output} if node.output in outputs else {}
                    continue
                node.kind = "Identity"
            if node.kind != DEQUANTIZE and fold(draft, node):
                types |= {name: draft.constants[name].type_name for name in node.outputs}
            else:
                types |= dict.fromkeys(node.outputs, type_of_outputs(node, types))
                kept.append(node)
    for node in kept:
        node.inputs, node.outputs = ([renamed.get(name, name) for name in part] for part in (node.inputs, node.outputs))
    draft.nodes = kept
