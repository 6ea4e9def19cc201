"""The per-row zero points and scales for one call of a matrix product."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base import values
from .._base.errors import ValidationError
from .._base.float_state import round_to_nearest
from .._base.values import LIMITS, Array
from .._native import ffi
from .._stage.base import Stage
from .._stage.dequantize import Dequantize


class Rows(NamedTuple):
    """The zero points and scales of the rows. Each array is 0-d, or has the output's shape without its last axis."""

    zero_points: Array | None = None
    scales: Array | None = None

    def at(self, index: Any) -> "Rows":
        return Rows(*(array if array is None or not array.ndim else array[index][...] for array in self))

    def fields(self) -> dict[str, Any]:
        """Returns the fields of a qs_rows. The returned pointers keep their arrays alive."""
        fields: dict[str, Any] = {}
        for name, array, c_type in ("zero_point", self.zero_points, "int32_t[]"), ("scale", self.scales, "float[]"):
            if array is not None:
                fields[f"{name}s"] = ffi.from_buffer(c_type, array.flatten())
                fields[f"{name}_step"] = int(array.ndim > 0)
        return fields


def _by_row(name: str, array: Array, shape: tuple[int, ...]) -> Array:
    """Returns `array` as a 0-d array, or with one value for each row of an output of this `shape`."""
    if array.size == 1:
        return array.reshape(())
    if array.ndim == 1 or array.shape[-1] == 1:
        try:
            return np.broadcast_to(array if array.ndim == 1 else array[..., 0], shape[:-1])
        except ValueError:
            pass
    must = "a number"
    if len(shape) > 1:
        must += f", or have one value for each row, with shape {(*shape[:-1], 1)} or {shape[-2:-1]}"
    raise ValidationError(f"{name} has shape {array.shape}; it must be {must}")


def row_zero_points(name: str, value: ArrayLike, input_dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    name = f"{name} for {input_dtype}"
    return _by_row(name, values.integers(name, value, *LIMITS[input_dtype], "row").astype(np.int32), shape)


@round_to_nearest()
def row_scales(value: ArrayLike, stage: Stage | None, shape: tuple[int, ...]) -> Array:
    if not isinstance(stage, Dequantize):
        kind = "no stage" if stage is None else f"a {type(stage).__name__}"
        raise ValidationError(f"input_scale is given to a layer with {kind}; the layer's stage must be Dequantize")
    scales = values.finite_float32("input_scale", values.scales("input_scale", value, unit="row"), "row")
    values.finite_float32("input_scale * scale", scales * np.float32(np.max(stage.scale, initial=0)), "row")
    return _by_row("input_scale", scales, shape)
