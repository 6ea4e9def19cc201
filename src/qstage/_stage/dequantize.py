"""The stage for dynamic quantization, which converts accumulators to float32."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import values
from .._base.float_state import round_to_nearest
from .._base.values import Array
from .base import Stage

RealClamp = tuple[float | None, float | None]


def _real_clamp(clamp: Sequence[float | None] | Array | None) -> RealClamp | None:
    """Checks a clamp with real bounds. An infinite bound becomes None, which means no bound."""
    if clamp is None:
        return None
    must = "None or real bounds (low, high) with low <= high"
    low, high = values.pair("clamp", clamp, must)
    ends = values.reals("clamp", [-np.inf if low is None else low, np.inf if high is None else high])
    if ends.shape != (2,) or not ends[0] <= ends[1] or ends[0] == np.inf or ends[1] == -np.inf:
        raise values.refusal("clamp", clamp, must)
    low, high = (None if np.isinf(end) else float(end) for end in ends)
    return None if low is None and high is None else (low, high)


def _unsigned_zeros(array: Array) -> Array:
    """Replaces -0 with 0, so that no result is -0. CPUs disagree on whether max(0, -0) is 0 or -0."""
    return np.asarray(array + np.zeros_like(array))


class Dequantize(Stage):
    """A stage that converts accumulators to float32.

    It computes `float32(acc + bias) * scale + real_bias` in float32, without a fused multiply-add, and then clamps.
    """

    __module__ = "qstage"
    dtype = np.dtype(np.float32)
    scale: float | tuple[float, ...]
    real_bias: float | tuple[float, ...] | None
    clamp: RealClamp | None

    @round_to_nearest()
    def __init__(
        self,
        *,
        scale: ArrayLike,
        real_bias: ArrayLike | None = None,
        clamp: Sequence[float | None] | Array | None = None,
    ) -> None:
        scales = values.per_channel("scale", values.along_one_axis(values.scales("scale", scale)))
        biases = None if real_bias is None else values.per_channel("real_bias", values.reals("real_bias", real_bias))
        self._set_parameters(scale=scales, real_bias=biases)
        self._set(clamp=_real_clamp(clamp))
        low, high = self.clamp or (None, None)
        bounds = np.array([-np.inf if low is None else low, np.inf if high is None else high])
        self._set(_bounds=tuple(_unsigned_zeros(bounds.astype(np.float32))))
        self._compile(
            "dequantize",
            {"real_low": self._bounds[0], "real_high": self._bounds[1]},
            scale32=values.finite_float32("scale", scales),
            real_bias=_unsigned_zeros(values.finite_float32("real_bias", np.zeros(()) if biases is None else biases)),
        )

    def _output_arguments(self) -> dict[str, Any]:
        return {"clamp": self.clamp}
