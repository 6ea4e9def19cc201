"""Runs a case as a .tflite model of one layer, with zero weights and the accumulators in its bias."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

DEPTH = 8


def _new(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


def _layout(op, rows, channels):
    """The operator's name, its options, and the shapes of its input and weights."""
    strides = {"strideH": 1, "strideW": 1}
    if op == "fc":
        return "FULLY_CONNECTED", "FullyConnectedOptions", {}, (rows, DEPTH), (channels, DEPTH)
    if op == "conv":
        return "CONV_2D", "Conv2DOptions", strides, (1, 1, rows, DEPTH), (channels, 1, 1, DEPTH)
    options = {**strides, "depthMultiplier": 1}
    return "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", options, (1, 1, rows, channels), (1, 1, 1, channels)


def run_layer(runner, op, case, rows=1, bias_dtype="int32"):
    """One output for each channel. `op` is "fc", "conv" or "depthwise"."""
    name, options_name, options, x_shape, w_shape = _layout(op, rows, len(case.acc))
    x = np.zeros(x_shape, case.dtype)
    # ruy's Arm kernels go wrong when both uint8 zero points are 0.
    w = np.full(w_shape, 128, "uint8") if case.dtype == "uint8" else np.zeros(w_shape, "int8")
    bias = case.acc.astype(bias_dtype)
    y = np.zeros((*x_shape[:-1], len(case.acc)), case.dtype)

    def tensor(array, scale, zero_point=0, buffer=0, axis=0):
        scale = np.atleast_1d(scale)
        zero_points = np.full(len(scale), zero_point, np.int64)
        quantization = _new("QuantizationParameters", scale=scale, zeroPoint=zero_points, quantizedDimension=axis)
        kind = getattr(schema.TensorType, array.dtype.name.upper())
        return _new("Tensor", shape=array.shape, type=kind, buffer=buffer, quantization=quantization)

    tensors = [
        tensor(x, case.sx),
        tensor(w, case.sw, w.flat[0], buffer=1, axis=3 if op == "depthwise" and len(case.sw) > 1 else 0),
        tensor(bias, case.sx * case.sw, buffer=2),
        tensor(y, case.sy, case.zero_point),
    ]
    activation = getattr(schema.ActivationFunctionType, str(case.activation).upper())
    operator = _new(
        "Operator",
        inputs=[0, 1, 2],
        outputs=[3],
        builtinOptionsType=getattr(schema.BuiltinOptions, options_name),
        builtinOptions=_new(options_name, fusedActivationFunction=activation, **options),
    )
    code = getattr(schema.BuiltinOperator, name)
    model = _new(
        "Model",
        version=3,
        operatorCodes=[_new("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code, version=3)],
        subgraphs=[_new("SubGraph", tensors=tensors, inputs=[0], outputs=[3], operators=[operator])],
        buffers=[_new("Buffer"), *(_new("Buffer", data=a.reshape(-1).view(np.uint8)) for a in (w, bias))],
    )
    return runner(model, [x], [3])[0].reshape(rows, -1)[0]
