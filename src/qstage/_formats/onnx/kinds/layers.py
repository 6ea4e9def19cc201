"""The layers. Their weights get the order of axes that a .tflite file has."""

from dataclasses import replace
from math import inf

import numpy as np

from ...._base.errors import NotComputedError, ValidationError
from ...._graph.node import Operation
from ...._graph.tensor import Shape, Tensor
from ...._operators.batch_matmul import BatchMatMul, is_one_matrix
from ...._operators.broadcast import Binary
from ...._operators.float_product import FloatProduct
from ...._operators.layers import Convolution, Convolution1d, FullyConnected
from ..draft import JOINED
from ..operands import FileNode, Kind, Layout, Shaped

FLOAT_SUM = "ONNX Runtime sums it in float, in an order that depends on its kernel"


def _check_layer(node: FileNode, outputs: int) -> None:
    """Check what all layers share, and give the bias one value and one scale for each output."""
    x, weights, bias = node.x, node.operands["weights"], node.operands.get("bias")
    if weights.scales.size not in (1, outputs):
        raise ValidationError(f"its weights have {weights.scales.size} scales; they must have 1 or {outputs}")
    if node.y.type_name not in (x.type_name, "float32"):
        node.refuse(f"its input is {x.type_name} and its output {node.y.type_name}; they must have the same type")
    if x.is_constant:
        node.refuse("its first operand is a constant; only the second may be")
    if bias and (not bias.is_constant or bias.size not in (1, outputs) or bias.shape[-1:] not in ((), (bias.size,))):
        node.refuse(f"its bias must be a constant with one value, or one for each of {outputs} channels")
    elif bias:
        for_each = node.with_values(bias, np.broadcast_to(bias.values.ravel(), outputs))
        node.operands["bias"] = replace(for_each, scales=np.float32(x.scale) * weights.scales)


def _convolved_shape(node: FileNode) -> Shape:
    x, weights = node.x.shape, node.operands["weights"].shape
    axes = zip(x[1:-1], weights[2:], *node.sliding(weights[2:]), strict=True)
    sizes = [
        (size + sum(pads) - (taps - 1) * dilation - 1) // stride + 1 for size, taps, stride, dilation, pads in axes
    ]
    return x[0], *sizes, weights[0]


