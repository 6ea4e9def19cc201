"""Operators that are always refused. They have entries so that the layers after them get their shapes."""

from ...._base.errors import NotComputedError, ValidationError
from ...._graph.node import Operation
from ...._operators.broadcast import Binary
from ..operands import FileNode, Kind, Layout, Shaped
from .layers import FLOAT_SUM
from .moves import distinct_axes


def _reduced(node: FileNode) -> Shaped:
    shape, kept = node.x.shape, [1] if node.integer("keepdims", 1) else []
    every_axis = () if node.integer("noop_with_empty_axes", 0) else range(len(shape))
    axes = distinct_axes(node.integers("axes", every_axis), len(shape))
    return Shaped((tuple(new for axis, size in enumerate(shape) for new in (kept if axis in axes else [size])),))


def _transposed_convolution(node: FileNode) -> Shaped:
    x, weights = node.x.shape, node.operands["weights"].shape
    if node.text("auto_pad", "NOTSET").startswith("SAME") or "output_shape" in node.attributes:
        raise NotComputedError("its padding is not explicit")
    kernel = weights[2:]
    sliding, extras = node.sliding(kernel), node.integers("output_padding", [0] * len(kernel))
    if len(extras) != len(kernel):
        raise ValidationError(f"its output_padding is {extras}; it must have {len(kernel)} sizes")
    sizes = [
        (size - 1) * stride + (taps - 1) * dilation + 1 + extra - sum(pads)
        for size, taps, extra, stride, dilation, pads in zip(x[1:-1], kernel, extras, *sliding, strict=True)
    ]
    return Shaped(((x[0], *sizes, weights[1] * node.integer("group", 1)),))


def _same_shape(_node: FileNode) -> Operation:
    return Operation()


_MISSING = "qstage has no such operator"
_UNARY = "Abs Cast Ceil Elu Erf Exp Floor Gelu Log LogSoftmax LRN Neg Softplus Sqrt"
_NORMALIZATION = "its bits differ between x86-64 and arm64; fold it into the layer before it, and then quantize"
_MEAN = f"{FLOAT_SUM}; use GlobalAveragePool in its place"
KINDS = {
    "ConvTranspose": Kind(_transposed_convolution, "x weights bias?", Layout.IMAGES, f"{FLOAT_SUM}, in any file"),
    "ReduceMean": Kind(_reduced, "x @axes?", Layout.FILE, _MEAN),
    "BatchNormalization": Kind(_same_shape, "x @scale @bias @mean @variance", refusal=_NORMALIZATION),
    **dict.fromkeys(["ReduceMax", "ReduceSum", "ReduceL2"], Kind(_reduced, "x @axes?", Layout.FILE, _MISSING)),
    **dict.fromkeys(["Div", "Pow"], Kind(lambda _: Binary(None), "x other", refusal=_MISSING)),
    **dict.fromkeys(_UNARY.split(), Kind(_same_shape, refusal=_MISSING)),
}
