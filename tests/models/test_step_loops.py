"""Each vector loop of a step gives the specification's bytes at every width, and touches nothing outside its arrays."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from model_maker import RELU6, SAME, Op, T, build, constant, random_values, window
from support import Fence, draw, same

import qstage
from qstage._graph.tensor import Tensor
from qstage._operators.registry import specification_step
from qstage._program.program import Program
from qstage._program.steps import weighted_sum_step

WIDTHS = range(1, 68)
FENCES = [Fence(2**17) for _ in range(3)]
BYTES = pytest.mark.parametrize("dtype", ["int8", "uint8"])
QUANTIZING_NAMES = "litert-ref", "litert", "litert-arm64"
QUANTIZERS = pytest.mark.parametrize("like", QUANTIZING_NAMES)


def check_between_guards(steps, inputs, y, arrays, expected):
    """Run the steps on every back end, with each array against a guard page at its start and then at its end."""
    for backend in qstage.backends():
        program = Program(steps, inputs, [y], backend)
        for side in "start", "end":
            originals = [*arrays, np.zeros(y.shape, y.dtype)]
            placed = [fence.place(array, side) for fence, array in zip(FENCES, originals, strict=False)]
            program._run(placed, 1)
            same(placed[-1], expected)


def check_operator(op, x, like="litert-ref"):
    model = qstage.Model(build([op]), like=like)
    [operator] = model.operators
    [expected] = Program([specification_step(operator.node)], model.inputs, model.outputs, "portable")([x])
    check_between_guards(operator.steps, model.inputs, operator.output, [x], expected)


@BYTES
def test_weighted_sum(dtype, rng):
    middle = np.iinfo(dtype).min + 128
    # Where the low part of a weight changes its sign, and the largest weights.
    extremes = [0, 0x7FFF, 0x8000, -0x8000, -0x8001, 0x7F7FFF, -0x7F7FFF]
    for width in WIDTHS:
        a, b, y = (Tensor("", (width,), dtype) for _ in range(3))
        wa, wb = (int(rng.choice([*extremes, *rng.integers(-0x7F7FFF, 0x7F7FFF, 8)])) for _ in range(2))
        addend, shift = int(rng.integers(-(2**23), 2**23)), int(rng.integers(16, 32) if width % 3 else 23)
        low, high = (-128, 127) if width % 2 else sorted(rng.integers(-128, 128, 2).tolist())
        step = weighted_sum_step([a, b], y, a_weight=wa, b_weight=wb, addend=addend, shift=shift, low=low, high=high)
        arrays = draw(rng, (2, width), dtype)
        xa, xb = arrays.astype(np.int64) - middle
        expected = np.clip((xa * wa + xb * wb + addend) >> shift, low, high) + middle
        check_between_guards([step], [a, b], y, arrays, expected)


@BYTES
@QUANTIZERS
def test_quantize(like, dtype, rng):
    for width in WIDTHS:
        x = rng.uniform(-20, 20, width).astype(np.float32)
        check_operator(Op("QUANTIZE", [T((width,), "float32")], T((width,), dtype, 0.1, width)), x, like)


@BYTES
@pytest.mark.parametrize(("like", "scale"), [*product(QUANTIZING_NAMES, [0.25, 0.0137]), ("litert-ref", 1e-40)])
def test_quantize_beside_every_tie(like, dtype, scale):
    ties = (np.arange(-300, 300, 0.5) * np.float32(scale)).astype(np.float32)
    nans = np.array([0x7FC00000, 0xFFC00000, 0x7F800001, 0xFF800001], np.uint32).view(np.float32)
    extremes = np.array([np.inf, -np.inf, 3e38, -3e38, 1e9, -1e9, -0.0], np.float32)
    x = np.concatenate([nans, extremes, ties, *(np.nextafter(ties, end) for end in extremes[:2])])
    check_operator(Op("QUANTIZE", [T(x.shape, "float32")], T(x.shape, dtype, scale, 7)), x, like)


def test_a_table_with_a_tail(rng):
    for width in WIDTHS:
        x, y = T((width,), "int8", 0.25, 127), T((width,), "uint8", 1.0, 200)
        check_operator(Op("QUANTIZE", [x], y), random_values(rng, x), "litert")


@BYTES
@pytest.mark.parametrize("kind", ["DEQUANTIZE", "QUANTIZE"])
def test_functions_of_one_byte(kind, dtype, rng):
    for width in *WIDTHS, 256:
        x = T((width,), dtype, 0.0137, 9)
        y = T((width,), "float32") if kind == "DEQUANTIZE" else replace(x, scale=0.015, zero_point=3)
        check_operator(Op(kind, [x], y), rng.permutation(256)[:width].astype(dtype))


@BYTES
@pytest.mark.parametrize("kind", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_pools(kind, dtype, rng):
    for width in WIDTHS:
        x = T((2, 3, 4, width), dtype, 0.06, 11)
        options = window(3, 2, SAME) | ({"FusedActivationFunction": RELU6} if width % 3 == 0 else {})
        check_operator(Op(kind, [x], replace(x, shape=(2, 2, 2, width)), options), random_values(rng, x))


@BYTES
@pytest.mark.parametrize("size", [(16, 16), (1, 257), (257, 1), (3, 600)])
def test_sums_at_and_beyond_16_bits(size, dtype):
    x, limits = T((1, *size, 57), dtype, 0.06, 11), np.iinfo(dtype)
    y = replace(x, shape=(1, 1, 1, 57))
    values = np.broadcast_to(np.resize(np.array([limits.min, limits.max], dtype), 57), x.shape)
    options = window(1) | {"FilterHeight": size[0], "FilterWidth": size[1]}
    check_operator(Op("AVERAGE_POOL_2D", [x], y, options), values)
    check_operator(Op("MEAN", [x, constant([1, 2])], y, {"KeepDims": True}), values)


@pytest.mark.parametrize("inner", [1, 3, 8])
def test_a_mean_of_narrow_rows(inner, rng):
    x = T((21, 5, inner), "int8", 0.06, 11)
    check_operator(Op("MEAN", [x, constant([1])], replace(x, shape=(21, inner))), random_values(rng, x))


@BYTES
def test_softmax_of_long_rows(dtype, rng):
    for depth in range(255, 274):
        x = T((2, depth), dtype, 0.5, 11)
        y = T(x.shape, dtype, 1 / 256, np.iinfo(dtype).min)
        check_operator(Op("SOFTMAX", [x], y, {"Beta": 1.0}), random_values(rng, x) // (1 + depth % 2))
