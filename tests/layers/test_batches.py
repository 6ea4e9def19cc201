"""Batched products, and a zero point and a scale for each row or each call."""

import weakref

import numpy as np
import pytest
from layer_support import exact_product
from support import draw, noise, random_stage, same
from test_matmul import VIEWS

import qstage
from qstage import reference

each_input = pytest.mark.parametrize("a_type", ["uint8", "int8", "int16"])


def test_known_values():
    same(qstage.matmul(np.uint8([[[1, 2]], [[3, 4]]]), np.uint8([[[5], [6]], [[7], [8]]])), [[[17]], [[53]]])
    a, b = np.uint8([[12, 13], [25, 27]]), np.uint8([[1, 2], [3, 4]])
    for zero_points in [10, 20], [[10], [20]]:
        same(qstage.matmul(a, b, a_zero_point=zero_points), [[11, 16], [26, 38]])


@each_input
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((3, 5, 9), (3, 9, 17)),
        ((5, 9), (2, 3, 9, 33)),
        ((9,), (4, 9, 3)),
        ((2, 1, 3, 5, 1), (4, 1, 1, 1)),
        ((2, 3, 5, 9), (1, 9, 7)),
        ((0, 5, 9), (1, 9, 7)),
        ((2, 5, 0), (2, 0, 7)),
        pytest.param((2, 2, 20000), (2, 20000, 65), marks=pytest.mark.host),  # a last slab of one column
    ],
)
def test_batches_broadcast(rng, backend, a_type, a_shape, b_shape):
    a, b, n = draw(rng, a_shape, a_type), draw(rng, b_shape, "uint8"), b_shape[-1]
    rows = np.matmul(a[..., :0], b[..., :0, :]).shape[:-1]
    for zero_point in 3, draw(rng, (*rows, 1), a_type):
        terms = {"bias": noise(rng, n), "b_zero_point": draw(rng, n, "uint8")}
        weight_sums = (b.astype("i8") - terms["b_zero_point"]).sum(-2, keepdims=a.ndim > 1)
        acc = (exact_product(a, b, **terms) - zero_point * weight_sums).astype("i8" if a_type == "int16" else "i4")
        same(qstage.matmul(a, b, a_zero_point=zero_point, backend=backend, **terms), acc)
        stage = random_stage(rng, "floor", channels=n)
        result = qstage.matmul(a, b, stage, a_zero_point=zero_point, backend=backend, **terms)
        same(result, reference.requantize(acc.astype("i4"), stage))


@pytest.mark.parametrize("a_type", ["uint8", "int8"])
def test_calls_of_one_layout_share_no_constant(rng, backend, a_type):
    """matmul remembers a layout. These differ in all but that."""
    for b_type, b_zero_point in ("int8", 0), ("int8", 5), ("int8", 0), ("uint8", 0), ("uint8", 128):
        for bias in noise(rng, 17), None:
            a, b = draw(rng, (3, 5, 9), a_type), draw(rng, (3, 9, 17), b_type)
            terms = {"a_zero_point": int(rng.integers(128)), "b_zero_point": b_zero_point}
            terms |= {} if bias is None else {"bias": bias}
            acc = exact_product(a, b, **terms).astype("i4")
            for stage in (
                qstage.Dequantize(scale=0.5),
                random_stage(rng, "floor"),
                random_stage(rng, "double", channels=17),
            ):
                same(qstage.matmul(a, b, stage, backend=backend, **terms), reference.requantize(acc, stage))
            same(qstage.matmul(a, b, backend=backend, **terms), acc)


def test_a_remembered_layout_keeps_no_array():
    arrays = [np.ones((2, 3, 3), dtype) for dtype in ("i1", "i1", "i4")]
    references = [weakref.ref(array) for array in arrays]
    qstage.matmul(arrays[0], arrays[1], out=arrays[2])
    arrays.clear()
    assert [each() for each in references] == [None] * 3


