"""Reads a .onnx file into a Graph. Shapes come from the operations, never from what the file says of inner tensors."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._base.errors import NotComputedError, ValidationError, blaming
from ..._base.file_format import Format
from ..._base.float_state import round_to_nearest
from ..._graph import limits
from ..._graph.node import Graph, Node, Operation, Unsupported
from ..._graph.tensor import Shape, Tensor
from ..._operators.delegated_moves import is_quantized_alike
from ..._operators.reordered import in_held_order
from .constants import fold
from .draft import SHAPE, UNKNOWN, Draft, DraftNode, given
from .kinds import KINDS
from .layout import channels_last, marked_names
from .lower import lower
from .operands import FileNode, Layout, inverse
from .parse import parse
from .signatures import Quantization, Signature, quantized, signature_of
from .tidy import type_of_outputs

_NO_SHAPE = "it comes after a refused operator whose output's shape qstage cannot work out"


class _Reader:
    """Makes the nodes and tensors of a lowered draft."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.signatures: dict[DraftNode, Signature] = {}
        for node in (node for node in draft.nodes if node.kind in KINDS):
            with blaming(str(node)):
                self.signatures[node] = signature_of(node, KINDS[node.kind].operands)
        self.marked = marked_names(draft, self.signatures)
        self.computed = {name: self.held(name, tensor) for name, tensor in draft.inputs.items()}
        for name, quantization in self.quantizations_as_read().items():
            with suppress(NotComputedError):  # the node that reads it is refused
                if name in draft.inputs:
                    self.computed[name] = quantized(draft, self.computed[name], quantization)

    # ---- Tensors ----

    def quantizations_as_read(self) -> dict[str, Quantization]:
        """Find how each tensor is first read, also through moves. An input has no scale but that."""
        found: dict[str, Quantization] = {}
        for node, signature in reversed(self.signatures.items()):
            for key, name in signature.data.items():
                if key in signature.quantizations:
                    found[name] = signature.quantizations[key]
                elif key == "x" and not signature.quantizations and node.output in found:
                    found[name] = found[node.output]
        return found

    def tensor(self, name: str) -> Tensor:
        return self.draft.constants.get(name) or self.computed[name]

    def held(self, name: str, in_file_order: Tensor) -> Tensor:
        file_axes = channels_last(len(in_file_order.shape)) if name in self.marked else ()
        shape = tuple(in_file_order.shape[axis] for axis in inverse(file_axes)) or in_file_order.shape
        return replace(in_file_order, shape=shape, file_axes=file_axes)

    def operand(self, node: FileNode, name: str, quantization: Quantization | None) -> Tensor:
        """In the file a scale belongs to a node. Here it belongs to a tensor, so all nodes must agree on it."""
        tensor = self.tensor(name)
        if 0 in tensor.shape:
            raise NotComputedError(f"its tensor {tensor.index} is empty")
        if tensor.unreadable:
            node.refuse(f"its tensor {tensor.index} {tensor.unreadable}")
        try:
            as_read = quantized(self.draft, tensor, quantization) if quantization else tensor
        except NotComputedError as reason:
            node.refuse(str(reason))
            return tensor
        if tensor.is_constant:
            return as_read
        if as_read.scales.size > 1:
            node.refuse(f"its tensor {tensor.index} is quantized per channel; only constants may be")
        elif not is_quantized_alike(as_read, tensor):
            node.refuse(
                f"it reads tensor {tensor.index} with scale {as_read.scale:.9g} and zero point {as_read.zero_point}; "
                f"they must be those that the tensor has elsewhere, {tensor.scale:.9g} and {tensor.zero_point}"
            )
        return tensor

    def describe_outputs(self, drafted: DraftNode, node: FileNode) -> None:
        quantizations = self.signatures[drafted].quantizations
        types = {name: self.tensor(name).type_name for name in given(drafted.inputs)}
        node.y = self.draft.tensor(drafted.output, (), type_of_outputs(drafted, types))
        if not quantizations:
            node.y = replace(node.y, scales=node.x.scales, zero_points=node.x.zero_points)
        elif "=" in quantizations:
            try:
                node.y = quantized(self.draft, node.y, quantizations["="])
            except NotComputedError as reason:
                node.refuse(str(reason))
            if node.y.scales.size > 1:
                node.refuse("its output is quantized per channel; only constants may be")

    # ---- Nodes ----

    def arrange(self, drafted: DraftNode, node: FileNode) -> None:
        """Put the node's data into the order of axes that its entry expects."""
        layout = KINDS[drafted.kind].layout
        if layout is Layout.FILE:
            node.operands = {key: tensor.in_file_order for key, tensor in node.operands.items()}
            return
        keys = ["x"] if layout is Layout.IMAGES else list(node.operands)
        rank = max(len(node.operands[key].shape) for key in keys)
        node.file_axes = channels_last(rank) if drafted.output in self.marked else ()
        for key in keys if node.file_axes else ():
            tensor = node.operands[key]
            if tensor.is_constant:
                full = tensor.values.reshape((1,) * (rank - len(tensor.shape)) + tensor.shape)
                permuted = node.with_values(tensor, full.transpose(inverse(node.file_axes)))
                node.operands[key] = replace(permuted, file_axes=node.file_axes)
            elif tensor.file_axes != node.file_axes and tensor.size > 1:
                raise NotComputedError(
                    f"it broadcasts tensor {tensor.index} over an image that has more axes; reshape it to {rank} axes"
                )

    def file_node(self, drafted: DraftNode) -> FileNode:
        signature = self.signatures[drafted]
        node = FileNode(drafted.attributes, self.draft, len(drafted.outputs), Tensor("", (), UNKNOWN))
        node.refusal = drafted.refusal or KINDS[drafted.kind].refusal
        for key, name in signature.data.items():
            node.operands[key] = self.operand(node, name, signature.quantizations.get(key))
        node.parameters = {key: self.tensor(name) for key, name in signature.parameters.items()}
        self.describe_outputs(drafted, node)
        self.arrange(drafted, node)
        return node

    def outputs(self, drafted: DraftNode, node: FileNode, shapes: list[Shape]) -> tuple[Tensor, ...]:
        if len(shapes) != len(drafted.outputs):
            raise NotComputedError(f"it has {len(drafted.outputs)} outputs; qstage computes it only with {len(shapes)}")
        outputs = []
        for name, held_shape in zip(drafted.outputs, shapes, strict=True):
            shape = tuple(held_shape[axis] for axis in node.file_axes) or held_shape
            if min(shape, default=0) < 0:
                raise ValidationError(f"its inputs give its output the shape {shape}")
            tensor = self.draft.tensor(name, shape, node.y.type_name)
            tensor.check_size()
            outputs.append(self.held(name, replace(tensor, scales=node.y.scales, zero_points=node.y.zero_points)))
        return tuple(outputs)

    def known_node(self, drafted: DraftNode) -> Node:
        if drafted.kind not in KINDS:
            has_subgraph = drafted.kind in ("If", "Loop", "Scan")
            raise NotComputedError("it runs a subgraph" if has_subgraph else "qstage has no such operator")
        if any(self.tensor(name).type_name == UNKNOWN for name in self.signatures[drafted].data.values()):
            raise NotComputedError(_NO_SHAPE)
        kind, node = KINDS[drafted.kind], self.file_node(drafted)
        operation: Operation = kind.operation(node)
        outputs = self.outputs(drafted, node, operation.output_shapes(*node.operands.values()))
        names = self.signatures[drafted].data
        inputs = tuple(each if each.is_constant else self.computed[names[key]] for key, each in node.operands.items())
        if node.refusal:
            operation = Unsupported(node.refusal)
        elif kind.layout is Layout.FILE:
            operation = in_held_order(operation, inputs, outputs)
        return Node(drafted.kind, operation, inputs, outputs, Format.ONNX)

    def node(self, drafted: DraftNode) -> Node:
        try:
            node = self.known_node(drafted)
        except NotComputedError as error:
            reason = drafted.refusal or (drafted.kind in KINDS and KINDS[drafted.kind].refusal) or str(error)
            outputs = tuple(self.draft.tensor(name, (), UNKNOWN) for name in drafted.outputs)
            inputs = tuple(map(self.tensor, given(drafted.inputs)))
            node = Node(drafted.kind, Unsupported(reason), inputs, outputs, Format.ONNX)
        self.computed.update(zip(drafted.outputs, node.outputs, strict=True))
        return node

    def folds(self, node: DraftNode) -> bool:
        """Compute what has become constant since lowering: shapes, what follows from them, and a DQ of constants."""
        if node.kind != SHAPE or not node.input(0) or len(node.outputs) > 1:
            return fold(self.draft, node)
        tensor = self.tensor(node.inputs[0])
        if tensor.type_name != UNKNOWN:
            sizes = tensor.in_file_order.shape[node.integer("start", 0) : node.integer("end", limits.RANK)]
            self.draft.set_constant(node.output, np.array(sizes, np.int64))
        return node.output in self.draft.constants

    def graph(self) -> Graph:
        nodes: list[Node] = []
        for drafted in self.draft.nodes:
            with blaming(f"operator {len(nodes)} ({drafted.kind})"):
                if not self.folds(drafted):
                    nodes.append(self.node(drafted))
            limits.check("the model: the number of its operators", len(nodes), limits.OPERATORS)
        inputs, outputs = (tuple(map(self.tensor, names)) for names in (self.draft.inputs, self.draft.outputs))
        return Graph(tuple(nodes), inputs, outputs, format=Format.ONNX)


@round_to_nearest()
def read_graph(content: bytes) -> Graph:
    with np.errstate(all="ignore"):
        with blaming("the model"):
            draft = parse(content)
            lower(draft)
            reader = _Reader(draft)
        return reader.graph()
