"""Makes one layer of the suite, with random weights, and with scales and biases that suit its input."""

from math import prod, sqrt
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .._formats.tflite import specs
from .._formats.tflite.specs import Sliding
from .._formats.tflite.write import OperatorSpec, TensorSpec
from .._layers.conv import Conv2d
from .dealer import Dealer
from .levels import HIGHEST, LOWEST, Levels, deviation, nudges_from_ties, nudges_to_ties, power_of_two

_LEAST_GAIN, _GAIN_RANGE = 0.55, 0.7  # of a channel. The ends differ by more than 2, so the channels' shifts differ


class Feed(NamedTuple):
    """A tensor that operators read, with its values for the export's default input."""

    tensor: TensorSpec
    values: Array


class LayerPlan(NamedTuple):
    kind: str
    outputs: int
    window: Sliding
    levels: Levels
    per_channel: bool
    is_exact: bool  # its multipliers are powers of two
    largest_weight: int = HIGHEST
    spread: float = 0.2  # the deviation of its outputs, as a share of their range
    is_feed: bool = False  # other operators read it. It applies no activation, and avoids ties


def _accumulators(plan: LayerPlan, x: Feed, weights: Array) -> Array:
    _, dilation, stride, padding = plan.window
    groups = x.values.shape[-1] // weights.shape[-1]
    layer = Conv2d(
        weights, input_zero_point=x.tensor.zero_point, stride=stride, dilation=dilation, padding=padding, groups=groups
    )
    return layer.accumulate(x.values).astype(np.int64)


def _weight_scales(dealer: Dealer, plan: LayerPlan, x: Feed, acc_deviation: float) -> Array:
    """multiplier = input's scale * weights' scale / output's scale, and it gives the outputs their spread."""
    low, high = plan.levels.bounds
    gains = _LEAST_GAIN + _GAIN_RANGE * dealer.fractions(plan.outputs) if plan.per_channel else np.ones(1)
    scales = gains * (plan.spread * (high - low) / acc_deviation * plan.levels.scale / x.tensor.scale)
    return np.array([power_of_two(each) for each in scales] if plan.is_exact else scales, np.float32)


def _bias(dealer: Dealer, plan: LayerPlan, acc: Array, multipliers: Array) -> Array:
    """Move each channel near the middle of the output's range, and then on to a tie or away from all."""
    low, high = plan.levels.bounds
    centres = (low + high) / 2 + (dealer.fractions(plan.outputs) - 0.5) * (plan.spread * (high - low))
    bias = np.rint(centres / multipliers).astype(np.int64) - acc.sum(0) // len(acc)
    if plan.is_feed:
        return np.asarray(bias + nudges_from_ties(acc + bias, multipliers))
    return np.asarray(bias + nudges_to_ties(acc + bias, multipliers, (low, high), dealer.fractions(*acc.shape)))


def make_layer(dealer: Dealer, plan: LayerPlan, x: Feed, name: str) -> tuple[OperatorSpec, Feed]:
    """Return the layer and its output. The output's values are exact only if the plan is that of a feed."""
    inputs = 1 if plan.kind == specs.DEPTHWISE else x.values.shape[-1]
    shape = plan.outputs, *plan.window.kernel, inputs
    weights = dealer.integers(-plan.largest_weight, plan.largest_weight, *shape).astype(np.int8)
    image = _accumulators(plan, x, weights)
    acc = image.reshape(-1, plan.outputs)

    # A few pixels say little about the deviation, so it is at least that of independent products.
    expected = max(deviation(x.values.reshape(-1, 1)), 1) * plan.largest_weight * sqrt(prod(shape[1:]) / 3)
    scales = _weight_scales(dealer, plan, x, max(deviation(acc), expected))
    bias_scales = scales.astype(np.float64) * x.tensor.scale
    multipliers = bias_scales / plan.levels.scale
    bias = _bias(dealer, plan, acc, multipliers)

    y_shape = acc.shape if plan.kind == specs.FULLY_CONNECTED else image.shape
    y = TensorSpec(y_shape, "int8", plan.levels.scale, plan.levels.zero_point, name=name)
    w = TensorSpec(shape, "int8", scales, 0, weights, name=f"{name}_weights")
    b = TensorSpec(bias.shape, "int32", bias_scales, 0, bias, name=f"{name}_bias")
    activation = None if plan.is_feed else plan.levels.activation
    values = np.clip(np.rint((image + bias) * multipliers) + y.zero_point, LOWEST, HIGHEST).astype(np.int8)
    return specs.layer(plan.kind, x.tensor, w, b, y, plan.window, activation), Feed(y, values)
