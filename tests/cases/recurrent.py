"""The operators that keep state in variable tensors."""

from dataclasses import replace
from math import prod, sqrt

import model_maker as make
import numpy as np
from model_maker import Op, T, constant, integers, pick, random_scale, random_tensor, random_zero_point

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"


def _steps(dtype):
    return 65536 if dtype == "int16" else 256


def _weights(rng, shape, x, deviation, dtype="int8", largest=127):
    """Weights whose products with random values of x add up to about this real deviation."""
    of_sums = _steps(x.dtype) / sqrt(12) * largest * sqrt(shape[1] / 3)
    scale = float(np.float32(rng.uniform(0.7, 1.3) * deviation / of_sums / x.scale))
    return T(shape, dtype, scale, 0, integers(rng, -largest, largest, shape))


def _bias(rng, size, scale, largest, dtype="int32"):
    """A bias with real values up to `largest`."""
    bound = int(largest / scale)
    return T((size,), dtype, scale, 0, integers(rng, -bound, bound, size))


def svdf_on(rng, x, state_dtype, has_bias=True, activation=make.RELU):
    (batch, depth), rank, units, memory = x.shape, integers(rng, 1, 3), pick(rng, [1, 5, 24]), pick(rng, [1, 3, 4, 19])
    state = replace(random_tensor(rng, (batch, rank * units * memory), state_dtype), variable=True)
    y = T((batch, units), "int8", random_scale(rng), random_zero_point(rng, "int8", 30))
    feature = _weights(rng, (rank * units, depth), x, state.scale * _steps(state_dtype) / 5)
    largest = 127 if state_dtype == "int8" else 1000
    time = _weights(rng, (rank * units, memory), state, y.scale * 60, state_dtype, largest)
    bias = _bias(rng, units, state.scale * time.scale, y.scale * 20) if has_bias else None
    options = {"Rank": rank, "FusedActivationFunction": activation}
    return Op("SVDF", [x, feature, time, bias, state], y, options, options_name="SVDFOptions")


def svdf(rng, kind, dtype, _, variant="state16"):
    x = random_tensor(rng, (integers(rng, 1, 3), pick(rng, [1, 7, 40])), dtype)
    if variant == "state8":
        return svdf_on(rng, x, "int8", activation=pick(rng, [make.NONE, make.RELU, make.RELU6])), None
    return svdf_on(rng, x, "int16", has_bias=variant != "unbiased"), None


def lstm_on(rng, x, cells):
    time_major, is_16x8 = rng.random() < 0.5, x.dtype == "int16"
    shape = x.shape[1 if time_major else 0], cells
    hidden_scale = float(np.float32(rng.uniform(1, 2.2) / _steps(x.dtype)))
    hidden = T(shape, x.dtype, hidden_scale, random_zero_point(rng, x.dtype, 20), variable=True)
    cell = T(shape, "int16", 2.0 ** integers(rng, -15, -9), 0, variable=True)
    deviation = pick(rng, [1, 2, 12])  # the last saturates the gates, which end at 8
    weights = [_weights(rng, (cells, x.shape[2]), x, deviation) for _ in range(4)]
    recurrent = [_weights(rng, (cells, cells), hidden, deviation) for _ in range(4)]
    biases = [_bias(rng, cells, x.scale * w.scale, 2, "int64" if is_16x8 else "int32") for w in weights]
    inputs = [x, *weights, *recurrent, None, None, None, *biases, None, None, hidden, cell, None, None, None, None]
    clip = pick(rng, [0.0, 0.0, 10.0, 10.0, 0.7, 1.3, 1e-6])
    options = {"FusedActivationFunction": make.TANH, "CellClip": clip, "TimeMajor": time_major}
    y = replace(hidden, shape=(*x.shape[:2], cells), variable=False)
    last = replace(y, shape=(0,))
    if not is_16x8 and rng.random() < 0.3:  # LiteRT quantizes the hidden state as this says, and TFLite Micro does not
        last = replace(last, scale=1.25 * y.scale, zero_point=y.zero_point + 3)
    intermediates = (*(T((0,), "float32") for _ in range(4)), last)
    return Op(LSTM, inputs, y, options, intermediates=intermediates, options_name="UnidirectionalSequenceLSTMOptions")


def lstm(rng, kind, dtype, _):
    x = random_tensor(rng, (integers(rng, 1, 4), integers(rng, 1, 4), pick(rng, [1, 7, 28])), dtype)
    return lstm_on(rng, x, pick(rng, [1, 5, 20, 33])), None


def _reshaped(x, shape):
    return Op("RESHAPE", [x, constant(shape)], replace(x, shape=shape))


def svdf_in_a_graph(rng, x, earlier):
    if x.dtype != "int8":
        return _reshaped(x, x.shape)
    rows = _reshaped(x, (prod(x.shape[:3]), x.shape[3]))
    op = svdf_on(rng, rows.output, "int16")
    return [rows, op, _reshaped(op.output, (*x.shape[:3], op.output.shape[1]))]


def lstm_in_a_graph(rng, x, earlier):
    if x.dtype != "int8":
        return _reshaped(x, x.shape)
    sequences = _reshaped(x, (x.shape[0] * x.shape[1], *x.shape[2:]))
    op = lstm_on(rng, sequences.output, pick(rng, [3, 16]))
    return [sequences, op, _reshaped(op.output, (*x.shape[:3], op.output.shape[2]))]


MAKERS = {"SVDF": svdf, LSTM: lstm}
NOT_RUN = {"tflite-micro": r"SVDF.*unbiased", "litert": r"SVDF.*state8"}
COUNTS = {}
GRAPH_MAKERS = [svdf_in_a_graph, lstm_in_a_graph]


def more_cases(like, cases):
    return [f"{case}-{variant}" for case in cases if case == "SVDF-int8-int8" for variant in ("state8", "unbiased")]
