import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layer_support import BYTE_TYPES, exact_product
from support import ALL_RULES, DTYPES, INT32_MAX, Fence, draw, noise, random_stage, same

import qstage

each_mix = pytest.mark.parametrize(("a_type", "b_type"), list(itertools.product(BYTE_TYPES, repeat=2)))


def check(rng, backend, m, n, k, a_type="uint8", b_type="int8", symmetric=False, **keywords):
    a, b = draw(rng, (m, k), a_type), draw(rng, (k, n), b_type)
    terms = {"bias": draw(rng, n, "int32"), "a_zero_point": int(draw(rng, (), a_type))}
    if not symmetric:
        terms["b_zero_point"] = draw(rng, n, b_type)
    result = qstage.matmul(a, b, backend=backend, **terms, **keywords)
    assert result.dtype == np.int32
    expected = exact_product(a, b, **terms)
    same(result, expected)
    zero_points = {"input_zero_point": terms["a_zero_point"], "weight_zero_point": terms.get("b_zero_point", 0)}
    layer = qstage.Linear(b.T.copy(), bias=terms["bias"], backend=backend, **zero_points)
    same(layer(a, **keywords), expected)
    same(layer.weight, b.T)


@given(st.data())
def test_any_shape_and_zero_points(backend, data):
    shape = data.draw(st.tuples(st.integers(0, 30), st.integers(0, 100), st.integers(0, 70)))
    types = data.draw(st.tuples(*[st.sampled_from(BYTE_TYPES)] * 2, st.booleans()))
    check(np.random.default_rng(shape), backend, *shape, *types)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(
    "shape",
    # Past a block's rows, a patch's pixels, a block's columns and a slab's; and on each limit exactly.
    [
        (200, 16, 9),
        (800, 17, 3),
        (53, 129, 700),
        (1, 3100, 5),
        (2, 192, 4200),
        (3, 150, 4200),
        (1, 1001, 1023),
    ],
)
def test_large_shapes(rng, backend, shape, symmetric):
    check(rng, backend, *shape, symmetric=symmetric)


@each_mix
def test_extreme_values(backend, a_type, b_type):
    ends = [(np.iinfo(dtype).min, np.iinfo(dtype).max) for dtype in (a_type, b_type)]
    for x, w, za, zb in itertools.product(*ends, *ends):
        a, b = np.full((7, 35), x, a_type), np.full((35, 17), w, b_type)
        result = qstage.matmul(a, b, a_zero_point=za, b_zero_point=zb, backend=backend)
        same(result, np.full((7, 17), 35 * (x - za) * (w - zb)))


def test_known_values(backend):
    def product(a, b, **zero_points):
        return qstage.matmul(a, b, backend=backend, **zero_points).item()

    assert product(np.uint8([[130, 126]]), np.uint8([[12], [7]]), a_zero_point=128, b_zero_point=10) == 10
    assert product(np.uint8([[255, 255]]), np.int8([[127], [127]])) == 64770
    assert product(np.int8([[-128, -128]]), np.int8([[-128], [-128]])) == 32768


@pytest.mark.parametrize("b_type", BYTE_TYPES)
def test_one_least_weight_anywhere(backend, b_type):
    """Armv8.0 adds two products in 16 bits, unless a weight is -128."""
    least, a = np.iinfo(b_type).min, np.full((7, 40), -128, "i1")
    for column in 0, 17, 36:
        b = np.full((40, 37), least + 1, b_type)
        b[:, column] = least
        same(qstage.matmul(a, b, backend=backend), exact_product(a, b))
        same(qstage.Linear(b.T, backend=backend)(a), exact_product(a, b))


def test_sums_wrap_only_past_the_documented_depth(backend):
    def worst(depth):
        return qstage.matmul(np.full(depth, 255, "u1"), np.full((depth, 1), 255, "u1"), backend=backend).item()

    assert worst(33025) == 33025 * 255**2 <= INT32_MAX
    assert worst(33026) == 33026 * 255**2 - 2**32


