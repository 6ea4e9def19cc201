"""A model's operators: each with its steps, or with the reason why qstage does not compute it."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from .._base.errors import ValidationError
from .._layers.conv import Conv2d
from .._layers.linear import Linear
from . import limits
from .graph import Graph, Node, NotComputedError, Tensor
from .operators.layers import OPS, build_layer, layer_step
from .operators.table import BETWEEN, build_between
from .operators.target import Target
from .reader import blaming
from .steps import Step


@dataclass(frozen=True, eq=False)
class Operator:
    """`index`, `kind` and `layer` are public."""

    index: int
    kind: str
    layer: Linear | Conv2d | None
    node: Node = field(repr=False)
    steps: tuple[Step, ...] = field(repr=False)
    refusal: str | None = field(default=None, repr=False)

    @property
    def inputs(self) -> list[Tensor]:
        """Lists the inputs that are not constants, each once."""
        tensors = filter(None, dict.fromkeys(self.node.inputs))
        return [tensor for tensor in tensors if tensor.data is None and not tensor.external]

    @property
    def output(self) -> Tensor:
        return self.node.outputs[0]

    def __str__(self) -> str:
        return f"operator {self.index} ({self.kind})"


def _build(index: int, node: Node, target: Target, named_backend: str | None) -> Operator:
    layer: Any = None
    try:
        if any(tensor.variable for tensor in filter(None, node.inputs)):
            raise NotComputedError("it reads a state variable")
        for tensor in filter(None, node.inputs):
            if tensor.external:
                raise NotComputedError(
                    f"its tensor {tensor.index} is in an external buffer; its values must be in the .tflite file"
                )
        if node.kind in OPS:
            layer = build_layer(node, target, named_backend)
            x, *_, y = node.operands(2, 1)
            steps = [layer_step(layer, x, y)]
        else:
            steps = build_between(node, target)
        for tensor in (tensor for step in steps for tensor in step.inputs if tensor.data is not None):
            _ = tensor.values  # raises unless all its bytes are there
    except NotComputedError as reason:
        return Operator(index, node.kind, None, node, (), str(reason))
    return Operator(index, node.kind, layer, node, tuple(steps))


def _check_flow(node: Node, written: set[Tensor]) -> None:
    """That each tensor is written once, before it is read. Adds the node's outputs to `written`."""
    known = node.kind in OPS or node.kind in BETWEEN  # an NPU's operator lists its scratch memory as inputs
    for tensor in filter(None, node.inputs):
        has_values = tensor in written or tensor.data is not None or tensor.variable or tensor.external
        if known and tensor.size and not has_values:
            raise ValidationError(f"it reads tensor {tensor.index}, which has no data and which nothing has written")
    for tensor in node.outputs:
        if tensor in written or tensor.data is not None:
            raise ValidationError(f"it writes tensor {tensor.index}, which has its values already")
        written.add(tensor)


def _packed_bytes(node: Node, weights: Tensor) -> int:
    """At most, on any back end: inputs are padded to 8, and each group has up to 16 more outputs."""
    x, (outputs, inputs) = node.inputs[0], (weights.shape[0], weights.shape[-1])
    if node.kind == "DEPTHWISE_CONV_2D":
        outputs, inputs = inputs, outputs
    groups = x.shape[-1] // inputs if x and x.shape and node.kind != "FULLY_CONNECTED" else 1
    groups = outputs if inputs == 1 else min(groups, outputs)
    return prod(weights.shape[1:-1]) * (inputs + -inputs % 8) * (outputs + 16 * groups)


class _Budget:
    """What the operators so far have asked for, all together."""

    def __init__(self, file_bytes: int) -> None:
        self.most_copies = 4 * file_bytes + limits.SPARE_WEIGHT_BYTES
        self.copies = self.channels = self.operands = 0

    def spend(self, node: Node) -> None:
        self.operands += len(node.inputs)
        limits.check("with it, the number of all operators' inputs", self.operands, limits.TENSORS)
        for tensor in filter(None, node.inputs):
            if tensor.data is not None and tensor.data.ctypes.data % tensor.dtype.itemsize:  # it will be copied
                self.copies += min(tensor.nbytes, tensor.data.size)
        weights = node.inputs[1] if node.kind in OPS and len(node.inputs) > 1 else None
        if weights and weights.shape and weights.data is not None and 0 < weights.size <= 2 * weights.data.size:
            self.copies += _packed_bytes(node, weights)  # other weights are refused before they are packed
            self.channels += weights.shape[-1 if node.kind == "DEPTHWISE_CONV_2D" else 0]
        limits.check("with it, the bytes of packed weights and unaligned constants", self.copies, self.most_copies)
        limits.check("with it, the number of all layers' channels", self.channels, limits.CHANNELS)


def build_operators(graph: Graph, target: Target, file_bytes: int, named_backend: str | None) -> tuple[Operator, ...]:
    written, budget, operators = set(graph.inputs), _Budget(file_bytes), []
    if len(written) < len(graph.inputs) or any(tensor.data is not None for tensor in written):
        raise ValidationError("the model: its inputs must be distinct tensors, and no constants")
    for index, node in enumerate(graph.nodes):
        with blaming(f"operator {index} ({node.kind})"):
            budget.spend(node)
            _check_flow(node, written)
    for index, node in enumerate(graph.nodes):
        with blaming(f"operator {index} ({node.kind})"), np.errstate(all="ignore"):
            operators.append(_build(index, node, target, named_backend))
    if not graph.outputs or any(tensor not in written for tensor in graph.outputs):
        raise ValidationError("the model: it must have an output, and each must be an input or an operator's")
    return tuple(operators)
