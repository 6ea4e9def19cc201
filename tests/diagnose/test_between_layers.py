"""Faults of the operators between the layers. Each device is written here in NumPy, apart from the diagnosis."""

import json
from dataclasses import replace

import numpy as np
import pytest
from cases.layers import transpose_conv_on
from faulty_device import DAMAGES, damaged
from model_maker import RELU, SAME, Op, T, build, constant, window
from numpy.lib.stride_tricks import sliding_window_view
from support import draw, need

import qstage
from qstage._cli import main

pytestmark = pytest.mark.host
SHAPE = (1, 8, 8, 6)
A, B, Y = (T(SHAPE, "int8", *each) for each in [(0.0471, 3), (0.0193, -11), (0.0657, 5)])
BYTES = np.arange(-128, 128).astype(np.int8)


@pytest.fixture
def diff(tmp_path, capsys):
    """Give a function that diagnoses a model of one operator, and returns that operator's entry in the JSON."""

    def run(op, inputs, output, *flags):
        (tmp_path / "model.tflite").write_bytes(build([op]))
        (tmp_path / "dump").mkdir(exist_ok=True)
        np.save(tmp_path / "dump/0.npy", np.asarray(output).astype(np.int64).astype(op.output.dtype))
        for number, x in enumerate(inputs):
            np.save(tmp_path / f"{number}.npy", x)
            flags += "--input", str(tmp_path / f"{number}.npy")
        main(["diff", str(tmp_path / "model.tflite"), str(tmp_path / "dump"), "--json", *flags])
        return json.loads(capsys.readouterr().out)["operators"][0]

    return run


def right(op, *inputs, like="litert-ref"):
    return qstage.Model(build([op]), like=like)(*inputs)


def inputs_of(op, rng):
    return [draw(rng, tensor.shape, tensor.dtype) for tensor in op.inputs if tensor.data is None]


def real(x, tensor):
    return (x.astype(float) - tensor.zero_point) * float(np.float32(tensor.scale))


def away(values):
    return np.trunc(values + np.copysign(0.5, values))


def stored(reals, tensor, rounded=away):
    return rounded(reals / float(np.float32(tensor.scale))) + tensor.zero_point


def windows(x, value=np.nan, before=1):
    padded = np.pad(x.astype(float), [(0, 0), (before, 2 - before), (1, 1), (0, 0)], constant_values=value)
    return sliding_window_view(padded, (3, 3), (1, 2)).reshape(*x.shape, 9)


def like(op, **changes):
    """Give a device that computes the operator correctly from a changed model."""
    return lambda *inputs: right(replace(op, **changes), *inputs)


