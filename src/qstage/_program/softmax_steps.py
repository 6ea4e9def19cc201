"""The constructors of the C steps for the softmax of LiteRT's default interpreter."""

from typing import Any

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .steps import _BYTES, _BYTES_AND_WORDS, CStep, _c_step, _dtype_code, _require


def _step(name: str, x: Tensor, y: Tensor, fields: dict[str, Any]) -> CStep:
    depth = x.shape[-1] if x.shape else 1
    fields |= {"dtype": _dtype_code(x), "depth": depth, "output_scale": y.scale}
    return _c_step(name, fields, [x], y, x.size // depth, 12 * x.size + 100 * x.size // depth)


def float_softmax_step(x: Tensor, y: Tensor, exponentials: Array, half: float) -> CStep:
    _require("float_softmax", [x], 1, _BYTES)
    _require("float_softmax", [y], 1, _BYTES_AND_WORDS)
    fields = {"exponentials": exponentials.astype(np.float32), "half": half, "output_dtype": _dtype_code(y)}
    return _step("float_softmax", x, y, fields)


def word_softmax_step(x: Tensor, y: Tensor, exponentials: Array) -> CStep:
    _require("word_softmax", [x, y], 2, _BYTES)
    return _step("word_softmax", x, y, {"exponentials": exponentials.astype(np.int32)})
