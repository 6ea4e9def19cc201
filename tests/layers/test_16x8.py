"""Layers with int16 input."""

import itertools

import numpy as np
import pytest
from layer_support import BYTE_TYPES, exact_convolution, exact_product
from support import WIDE_RULES, Fence, draw, random_stage, same, stage_at
from test_conv import nchw, random_layer

import qstage
from qstage import reference


def test_a_known_layer(backend):
    stage = qstage.from_scales(0.5, 0.25, 0.5, like="tflite-micro", dtype="int16", acc_dtype="int64")
    same(qstage.Linear(np.int8([[3, -2]]), stage, bias=[10], backend=backend)(np.int16([1000, -2000])), [1753])


@pytest.mark.parametrize("b_type", BYTE_TYPES)
@pytest.mark.parametrize(
    "shape",
    [
        (1, 3, 0),
        (1, 5, 1),
        (7, 33, 50),
        pytest.param((131, 70, 300), marks=pytest.mark.host),
        (2, 17, 16001),
        (800, 2, 9),
    ],
)
def test_products(rng, backend, shape, b_type):
    m, n, k = shape
    a, b = draw(rng, (m, k), "int16"), draw(rng, (k, n), b_type)
    for bias_bits, asymmetric in (20, False), (31, True), (60, True):
        terms = {"bias": rng.integers(-(2**bias_bits), 2**bias_bits, n)}
        if asymmetric:
            terms |= {"a_zero_point": int(draw(rng, (), "int16")), "b_zero_point": draw(rng, n, b_type)}
        result = qstage.matmul(a, b, backend=backend, **terms)
        assert result.dtype == np.int64
        same(result, exact_product(a, b, **terms))


@pytest.mark.parametrize("depth", [128, 129, 256, 257, 513, 16000, 70001])
def test_extreme_values_are_exact_at_any_depth(backend, depth):
    for x, (w, zero_point) in itertools.product([-32768, 32767, -1], [(-128, 0), (-128, 127), (127, -128)]):
        a, b = np.full((1, depth), x, "i2"), np.full((depth, 2), w, "i1")
        same(qstage.matmul(a, b, b_zero_point=zero_point, backend=backend), [[depth * x * (w - zero_point)] * 2])


def test_sums_on_both_sides_of_int32(backend):
    a = np.zeros((1200, 600), "i2")
    a[:, 0] = np.arange(-600, 600)
    for bias in 2**30, 2**31, -(2**31), 2**38:
        same(qstage.Linear(np.ones((1, 600), "i1"), bias=[bias], backend=backend)(a), a[:, :1].astype("i8") + bias)


@pytest.mark.parametrize("rule", WIDE_RULES)
def test_a_64_bit_stage(rng, backend, rule):
    a, weight = draw(rng, (29, 700), "int16"), draw(rng, (21, 700), "int8")
    for bits, channels in itertools.product([26, 33], [None, 21]):
        bias = rng.integers(-(2**bits), 2**bits, 21)
        stage = stage_at(2.0 ** (rng.uniform(13, 14, channels) - bits), rule, "int16", acc_dtype="int64")
        layer, acc = qstage.Linear(weight, stage, bias=bias, backend=backend), exact_product(a, weight.T, bias)
        same(layer.accumulate(a), acc)
        same(layer(a), reference.requantize(acc, stage))


def test_an_int32_stage_takes_the_sum_wrapped(backend):
    a, b, stage = np.full((3, 600), 32767, "i2"), np.full((600, 2), 127, "i1"), stage_at(2.0**-17, "double", "int16")
    acc = exact_product(a, b)
    assert acc.min() > 2**31
    same(qstage.matmul(a, b, stage, backend=backend), reference.requantize(acc.astype("i4"), stage))


def test_bytes_into_a_64_bit_stage_do_not_wrap(backend):
    stage = stage_at(2.0**-17, "f64", "int16", acc_dtype="int64")
    layer = qstage.Linear(np.full((1, 40000), 255, "u1"), stage, backend=backend)
    same(layer.accumulate(np.full(40000, 255, "u1")), [40000 * 255**2])
    same(layer(np.full(40000, 255, "u1")), [round(40000 * 255**2 / 2**17)])


@pytest.mark.parametrize("mode", ["zeros", "reflect"])
@pytest.mark.parametrize("kind", ["dense", "grouped", "depthwise"])
def test_convolutions(rng, backend, kind, mode):
    for _ in range(12):
        x, weight, keywords = random_layer(rng, kind, mode, ["int16"])
        acc = exact_convolution(x, weight, **keywords)
        same(qstage.conv2d(x, weight, backend=backend, **keywords), acc)
        same(qstage.conv2d(nchw(x), nchw(weight), layout="NCHW", backend=backend, **keywords), nchw(acc))
        stage = stage_at(2.0 ** rng.uniform(-14, -10, len(weight)), "scale16", "int16", acc_dtype="int64")
        same(qstage.conv2d(x, weight, stage, backend=backend, **keywords), reference.requantize(acc, stage))


@pytest.mark.parametrize(("taps", "groups"), [(300, 3), (16003, 3), (5400, 1)])
def test_long_filters(backend, taps, groups):
    x, weight = np.full((1, taps + 1, 2, 3), -32768, "i2"), np.full((3, taps, 1, 3 // groups), -128, "i1")
    keywords = {"groups": groups, "weight_zero_point": 127}
    same(qstage.conv2d(x, weight, backend=backend, **keywords), exact_convolution(x, weight, **keywords))


def test_input_as_users_hold_it(rng):
    x, layer = draw(rng, (5, 9), "int16"), qstage.Linear(draw(rng, (4, 9), "int8"))
    unaligned = np.frombuffer(b"\0" + x.tobytes(), "i2", offset=1).reshape(x.shape)
    expected = exact_product(x, layer.weight.T)
    for held in x, x.astype(">i2"), unaligned, np.asfortranarray(x):
        same(layer(held), expected)


@pytest.mark.parametrize("side", ["start", "end"])
def test_nothing_outside_the_arrays_is_touched(rng, backend, side):
    fences, stage = (Fence(8192), Fence(8192)), random_stage(rng, "double")
    for size in range(1, 70, 3):
        a, b = fences[0].place(draw(rng, (1 + size % 7, size), "int16"), side), draw(rng, (size, 70 - size), "int8")
        acc = exact_product(a, b)
        for chosen, expected in [(None, acc), (stage, reference.requantize(acc, stage))]:
            same(qstage.matmul(a, b, chosen, out=fences[1].place(~expected, side), backend=backend), expected)
