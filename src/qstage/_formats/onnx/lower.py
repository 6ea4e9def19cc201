"""Rewrites a graph as ONNX Runtime's optimizer does, since what that fuses decides the bytes.

Q is QuantizeLinear, and DQ is DequantizeLinear. Each rule sees each node once, in the direction in which one change can
lead to the next.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ..._base.values import Array
from .constants import quantize
from .conversions import Conversion, conversion, dequantizer, quantizer
from .draft import ACTIVATIONS, DEQUANTIZE, JOINED, QUANTIZE, SHAPE, Draft, DraftNode
from .groups import fuse_group, is_move
from .tidy import tidy

_UNEQUAL_PAIRS = (
    "it quantizes a tensor again with another scale or zero point, and ONNX Runtime replaces both with values of its "
    "own; remove one of the two pairs of QuantizeLinear and DequantizeLinear"
)
_UNEQUAL_TRANSPOSE = (
    "its input and output have different scales or zero points, which ONNX Runtime may replace with values of its "
    "own when it joins transposes; give both the same"
)
_FLOAT_WEIGHTS = (
    "its weights are floats, which ONNX Runtime quantizes itself, so its bytes are not what the file says; "
    "quantize the weights too"
)


def _drop_double_pair(draft: Draft, node: DraftNode) -> list[DraftNode] | None:
    """Drop the middle of Q DQ Q DQ. The node is the second Q."""
    if node.kind != QUANTIZE:
        return None
    middle, second = dequantizer(draft, node.inputs[0]), quantizer(draft, node.inputs[0])
    if not middle or not second or not draft.sole_reader(middle.source, DEQUANTIZE):
        return None
    first, readers = conversion(draft, draft.writer(middle.source, QUANTIZE)), draft.readers(node.output)
    lasts = [last for reader in readers if reader.kind == DEQUANTIZE and (last := conversion(draft, reader))]
    if not first or not lasts or len(lasts) < len(readers) or first.type_name != second.type_name:
        return None
    if not all(first.equals(other) for other in (middle, second, *lasts)):
        node.refusal = _UNEQUAL_PAIRS
        return None
    draft.remove(middle.node)
    for reader in readers:
        draft.redirect(reader, middle.source)
    draft.same_shape |= dict.fromkeys([middle.node.output, node.output], middle.source)
    return []


def _merge_equal_quantizers(draft: Draft) -> None:
    """Let the readers of equal Q nodes on one tensor share the first. Some quantizers give each reader its own."""
    firsts: dict[tuple[object, ...], str] = {}
    sources: dict[str, str] = {}
    outputs = set(draft.outputs)
    for node in draft.nodes:
        node.inputs = [sources.get(name, name) for name in node.inputs]
        each = conversion(draft, node) if node.kind == QUANTIZE and node.output not in outputs else None
        if each and each.is_of_activations:
            key = each.source, each.scale.item(), node.inputs[2]  # ONNX Runtime finds equal floats, but not equal bytes
            sources[node.output] = firsts.setdefault(key, node.output)
    draft.nodes = [node for node in draft.nodes if sources.get(node.output, node.output) == node.output]
    draft.same_shape |= {name: first for name, first in sources.items() if name != first}


def _join_matmul_and_add(draft: Draft, node: DraftNode) -> list[DraftNode] | None:
    """Make one Gemm of a MatMul and the Add behind it, which is the node. Its entry checks the shapes."""
    if node.kind != "Add" or len(node.inputs) != 2 or node.inputs[0] == node.inputs[1]:
        return None
    for product, addend in node.inputs, node.inputs[::-1]:
        matmul = draft.writer(product, "MatMul")
        if matmul and len(matmul.inputs) == 2 and draft.sole_reader(product, "Add"):
            draft.remove(matmul)
            draft.same_shape[product] = node.output
            return [DraftNode({JOINED: 1}, "Gemm", [*matmul.inputs, addend], node.outputs)]
    return None


def _axis_after_transpose(draft: Draft, node: DraftNode, before: Conversion) -> int | None:
    """Follow the axis of a constant's scales through a Transpose. PyTorch writes that before a MatMul."""
    constant, order = draft.constants.get(before.source), node.attributes.get("perm")
    if node.kind != "Transpose" or not constant or len(constant.shape) != 2:
        return None
    swaps = not isinstance(order, np.ndarray) or order.tolist() == [1, 0]
    return (before.node.integer("axis", 1) + swaps) % 2


def _dequantize_after_move(draft: Draft, node: DraftNode) -> list[DraftNode] | None:
    before = dequantizer(draft, node.input(0)) if is_move(draft, node) else None
    if not before or draft.sole_reader(node.output, QUANTIZE):
        return None
    axis = 1 if before.scale.size == 1 else _axis_after_transpose(draft, node, before)
    if axis is None:
        return None
    moved = draft.new_name(f"{node.output}_quantized")
    move = replace(node, inputs=[before.source, *node.inputs[1:]], outputs=[moved])
    return [move, DraftNode({"axis": axis}, DEQUANTIZE, [moved, *before.parameters], node.outputs)]


