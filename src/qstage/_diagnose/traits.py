"""Names the traits of an operator by which a library may choose a kernel, or a kernel a path."""

from collections.abc import Iterator
from math import prod

import numpy as np

from .._layers.geometry import Extent, Pair
from .._models.operator import Operator
from .._operators.bound import Activated
from .._operators.layers import Convolution
from .._operators.pools import Pool
from .._operators.softmax import Softmax
from .._stage.stages import FixedPointScale

_VECTOR_WIDTHS = 2, 4, 8, 16


def _counted(what: str, count: int) -> Iterator[str]:
    for width in _VECTOR_WIDTHS:
        yield f"a number of {what} that is {'not ' if count % width else ''}a multiple of {width}"
    for width in _VECTOR_WIDTHS:
        yield f"{'at least' if count >= width else 'fewer than'} {width} {what}"


def _of_window(noun: str, extents: tuple[Extent, Extent], stride: Pair, dilation: Pair) -> Iterator[str]:
    # An extent drops a stride or a dilation that has no effect, but a library chooses its kernel by the stated one.
    rows, columns = both = [extents[axis]._replace(stride=stride[axis], dilation=dilation[axis]) for axis in (0, 1)]
    yield "a dilation above 1" if max(each.dilation for each in both) > 1 else "no dilation"
    yield "a stride above 1" if max(each.stride for each in both) > 1 else "a stride of 1"
    yield "padding" if any(each.before or each.after for each in both) else "no padding"
    yield f"a {rows.kernel}x{columns.kernel} {noun}"
    if rows.kernel * columns.kernel > 1:
        yield f"a {noun} larger than 1x1"
    if rows.kernel == 1 < columns.kernel:
        yield f"a 1xN {noun}"
    yield f"a square {noun}" if rows.kernel == columns.kernel else f"a {noun} that is not square"
    if any(each.kernel % 2 == 0 for each in both):
        yield f"a {noun} with an even side"
    if any(each.before != each.after for each in both):
        yield "more padding on one side than on the other"
    if rows.stride != columns.stride:
        yield "two different strides"
    if rows.dilation != columns.dilation:
        yield "two different dilations"
    for direction, extent in ("vertical", rows), ("horizontal", columns):
        yield f"a {direction} stride {'above' if extent.stride > 1 else 'of'} 1"
        if extent.dilation > 1:
            yield f"a {direction} dilation above 1"
        if extent.before or extent.after:
            yield f"{direction} padding"
    yield "an input of one row" if rows.input == 1 else "an input of several rows"


def _of_layer(operator: Operator) -> Iterator[str]:
    node, layer = operator.node, operator.layer
    if not layer:
        return
    weights = node.inputs[1]
    yield "a scale for each channel" if weights.scales.size > 1 else "one scale for all channels"
    if isinstance(layer.stage, FixedPointScale) and np.min(layer.stage.right_shift) < 0:
        yield "a shift to the left"
    yield from _counted("weights per output", weights.size // node.output.shape[-1])
    if isinstance(node.op, Convolution) and node.op.depth_multiplier is not None:
        yield f"a depth multiplier {'above' if node.output.shape[-1] > node.input.shape[-1] else 'of'} 1"


def _of_tensors(operator: Operator) -> Iterator[str]:
    for role, tensor in ("input", operator.node.input), ("output", operator.output):
        yield f"an {role} of type {tensor.type_name}"
        yield from _counted(f"{role} channels", prod(tensor.shape[-1:]))
        yield f"an {role} zero point of {tensor.zero_point}"
        if tensor.zero_point:
            yield f"an {role} zero point other than 0"
    yield from _counted("output positions", prod(operator.output.shape[:-1]))
    yield from _counted("output values", operator.output.size)


def _traits(operator: Operator) -> Iterator[str]:
    node = operator.node
    if isinstance(node.op, Convolution):
        yield from _of_window("kernel", node.op.extents(*node.inputs[:2]), node.op.stride, node.op.dilation)
    if isinstance(node.op, Pool):
        yield from _of_window("window", node.op.extents(node.input), node.op.stride, (1, 1))
    if isinstance(node.op, Activated):
        activation = node.op.activation
        yield from ("a fused activation", f"the activation {activation}") if activation else ["no fused activation"]
    if isinstance(node.op, Softmax):
        yield "a beta of 1" if node.op.beta == 1 else "a beta other than 1"
    if not operator.layer and len({tensor.shape for tensor in node.inputs}) > 1:
        yield "inputs of different shapes"
    if node.inputs:
        yield from _of_tensors(operator)
    yield from _of_layer(operator)


def traits_of(operator: Operator) -> list[str]:
    """List a computed operator's traits. Each can follow "they have", and the more general ones come first."""
    return list(_traits(operator))
