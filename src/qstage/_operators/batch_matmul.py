"""BATCH_MATMUL. It has a layer if its second operand is one constant 8-bit matrix. Otherwise it runs on `matmul`."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from .._base.errors import ValidationError
from .._base.values import Array
from .._graph.tensor import Shape, Tensor
from .._layers.calls import cost_of
from .._layers.linear import Linear
from .._layers.products import matmul
from .._program.steps import NumpyStep, Step, copy_step
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO, ORT, XNNPACK
from .._stage.plan import requantize
from .bound import BoundNode
from .fixed_point import centered
from .layer_checks import check_symmetric, check_type
from .layers import LayerOperation, finished, stage_of, step_of_layer
from .registry import arithmetic

_MOST_AXES = 5


def _turned(matrices: Array, is_transposed: bool) -> Array:
    return matrices.swapaxes(-1, -2) if is_transposed else matrices


@dataclass(frozen=True)
class BatchMatMul(LayerOperation):
    """Its `weight_axes` count within the last two axes of the second operand."""

    transposes_input: bool

    @property
    def op_name(self) -> str:
        return "conv"  # LiteRT's fully connected layer has a rule of its own, which this operator does not share

    @property
    def transposes_weights(self) -> bool:
        return self.weight_axes == (0, 1)

    def falls_to_reference_kernel(self, node: BoundNode[Any]) -> bool:
        return not _xnnpack_takes(node)

    def kernel_shape(self, w: Tensor) -> Shape:
        return tuple(w.shape[-2:][axis] for axis in self.weight_axes)

    def kernels(self, w: Tensor) -> Array:
        return w.values.reshape(w.shape[-2:]).transpose(self.weight_axes)

    def packed_shapes(self, w: Tensor) -> list[Shape]:
        return [self.kernel_shape(w)] if is_one_matrix(w) else []

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        x, w = inputs
        described = f"its operands have the shapes {x.shape} and {w.shape}"
        if not all(2 <= len(tensor.shape) <= _MOST_AXES for tensor in inputs):
            raise ValidationError(f"{described}; each must have 2 to {_MOST_AXES} axes")
        rows, depth = reversed(x.shape[-2:]) if self.transposes_input else x.shape[-2:]
        columns, weights_depth = self.kernel_shape(w)
        if depth != weights_depth:
            raise ValidationError(f"{described}, with the depths {depth} and {weights_depth}; those must be equal")
        try:
            return [(*np.broadcast_shapes(x.shape[:-2], w.shape[:-2]), rows, columns)]
        except ValueError:
            raise ValidationError(f"{described}; the axes before the last two must broadcast") from None

    def build_layer(self, node: BoundNode["BatchMatMul"]) -> Linear | None:
        x, w = node.inputs
        if not is_one_matrix(w):
            return None
        zero_points = {"input_zero_point": x.zero_point, "weight_zero_point": w.zero_point}
        return Linear(self.kernels(w), stage_of(node), **zero_points, backend=node.target.named_backend)

    def layer_input(self, node: BoundNode[Any], x: Array) -> Array:
        matrices = _turned(x.reshape(-1, *node.input.shape[-2:]), self.transposes_input)
        return matrices.reshape(-1, matrices.shape[-1])

    def exported_input(self, node: BoundNode[Any], x: Array) -> Array:
        return x.reshape(-1, *node.input.shape[1:])

    def exported_geometry(self, node: BoundNode[Any]) -> dict[str, Any]:
        depth = self.kernel_shape(node.inputs[1])[1]
        return {"depth": depth, "adj_x": int(self.transposes_input), "adj_y": int(self.transposes_weights)}


def _xnnpack_takes(node: BoundNode[Any]) -> bool:
    return node.input.type_name == "int8" and node.inputs[1].zero_point == 0


def is_one_matrix(w: Tensor) -> bool:
    return w.is_constant and w.type_name in ("int8", "uint8") and len(w.shape) >= 2 and prod(w.shape[:-2]) == 1


def _check(node: BoundNode[BatchMatMul]) -> None:
    x, w = node.inputs
    has_16x8 = x.type_name == "int16" and MICRO not in node.target.runtime.families
    allowed = ["int16", "int8"] if has_16x8 else [x.type_name]
    allowed += ["int8"] if x.type_name == "uint8" else []
    check_type("second operand", w, *allowed)
    w.check_size()
    for role, tensor in ("first operand", x), ("second operand", w), ("output", node.output):
        tensor.check_quantized()
        if x.type_name == "int16":
            check_symmetric(role, tensor)


def _operands(node: BoundNode[BatchMatMul], x: Array, w: Array) -> list[Array]:
    """Give each operand a first axis of samples, and then as many axes as the output has."""
    transposed, rank = (node.op.transposes_input, node.op.transposes_weights), len(node.output.shape)
    return [
        _turned(array.reshape(-1, *(1,) * (rank - len(tensor.shape)), *tensor.shape), is_transposed)
        for array, tensor, is_transposed in zip((x, w), node.inputs, transposed, strict=True)
    ]


def accumulators(node: BoundNode[BatchMatMul], x: Array, w: Array) -> Array:
    """Multiply any number of samples on the matrix kernels."""
    (a, b), backend = _operands(node, x, w), node.target.named_backend
    if b.itemsize == 1:
        return matmul(a, b, a_zero_point=node.input.zero_point, b_zero_point=node.inputs[1].zero_point, backend=backend)
    # The kernels take weights of one byte, and b = 256 * high + low.
    high, low = (b >> 8).astype(np.int8), b.astype(np.uint8)
    return np.asarray(256 * matmul(a, high, backend=backend) + matmul(a, low, backend=backend))


def _steps(node: BoundNode[BatchMatMul]) -> list[Step]:
    _check(node)
    x, y = node.input, node.output
    if not isinstance(node.layer, Linear):
        stage = stage_of(node)

        def multiply(a: Array, b: Array) -> Array:
            return requantize(accumulators(node, a, b).astype(stage.acc_dtype, copy=False), stage)

        depth = node.op.kernel_shape(node.inputs[1])[1]
        return [NumpyStep(multiply, node.inputs, node.outputs, more_cost=cost_of(y.size, depth))]
    if not node.op.transposes_input:
        return [step_of_layer(node.layer, x, y)]
    rows = x.temporary((*x.shape[:-2], x.shape[-1], x.shape[-2]))
    return [copy_step(x, rows, lambda whole: whole.swapaxes(-1, -2), np.asarray), step_of_layer(node.layer, rows, y)]


def exact_products(node: BoundNode[BatchMatMul], x: Array, w: Array) -> Array:
    a, b = _operands(node, centered(x, node.input), centered(w, node.inputs[1]))
    return np.asarray(a @ b)


@arithmetic(BatchMatMul, {XNNPACK: "int8"}, _steps, when=_xnnpack_takes)
@arithmetic(BatchMatMul, dict.fromkeys([MICRO, LITERT_REF, BUILTIN], "int8 int16") | {ORT: "int8 uint8"}, _steps)
def batch_matmul(node: BoundNode[BatchMatMul], x: Array, w: Array) -> Array:
    return finished(node, exact_products(node, x, w), None)