def _convolution(node: FileNode) -> Operation:
    weights, groups = node.operands["weights"], node.integer("group", 1)
    if node.integer("channels_last", 0):
        raise NotComputedError("it is in ONNX Runtime's own layout; use the file from before its optimizer ran")
    shape = _convolved_shape(node)
    if len(shape) > 4:
        node.refuse(f"it is {len(shape) - 2}-d; it must be 1-d or 2-d")
    if not weights.is_constant:
        node.refuse("its weights are computed at run time; they must be constants")
    if not node.refusal:
        _check_layer(node, shape[-1])
    if node.refusal:
        return Shaped((shape,))
    outputs, inputs, *kernel = weights.shape
    if inputs * groups != node.x.shape[-1] or node.integers("kernel_shape", kernel) != tuple(kernel):
        raise ValidationError(f"its weights have the shape {weights.shape}, which its input or attributes contradict")
    window, operation = node.window(tuple(kernel)), Convolution if len(kernel) == 2 else Convolution1d
    geometry = window.stride, window.dilation, window.padding
    kernels = weights.values.reshape(outputs, inputs, -1, kernel[-1])
    if inputs == 1 and groups > 1:
        held = node.with_values(weights, kernels.transpose(1, 2, 3, 0))
        node.operands["weights"] = replace(held, channel_axis=3, file_axes=(3, 0, 1, 2))
        return operation(None, (3, 1, 2, 0), False, *geometry, depth_multiplier=outputs // groups)
    node.operands["weights"] = replace(node.with_values(weights, kernels.transpose(0, 2, 3, 1)), file_axes=(0, 3, 1, 2))
    return operation(None, (0, 1, 2, 3), False, *geometry)


def _product_shape(product: BatchMatMul, x: Tensor, weights: Tensor) -> Shape:
    """A vector counts as one row or one column, and the result lacks that axis."""
    rows = x.temporary((1, *x.shape)) if len(x.shape) == 1 else x
    columns = weights.temporary((*weights.shape, 1)) if len(weights.shape) == 1 else weights
    [(*batch, height, width)] = product.output_shapes(rows, columns)
    return *batch, *[height] * (rows is x), *[width] * (columns is weights)


def _check_joined(node: FileNode, shape: Shape) -> None:
    """Refuse a MatMul and an Add whose shapes leave it open whether ONNX Runtime makes a Gemm of them."""
    x, weights, addend = (len(tensor.shape) for tensor in node.operands.values())
    is_bias = node.operands["bias"].shape == (1,) * (addend - 1) + shape[-1:]
    has_rows = addend <= 2 if x == 2 else addend == 1 and not node.draft.has_symbolic_batch
    if not (is_bias and has_rows and weights == 2):
        node.refusal = (
            "it is a MatMul and an Add, which ONNX Runtime joins or not by the shapes that it infers; "
            "give the batch a fixed size, or quantize the tensor between them"
        )


def _product(node: FileNode) -> Operation:
    """Read a Gemm or a MatMul, which has none of these attributes."""
    x, weights, alpha = node.x, node.operands["weights"], node.real("alpha", 1.0)
    weight_axes = (0, 1) if node.integer("transB", 0) else (1, 0)
    product = BatchMatMul(None, weight_axes, False, transposes_input=bool(node.integer("transA", 0)))
    shape = _product_shape(product, x, weights)
    if JOINED in node.attributes and "bias" in node.operands:
        _check_joined(node, shape)
        [shape] = Binary(None).output_shapes(x.temporary(shape), node.operands["bias"])
    is_layer = is_one_matrix(weights) and not product.transposes_input
    if len(weights.shape) < 2 or (len(x.shape) < 2 and not is_layer):
        node.refuse("an operand of it is a vector; reshape that to a matrix")
    if not 0 < alpha < inf:
        node.refuse(f"its alpha is {alpha:.9g}; it must be positive")
    if not node.refusal:
        _check_layer(node, shape[-1])
    if not is_layer and (alpha != 1 or "bias" in node.operands or weights.scales.size > 1):
        node.refuse(
            "with a bias, an alpha or several scales, it must have one constant matrix of weights and no transA"
        )
    if node.refusal:
        return Shaped((shape,))
    if is_layer:
        node.operands["weights"] = node.with_values(weights, product.kernels(weights))
    layer = FullyConnected(None, (0, 1), False, shape[:-1], alpha) if is_layer else product
    return FloatProduct(layer) if node.y.type_name == "float32" else layer


_IN_FLOAT = f"{FLOAT_SUM}; quantize the whole layer"
_DYNAMIC = "the model is quantized dynamically, so its scales depend on float sums; quantize it statically"
KINDS = {
    "QLinearConv": Kind(_convolution, "x# weights# = bias?", Layout.IMAGES),
    "QGemm": Kind(_product, "x# weights# bias? =?", Layout.FILE),
    "QLinearMatMul": Kind(_product, "x# weights# =", Layout.FILE),
    "MatMulIntegerToFloat": Kind(_product, "x# weights#", Layout.FILE),  # only lowering makes it, in this order
    "Conv": Kind(_convolution, "x weights bias?", Layout.IMAGES, _IN_FLOAT),
    "Gemm": Kind(_product, "x weights bias?", Layout.FILE, _IN_FLOAT),
    "MatMul": Kind(_product, "x weights", Layout.FILE, _IN_FLOAT),
    "ConvInteger": Kind(_convolution, "x weights @x_zero? @w_zero?", Layout.IMAGES, _DYNAMIC),
    "MatMulInteger": Kind(_product, "x weights @x_zero? @w_zero?", Layout.FILE, _DYNAMIC),
    "DynamicQuantizeLinear": Kind(lambda node: Shaped((node.x.shape, (), ())), "x", Layout.FILE, _DYNAMIC),
}
