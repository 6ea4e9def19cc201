"""The constructors of the C steps for the softmaxes of LiteRT's default interpreter and of ONNX Runtime."""

from typing import Any

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .steps import _BYTES, _BYTES_AND_WORDS, CStep, _c_step, _dtype_code, _require


def _step(name: str, x: Tensor, y: Tensor, fields: dict[str, Any], depth: int | None = None) -> CStep:
    depth = depth or max(x.shape[-1:], default=1)
    fields |= {"dtype": _dtype_code(x), "depth": depth}
    return _c_step(name, fields, [x], y, x.size // depth, 12 * x.size + 100 * x.size // depth)


def float_softmax_step(x: Tensor, y: Tensor, exponentials: Array, half: float) -> CStep:
    _require("float_softmax", [x], 1, _BYTES)
    _require("float_softmax", [y], 1, _BYTES_AND_WORDS)
    fields = {"exponentials": exponentials.astype(np.float32), "half": half, "output_dtype": _dtype_code(y)}
    return _step("float_softmax", x, y, fields | {"output_scale": y.scale})


def word_softmax_step(x: Tensor, y: Tensor, exponentials: Array) -> CStep:
    _require("word_softmax", [x, y], 2, _BYTES)
    return _step("word_softmax", x, y, {"exponentials": exponentials.astype(np.int32), "output_scale": y.scale})


def double_softmax_step(x: Tensor, y: Tensor, depth: int, exponentials: Array, steps: float) -> CStep:
    _require("double_softmax", [x, y], 2, _BYTES)
    fields = {"exponentials": exponentials.astype(np.float32), "steps": steps, "zero_point": y.zero_point}
    return _step("double_softmax", x, y, fields, depth)
