"""Finds the Q and DQ nodes around a node, with their constants."""

from typing import NamedTuple

import numpy as np

from ..._base.values import Array
from .draft import DEQUANTIZE, QUANTIZE, Draft, DraftNode
from .signatures import BYTES


class Conversion(NamedTuple):
    """A Q or a DQ whose parameters are constants, of types that qstage reads."""

    node: DraftNode
    scale: Array  # 1-d, as the zero point is
    zero_point: Array

    @property
    def type_name(self) -> str:
        return self.zero_point.dtype.name

    @property
    def is_of_activations(self) -> bool:
        return self.type_name in BYTES and self.scale.size == 1

    @property
    def source(self) -> str:
        return self.node.inputs[0]

    @property
    def parameters(self) -> list[str]:
        """The names of its scale and zero point."""
        return self.node.inputs[1:]

    def equals(self, other: "Conversion") -> bool:
        is_comparable = self.type_name == other.type_name and self.scale.size == other.scale.size == 1
        return is_comparable and bool(self.scale[0] == other.scale[0] and self.zero_point[0] == other.zero_point[0])


def conversion(draft: Draft, node: DraftNode | None) -> Conversion | None:
    if node is None or node.refusal or node.kind not in (QUANTIZE, DEQUANTIZE):
        return None
    scale, zero_point = map(draft.values, node.inputs[1:])
    if scale is None or zero_point is None or scale.dtype != np.float32 or zero_point.dtype.kind not in "iu":
        return None
    if not scale.size or zero_point.size not in (1, scale.size):
        return None
    return Conversion(node, scale.ravel(), zero_point.ravel())


def dequantizer(draft: Draft, name: str) -> Conversion | None:
    """Find the DQ that writes a tensor."""
    return conversion(draft, draft.writer(name, DEQUANTIZE))


def quantizer(draft: Draft, name: str) -> Conversion | None:
    """Find the Q that is a tensor's sole reader."""
    return conversion(draft, draft.sole_reader(name, QUANTIZE))
