"""Computes each operator's test vectors: its arrays, and the parameters that a test bench needs."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, cast

import numpy as np

from .._base.float_state import round_to_nearest
from .._base.values import Array
from .._graph.tensor import Tensor
from .._layers.conv import Conv2d
from .._layers.linear import Linear
from .._models.compiled import CompiledModel, recompute_all
from .._models.history import fresh_states, streamed_states
from .._models.operator import Operator, is_reordered, stage_for
from .._operators.kernels import kernel_of, window_parameters
from .._operators.layers import LayerOperation, has_one_zero_point
from .._stage.boundaries import boundaries
from .._stage.plan import requantize
from .._stage.stages import SATURATING_SCALE, FixedPointScale, FloatScale
from .layout import result_names


class Vectors(NamedTuple):
    operator: Operator
    arrays: dict[str, Array]  # none, if it was not computed
    facts: dict[str, Any]
    operands: tuple[str | None, ...] = ()  # for each of the node's inputs, the one of these arrays that holds it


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
    return window_parameters(layer._extents(*x.shape[1:3])) | {"groups": layer._groups}


def _stage_facts(stage: FixedPointScale | FloatScale) -> dict[str, Any]:
    return {"output_zero_point": stage.zero_point, "clamp": list(stage._bounds)}


def _boundary_arrays(stage: FixedPointScale | FloatScale, channels: int) -> dict[str, Array]:
    edges = boundaries(stage)
    edges = np.broadcast_to(edges, (len(edges), channels))
    return {"boundary_acc": edges, "boundary_output": requantize(edges, stage)}


def _of_layer(operator: Operator, samples: Array, lean: bool) -> Vectors:
    layer, (_, weight, *_) = operator.layer, operator.node.inputs
    assert layer is not None
    stage, channels = layer.stage, operator.output.shape[-1]
    assert isinstance(stage, FixedPointScale | FloatScale)
    operation, x = cast("LayerOperation", operator.node.op), operator._layer_input(samples)
    arrays = {
        "input": operation.exported_input(operator.node, samples),
        "weight": weight.values,
        "bias": np.full(channels, 0 if layer.bias is None else layer.bias, stage.acc_dtype),
        **_scaling(stage, channels),
        **({} if lean else {"acc": layer.accumulate(x).astype(stage.acc_dtype, copy=False)}),
        "output": layer(x),
        **({} if lean else _boundary_arrays(stage, channels)),
    }
    facts = {
        "rounding": stage.rounding,
        "channels": channels,
        **_geometry(layer, x),
        **operation.exported_geometry(operator.node),
        "input_zero_point": layer.input_zero_point,
        **({"weight_zero_point": weight.zero_point} if has_one_zero_point(weight) else {}),
        **_stage_facts(stage),
        "per_channel": weight.scales.size > 1,
    }
    return Vectors(operator, arrays, facts, ("input", "weight", "bias")[: len(operator.node.inputs)])


def _of_product(operator: Operator, given: Sequence[Array], samples: int, lean: bool) -> Vectors:
    """Give the vectors of a matrix product that has no layer. Its operands are the outputs of other operators."""
    stage, (x, weight) = stage_for(operator, operator.node.target), operator.node.inputs
    [output], channels = recompute_all(operator, given, samples), operator.output.shape[-1]
    arrays = _scaling(stage, channels)
    if not lean:
        arrays["acc"] = operator._accumulate(given).astype(stage.acc_dtype, copy=False).reshape(output.shape)
    arrays["output"] = output
    if weight.is_constant:
        arrays["weight"] = weight.values
    facts = {"rounding": stage.rounding, "channels": channels}
    facts |= {"input_zero_point": x.zero_point, "weight_zero_point": weight.zero_point}
    return Vectors(operator, arrays, facts | _stage_facts(stage), (None, "weight" if weight.is_constant else None))


def _completed(vectors: Vectors, old_states: dict[Tensor, Array]) -> Vectors:
    """Add the kernel and its parameters, and each input that comes neither from an operator nor from the model's."""
    operator, arrays, facts = vectors.operator, dict(vectors.arrays), vectors.facts
    operands = []
    for position, (tensor, name) in enumerate(zip_longest(operator.node.inputs, vectors.operands)):
        if not name and tensor.is_constant:
            name = f"constant_{position}"
            arrays[name] = tensor.values
        elif not name and tensor in old_states:
            name = f"old_state_{position}"
            arrays[name] = old_states[tensor]
        operands.append(name)
    # A layer whose input is a constant is exported like any other operator, so it has no layer's parameters.
    kernel = kernel_of(operator.node, operator.steps) if operator.inputs or not operator.layer else None
    if kernel and kernel.name != "table" and is_reordered(operator):  # every other kernel takes its channels last
        kernel = None
    if kernel:
        facts = facts | {"kernel_name": kernel.name} | kernel.parameters
    if kernel and kernel.table is not None:
        arrays["table"] = kernel.table
    return Vectors(operator, arrays, facts, tuple(operands))


def whole_run(
    model: CompiledModel, inputs: Sequence[Array], samples: int, stream: bool, lean: bool
) -> Iterator[Vectors]:
    """Yield each operator's vectors for checked inputs. Keep only the tensors that a later operator reads."""
    known = dict(zip(model.inputs, inputs, strict=True))
    old_states = streamed_states(model, samples, known.get) if stream else fresh_states(model, samples)
    known |= old_states
    last_reader = {tensor: operator for operator in model.operators for tensor in operator.inputs}
    for operator in model.operators:
        given = [known[tensor] for tensor in operator.inputs]
        if operator.layer and given:
            vectors = _of_layer(operator, given[0], lean)
        elif operator._acc_dtype and given:
            vectors = _of_product(operator, given, samples, lean)
        else:
            results = recompute_all(operator, given, samples)
            vectors = Vectors(operator, dict(zip(result_names(operator), results, strict=True)), {})
        for tensor, name in zip(operator.results, result_names(operator), strict=True):
            known[tensor] = vectors.arrays[name].reshape(samples, *tensor.shape)
        known = {
            tensor: array for tensor, array in known.items() if last_reader.get(tensor, operator).index > operator.index
        }
        yield _completed(vectors, old_states)


def each_layer_alone(model: CompiledModel, lean: bool) -> Iterator[Vectors]:
    for operator in model.operators:
        if operator.layer and operator.inputs:
            yield _completed(_of_layer(operator, seeded(operator.inputs[0], operator.index), lean), {})
        else:
            yield Vectors(operator, {}, {"left_out": operator.refusal or "the model does not run whole"})


def in_file_order(vectors: Vectors) -> Vectors:
    operator = vectors.operator
    tensors = dict(zip(vectors.operands, operator.node.inputs, strict=False))
    tensors |= zip(result_names(operator), operator.results, strict=True)
    if "acc" in vectors.arrays:
        tensors["acc"] = operator.output
    arrays = vectors.arrays.items()
    return vectors._replace(
        arrays={name: tensors[name].to_file_order(x) if name in tensors else x for name, x in arrays}
    )
