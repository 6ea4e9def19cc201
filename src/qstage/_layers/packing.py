"""Packs weights into the order in which a back end's kernels read them. csrc/api.h describes the layouts."""

from functools import partial
from typing import Any

import numpy as np

from .._base.backends import NATIVE
from .._base.memory import address, check_addressable
from .._base.threads import run_in_parts
from .._base.values import Array
from .._native import ffi, lib

_PANEL = 16


def weights_fields(kernels: Array) -> dict[str, Any]:
    """Returns the fields of a qs_weights that depend on the layout. `kernels` has the shape (..., O, kH, kW, I)."""
    steps = zip(("output", "row", "column", "input"), kernels.strides[-4:], strict=True)
    return dict(steps, is_unsigned=kernels.dtype.kind == "u")


def zero_points_pointer(zero_points: Array, outputs: int) -> Any:
    """Returns a pointer to an array with one zero point for each output. The pointer keeps the array alive."""
    each = np.empty(outputs, np.int32)
    each[:] = zero_points
    return ffi.from_buffer("int32_t[]", each)


def is_asymmetric(zero_points: Array, dtype: np.dtype[Any]) -> bool:
    """Returns whether any zero point differs from 0 after the weights are converted to int8 for packing."""
    middle = 128 * (dtype.kind == "u")
    return zero_points.ravel().tolist().count(middle) != zero_points.size


def packed_fields(kernels: Array, backend: str, groups: int = 1) -> dict[str, Any]:
    """Returns the fields of a qs_packed that depend on the shape of the weights."""
    outputs, height, width, inputs = kernels.shape[-4:]
    check_addressable(
        "the number of weights plus the space for their sums", max(outputs, 1) * (height * width * max(inputs, 1) + 16)
    )
    return {
        "backend": NATIVE[backend],
        "groups": groups,
        "group_inputs": inputs,
        "group_outputs": outputs // groups,
        "height": height,
        "width": width,
    }


def _join_small_groups(kernels: Array, zero_points: Array, groups: int) -> tuple[Array, int]:
    """Joins groups that are too small to fill a panel, and returns the new weights and the new number of groups.

    The weights of a joined group are block-diagonal. All other entries equal the zero point, so they add nothing.
    """
    outputs, height, width, inputs = kernels.shape
    each = outputs // groups
    joined = max(
        count for count in range(1, _PANEL + 1) if groups % count == 0 and (count == 1 or count * each <= _PANEL)
    )
    if joined == 1 or inputs == 1 or not kernels.size:
        return kernels, groups
    blocks = np.full((outputs, height, width, joined, inputs), zero_points.reshape(-1, 1, 1, 1, 1), kernels.dtype)
    blocks[np.arange(outputs), :, :, np.arange(outputs) // each % joined] = kernels
    return blocks.reshape(outputs, height, width, -1), groups // joined


class Packed:
    """Holds a qs_packed and its memory. For a layer without groups, this is the only copy of the weights."""

    def __init__(self, kernels: Array, zero_points: Array, groups: int, dilated: bool, backend: str) -> None:
        """Packs `kernels`, which has the shape (O, kH, kW, I / groups).

        `dilated` is true if the dilation along the width is above 1.
        """
        self.shape, self.dtype = kernels.shape, kernels.dtype
        given = kernels
        kernels, joined_groups = _join_small_groups(kernels, zero_points, groups)
        self.native = ffi.new("qs_packed *", packed_fields(kernels, backend, joined_groups))
        self.native.asymmetric = is_asymmetric(zero_points, kernels.dtype)
        self.native.dilated = dilated
        size = lib.qs_plan_packing(self.native)
        check_addressable("the packed weights' size in bytes", size)
        self._memory = np.empty(size, np.uint8)
        lib.qs_place_packing(self.native, address(self._memory))
        fields = weights_fields(kernels)
        fields.update(values=address(kernels), zero_points=zero_points_pointer(zero_points, len(kernels)))
        pack = partial(lib.qs_pack, self.native, ffi.new("qs_weights *", fields))
        if self.native.panel_count:
            run_in_parts(pack, self.native.panel_count, self._memory.size, 1)
        self._given = given.copy() if groups > 1 or self.native.depthwise else None

    def kernels(self) -> Array:
        """Returns a new array with the original, unpacked weights."""
        if self._given is not None:
            return self._given.copy()
        packed, (outputs, height, width, inputs) = self.native, self.shape
        taps, panels = height * packed.taps_across, packed.panel_count
        cells = np.frombuffer(ffi.buffer(packed.panels, panels * packed.panel_bytes), np.uint8)
        by_column = cells.reshape(panels, taps, packed.run // packed.depth, _PANEL, packed.depth).transpose(
            0, 3, 1, 2, 4
        )
        runs = by_column.reshape(panels * _PANEL, taps, packed.run)[:outputs, :, : height * width * inputs // taps]
        flipped: Array = runs ^ np.uint8(128 * (self.dtype.kind == "u"))
        return flipped.view(self.dtype).reshape(self.shape)
