"""SVDF: a bank of filters, each of which weighs the last few values of one feature of the input.

Its inputs are x, the feature weights, the time weights, maybe a bias, and the state. Neither runtime applies the fused
activation to integers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._layers.linear import Linear
from .._program.recurrent_steps import svdf_shift_step, svdf_sum_step
from .._program.steps import Step
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO
from .._stage.stages import FixedPointScale
from ..reference import requantize
from .bound import BoundNode
from .fixed_point import centered, double_stage, multiplier_of
from .layer_checks import check_shape, check_symmetric, check_type
from .layers import step_of_layer
from .registry import arithmetic

_BIAS_SCALE_TOLERANCE = 1e-5  # TFLite Micro's


@dataclass(frozen=True)
class Svdf(Operation):
    MIXES_TYPES = True
    rank: int  # so many filters add up to one output
    has_relu: bool

    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        x, feature_weights, time_weights, *biases, state = inputs
        x.check_rank(2)
        time_weights.check_rank(2)
        (batch, depth), (filters, memory) = x.shape, time_weights.shape
        if self.rank < 1 or filters % self.rank:
            raise ValidationError(f"its rank is {self.rank}; it must divide the number of filters, {filters}")
        check_shape("feature weights", feature_weights, (filters, depth))
        check_shape("state", state, (batch, filters * memory))
        for bias in biases:
            check_shape("bias", bias, (filters // self.rank,))
        return [(batch, filters // self.rank), state.shape]


class _Stages(NamedTuple):
    feature: FixedPointScale  # with no zero point
    output: FixedPointScale


def _stages(node: BoundNode[Svdf], real: Callable[[float], float | np.float32]) -> _Stages:
    """Check the tensors, and combine their scales in the type `real`."""
    (x, feature_weights, time_weights, *biases, state), y = node.inputs, node.output
    check_type("feature weights", feature_weights, "int8")
    check_type("state", state, "int8", "int16")
    check_type("time weights", time_weights, state.type_name)
    for bias in biases:
        check_type("bias", bias, "int32")
    for tensor in x, state, y:
        tensor.check_quantized()
    check_symmetric("feature weights", feature_weights)
    check_symmetric("time weights", time_weights)
    if state.type_name == "int16":
        check_symmetric("int16 state", state)
    multiplier, shift = multiplier_of(float(real(x.scale) * real(feature_weights.scale) / real(state.scale)))
    return _Stages(
        FixedPointScale(multiplier=multiplier, right_shift=shift, dtype=state.dtype),
        double_stage(float(real(state.scale) * real(time_weights.scale) / real(y.scale)), y),
    )


def _micro_stages(node: BoundNode[Svdf]) -> _Stages:
    stages, like = _stages(node, float), node.target.like
    _, _, time_weights, *biases, state = node.inputs
    if not biases:
        raise NotComputedError(f"it has no bias; for {like} it must have one")
    right = state.scale * time_weights.scale
    if not abs(biases[0].scale - right) < _BIAS_SCALE_TOLERANCE:
        raise NotComputedError(f"its bias has the scale {biases[0].scale:.9g}; for {like} it must be {right:.9g}")
    return stages


def _litert_stages(node: BoundNode[Svdf]) -> _Stages:
    stages, like = _stages(node, np.float32), node.target.like
    if node.inputs[-1].type_name != "int16":
        raise NotComputedError(f"its state is int8, which {like} misreads as int16, past its end; it must be int16")
    if not node.op.has_relu:
        raise NotComputedError(f"its fused activation is not RELU; for {like} it must be")
    return stages


def _svdf(node: BoundNode[Svdf], stages: _Stages, x: Array, *operands: Array) -> list[Array]:
    """Append each filter's feature to its memory. An output is the weighted sum of the memories of `rank` filters."""
    feature_weights, time_weights, *biases, state = operands
    features = requantize((centered(x, node.input) @ feature_weights.T).astype(np.int32), stages.feature)
    # TFLite Micro adds an int8 state's zero point after the clamp, so the sum can wrap.
    newest = (features.astype(np.int64) + node.inputs[-1].zero_point).astype(state.dtype)
    memories = np.dstack([state.reshape(-1, *time_weights.shape)[:, :, 1:], newest])
    terms = centered(memories, node.inputs[-1]) * time_weights
    sums = terms.reshape(*node.output.shape, -1).sum(2) + sum(biases)
    return [requantize(sums.astype(np.int32), stages.output), memories]


def _steps(stages_of: Callable[[BoundNode[Svdf]], _Stages], node: BoundNode[Svdf]) -> list[Step]:
    (x, feature_weights, time_weights, *biases, before), (y, after) = node.inputs, node.outputs
    stages, units = stages_of(node), y.shape[1]
    layer = Linear(
        feature_weights.values, stages.feature, input_zero_point=x.zero_point, backend=node.target.named_backend
    )
    newest = before.temporary((x.shape[0], feature_weights.shape[0]))
    bias = biases[0].values if biases else np.zeros(units, np.int32)
    return [
        step_of_layer(layer, x, newest),
        svdf_shift_step(before, newest, after),
        svdf_sum_step(after, y, time_weights.values.reshape(units, -1), bias, stages.output),
    ]


@arithmetic(Svdf, {MICRO: "int8"}, partial(_steps, _micro_stages))
def micro_svdf(node: BoundNode[Svdf], *arrays: Array) -> list[Array]:
    return _svdf(node, _micro_stages(node), *arrays)


@arithmetic(Svdf, {LITERT_REF: "int8", BUILTIN: "int8"}, partial(_steps, _litert_stages))
def litert_svdf(node: BoundNode[Svdf], *arrays: Array) -> list[Array]:
    return _svdf(node, _litert_stages(node), *arrays)
