"""Computes a node whose inputs are all constants. It has only what exporters apply to weights and to shapes."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ..._base.errors import NotComputedError, ValidationError
from ..._base.file_format import Format
from ..._base.values import Array
from ..._graph.tensor import Shape, Tensor
from ..._operators.bound import BoundNode, Target
from ..._operators.registry import any_specification
from ..._runtimes.table import DEFAULT_FOR
from .draft import DEQUANTIZE, QUANTIZE, Draft, DraftNode, given
from .kinds import moves
from .operands import FileNode
from .parse import type_name
from .signatures import BYTES, signature_of


def quantize(real: Array, scale: Array, zero_point: Array) -> Array:
    """Give sat(rint(real / scale) + zero_point). NaN gives the lowest value."""
    ends = np.iinfo(zero_point.dtype)
    steps = np.nan_to_num(np.rint(real / scale), nan=-np.inf) + zero_point
    return np.asarray(np.clip(steps, ends.min, ends.max)).astype(zero_point.dtype)


def _along_axis(node: DraftNode, x: Array, parameter: Array) -> Array:
    shape = [1] * x.ndim
    if parameter.size != 1:
        shape[node.integer("axis", 1)] = x.shape[node.integer("axis", 1)]
    return parameter.reshape(shape)


def _converted(node: DraftNode, x: Array, scale: Array, zero_point: Array) -> Array | None:
    if scale.dtype != np.float32 or zero_point.dtype.name not in (*BYTES, "int32"):
        return None
    scale, zero_point = _along_axis(node, x, scale), _along_axis(node, x, zero_point)
    if node.kind == QUANTIZE:
        return quantize(x, scale, zero_point) if x.dtype == np.float32 else None
    return np.asarray((x.astype(np.int32) - zero_point).astype(np.float32) * scale)


def _cast(node: DraftNode, x: Array) -> Array | None:
    wanted = Tensor("", (), type_name(node.integer("to")))
    return x.astype(wanted.dtype) if wanted.dtype.name == wanted.type_name else None


def _filled(node: DraftNode, shape: Array) -> Array:
    value = node.attributes.get("value")
    return np.broadcast_to(value.values.reshape(()) if isinstance(value, Tensor) else np.float32(0), _sizes(shape))


def _sizes(shape: Array) -> Shape:
    return tuple(shape.tolist())


def _divide(a: Array, b: Array) -> Array:
    """Integers are rounded towards zero."""
    return np.asarray(a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b)


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Div": _divide,
    "Neg": lambda x: -x,
    "Floor": lambda x: np.floor(x),
    "Ceil": lambda x: np.ceil(x),
    "Equal": lambda a, b: a == b,
    "Where": lambda condition, a, b: np.where(condition, a, b),
}
# None of these allocates more values than its inputs have.
_OTHERS: dict[str, Callable[..., Array | None]] = {
    QUANTIZE: _converted,
    DEQUANTIZE: _converted,
    "Cast": _cast,
    "Concat": lambda node, *parts: np.concatenate(parts, node.integer("axis")),
    "ConstantOfShape": _filled,
    "Expand": lambda _, x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, _sizes(shape))),
}


def _computed(draft: Draft, node: DraftNode) -> list[Array] | None:
    arrays = [draft.constants[name].values for name in given(node.inputs)]
    try:
        if node.kind in _ELEMENTWISE:
            draft.spend(prod(np.broadcast_shapes(*(each.shape for each in arrays))) * arrays[-1].itemsize)
            return [np.asarray(_ELEMENTWISE[node.kind](*arrays))]
        draft.spend(sum(each.nbytes for each in arrays))
        result = _OTHERS[node.kind](node, *arrays)
    except ValidationError:
        raise
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise ValidationError("its constant inputs do not fit it; the file is damaged") from error
    if result is None:
        return None
    draft.spend(max(result.nbytes - sum(each.nbytes for each in arrays), 0))
    return [result]


def _moved(draft: Draft, node: DraftNode) -> list[Array]:
    kind = moves.KINDS[node.kind]
    signature = signature_of(node, kind.operands)
    data, parameters = ({key: draft.constants[name] for key, name in part.items()} for part in signature[:2])
    file_node = FileNode(node.attributes, draft, len(node.outputs), data["x"], data, parameters)
    operation = kind.operation(file_node)
    inputs = tuple(file_node.operands.values())
    outputs = tuple(inputs[0].temporary(shape) for shape in operation.output_shapes(*inputs))
    draft.spend(sum(tensor.nbytes for tensor in outputs))
    bound = BoundNode(operation, inputs, outputs, Target(DEFAULT_FOR[Format.ONNX]), Format.ONNX)
    results = any_specification(type(operation))(bound, *(tensor.values for tensor in inputs))
    return results if isinstance(results, list) else [results]


def _set_literal(draft: Draft, node: DraftNode) -> bool:
    value = next(iter(node.attributes.values()), None)
    if isinstance(value, Tensor):
        draft.constants[node.output] = replace(value, index=draft.number(node.output))
    elif isinstance(value, np.ndarray):
        draft.set_constant(node.output, value)
    elif isinstance(value, int | float):
        draft.set_constant(node.output, np.array(value, np.int64 if isinstance(value, int) else np.float32))
    return node.output in draft.constants


def fold(draft: Draft, node: DraftNode) -> bool:
    """Make constants of the node's outputs if that is possible, and tell whether it was."""
    if node.kind == "Constant" and len(node.outputs) == 1:
        return _set_literal(draft, node)
    if node.refusal or not all(name in draft.constants for name in given(node.inputs)):
        return False
    try:
        if node.kind in moves.KINDS:
            results: list[Array] | None = _moved(draft, node)
        else:
            results = _computed(draft, node) if node.kind in _ELEMENTWISE or node.kind in _OTHERS else None
    except NotComputedError:  # the node stays, and is refused for the same reason
        return False
    if results is None:
        return False
    if len(results) != len(node.outputs):
        raise ValidationError(f"it has {len(node.outputs)} outputs; it must have {len(results)}")
    for name, result in zip(node.outputs, results, strict=True):
        draft.set_constant(name, np.asarray(result))
    return True
