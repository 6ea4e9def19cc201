"""The constructors of the C steps that pick or interpolate values."""

from math import prod
from typing import Any

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .steps import _ANY_SIZE, CStep, _c_step, _require


def gather_step(x: Tensor, y: Tensor, axis: int, indices: Array) -> CStep:
    """Pick these indices along an axis. The resize step does it, on images of one row whose columns are that axis."""
    _require("resize", [x, y], 2, _ANY_SIZE)
    assert 0 <= indices.min() <= indices.max() < x.shape[axis]
    fields: dict[str, Any] = {"rows": np.zeros(1, np.int32), "columns": indices.astype(np.int32)}
    fields |= {"input_height": 1, "input_width": x.shape[axis], "height": 1, "width": indices.size}
    fields["pixel_bytes"] = prod(x.shape[axis + 1 :]) * x.dtype.itemsize
    return _c_step("resize", fields, [x], y, prod(x.shape[:axis]), 4 * y.size)
