"""Finds the channels of a layer in which some input can overflow the accumulator."""

from typing import Any

import numpy as np

from .._layers.layer import Layer

_BITS = {"int32": 32, "int64": 48}  # the runtimes' 64-bit rule takes 48


def overflowing_channels(layer: Layer, input_dtype: np.dtype[Any]) -> list[int]:
    """List the channels whose accumulator can overflow.

    acc is at most bias + P * high + N * low, and at least bias + P * low + N * high. P and N are the sums of the
    positive and the negative weights, and low..high is the input's range, all minus their zero points.
    """
    assert layer.stage
    kernels = layer._packed.kernels()
    weights = kernels.reshape(len(kernels), -1) - np.array(layer.weight_zero_point, np.int16).reshape(-1, 1)
    positive, negative = (part(weights, 0).sum(1, np.float64) for part in (np.maximum, np.minimum))
    limits, bias = np.iinfo(input_dtype), 0 if layer.bias is None else layer.bias
    low, high = limits.min - layer.input_zero_point, limits.max - layer.input_zero_point
    most, least = bias + positive * high + negative * low, bias + positive * low + negative * high
    bound = 2.0 ** (_BITS[layer.stage.acc_dtype.name] - 1)
    return list(np.flatnonzero((most >= bound) | (least < -bound)).tolist())