def _quantize_before_move(draft: Draft, node: DraftNode) -> list[DraftNode] | None:
    after = quantizer(draft, node.output) if is_move(draft, node) else None
    if not after or after.scale.size > 1 or draft.writer(node.inputs[0], DEQUANTIZE):
        return None
    draft.remove(after.node)
    draft.same_shape[node.output] = after.node.output
    unmoved = draft.new_name(f"{node.inputs[0]}_quantized")
    move = replace(node, inputs=[unmoved, *node.inputs[1:]], outputs=after.node.outputs)
    return [DraftNode({}, QUANTIZE, [node.inputs[0], *after.parameters], [unmoved]), move]


def _refuse_unequal_transpose(draft: Draft, node: DraftNode, transposes: int) -> None:
    """ONNX Runtime joins Transposes, even across other nodes, and drops one that does nothing. Two pairs then meet."""
    if node.kind != "Transpose":
        return
    before, after, order = dequantizer(draft, node.input(0)), quantizer(draft, node.output), node.attributes.get("perm")
    may_vanish = transposes > 1 or (isinstance(order, np.ndarray) and (np.diff(order) > 0).all())
    if may_vanish and before and after and before.type_name == after.type_name and not before.equals(after):
        node.refusal = _UNEQUAL_TRANSPOSE


def _reaches_quantizer(draft: Draft, name: str) -> bool:
    while activation := draft.sole_reader(name, *ACTIVATIONS):
        name = activation.output
    return quantizer(draft, name) is not None


def _quantize_bias(draft: Draft, node: DraftNode) -> list[DraftNode] | None:
    """Make the int32 rint(b / (sx * sw)) of a layer's float bias."""
    x = dequantizer(draft, node.input(0)) if node.kind in ("Conv", "Gemm") else None
    if not x or x.scale.size > 1 or not _reaches_quantizer(draft, node.output):
        return None
    if node.input(1) in draft.constants:
        node.refusal = _FLOAT_WEIGHTS
    weights, bias = dequantizer(draft, node.input(1)), draft.values(node.input(2))
    if not weights or bias is None or bias.dtype != np.float32 or bias.ndim != 1:
        return None
    if weights.scale.size not in (1, bias.size):
        return None
    draft.spend(2 * bias.nbytes)
    scale = x.scale * weights.scale
    steps = np.rint(bias / scale)
    if not (abs(steps) < 2**31).all():
        node.refusal = "its float bias does not fit int32 at the scale of its sums"
        return None
    arrays = {"quantized": steps.astype(np.int32), "scale": scale, "zero_point": np.zeros((), np.int32)}
    inputs = [draft.add_constant(f"{node.inputs[2]}_{role}", array) for role, array in arrays.items()]
    real = draft.new_name(f"{node.inputs[2]}_dequantized")
    return [DraftNode({"axis": 0}, DEQUANTIZE, inputs, [real]), replace(node, inputs=[*node.inputs[:2], real])]


def _bounds(draft: Draft, node: DraftNode) -> Array | None:
    """Give the two bounds of an activation, if they are constants."""
    if node.kind == "Relu":
        return np.array([0, np.inf], np.float32)
    bounds = np.array([node.real("min", -np.inf), node.real("max", np.inf)], np.float32)
    for place, name in enumerate(node.inputs[1:3]):
        if name:
            bound = draft.values(name)
            if bound is None or bound.size != 1:
                return None
            bounds[place] = bound.item()
    return bounds


def _drop_activation(draft: Draft, node: DraftNode) -> list[DraftNode] | None:
    """Drop a Relu or Clip if the Q behind it clamps as much."""
    after = quantizer(draft, node.output) if node.kind in ACTIVATIONS and node.input(0) else None
    if not after or not after.is_of_activations or (bounds := _bounds(draft, node)) is None:
        return None
    ends = np.iinfo(after.zero_point.dtype)
    if quantize(bounds, after.scale, after.zero_point).tolist() != [ends.min, ends.max]:
        return None
    draft.redirect(after.node, node.inputs[0])
    draft.same_shape[node.output] = node.inputs[0]
    return []


def _redirect_shapes(draft: Draft) -> None:
    """Let each Shape look at a tensor that is still there, and keep no DQ alive for it."""
    stand_ins = draft.same_shape | {node.output: node.inputs[0] for node in draft.nodes if node.kind == DEQUANTIZE}
    for node in (node for node in draft.nodes if node.kind == SHAPE and node.inputs):
        passed = []
        while node.inputs[0] in stand_ins:
            passed.append(node.inputs[0])
            node.inputs[0] = stand_ins[node.inputs[0]]
        stand_ins |= dict.fromkeys(passed, node.inputs[0])


def lower(draft: Draft) -> None:
    tidy(draft)
    draft.apply(_drop_double_pair)
    _merge_equal_quantizers(draft)
    draft.apply(_join_matmul_and_add)
    draft.apply(_dequantize_after_move)
    draft.apply(_quantize_before_move, backwards=True)
    transposes = sum(node.kind == "Transpose" for node in draft.nodes)
    draft.apply(partial(_refuse_unequal_transpose, transposes=transposes))
    draft.apply(_quantize_bias)
    draft.apply(_drop_activation, backwards=True)
    draft.apply(fuse_group)
    _redirect_shapes(draft)
    draft.drop_unused_nodes()