AVERAGE, LARGEST = (Op(kind, [A], replace(A), window(3, 1, SAME)) for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"))
WORDS = T(SHAPE, "int16", 0.001)
AVERAGE_16 = Op("AVERAGE_POOL_2D", [WORDS], replace(WORDS), window(3, 1, SAME))
ADD, MUL = Op("ADD", [A, B], Y), Op("MUL", [A, B], Y)
NARROW_ADD = Op("ADD", [A, B], replace(Y, scale=0.03))
BROADCAST = Op("MUL", [A, replace(B, shape=(1, 1, 1, 6))], Y)
MEAN = Op("MEAN", [A, constant([1])], T((1, 8, 6), "int8", 0.0211, -7), {"KeepDims": False})
SOFTMAX = Op("SOFTMAX", [A], T(SHAPE, "int8", 1 / 256, -128), {"Beta": 0.5})
PAD = Op("PAD", [A, constant([[0, 0], [0, 1], [0, 1], [0, 0]])], replace(A, shape=(1, 9, 9, 6)))
U, V = T(SHAPE, "uint8", 0.1, 100), T(SHAPE, "uint8", 0.05, 120)
JOIN = Op("CONCATENATION", [U, V], replace(U, shape=(1, 8, 8, 12)), {"Axis": 3})
RESIZE = Op("RESIZE_BILINEAR", [A, constant([13, 13])], replace(A, shape=(1, 13, 13, 6)), {"HalfPixelCenters": True})

# The operator, the device, the cause, and words of the report.
FAULTS = [
    (AVERAGE, lambda x: np.trunc(np.nanmean(windows(x), -1)), "truncation", "toward zero"),
    (AVERAGE, lambda x: away(windows(x, 0).sum(-1) / 9), "padding", "whole window"),
    (AVERAGE, lambda x: away(np.nanmean(windows(x, before=0), -1)), "geometry", "by 1 row(s) and 0 column(s)"),
    (
        AVERAGE_16,
        lambda x: away(windows(x, 0).sum(-1).astype(int).astype(np.int16) / np.isfinite(windows(x)).sum(-1)),
        "accumulator",
        "wrap at 16 bits",
    ),
    (LARGEST, lambda x: np.nanmax(windows(x.view(np.uint8)), -1), "accumulator", "as uint8"),
    (LARGEST, lambda x: np.nanmax(windows(x, before=2), -1), "geometry", "by -1 row(s)"),
    (replace(AVERAGE, options=window(3, 1, SAME, RELU)), like(AVERAGE), "activation", "relu"),
    (NARROW_ADD, lambda a, b: stored(real(a, A) + real(b, B), NARROW_ADD.output), "wrap", "low 8 bits"),
    (ADD, lambda a, b: stored(real(a, A) + real(b, B), Y, np.floor).clip(-128, 127), "truncation", "floors"),
    (ADD, like(ADD, inputs=[A, replace(B, zero_point=0)]), "zero-point", "omits the zero point of input 1"),
    (ADD, like(ADD, inputs=[replace(A, scale=B.scale), replace(B, scale=A.scale)]), "parameters", "swaps the scale"),
    (MUL, like(MUL, inputs=[replace(A, zero_point=-11), replace(B, zero_point=3)]), "zero-point", "swaps"),
    (BROADCAST, lambda a, b: right(MUL, a, np.full_like(a, b.flat[0])), "geometry", "broadcasts input 1"),
    (MEAN, lambda x: stored(real(x, A).mean(1), MEAN.output, np.trunc).clip(-128, 127), "truncation", "toward zero"),
    (SOFTMAX, like(SOFTMAX, options={"Beta": 1.0}), "parameters", "uses 1 for beta, not 0.5"),
    (PAD, lambda x: np.pad(x, PAD.inputs[1].data), "padding", "raw 0"),
    (JOIN, lambda u, v: np.concatenate([u, v], 3), "parameters", "does not rescale"),
    (RESIZE, like(RESIZE, options={}), "geometry", "half_pixel_centers=False"),
    (ADD, lambda a, b: right(ADD, a, b) | 8, "memory", "bit 3 stuck at 1"),
]


@pytest.mark.parametrize(("op", "device", "cause", "words"), FAULTS, ids=[f"{f[0].kind}-{f[3]}" for f in FAULTS])
def test_a_fault_is_named(op, device, cause, words, diff, rng):
    inputs = inputs_of(op, rng)
    entry = diff(op, inputs, device(*inputs))
    assert (entry["cause"], words in entry["detail"]) == (cause, True), entry["detail"]


def test_two_faults_are_both_named(diff, rng):
    [x] = inputs_of(AVERAGE, rng)
    entry = diff(AVERAGE, [x], np.trunc(windows(x, 0).sum(-1) / 9))
    assert (entry["cause"], entry["causes"]) == ("padding", ["padding", "truncation"])
    assert "whole window of 9, and also truncates" in entry["detail"]


@pytest.mark.parametrize("runtime", ["litert", "cmsis-nn-single"])
def test_a_reported_product_is_another_rounding(runtime, diff):
    op = Op("MUL", [replace(A, shape=(256, 256)), replace(B, shape=(256, 256))], replace(Y, shape=(256, 256)))
    pairs = np.meshgrid(BYTES, BYTES)
    entry = diff(op, pairs, right(op, *pairs, like=runtime))
    assert (entry["mismatches"], entry["cause"]) == (362, "rounding")


def test_a_reported_table_that_was_made_in_float(diff):
    x, y = T((256,), "int8", 0.0413, 2), T((256,), "int8", 0.0249, -84)
    table = stored(np.maximum(real(BYTES, x), 0.2 * real(BYTES, x)), y).clip(-128, 127)
    entry = diff(Op("LEAKY_RELU", [x], y, {"Alpha": 0.2}), [BYTES], table)
    assert (entry["mismatches"], entry["cause"]) == (26, "rounding")


@pytest.mark.parametrize("op", [AVERAGE, ADD, MEAN, SOFTMAX, PAD], ids=lambda op: op.kind)
def test_random_damage_has_no_cause(op, diff, rng):
    inputs = inputs_of(op, rng)
    causes = {diff(op, inputs, damaged(right(op, *inputs), rng, way))["cause"] for way in DAMAGES}
    assert causes - {None} == {"unknown"}


def test_the_plot_needs_no_accumulators(diff, rng, tmp_path):
    need("matplotlib")
    inputs = inputs_of(MEAN, rng)
    diff(MEAN, inputs, right(MEAN, *inputs) | 8, "--plot", str(tmp_path / "errors.svg"))
    assert "Output against the right output" in (tmp_path / "errors.svg").read_text("utf-8")


def test_a_product_of_two_computed_matrices(diff, rng):
    a, b, y = replace(A, shape=(1, 12, 40)), replace(B, shape=(1, 40, 9)), T((1, 12, 9), "int8", 0.4, 2)
    op = Op("BATCH_MATMUL", [a, b], y, options_name="BatchMatMulOptions")
    inputs = inputs_of(op, rng)
    floored = stored(real(inputs[0], a) @ real(inputs[1], b), y, np.floor).clip(-128, 127)
    assert diff(op, inputs, floored)["cause"] == "truncation"
    assert diff(op, inputs, right(replace(op, inputs=[replace(a, zero_point=0), b]), *inputs))["cause"] == "zero-point"


def test_a_transposed_convolution(diff, rng):
    op = transpose_conv_on(rng, replace(A, shape=(1, 4, 4, 8)), (4, 4), (2, 2), SAME, outputs=16)
    inputs = inputs_of(op, rng)
    unbiased = replace(op, inputs=op.inputs[:3])
    assert diff(op, inputs, right(unbiased, *inputs))["cause"] == "bias"
    assert diff(op, inputs, right(op, *inputs) ^ 4)["cause"] == "memory"


def test_one_row_cannot_tell_a_wrong_last_loop_from_a_fault_of_memory(diff, rng):
    op = Op("ADD", [replace(each, shape=(1, 47)) for each in (A, B)], replace(Y, shape=(1, 47)))
    inputs = inputs_of(op, rng)
    y = right(op, *inputs)
    y[:, 32:] = 0
    entry = diff(op, inputs, y)
    assert entry["cause"] == "unknown"
    assert "left-over channels 32 to 46" in entry["detail"] and "constant 0x00" in entry["detail"]
