"""Prepares a batch of matrix products for the kernels. Each right-hand matrix is packed for one use."""

from math import prod

import numpy as np

from .._base.memory import address, merge_axes
from .._base.values import Array
from .._native import ffi
from .calls import REMEMBERED_LAYOUTS, Frame, bias_pointer, cost_of, layer_fields, pointwise_frame, set_quantization
from .operands import Constants
from .packing import is_asymmetric, packed_fields, weights_fields, zero_points_pointer

_SLAB_BYTES, _WIDEST_TILE, _WIDEST_SLAB = 2**20, 64, 4096


def spread(array: Array, batch: tuple[int, ...]) -> Array:
    """Broadcasts one operand so that its leading axes have the shape `batch`. It does not copy."""
    shape = batch + array.shape[-2:]
    return np.broadcast_to(array, shape) if batch and array.shape != shape else array


class Layout:
    """Holds a qs_products with only the fields that depend on shapes, strides and types. It refers to no array."""

    def __init__(self, a: Array, b: Array, out: Array, frame: Frame, backend: str) -> None:
        """Computes the layout. `a`, `b` and `out` must all start with the batch axes."""
        *batch, depth, columns = b.shape
        axes = merge_axes(reversed(list(zip(batch, a.strides, b.strides, out.strides, strict=False))), 0)
        slab_columns = min(max(_SLAB_BYTES // max(depth, 1) // _WIDEST_TILE, 1) * _WIDEST_TILE, _WIDEST_SLAB)
        kernels = b.swapaxes(-1, -2)[..., None, None, :]
        self._axes = ffi.new("qs_batch_axis[]", axes)
        fields = {
            "layer": layer_fields(frame, a, out) | {"weights": packed_fields(kernels, backend)},
            "b": weights_fields(kernels),
            "axes": self._axes,
            "rank": len(axes),
            "slab_columns": slab_columns,
        }
        self.native = ffi.new("qs_products *", fields)
        self.items = prod(batch) * -(-columns // slab_columns)
        self.cost = cost_of(out.size, depth) + b.size


_layouts: dict[object, Layout] = {}


def layout_of(a: Array, b: Array, out: Array, batch: tuple[int, ...], backend: str) -> Layout | None:
    """Returns the layout of these arrays, or None if one product has more axes than a Frame can describe.

    Layouts are cached, because computing one takes longer than a small product.
    """
    key = a.shape, a.strides, a.dtype, b.shape, b.strides, b.dtype, out.strides, out.dtype, backend
    if layout := _layouts.get(key):
        return layout
    a, b = spread(a, batch), spread(b, batch)
    first = (0,) * len(batch)
    frame = pointwise_frame(a[first], out[first])
    if frame is None:
        return None
    if len(_layouts) >= REMEMBERED_LAYOUTS:
        _layouts.clear()
    layout = _layouts[key] = Layout(a, b, out, frame, backend)
    return layout


class Products:
    """Holds the complete qs_products for one call, and keeps alive all the memory that it points to."""

    def __init__(self, layout: Layout, b: Array, out: Array, constants: Constants, zero_point: int) -> None:
        bias = bias_pointer(constants.bias)
        b_zero_points = zero_points_pointer(constants.weight_zero_point, b.shape[-1])
        self._owned = layout, b, constants, bias, b_zero_points
        self.items, self.cost = layout.items, layout.cost
        self.native = native = ffi.new("qs_products *", layout.native[0])
        set_quantization(native.layer, constants.stage, zero_point, out)
        native.layer.weights.asymmetric = is_asymmetric(constants.weight_zero_point, b.dtype)
        native.b.values = address(b)
        native.b.zero_points = b_zero_points
        native.bias = bias
