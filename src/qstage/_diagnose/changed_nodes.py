"""Guesses that the device's kernel is right, but that one thing about its node is not.

The operator is computed again with one attribute, one tensor's quantization, or one operand changed.
"""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from itertools import permutations, product
from typing import Any

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._operators.add import Add
from .._operators.bilinear import ResizeBilinear
from .._operators.broadcast import Binary
from .._operators.concatenate import Concatenate
from .._operators.extremes import Maximum, Minimum
from .._operators.moves import Pad
from .._operators.pools import AveragePool, MaxPool
from .._operators.registry import supported
from .._operators.resize import Resize, ResizeNearest
from .._operators.sub import Sub
from .._runtimes.table import TABLE
from .evidence import Finding
from .variants import Subject, Variant

_MOST_OPERANDS = 4  # more are changed only all at once
_USUAL_VALUES = {"beta": (1.0,), "alpha": (0.0, 0.01, 0.1, 0.125, 0.2, 0.25, 0.3)}
_SIBLINGS: list[dict[type, str]] = [
    {Add: "a sum", Sub: "a difference"},
    {Maximum: "the maximum", Minimum: "the minimum"},
    {AveragePool: "the average", MaxPool: "the maximum"},
    {ResizeNearest: "the nearest neighbor", ResizeBilinear: "a bilinear interpolation"},
]
_ARGUMENTS = "Check the arguments that the caller passes to this kernel, and their order."
Changes = dict[int, dict[str, Array]]  # the new fields of some tensors. The output comes after the inputs


def _with_tensors(subject: Subject, changes: Changes, cause: str, what: str) -> Variant:
    node = subject.node
    tensors: list[Tensor] = [*node.inputs, *node.outputs]
    for place, changed in changes.items():
        tensors[place] = replace(tensors[place], **changed)  # type: ignore[arg-type]
    count = len(node.inputs)
    node = replace(node, inputs=tuple(tensors[:count]), outputs=tuple(tensors[count:]))
    look_at = _ARGUMENTS if cause == "parameters" else ""
    finding = Finding(cause, what, "change the model file's quantization in that way", look_at=look_at)
    return Variant(finding, partial(subject.rerun, node))


def _quantization_of(tensor: Tensor) -> dict[str, Array]:
    return {"scales": tensor.scales, "zero_points": tensor.zero_points}


def zero_points(subject: Subject) -> Iterator[Variant]:
    node = subject.node
    tensors, inputs = [*node.inputs, node.output], range(len(node.inputs))
    groups = {"the output's zero point": [len(inputs)], "the inputs' zero points": list(inputs)}
    if len(inputs) <= _MOST_OPERANDS:
        groups = {f"the zero point of input {place}": [place] for place in inputs} | groups
    groups["every zero point"] = list(range(len(tensors)))
    if isinstance(node.op, Pad):
        changes = {place: {"zero_points": 0 * each.zero_points} for place, each in enumerate(tensors)}
        yield _with_tensors(subject, changes, "padding", f"pads with raw 0, not with {node.output.zero_point}")
        return
    for (name, places), (verb, factor) in product(groups.items(), [("omits", 0), ("negates", -1)]):
        if any(tensors[place].zero_point for place in places):
            changes = {place: {"zero_points": factor * tensors[place].zero_points} for place in places}
            listed = ", ".join(str(tensors[place].zero_point) for place in places)
            yield _with_tensors(subject, changes, "zero-point", f"{verb} {name} ({listed})")


def borrowed_quantization(subject: Subject) -> Iterator[Variant]:
    """Guess that a tensor is treated as if it had another tensor's scale or zero point."""
    node = subject.node
    tensors, inputs = [*node.inputs, node.output], range(len(node.inputs))
    changes = {place: _quantization_of(node.output) for place in inputs}
    yield _with_tensors(subject, changes, "parameters", "does not rescale its inputs to the output's quantization")
    if len(inputs) > _MOST_OPERANDS:
        return
    names = [*(f"input {place}" for place in inputs), "the output"]
    for noun, cause, keys in (
        ("zero point", "zero-point", ["zero_points"]),
        ("scale", "parameters", ["scales"]),
        ("scale and zero point", "parameters", ["scales", "zero_points"]),
    ):
        of = [{key: getattr(tensor, key) for key in keys} for tensor in tensors]
        for a, b in permutations(range(len(tensors)), 2):
            yield _with_tensors(subject, {a: of[b]}, cause, f"uses the {noun} of {names[b]} for {names[a]}")
            if a < b:
                what = f"swaps the {noun} of {names[a]} with that of {names[b]}"
                yield _with_tensors(subject, {a: of[b], b: of[a]}, cause, what)


