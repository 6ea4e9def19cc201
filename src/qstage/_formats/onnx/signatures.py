"""Sorts a node's inputs by its Kind's `operands`, and gives its tensors their scales and zero points."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._base.errors import NotComputedError, ValidationError
from ..._graph import limits
from ..._graph.tensor import Tensor
from .draft import Draft, DraftNode

BYTES = ("int8", "uint8")


class Quantization(NamedTuple):
    """The names of a scale and of a zero point, which may be missing."""

    scale: str
    zero_point: str


class Signature(NamedTuple):
    """The names of a node's inputs. Each dict is by the names in its Kind."""

    data: dict[str, str]
    parameters: dict[str, str]
    quantizations: dict[str, Quantization]  # "=" is the output's


def _words(operands: str, input_count: int) -> list[str]:
    """Write out "x*" or "x#*", which comes last."""
    *words, last = operands.split()
    if not last.endswith("*"):
        return [*words, last]
    marks = last[1:-1]
    count = -(-(input_count - 2 * len(words)) // (3 if marks else 1))  # only "=" ever stands before it
    limits.check("the number of its inputs", count, limits.OPERANDS)
    return [*words, *(f"x{place or ''}{marks}" for place in range(max(count, 1)))]


def signature_of(node: DraftNode, operands: str) -> Signature:
    found, remaining = Signature({}, {}, {}), iter(node.inputs)
    for word in _words(operands, len(node.inputs)):
        name, needed = word.strip("@#?"), []
        if name != "=":
            needed.append(next(remaining, ""))
            if needed[0]:
                (found.parameters if word.startswith("@") else found.data)[name] = needed[0]
        if name == "=" or "#" in word:
            quantization = Quantization(next(remaining, ""), next(remaining, ""))
            needed.append(quantization.scale)
            if quantization.scale:
                found.quantizations[name] = quantization
        if not all(needed) and not word.endswith("?"):
            raise ValidationError(f"it has {len(node.inputs)} inputs, and lacks one that it needs")
    if any(remaining):
        raise ValidationError(f"it has {len(node.inputs)} inputs, which is too many")
    return found


def _constant(draft: Draft, role: str, name: str) -> Tensor:
    if name not in draft.constants:
        raise NotComputedError(f"its {role} is computed at run time; quantize the model statically")
    return draft.constants[name]


def quantized(draft: Draft, tensor: Tensor, quantization: Quantization) -> Tensor:
    """Describe a tensor with this scale and zero point."""
    scale = _constant(draft, "scale", quantization.scale)
    if scale.type_name != "float32":
        raise NotComputedError(f"its scale is {scale.type_name}; it must be float32")
    if tensor.type_name not in (*BYTES, "int32"):
        raise NotComputedError(f"its tensor {tensor.index} is {tensor.type_name}; quantize the model to int8 or uint8")
    zero_points = np.zeros(1, np.int64)
    if quantization.zero_point:
        zero_point = _constant(draft, "zero point", quantization.zero_point)
        if zero_point.type_name != tensor.type_name:
            raise ValidationError(f"its tensor {tensor.index} is {tensor.type_name}, but its zero point is not")
        draft.spend(8 * zero_point.size)
        zero_points = zero_point.values.ravel().astype(np.int64)
    if not scale.size or zero_points.size not in (1, scale.size):
        raise ValidationError(f"its tensor {tensor.index} has {scale.size} scales and {zero_points.size} zero points")
    return replace(tensor, scales=scale.values.ravel(), zero_points=zero_points)


def output_type(node: DraftNode, signature: Signature, types: dict[str, str]) -> str:
    """Work out the type of a node's outputs from those of its inputs."""
    if "=" not in signature.quantizations:
        return "float32" if "x" in signature.quantizations else types[signature.data["x"]]
    return types[signature.quantizations["="].zero_point or signature.data["x"]]
