"""A product of quantized matrices whose output is float32. No rule rounds it, so it counts as no layer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.errors import NotComputedError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._layers.calls import cost_of
from .._layers.linear import Linear
from .._program.steps import NumpyStep, Step
from .._runtimes.runtime import ORT
from .._stage.dequantize import Dequantize
from .._stage.plan import requantize
from .batch_matmul import BatchMatMul, accumulators, exact_products
from .bound import BoundNode
from .layer_checks import check_types
from .layers import FullyConnected, fully_connected_sums, operand_keywords, step_of_layer
from .registry import arithmetic


@dataclass(frozen=True)
class FloatProduct(Operation):
    MIXES_TYPES = True
    inner: FullyConnected | BatchMatMul

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        return self.inner.output_shapes(*inputs)


def _inner_node(node: BoundNode[FloatProduct]) -> BoundNode[Any]:
    return replace(node, op=node.op.inner)  # type: ignore[arg-type]


def _scales(node: BoundNode[FloatProduct]) -> Array:
    """Give alpha * sx * sw, in float32."""
    scales = np.float32(node.op.inner.input_scale(node.input)) * node.inputs[1].scales
    if not ((scales >= 0) & (scales < np.inf)).all():
        raise NotComputedError("its input's scale times its weights' must be finite and >= 0")
    return scales


def _steps(node: BoundNode[FloatProduct]) -> list[Step]:
    inner, w = _inner_node(node), node.inputs[1]
    check_types(inner)
    stage = Dequantize(scale=_scales(node))
    if isinstance(inner.op, FullyConnected):
        return [step_of_layer(Linear(inner.op.kernels(w), stage, **operand_keywords(inner)), node.input, node.output)]

    def multiply(a: Array, b: Array) -> Array:
        return requantize(accumulators(inner, a, b), stage)

    cost = cost_of(node.output.size, inner.op.kernel_shape(w)[1])
    return [NumpyStep(multiply, node.inputs, node.outputs, more_cost=cost)]


@arithmetic(FloatProduct, {ORT: "int8>float32 uint8>float32"}, _steps)
def dequantized_sums(node: BoundNode[FloatProduct], x: Array, w: Array, bias: Array | None = None) -> Array:
    inner = _inner_node(node)
    sums = fully_connected_sums(inner, x, w) if isinstance(inner.op, FullyConnected) else exact_products(inner, x, w)
    biased = sums if bias is None else sums + bias
    return np.asarray(biased.astype(np.int32).astype(np.float32) * _scales(node))