def _changed_operations(op: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield a cause, what the device does, and the operation that does that."""
    for name, values in _USUAL_VALUES.items():
        for value in values if hasattr(op, name) else ():
            what = f"uses {value:g} for {name}, not {getattr(op, name):g}"
            yield "parameters", what, replace(op, **{name: float(np.float32(value))})
    if isinstance(op, Resize):
        for corners, halves in (False, False), (False, True), (True, False):
            what = f"resizes with align_corners={corners} and half_pixel_centers={halves}"
            yield "geometry", what, replace(op, align_corners=corners, half_pixel_centers=halves)
    if isinstance(op, Pad):
        swapped = tuple((after, before) for before, after in op.paddings)
        yield "padding", "swaps the padding before the data with that after it", replace(op, paddings=swapped)
    for siblings in (each for each in _SIBLINGS if type(op) in each):
        for kind in siblings.keys() - {type(op)}:
            attributes = {field.name: getattr(op, field.name) for field in fields(kind) if hasattr(op, field.name)}
            yield "parameters", f"computes {siblings[kind]} instead", kind(**attributes)


def attributes(subject: Subject) -> Iterator[Variant]:
    for cause, what, op in _changed_operations(subject.node.op):
        look_at = "Check that the kernel reads this operator's options from the model, and supports them."
        finding = Finding(cause, what, "change the operator in the model file in that way", look_at=look_at)
        yield Variant(finding, partial(subject.rerun, replace(subject.node, op=op)))


def _joined_flat(subject: Subject) -> Array:
    return np.concatenate([each.reshape(subject.samples, -1) for each in subject.operands], 1)


def operands(subject: Subject) -> Iterator[Variant]:
    """Guess that the operands are in the wrong order, or that a broadcast operand is read in the wrong way."""
    node, y = subject.node, subject.node.output
    if isinstance(node.op, Binary | Concatenate):
        finding = Finding("parameters", "takes its inputs in reverse order", "reverse the inputs", look_at=_ARGUMENTS)
        yield Variant(finding, partial(subject.rerun, replace(node, inputs=node.inputs[::-1]), subject.operands[::-1]))
    if isinstance(node.op, Concatenate):
        finding = Finding("geometry", "joins its inputs along the first axis", "copy the inputs one after another")
        yield Variant(finding, partial(_joined_flat, subject))
    for place, tensor in enumerate(node.inputs if isinstance(node.op, Binary) else ()):
        index, flat = np.arange(y.size), subject.operands[place].reshape(subject.samples, -1)
        readings = {"0": 0 * index}
        if tensor.size < y.size:
            repeats = y.size // tensor.size
            readings |= {f"i % {tensor.size}": index % tensor.size, f"i // {repeats}": index // repeats}
        for formula, indices in readings.items():
            inputs, arrays = list(node.inputs), list(subject.operands)
            inputs[place], arrays[place] = tensor.temporary(y.shape), flat[:, indices]
            what = f"broadcasts input {place} wrongly: output i reads its element {formula}"
            look_at = "Check the strides of the broadcast input, and the test that selects the elementwise kernel."
            finding = Finding("geometry", what, f"read input {place} in that way", look_at=look_at)
            yield Variant(finding, partial(subject.rerun, replace(node, inputs=tuple(inputs)), arrays))


def other_arithmetics(subject: Subject) -> Iterator[Variant]:
    """Try each arithmetic that any runtime has for this operation, even if that runtime would not pick it here."""
    node = subject.node
    if len(node.outputs) > 1:  # such operators only move values
        return
    types = node.input.type_name, node.output.type_name
    offered = (each for row in TABLE.values() for each in supported(type(node.op), row, node.format).get(types, ()))
    for specification in dict.fromkeys(each.specification for each in offered):
        name = specification.__name__.strip("_").replace("_", " ")
        finding = Finding("rounding", f'rounds as the arithmetic "{name}" does', "use that arithmetic here")
        yield Variant(finding, partial(subject.by_sample, partial(specification, node)))
