"""Turns the bytes of a .onnx file into a Draft. The file is untrusted, and no path that it names is ever opened."""

import heapq
import re
from collections import defaultdict
from math import prod
from typing import Any

import numpy as np

from ..._base.errors import ValidationError, blaming
from ..._graph import limits
from ..._graph.tensor import Tensor
from .draft import DEQUANTIZE, UNKNOWN, Draft, DraftNode, given

_STANDARD_DOMAINS = ("", "ai.onnx")
_OLDEST_OPSET = 10  # the first with quantized operators
_READABLE_TYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool"}
_READABLE_TYPES |= {10: "float16", 11: "float64", 12: "uint32", 13: "uint64"}
_OTHER_TYPES = {8: "string", 16: "bfloat16", 21: "uint4", 22: "int4", 23: "float4", 25: "uint2", 26: "int2"}
_TYPE_NAMES = _READABLE_TYPES | _OTHER_TYPES | dict.fromkeys([17, 18, 19, 20, 24], "float8")
_EXTERNAL = "is in another file, which qstage never opens; save the model with save_as_external_data=False"
_DAMAGED = "the file is truncated or damaged"


def is_onnx(content: bytes) -> bool:
    """ONNX has no identifier. Its writers start with the field ir_version, and then another field of ModelProto."""
    return re.match(rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", content) is not None


def package() -> Any:
    try:
        import onnx
    except ImportError as error:
        raise ImportError("reading a .onnx model needs the package onnx: install qstage's onnx extra") from error
    return onnx


def type_name(code: int) -> str:
    return _TYPE_NAMES.get(code, UNKNOWN)


def _text(value: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


def _limited(name: str, items: Any, most: int) -> Any:
    limits.check(f"the number of its {name}", len(items), most)
    return items


def _constant(draft: Draft, name: str, stored: Any, unreadable: str | None = None) -> Tensor:
    shape = tuple(_limited("axes", stored.dims, limits.RANK))
    if min(shape, default=0) < 0 or prod(filter(None, shape)) > limits.FILE_BYTES:
        raise ValidationError(f"its constant {name[:80]!r} has the shape {shape}; {_DAMAGED}")
    if stored.data_location or stored.external_data:
        unreadable = _EXTERNAL
    elif stored.data_type not in _READABLE_TYPES:
        unreadable = f"is {type_name(stored.data_type)}; quantize the model to int8 or uint8"
    if unreadable:
        return draft.tensor(name, shape, type_name(stored.data_type), unreadable=unreadable)
    try:
        array = package().numpy_helper.to_array(stored)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValidationError(f"its constant {name[:80]!r} does not fill the shape {shape}; {_DAMAGED}") from error
    return draft.constants[draft.set_constant(name, array)]


def _attribute(attribute: Any) -> Any:
    """Give a number, text, an array or a TensorProto. Give None for anything else, such as a subgraph."""
    types = package().AttributeProto
    if attribute.type in (types.FLOATS, types.INTS):
        is_real = attribute.type == types.FLOATS
        return np.array(attribute.floats, np.float32) if is_real else np.array(attribute.ints, np.int64)
    if attribute.type == types.STRING:
        return _text(attribute.s[: limits.NAME_BYTES])
    field = {types.FLOAT: "f", types.INT: "i", types.TENSOR: "t"}.get(attribute.type)
    return field and getattr(attribute, field)


def _kind(node: Any) -> str:
    """Name a node's kind. ONNX Runtime's own quantized operators need no domain in front."""
    domain, name = _text(node.domain), _text(node.op_type)
    is_quantized = domain == "com.microsoft" and (name.startswith("Q") or name == DEQUANTIZE)
    kind = name if domain in _STANDARD_DOMAINS or is_quantized else f"{domain}.{name}"
    if not re.fullmatch(r"[\w.:-]{1,128}", kind, re.ASCII):
        raise ValidationError(f"its kind is {kind[:80]!r}; {_DAMAGED}")
    return kind


def _node(draft: Draft, stored: Any) -> DraftNode:
    inputs = [_text(name) for name in _limited("inputs", stored.input, 3 * limits.OPERANDS)]  # with their quantization
    outputs = [_text(name) for name in _limited("outputs", stored.output, limits.OPERANDS)]
    while outputs and not outputs[-1]:
        outputs.pop()
    if not outputs:
        raise ValidationError("it has no output")
    outputs = [name or draft.new_name("unused") for name in outputs]
    listed = _limited("attributes", stored.attribute, limits.OPERANDS)
    attributes = {_text(each.name): _attribute(each) for each in listed}
    for name, value in attributes.items():
        if isinstance(value, package().TensorProto):
            attributes[name] = _constant(draft, draft.new_name(f"{outputs[0]}_{name}"), value)
    return DraftNode(attributes, _kind(stored), inputs, outputs)


def _input(draft: Draft, name: str, described: Any) -> Tensor:
    """Describe an input of the graph. A symbolic first axis is the batch, and gets the size 1."""
    if not described.HasField("shape"):
        raise ValidationError(f"its input {name[:80]!r} has no shape; it must be a tensor of a fixed shape")
    axes = _limited("axes", described.shape.dim, limits.RANK)
    for place, axis in enumerate(axes):
        if place and axis.dim_value <= 0:
            raise ValidationError(
                f"axis {place} of its input {name[:80]!r} is symbolic ({_text(axis.dim_param)[:80]!r}); only the first "
                "may be. Give it a size with python -m onnxruntime.tools.make_dynamic_shape_fixed"
            )
    draft.has_symbolic_batch |= any(axis.dim_value <= 0 for axis in axes)
    tensor = draft.tensor(name, [max(axis.dim_value, 1) for axis in axes], type_name(described.elem_type))
    tensor.check_size()
    return tensor


def _in_order(nodes: list[DraftNode], known: set[str]) -> list[DraftNode]:
    """Put each node after those that write its inputs, as ONNX Runtime does. Otherwise keep the file's order."""
    missing = [set(given(node.inputs)) - known for node in nodes]
    waiting = defaultdict(list)
    for place, names in enumerate(missing):
        for name in names:
            waiting[name].append(place)
    ready, ordered = [place for place, names in enumerate(missing) if not names], []
    while ready:
        ordered.append(nodes[heapq.heappop(ready)])
        for name in ordered[-1].outputs:
            if name in known:
                raise ValidationError(f"it writes {name[:80]!r}, which already has its values")
            known.add(name)
            for place in waiting[name]:
                missing[place].remove(name)
                if not missing[place]:
                    heapq.heappush(ready, place)
    for node, names in zip(nodes, missing, strict=True):
        if names:
            raise ValidationError(f"{node} reads {min(names)[:80]!r}, which has no data and which nothing has written")
    return ordered


def _model(content: bytes) -> Any:
    model = package().ModelProto()
    from google.protobuf.message import DecodeError

    try:
        model.ParseFromString(content)
    except (DecodeError, UnicodeDecodeError) as error:
        raise ValidationError(_DAMAGED) from error
    return model


def _opset(model: Any) -> int:
    versions = [int(each.version) for each in model.opset_import if each.domain in _STANDARD_DOMAINS]
    if not versions:
        raise ValidationError(f"it names no opset; {_DAMAGED}")
    if versions[-1] < _OLDEST_OPSET:
        raise ValidationError(f"its opset is {versions[-1]}; a quantized model has {_OLDEST_OPSET} or later")
    return versions[-1]


def parse(content: bytes) -> Draft:
    model = _model(content)
    graph, draft = model.graph, Draft(_opset(model), limits.most_copied_bytes(len(content)))
    stored_nodes = _limited("nodes", graph.node, limits.TENSORS)
    limits.check("the number of all nodes' outputs", sum(len(node.output) for node in stored_nodes), 2 * limits.TENSORS)
    limits.check("the number of all nodes' inputs", sum(len(node.input) for node in stored_nodes), 4 * limits.TENSORS)
    stored = [(each, None) for each in _limited("constants", graph.initializer, limits.TENSORS)]
    sparse = [(each.values, "is sparse") for each in _limited("constants", graph.sparse_initializer, limits.TENSORS)]
    constants = {_text(each.name): (each, unreadable) for each, unreadable in (*stored, *sparse) if each.name}
    for value in _limited("inputs", graph.input, limits.TENSORS):
        if (name := _text(value.name)) not in constants:  # old files list their constants as inputs too
            draft.inputs[name] = _input(draft, name, value.type.tensor_type)
    _limited("inputs", draft.inputs, limits.OPERANDS)
    for name in (*(_text(name) for node in stored_nodes for name in node.output), *constants):
        draft.number(name)
    for name, (each, unreadable) in constants.items():
        draft.constants[name] = _constant(draft, name, each, unreadable)
    for place, node in enumerate(stored_nodes):
        with blaming(f"node {place}"):
            draft.nodes.append(_node(draft, node))
    known = {*draft.inputs, *constants}
    draft.nodes = _in_order(draft.nodes, known)
    draft.outputs = [_text(value.name) for value in _limited("outputs", graph.output, limits.OPERANDS)]
    if "" in known or not draft.outputs or not known.issuperset(draft.outputs):
        raise ValidationError("it must have an output, and each must be an input or a node's output")
    return draft
