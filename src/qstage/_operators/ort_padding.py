"""ONNX's Pad, which fills with a stored value of its own, or with cells of the input."""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from .._base.values import Array
from .._program.picking import gather_steps
from .._program.steps import Step, copy_step, fill_step
from .._runtimes.runtime import ORT
from .bound import BoundNode
from .moves import Pad, unpadded_part
from .registry import arithmetic

_TYPES = {ORT: "int8 uint8 float32"}


@dataclass(frozen=True)
class PadWithConstant(Pad):
    value: float = 0


@dataclass(frozen=True)
class PadWithCells(Pad):
    reflects: bool = False  # about the outermost cell. Otherwise it repeats that cell


def _fill_steps(node: BoundNode[PadWithConstant]) -> list[Step]:
    x, y = node.input, node.output
    return [fill_step(y, node.op.value), copy_step(x, y, np.asarray, itemgetter(unpadded_part(node)))]


@arithmetic(PadWithConstant, _TYPES, _fill_steps)
def pad_with_constant(node: BoundNode[PadWithConstant], x: Array) -> Array:
    return np.pad(x, node.op.paddings, constant_values=node.op.value)


def _cells(node: BoundNode[PadWithCells]) -> list[Array]:
    pairs = zip(node.input.shape, node.op.paddings, strict=True)
    return [np.pad(np.arange(size), padding, "reflect" if node.op.reflects else "edge") for size, padding in pairs]


def _cell_steps(node: BoundNode[PadWithCells]) -> list[Step]:
    return gather_steps(node.input, node.output, _cells(node))


@arithmetic(PadWithCells, _TYPES, _cell_steps)
def pad_with_cells(node: BoundNode[PadWithCells], x: Array) -> Array:
    return x[np.ix_(*_cells(node))]
