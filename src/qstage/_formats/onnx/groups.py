"""The last step of lowering: a node with a DQ before each input and a Q behind it becomes one integer operator."""

from dataclasses import replace
from typing import Any

from .conversions import Conversion, dequantizer, quantizer
from .draft import ACTIVATIONS, QUANTIZE, Draft, DraftNode
from .signatures import BYTES

_MOVES = ("Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice")
_RESCALING = ("Add", "Mul", "Concat", "AveragePool", "GlobalAveragePool", "Sigmoid", "LeakyRelu", "Softmax")
_LAYERS = {"Conv": "QLinearConv", "Gemm": "QGemm", "MatMul": "QLinearMatMul"}
_FIRST_OPSET_TO_POOL_BYTES = 12


def is_move(draft: Draft, node: DraftNode) -> bool:
    """Tell whether a Q or a DQ may pass through the node."""
    pools_bytes = node.kind == "MaxPool" and draft.opset >= _FIRST_OPSET_TO_POOL_BYTES
    return (node.kind in _MOVES or pools_bytes) and len(node.outputs) == 1 and bool(node.input(0))


def _works_on_bytes(draft: Draft, node: DraftNode) -> bool:
    if node.kind == "Resize":
        return node.text("mode", "nearest") == "nearest"
    return is_move(draft, node) or node.kind in ("Flatten", "Gather", "Split")


def _fused(draft: Draft, node: DraftNode, afters: list[Conversion], **changes: Any) -> list[DraftNode]:
    """Give the node with these changes, and with the outputs of the Q nodes behind it."""
    for after in afters:
        draft.remove(after.node)
        draft.same_shape[after.source] = after.node.output
    return [replace(node, outputs=[after.node.output for after in afters] or node.outputs, **changes)]


def _why_left_in_float(draft: Draft, node: DraftNode) -> str | None:
    x, weights, bias = (dequantizer(draft, node.input(place)) for place in range(3))
    y = quantizer(draft, node.output)
    if not x or not weights:
        return f"its {'weights do' if x else 'input does'} not come from a DequantizeLinear of int8 or uint8"
    activation = draft.sole_reader(node.output, *ACTIVATIONS)
    if not y and (node.kind == "Conv" or draft.is_read_by((activation or node).output, QUANTIZE)):
        return "its output does not go straight into one QuantizeLinear"
    for activations in filter(None, (x, y)):
        if not activations.is_of_activations:
            return f"its activations are {activations.type_name} with {activations.scale.size} scale(s)"
    if y and y.type_name != x.type_name:
        return f"its input is {x.type_name} and its output {y.type_name}"
    if weights.type_name not in ("int8", x.type_name):
        return f"its input is {x.type_name} and its weights are {weights.type_name}"
    if node.input(2) and (not bias or bias.type_name != "int32"):
        return "its bias does not come from a DequantizeLinear of int32"
    if bias and (node.real("alpha", 1.0), node.real("beta", 1.0)) != (1, 1):
        return "it has a bias, and an alpha or beta other than 1"
    if bias and node.kind == "Conv" and not _has_scale_of_sums(draft, bias, x, weights):
        return "the scale of its bias is not its input's times its weights'"
    return None


def _has_scale_of_sums(draft: Draft, bias: Conversion, x: Conversion, weights: Conversion) -> bool:
    if 1 != bias.scale.size != weights.scale.size != 1:
        return False
    draft.spend(bias.scale.nbytes + weights.scale.nbytes)
    expected = x.scale * weights.scale
    return bool((abs(bias.scale - expected) <= 1e-6 + 0.01 * abs(expected)).all())


def _why_misread(draft: Draft, node: DraftNode, x: Conversion, weights: Conversion) -> str | None:
    """Give the reason why the fused layer would not compute what the file says."""
    if weights.scale.size > 1:
        constant = draft.constants.get(weights.source)
        rank = max(len(constant.shape), 1) if constant else 2  # else a Transpose of a matrix makes them
        wanted = 0 if node.kind == "Conv" or node.integer("transB", 0) else rank - 1
        if (axis := weights.node.integer("axis", 1) % rank) != wanted:
            return (
                f"its weights have their scales on axis {axis}, and ONNX Runtime takes them for axis {wanted}; "
                "quantize the weights per output channel"
            )
    bias = dequantizer(draft, node.input(2))
    if bias and (bias.zero_point.any() or not _has_scale_of_sums(draft, bias, x, weights)):
        return (
            "ONNX Runtime ignores the scale and zero point of its bias; "
            "quantize the bias with its input's scale times its weights', and the zero point 0"
        )
    return None


def _fuse_layer(draft: Draft, node: DraftNode) -> list[DraftNode] | None:
    if reason := _why_left_in_float(draft, node):
        node.refusal = (
            f"{reason}, so ONNX Runtime sums in float, in an order that depends on its kernel; "
            "quantize the whole layer to one 8-bit type"
        )
        return None
    x, weights, bias = (dequantizer(draft, node.input(place)) for place in range(3))
    assert x and weights
    y = quantizer(draft, node.output)
    operands, biases = [*x.node.inputs, *weights.node.inputs], [bias.source if bias else ""]
    of_output = y.parameters if y else []
    inputs = operands + (biases + of_output if node.kind == "Gemm" else of_output + biases)
    kind = "MatMulIntegerToFloat" if node.kind == "MatMul" and not y else _LAYERS[node.kind]
    refusal = _why_misread(draft, node, x, weights)
    return _fused(draft, node, [y] if y else [], kind=kind, inputs=inputs, refusal=refusal)


def fuse_group(draft: Draft, node: DraftNode) -> list[DraftNode] | None:
    if node.refusal:
        return None
    if node.kind in _LAYERS and len(node.outputs) == 1:
        return _fuse_layer(draft, node)
    x = dequantizer(draft, node.input(0))
    afters = [after for name in node.outputs if (after := quantizer(draft, name))]
    if not x or x.type_name not in BYTES or len(afters) < len(node.outputs):
        return None
    if _works_on_bytes(draft, node) and all(map(x.equals, afters)):
        return _fused(draft, node, afters, inputs=[x.source, *node.inputs[1:]])
    if node.kind not in _RESCALING or len(afters) > 1:
        return None
    befores = [before for name in node.inputs if (before := dequantizer(draft, name))]
    are_alike = all(each.is_of_activations and each.type_name == x.type_name for each in (*befores, *afters))
    if len(befores) < len(node.inputs) or not are_alike:
        return None
    operands, of_output = [name for before in befores for name in before.node.inputs], afters[0].parameters
    inputs = of_output + operands if node.kind == "Concat" else operands + of_output
    attributes = node.attributes | ({"opset": draft.opset} if node.kind == "Softmax" else {})
    return _fused(draft, node, afters, kind=f"QLinear{node.kind}", inputs=inputs, attributes=attributes)
