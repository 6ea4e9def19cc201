"""Computes each operator's test vectors: its arrays, and the parameters that a test bench needs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from .._base.float_state import round_to_nearest
from .._base.values import Array
from .._graph.tensor import Tensor
from .._layers.conv import Conv2d
from .._layers.linear import Linear
from .._models.compiled import CompiledModel, recompute_all
from .._models.history import fresh_states, streamed_states
from .._models.operator import Operator, stage_for
from .._operators.layers import LayerOperation
from .._stage.boundaries import boundaries
from .._stage.plan import requantize
from .._stage.stages import SATURATING_SCALE, FixedPointScale, FloatScale
from .layout import result_names


class Vectors(NamedTuple):
    operator: Operator
    arrays: dict[str, Array]  # none, if it was not computed
    facts: dict[str, Any]


def seeded(tensor: Tensor, seed: int) -> Array:
    """Draw values over an integer type's whole range, or floats from -1 to 1.

    RandomState gives the same values in every version of NumPy.
    """
    rng = np.random.RandomState(seed)
    if tensor.dtype.kind == "f":
        return rng.uniform(-1, 1, tensor.shape).astype(tensor.dtype)
    return np.frombuffer(rng.bytes(tensor.nbytes), tensor.dtype).reshape(tensor.shape)


@round_to_nearest()
def _scaling(stage: FixedPointScale | FloatScale, channels: int) -> dict[str, Array]:
    if isinstance(stage, FixedPointScale):
        return {name: np.full(channels, getattr(stage, name), np.int32) for name in ("multiplier", "right_shift")}
    dtype = np.float32 if stage.rounding.startswith("f32") else np.float64
    return {"scale": np.full(channels, np.minimum(stage.scale, SATURATING_SCALE), dtype)}


def _geometry(layer: Linear | Conv2d, x: Array) -> dict[str, Any]:
    if isinstance(layer, Linear):
        return {"depth": x.shape[-1]}
    extents = layer._extents(*x.shape[1:3])
    facts: dict[str, Any] = {
        name: [getattr(extent, name) for extent in extents] for name in ("kernel", "stride", "dilation")
    }
    return facts | {"padding": [[extent.before, extent.after] for extent in extents], "groups": layer._groups}


def _stage_facts(stage: FixedPointScale | FloatScale) -> dict[str, Any]:
    return {"output_zero_point": stage.zero_point, "clamp": list(stage._bounds)}


def _of_layer(operator: Operator, samples: Array) -> Vectors:
    layer, (_, weight, *_) = operator.layer, operator.node.inputs
    assert layer is not None
    stage, channels = layer.stage, operator.output.shape[-1]
    assert isinstance(stage, FixedPointScale | FloatScale)
    operation, x = cast("LayerOperation", operator.node.op), operator._layer_input(samples)
    edges = boundaries(stage)
    edges = np.broadcast_to(edges, (len(edges), channels))
    arrays = {
        "input": operation.exported_input(operator.node, samples),
        "weight": weight.values,
        "bias": np.full(channels, 0 if layer.bias is None else layer.bias, stage.acc_dtype),
        **_scaling(stage, channels),
        "acc": layer.accumulate(x).astype(stage.acc_dtype, copy=False),
        "output": layer(x),
        "boundary_acc": edges,
        "boundary_output": requantize(edges, stage),
    }
    facts = {
        "rounding": stage.rounding,
        "channels": channels,
        **_geometry(layer, x),
        **operation.exported_geometry(operator.node),
        "input_zero_point": layer.input_zero_point,
        "weight_zero_point": weight.zero_point,
        **_stage_facts(stage),
    }
    return Vectors(operator, arrays, facts)


def _of_product(operator: Operator, given: Sequence[Array], samples: int) -> Vectors:
    """Give the vectors of a matrix product that has no layer. Its operands are the outputs of other operators."""
    stage, (x, weight) = stage_for(operator, operator.node.target), operator.node.inputs
    [output], channels = recompute_all(operator, given, samples), operator.output.shape[-1]
    acc = operator._accumulate(given).astype(stage.acc_dtype, copy=False).reshape(output.shape)
    arrays = {**_scaling(stage, channels), "acc": acc, "output": output}
    if weight.is_constant:
        arrays["weight"] = weight.values
    facts = {"rounding": stage.rounding, "channels": channels}
    facts |= {"input_zero_point": x.zero_point, "weight_zero_point": weight.zero_point}
    return Vectors(operator, arrays, facts | _stage_facts(stage))


def whole_run(model: CompiledModel, inputs: Sequence[Array], samples: int, stream: bool) -> Iterator[Vectors]:
    """Yield each operator's vectors for checked inputs. Keep only the tensors that a later operator reads."""
    known = dict(zip(model.inputs, inputs, strict=True))
    known |= streamed_states(model, samples, known.get) if stream else fresh_states(model, samples)
    last_reader = {tensor: operator for operator in model.operators for tensor in operator.inputs}
    for operator in model.operators:
        given = [known[tensor] for tensor in operator.inputs]
        if operator.layer and given:
            vectors = _of_layer(operator, *given)
        elif operator._acc_dtype and given:
            vectors = _of_product(operator, given, samples)
        else:
            results = recompute_all(operator, given, samples)
            vectors = Vectors(operator, dict(zip(result_names(operator), results, strict=True)), {})
        for tensor, name in zip(operator.results, result_names(operator), strict=True):
            known[tensor] = vectors.arrays[name].reshape(samples, *tensor.shape)
        known = {
            tensor: array for tensor, array in known.items() if last_reader.get(tensor, operator).index > operator.index
        }
        yield vectors


def each_layer_alone(model: CompiledModel) -> Iterator[Vectors]:
    for operator in model.operators:
        if operator.layer and operator.inputs:
            yield _of_layer(operator, seeded(operator.inputs[0], operator.index))
        else:
            yield Vectors(operator, {}, {"left_out": operator.refusal or "the model does not run whole"})
