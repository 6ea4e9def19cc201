"""Reads the convolutions and fully connected layers of a .tflite file as qstage layers."""

import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import qstage


class ModelError(Exception):
    """The file is not a model that can be checked."""


class Layer(NamedTuple):
    operator: int  # its position in the graph
    kind: str  # "conv", "depthwise" or "fc"
    compute: qstage.Conv2d | qstage.Linear
    input_shape: tuple[int, ...]  # as `compute` takes it
    input_dtype: str
    input: int  # indices of the graph's tensors
    output: int


def _names(enumeration: type) -> dict[int, str]:
    return {code: name.lower() for name, code in vars(enumeration).items() if name.isupper()}


DTYPES = _names(schema.TensorType)
_ACTIVATIONS = _names(schema.ActivationFunctionType) | {schema.ActivationFunctionType.NONE: None}
_PADDINGS = _names(schema.Padding)
_KINDS = {
    schema.BuiltinOperator.CONV_2D: "conv",
    schema.BuiltinOperator.DEPTHWISE_CONV_2D: "depthwise",
    schema.BuiltinOperator.FULLY_CONNECTED: "fc",
}


def read_model(path: Path | str) -> schema.ModelT:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(error.strerror) from error
    if not schema.Model.ModelBufferHasIdentifier(content, 0):
        raise ModelError("not a TFLite model: it lacks the identifier TFL3")
    try:
        model = schema.ModelT.InitFromPackedBuf(content)
    except (struct.error, TypeError, ValueError, IndexError) as error:
        raise ModelError("the model is truncated or damaged") from error
    if not model.subgraphs:
        raise ModelError("the model has no graph")
    return model


def _constant(model: schema.ModelT, tensor: schema.TensorT) -> np.ndarray:
    data = model.buffers[tensor.buffer].data
    if data is None:
        raise ValueError("its weights and bias must be constants within the model")
    return np.frombuffer(data, DTYPES[tensor.type]).reshape(tensor.shape)


def _geometry(options: Any) -> dict[str, Any]:
    return {
        "stride": (options.strideH, options.strideW),
        "dilation": (options.dilationHFactor, options.dilationWFactor),
        "padding": _PADDINGS[options.padding],
    }


def _layer(model: schema.ModelT, index: int, kind: str, like: str, backend: str | None) -> Layer:
    graph = model.subgraphs[0]
    operator = graph.operators[index]
    options = operator.builtinOptions or schema.FullyConnectedOptionsT()
    x, w, *bias, y = (graph.tensors[i] for i in (*operator.inputs, *operator.outputs) if i >= 0)
    for role, tensor in ("input", x), ("weight", w), ("output", y):
        if DTYPES[tensor.type] not in ("uint8", "int8"):
            raise ValueError(f"its {role} is {DTYPES[tensor.type]}; it must be quantized to int8 or uint8")

    stage = qstage.from_scales(
        *(tensor.quantization.scale for tensor in (x, w, y)),
        like=f"{like}-{'fc' if kind == 'fc' else 'conv'}" if like == "litert-ref" else like,
        zero_point=y.quantization.zeroPoint,
        dtype=DTYPES[y.type],
        activation=_ACTIVATIONS[options.fusedActivationFunction],
    )
    weight, shape = _constant(model, w), tuple(map(int, x.shape))
    keywords = {
        "bias": _constant(model, bias[0]) if bias else None,
        "input_zero_point": x.quantization.zeroPoint,
        "weight_zero_point": w.quantization.zeroPoint,
        "backend": backend,
    }
    if kind == "fc":
        depth = weight.shape[1]
        compute, shape = qstage.Linear(weight, stage, **keywords), (int(np.prod(shape)) // depth, depth)
    else:
        if kind == "depthwise":
            weight = weight.swapaxes(0, 3)
        groups = shape[3] // weight.shape[3]
        compute = qstage.Conv2d(weight, stage, groups=groups, **_geometry(options), **keywords)
    return Layer(index, kind, compute, shape, DTYPES[x.type], operator.inputs[0], operator.outputs[0])


def read_layers(path: Path | str, like: str, backend: str | None = None) -> list[Layer]:
    """`like` is a name in `qstage.RUNTIMES`, or "litert-ref" for LiteRT's two reference rules."""
    model, layers = read_model(path), []
    for index, operator in enumerate(model.subgraphs[0].operators or []):
        try:
            code = model.operatorCodes[operator.opcodeIndex]
            if kind := _KINDS.get(max(code.builtinCode, code.deprecatedBuiltinCode)):
                layers.append(_layer(model, index, kind, like, backend))
        except ValueError as error:
            raise ModelError(f"operator {index}: {error}") from error
        except (LookupError, AttributeError, TypeError, ZeroDivisionError) as error:
            raise ModelError(f"operator {index} is damaged") from error
    if not layers:
        raise ModelError("the model has no convolution or fully connected layer")
    return layers