def test_a_zero_point_for_each_product_is_not_taken_for_one_for_each_column():
    a = b = np.ones((2, 2, 2), "i1")
    same(qstage.matmul(a, b, b_zero_point=[[[1, 3]]]), [[[0, -4]] * 2] * 2)
    with pytest.raises(qstage.ValidationError, match="the same for the whole batch"):
        qstage.matmul(a, b, b_zero_point=[[[1]], [[3]]])


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_batches_of_any_strides(rng, view):
    a, b = draw(rng, (2, 3, 5, 19), "int8"), draw(rng, (2, 3, 19, 35), "int8")
    acc = exact_product(a, b)
    same(qstage.matmul(view(a), view(b), out=view(~acc)), acc)


@pytest.mark.host
@pytest.mark.parametrize(("batch", "m", "threads"), [(300, 40, 2), (2, 700, 3), (2, 40000, 1)])
def test_large_batches_and_large_products(rng, batch, m, threads):
    a, b, zero_points = (
        draw(rng, (batch, m, 64), "int8"),
        draw(rng, (batch, 64, 48), "int8"),
        draw(rng, (batch, m, 1), "int8"),
    )
    expected = (a.astype("f4") - zero_points) @ b.astype("f4")
    same(qstage.matmul(a, b, a_zero_point=zero_points, threads=threads), expected)


def dequantized(acc, input_scale, scale, real_bias):
    return acc.astype("f4") * (np.float32(input_scale) * np.float32(scale)) + np.float32(real_bias)


@each_input
@pytest.mark.parametrize("shape", [(37,), (1, 37), (215, 37), (2, 3, 2, 3, 37)])
def test_a_zero_point_and_a_scale_for_one_call(rng, backend, a_type, shape):
    x, weight, bias = draw(rng, shape, a_type), draw(rng, (83, 37), "int8"), noise(rng, 83)
    gapped = VIEWS["gaps on every axis"](x)
    for scale in 0.003, rng.uniform(0.001, 0.01, 83):
        stage = qstage.Dequantize(scale=scale, real_bias=0.7)
        layer = qstage.Linear(weight, stage, bias=bias, input_zero_point=9, weight_zero_point=-2, backend=backend)
        for each in (), (*shape[:-1], 1):
            zero_point, input_scale = draw(rng, each, a_type), rng.uniform(0.01, 0.1, each)
            expected = dequantized(exact_product(x, weight.T, bias, zero_point, -2), input_scale, scale, 0.7)
            for held in x, gapped:
                same(layer(held, input_zero_point=zero_point, input_scale=input_scale), expected)
        same(layer(x), dequantized(exact_product(x, weight.T, bias, 9, -2), 1, scale, 0.7))


def test_a_calls_zero_point_stands_in_for_one_that_does_not_fit():
    layer, x = qstage.Linear(np.int8([[2]]), input_zero_point=200), np.int8([[5]])
    same(layer(x, input_zero_point=-1), [[12]])
    with pytest.raises(qstage.ValidationError, match="input_zero_point for int8 is 200"):
        layer(x)


@pytest.mark.parametrize(
    ("stage", "keywords", "message"),
    [
        (None, {"input_scale": 1}, "a layer with no stage; the layer's stage must be Dequantize"),
        (qstage.FloatScale(scale=1), {"input_scale": 1}, "a FloatScale"),
        (qstage.Dequantize(scale=1), {"input_scale": [1, np.nan]}, "nan at row 1"),
        (qstage.Dequantize(scale=1), {"input_scale": -1}, "finite and >= 0"),
        (qstage.Dequantize(scale=1e30), {"input_scale": 1e30}, r"input_scale \* scale is inf"),
        (qstage.Dequantize(scale=1), {"input_scale": [1, 2, 3]}, "one value for each row"),
        (None, {"input_zero_point": 256}, "input_zero_point for uint8 is 256"),
        (None, {"input_zero_point": 1.5}, "an integer"),
    ],
)
def test_refusals_write_nothing(stage, keywords, message):
    out = np.full((2, 4), 7, "i4" if stage is None else stage.dtype)
    with pytest.raises(qstage.ValidationError, match=message):
        qstage.Linear(np.ones((4, 3), "i1"), stage)(np.ones((2, 3), "u1"), out=out, **keywords)
    assert (out == 7).all()