@pytest.mark.parametrize("rule", ALL_RULES)
def test_a_stage_gives_the_bytes_of_requantize(rng, backend, rule):
    for dtype, n, per_channel in itertools.product(DTYPES, [13, 83], [False, True]):
        a, weight, bias = draw(rng, (11, 40), "int8"), draw(rng, (n, 40), "int8"), noise(rng, n, 12)
        stage = random_stage(rng, rule, dtype, n if per_channel else None)
        result = qstage.Linear(weight, stage, bias=bias, input_zero_point=3, backend=backend)(a)
        assert result.dtype == stage.dtype
        same(result, qstage.reference.requantize(exact_product(a, weight.T, bias, 3), stage))


@pytest.mark.parametrize("side", ["start", "end"])
def test_nothing_outside_the_arrays_is_touched(rng, backend, side):
    fences = [Fence(8192) for _ in range(3)]
    stage = random_stage(rng, "double")
    for size in range(1, 70):
        a = fences[0].place(draw(rng, (1 + size % 7, size), "uint8"), side)
        b = fences[1].place(draw(rng, (size, 70 - size), "int8"), side)
        acc = exact_product(a, b, b_zero_point=size % 2)
        for chosen, expected in [(None, acc), (stage, qstage.reference.requantize(acc, stage))]:
            out = fences[2].place(~expected, side)
            same(qstage.matmul(a, b, chosen, b_zero_point=size % 2, out=out, backend=backend), expected)


