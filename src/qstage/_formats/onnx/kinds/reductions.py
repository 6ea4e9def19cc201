"""The pools and the softmax."""

from ...._base.errors import NotComputedError, ValidationError
from ...._graph.node import Operation
from ...._graph.tensor import Shape
from ...._layers.geometry import Pair
from ...._operators import ort_softmax  # noqa: F401, it registers its arithmetic
from ...._operators.mean import Mean
from ...._operators.pools import AveragePool, MaxPool
from ...._operators.softmax import Softmax
from ..operands import FileNode, Kind, Layout, Shaped
from .layers import FLOAT_SUM

_FIRST_OPSET_WITH_ONE_AXIS = 13


def _check_layout(node: FileNode) -> None:
    if node.integer("channels_last", 0):
        raise NotComputedError("it is in ONNX Runtime's own layout; use the file from before its optimizer ran")
    if len(node.x.shape) < 3:
        raise ValidationError(f"its input has the shape {node.x.shape}; it must have at least 3 axes")


def _global_average(node: FileNode) -> Mean:
    _check_layout(node)
    return Mean(tuple(range(1, len(node.x.shape) - 1)), keeps_axes=True)


def _outputs_and_padding(size: int, reach: int, stride: int, padding: Pair, rounds_up: bool) -> tuple[int, Pair]:
    """Rounding up adds a window that overhangs the padding, unless it would start past the image."""
    before, after = padding
    if max(padding) >= reach:
        raise ValidationError(f"its pads are {padding}; they must be smaller than its kernel")
    steps, rest = divmod(before + size + after - reach, stride)
    if rounds_up and rest and (steps + 1) * stride < before + size:
        return steps + 2, (before, after + stride - rest)
    return steps + 1, padding


def _pool(node: FileNode, operation: type[AveragePool | MaxPool], **options: bool) -> Operation:
    _check_layout(node)
    kernel, x, rounds_up = node.integers("kernel_shape"), node.x.shape, bool(node.integer("ceil_mode", 0))
    strides, dilations, pads = node.sliding(kernel)
    reaches = [(taps - 1) * dilation + 1 for taps, dilation in zip(kernel, dilations, strict=True)]
    axes = [_outputs_and_padding(*each, rounds_up) for each in zip(x[1:-1], reaches, strides, pads, strict=True)]
    sizes, paddings = zip(*axes, strict=True)
    if len(kernel) > 2:
        node.refuse(f"it is {len(kernel)}-d; it must be 1-d or 2-d")
    if max(dilations) > 1:
        node.refuse(f"its dilations are {dilations}; they must be 1")
    if node.text("auto_pad", "NOTSET").startswith("SAME") and any(map(int.__gt__, strides, kernel)):
        node.refuse("with auto_pad, a stride beyond its kernel makes the padding negative; give it explicit pads")
    if node.refusal:
        return Shaped(((x[0], *sizes, x[-1]),))
    if operation is AveragePool and kernel == x[1:-1] and not any(map(any, pads)):
        return _global_average(node)
    padding = paddings[0] if len(kernel) == 2 else (0, 0), paddings[-1]
    return operation(None, _with_height(kernel), _with_height(strides), padding, len(kernel) == 1, **options)


def _with_height(sizes: Shape) -> Pair:
    return sizes[0] if len(sizes) == 2 else 1, sizes[-1]


def _average_pool(node: FileNode) -> Operation:
    return _pool(node, AveragePool, counts_padding=bool(node.integer("count_include_pad", 0)))


def _softmax(node: FileNode) -> Softmax:
    """Before opset 13, a row spans all axes from `axis` on."""
    if node.integer("opset") >= _FIRST_OPSET_WITH_ONE_AXIS:
        return Softmax(1, (node.axis(node.integer("axis", -1)),))
    first = node.x.axis(node.integer("axis", 1))
    return Softmax(1, tuple(map(node.axis, range(first, len(node.x.shape)))))


_IN_FLOAT = f"{FLOAT_SUM}; quantize its input and its output to one 8-bit type"
KINDS = {
    "MaxPool": Kind(lambda node: _pool(node, MaxPool), "x", Layout.IMAGES),
    "QLinearAveragePool": Kind(_average_pool, "x# =", Layout.IMAGES),
    "QLinearGlobalAveragePool": Kind(_global_average, "x# =", Layout.IMAGES),
    "QLinearSoftmax": Kind(_softmax, "x# ="),
    "AveragePool": Kind(_average_pool, "x", Layout.IMAGES, _IN_FLOAT),
    "GlobalAveragePool": Kind(_global_average, "x", Layout.IMAGES, _IN_FLOAT),
    "Softmax": Kind(lambda _: Operation(), refusal=_IN_FLOAT),
}
