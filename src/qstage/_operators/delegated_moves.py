"""The tests by which LiteRT's default interpreter hands XNNPACK an operator that keeps its input's quantization.

An operation's field `plain_operands` tells whether its axes, sizes and the like have the form that XNNPACK asks for.
They must be constants of the file, and not computed from a shape.
"""

from typing import Any

from .._base.errors import NotComputedError
from .._graph.tensor import Tensor
from .bound import BoundNode

MOST_AXES = 6


def is_quantized_alike(x: Tensor, y: Tensor) -> bool:
    return (x.scale, x.zero_point) == (y.scale, y.zero_point)


def has_one_quantization(node: BoundNode[Any]) -> bool:
    return all(is_quantized_alike(tensor, node.input) for tensor in (*node.inputs, *node.outputs))


def require_one_quantization(node: BoundNode[Any]) -> None:
    for tensor in *node.inputs, *node.outputs:
        if not is_quantized_alike(tensor, node.input):
            raise NotComputedError(
                f"its tensor {tensor.index} has scale {tensor.scale:.9g} and zero point {tensor.zero_point}; "
                f"for {node.target.like} it must have its input's, {node.input.scale:.9g} and {node.input.zero_point}"
            )


def fits_xnnpack(node: BoundNode[Any]) -> bool:
    """Tell whether each tensor is float32 or has one scale, and has no more axes than XNNPACK takes."""
    return all(
        len(tensor.shape) <= MOST_AXES and (tensor.dtype.kind == "f" or tensor.scales.size == 1)
        for tensor in (*node.inputs, *node.outputs)
    )


def delegates(node: BoundNode[Any], has_usable_options: bool) -> bool:
    """Tell whether XNNPACK gets the node, and refuse it if XNNPACK would then fail.

    For most moves the delegate does not compare the scales. XNNPACK does, and the interpreter then stops with an error.
    """
    if not (has_usable_options and fits_xnnpack(node)):
        return False
    require_one_quantization(node)
    return True


def delegates_if_plain(node: BoundNode[Any]) -> bool:
    return delegates(node, node.op.plain_operands)