VIEWS = {
    "every other": lambda x: np.repeat(x, 2, -1)[..., ::2],
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "fortran": np.asfortranarray,
    "gaps on every axis": lambda x: np.pad(x, 1)[(slice(1, -1),) * x.ndim],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("shape", [(9,), (5, 9), (2, 3, 9), (2, 3, 2, 3, 9)])
def test_any_rank_and_strides(rng, view, shape):
    a, b = draw(rng, shape, "int8"), draw(rng, (9, 21), "uint8")
    acc = exact_product(a, b)
    same(qstage.matmul(view(a), view(b)), acc)
    for dtype in DTYPES:
        stage = random_stage(rng, "f32", dtype, 21)
        out = view(np.zeros(acc.shape, dtype))
        assert qstage.matmul(a, b, stage, out=out) is out
        same(out, qstage.reference.requantize(acc, stage))
    same(qstage.matmul(view(a), b, out=view(~acc)), acc)


@pytest.mark.parametrize("shape", [(300, 130, 500), (1, 4200, 4200)])
def test_threads(rng, shape):
    check(rng, None, *shape, threads=3)


def test_a_layer_owns_its_constants_and_takes_many_layouts(rng, backend):
    weight, bias = draw(rng, (5, 6), "int8"), noise(rng, 5)
    layer = qstage.Linear(weight, bias=bias, input_zero_point=9, backend=backend)
    assert layer.backend == backend
    before = weight.T.copy(), bias.copy()
    weight[...], bias[...] = 0, 0
    for rows, dtype in itertools.product([*range(20), 3], BYTE_TYPES):
        x = draw(rng, (rows, 6), dtype)
        same(layer(x), exact_product(x, *before, 9))
    with pytest.raises(AttributeError, match="immutable"):
        layer.stage = None


def test_a_layer_shows_its_constants(rng):
    weight, bias, zero_points = draw(rng, (3, 4), "uint8"), noise(rng, 3), np.uint8([[1], [2], [3]])
    stage = qstage.from_scales(0.5, np.float32([[0.1, 0.2, 0.3]]), 99, like="litert")
    assert stage == qstage.from_scales(0.5, [0.1, 0.2, 0.3], 99, like="litert")
    layer = qstage.Linear(weight, stage, bias=bias, input_zero_point=5, weight_zero_point=zero_points)
    assert (layer.stage, layer.input_zero_point) == (stage, 5)
    for shown, original in (layer.weight, weight), (layer.bias, bias), (layer.weight_zero_point, [1, 2, 3]):
        same(shown, original)
        assert not shown.flags.writeable
    x = draw(rng, (2, 4), "uint8")
    same(layer.accumulate(x), exact_product(x, weight.T, bias, 5, zero_points.T))
    same(layer(x), qstage.requantize(layer.accumulate(x), stage))
    bare = qstage.Linear(weight)
    assert (bare.stage, bare.bias, bare.input_zero_point, bare.weight_zero_point) == (None, None, 0, 0)


A, B = np.ones((2, 3), "u1"), np.ones((3, 4), "i1")
SQUARE = np.ones((3, 3), "u1")
STAGE = qstage.FloatScale(scale=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": A.astype("f4")}, "a has dtype float32; it must be uint8, int8 or int16"),
        ({"b": B.astype("i4")}, "b has dtype int32"),
        ({"a": A.astype(bool)}, "a has dtype bool"),
        ({"a": np.ma.array(A)}, "a is a masked array"),
        ({"a": A.T}, r"a has shape \(3, 2\); its last axis must be 3"),
        ({"a": np.uint8(1)}, r"a has shape \(\)"),
        ({"b": B[0]}, r"b has shape \(4,\); it must be \(K, N\)"),
        ({"a_zero_point": -1}, r"a_zero_point for uint8 is -1; it must be in 0\.\.255"),
        ({"a_zero_point": 1.0}, "a_zero_point for uint8 is 1.0"),
        ({"b_zero_point": [0, 0, 128, 0]}, "b_zero_point for int8 is 128 at channel 2"),
        ({"b_zero_point": [0, 0]}, "has 2 values; it must have 1, or one for each of the 4"),
        ({"bias": [1, 2, 3]}, r"bias has shape \(3,\); it must be \(4,\)"),
        ({"stage": qstage.FloatScale(scale=[1, 2])}, "2 values of scale"),
        ({"bias": [2**31, 0, 0, 0]}, "bias for uint8 input is 2147483648 at index 0; it must be within int32"),
        ({"b_zero_point": np.ones((2, 2), int)}, r"has shape \(2, 2\)"),
        ({"a_zero_point": [1, 2, 3]}, r"one value for each row, with shape \(2, 1\) or \(2,\)"),
        ({"a_zero_point": [[1, 2]]}, "one value for each row"),
        ({"a_zero_point": [1, 256]}, "is 256 at row 1"),
        ({"a": [A, A], "b": [B, B, B]}, "must broadcast"),
        ({"a": A.astype("u2")}, "a has dtype uint16; it must be uint8, int8 or int16"),
        ({"stage": "f32"}, "stage is 'f32'"),
        ({"out": np.zeros((2, 4), "u1")}, "out has dtype uint8; it must be int32"),
        ({"out": np.zeros((4, 2), "i4")}, r"out has shape \(4, 2\)"),
        ({"out": qstage.TensorInfo((2, 4), "i4")}, "out is a TensorInfo"),
        ({"a": SQUARE, "b": SQUARE.copy(), "stage": STAGE, "out": SQUARE}, "out overlaps a"),
        ({"a": SQUARE.copy(), "b": SQUARE, "stage": STAGE, "out": SQUARE}, "out overlaps b"),
        ({"threads": 0}, "threads is 0"),
        ({"backend": "cuda"}, "backend.* is 'cuda'"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(qstage.ValidationError, match=message):
        qstage.matmul(**{"a": A, "b": B, **change})


def test_a_remembered_layout_is_still_checked():
    layer = qstage.Linear(B.T)
    out = layer(A, out=np.zeros((2, 4), "i4"))
    out.flags.writeable = False
    with pytest.raises(qstage.ValidationError, match="read-only"):
        layer(A, out=out)
    with pytest.raises(qstage.ValidationError, match="dtype bool"):
        layer(A.astype(bool), out=out.copy())
