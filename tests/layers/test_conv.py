import numpy as np
import pytest
from layer_support import BYTE_TYPES, NUMPY_MODES, exact_convolution
from support import ALL_RULES, DTYPES, IS_32_BIT, Fence, draw, noise, random_stage, same

import qstage

each_mode = pytest.mark.parametrize("mode", NUMPY_MODES)


def nchw(array):
    return np.ascontiguousarray(array.transpose(0, 3, 1, 2))


def random_layer(rng, kind, mode, x_types=BYTE_TYPES):
    """x, weight and keywords, with each axis drawn on its own."""
    groups = 1 if kind == "dense" else int(rng.integers(2, 5 if kind == "grouped" else 36))
    inputs = 1 if kind == "depthwise" else int(rng.integers(1, 20))
    outputs = groups * int(rng.choice([1, 1, 2, 3]) if kind == "depthwise" else rng.integers(1, 36))
    size, kernel = rng.integers(1, 12, 2), rng.integers(1, 5, 2)
    dilation, padding = rng.choice([1, 1, 2, 3], 2), rng.integers(0, 5, (2, 2))
    size = np.maximum(size, (kernel - 1) * dilation + 1 - padding.sum(1))
    if mode == "reflect":
        size = np.maximum(size, padding.max(1) + 1)
    x_type, w_type = rng.choice(x_types), rng.choice(BYTE_TYPES)
    keywords = {
        "bias": noise(rng, outputs, 12),
        "input_zero_point": int(draw(rng, (), x_type)),
        "weight_zero_point": draw(rng, outputs, w_type) if rng.integers(2) else 128 * int(w_type == "uint8"),
        "stride": rng.choice([1, 1, 2, 3, 5], 2),
        "dilation": dilation,
        "padding": padding,
        "groups": groups,
        "padding_mode": mode,
    }
    x = draw(rng, (rng.integers(1, 3), *size, groups * inputs), x_type)
    return x, draw(rng, (outputs, *kernel, inputs), w_type), keywords


@each_mode
@pytest.mark.parametrize("kind", ["dense", "grouped", "depthwise"])
def test_random_geometry(rng, backend, kind, mode):
    for _ in range(20):
        x, weight, keywords = random_layer(rng, kind, mode)
        acc = exact_convolution(x, weight, **keywords)
        stage = random_stage(rng, rng.choice(ALL_RULES), rng.choice(DTYPES), len(weight))
        expected = qstage.reference.requantize(acc, stage)
        same(qstage.conv2d(x, weight, backend=backend, **keywords), acc)
        same(qstage.conv2d(x, weight, stage, backend=backend, **keywords), expected)
        same(qstage.conv2d(nchw(x), nchw(weight), stage, layout="NCHW", backend=backend, **keywords), nchw(expected))


@each_mode
@pytest.mark.parametrize(("channels", "groups"), [(70, 1), (70, 70), (8, 8), (2, 1)])
def test_maps_of_many_patches(rng, backend, channels, groups, mode):
    x, weight = (
        draw(rng, (1, 11, 211, channels), "int8"),
        draw(rng, (groups, 3, 2, channels // groups), "int8"),
    )
    keywords = {"padding": ((2, 1), (1, 3)), "groups": groups, "padding_mode": mode, "input_zero_point": 5}
    expected = exact_convolution(x, weight, **keywords)
    same(qstage.conv2d(x, weight, backend=backend, **keywords), expected)


@pytest.mark.parametrize("channels", [1, 2, 3, 8, 12, 17, 24])
def test_few_channels_fold_pixels_into_lanes(rng, backend, channels):
    for width, multiplier, dilation, x_type in [
        (5, 1, 1, "u1"),
        (48, 1, 2, "i1"),
        (53, 2, 1, "i2"),
        (3111, 1, 60, "i1"),
    ]:
        x, weight = draw(rng, (2, 3, width, channels), x_type), draw(rng, (channels * multiplier, 2, 3, 1), "uint8")
        keywords = {"groups": channels, "dilation": (1, dilation), "padding": ((1, 0), (dilation, dilation))}
        keywords |= {"bias": noise(rng, len(weight), 12), "weight_zero_point": draw(rng, len(weight), "uint8")}
        acc, stage = exact_convolution(x, weight, **keywords), random_stage(rng, "floor", channels=len(weight))
        layer = qstage.Conv2d(weight, stage, backend=backend, **keywords)
        same(layer.accumulate(x), acc)
        same(layer(x), qstage.reference.requantize(acc, stage))


@pytest.mark.parametrize(("groups", "inputs", "outputs"), [(32, 2, 2), (6, 3, 5), (7, 4, 2), (34, 2, 1)])
def test_small_groups_are_joined(rng, backend, groups, inputs, outputs):
    x, weight = draw(rng, (1, 5, 6, groups * inputs), "int8"), draw(rng, (groups * outputs, 3, 2, inputs), "int8")
    for zero_points in 0, draw(rng, len(weight), "int8"):
        keywords = {"groups": groups, "weight_zero_point": zero_points, "input_zero_point": -7}
        same(qstage.conv2d(x, weight, backend=backend, **keywords), exact_convolution(x, weight, **keywords))


@pytest.mark.parametrize("kind", ["dense", "grouped", "depthwise"])
def test_the_weight_comes_back_as_given(rng, backend, kind):
    for _ in range(10):
        _, weight, keywords = random_layer(rng, kind, "zeros")
        for layout, given in ("NHWC", weight), ("NCHW", nchw(weight)):
            layer = qstage.Conv2d(given, layout=layout, backend=backend, **keywords)
            same(layer.weight, given)
            assert layer.weight.dtype == given.dtype
            assert f"{given.dtype} {given.shape}" in repr(layer)


@pytest.mark.parametrize(("outputs", "inputs", "groups"), [(15000, 1, 15000), (300, 480, 2)])
def test_weights_of_several_slabs(rng, backend, outputs, inputs, groups):
    x, weight = draw(rng, (1, 3, 4, inputs * groups), "uint8"), draw(rng, (outputs, 3, 3, inputs), "int8")
    keywords = {"groups": groups, "weight_zero_point": draw(rng, outputs, "int8")}
    same(qstage.conv2d(x, weight, backend=backend, **keywords), exact_convolution(x, weight, **keywords))


@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("kind", ["dense", "grouped", "depthwise"])
def test_nothing_outside_the_arrays_is_touched(rng, backend, kind, side):
    fences = Fence(1 << 17), Fence(1 << 17)
    for mode in [*NUMPY_MODES] * 4:
        x, weight, keywords = random_layer(rng, kind, mode)
        stage = random_stage(rng, "f32", channels=len(weight))
        expected = qstage.reference.requantize(exact_convolution(x, weight, **keywords), stage)
        out = fences[1].place(~expected, side)
        qstage.conv2d(fences[0].place(x, side), weight, stage, out=out, backend=backend, **keywords)
        same(out, expected)


@pytest.mark.parametrize("kernel", [1, 3])
def test_views_and_threads(rng, kernel):
    x, weight = (
        draw(rng, (2, 90, 101, 40), "uint8")[:, ::-1, 1:, 3:-5],
        draw(rng, (32, kernel, kernel, 32), "int8"),
    )
    expected = exact_convolution(x, weight)
    frame = np.pad(np.zeros_like(expected), 1, constant_values=7)
    qstage.conv2d(x, weight, out=frame[1:-1, 1:-1, 1:-1, 1:-1], threads=2)
    same(frame, np.pad(expected, 1, constant_values=7))


def plane(rows, kernel, **keywords):
    x, weight = np.int8(rows)[None, None], np.int8(kernel)[None, None]
    return qstage.conv2d(x, weight, layout="NCHW", **keywords)[0, 0].tolist()


def test_known_padding(backend):
    rows = [[1, 2, 3], [4, 5, 6]]
    padded = plane([[-127] * 2] * 2, np.ones((3, 3)), padding=1, input_zero_point=-128, backend=backend)
    assert padded == [[4, 4], [4, 4]]
    assert plane(rows, np.ones((2, 2)), padding=(0, 0), backend=backend) == [[12, 16]]
    for mode, expected in {
        "circular": [[11, 14, 11], [29, 32, 29]],
        "reflect": [[10, 14, 14], [28, 32, 32]],
        "zeros": [[8, 14, 8], [23, 32, 17]],
        "replicate": [[9, 14, 17], [27, 32, 35]],
    }.items():
        assert plane(rows, [[1, 2, 3]], padding=(0, 1), padding_mode=mode, backend=backend) == expected
    assert plane([[1, 2, 3, 4]], [[1, 1, 1]], stride=2, padding="same", backend=backend) == [[6, 7]]


@each_mode
@pytest.mark.parametrize("padding", [0, (0, 0), [0, 0], "valid", "VALID", ((0, 0), (0, 0)), np.zeros(2, int)])
def test_no_padding_is_ordinary(rng, padding, mode):
    x, weight = draw(rng, (1, 8, 8, 3), "uint8"), draw(rng, (5, 2, 2, 3), "int8")
    result = qstage.conv2d(x, weight, stride=2, padding=padding, padding_mode=mode)
    assert result.shape == (1, 4, 4, 5)
    same(result, exact_convolution(x, weight, stride=(2, 2)))


def test_circular_padding_wraps_the_axis_that_it_names(rng):
    x, weight = draw(rng, (1, 20, 10, 6), "int8"), draw(rng, (1, 3, 3, 6), "int8")
    result = qstage.conv2d(nchw(x), nchw(weight), padding=(0, 1), padding_mode="circular", layout="NCHW")
    assert result.shape == (1, 1, 18, 10)
    same(result, nchw(exact_convolution(np.concatenate([x[:, :, -1:], x, x[:, :, :1]], 2), weight)))


@pytest.mark.parametrize(
    ("stride", "dilation", "padding"),
    [
        ((1, 1), (1, 1), ((1, 1), (1, 2))),
        ((2, 3), (1, 1), ((1, 1), (1, 1))),
        ((4, 9), (2, 1), ((1, 1), (0, 0))),
    ],
)
def test_same_at_any_stride(rng, stride, dilation, padding):
    x, weight = draw(rng, (1, 7, 8, 2), "int8"), draw(rng, (3, 3, 4, 2), "int8")
    result = qstage.conv2d(x, weight, stride=stride, dilation=dilation, padding="same")
    assert result.shape == (1, -(-7 // stride[0]), -(-8 // stride[1]), 3)
    same(result, exact_convolution(x, weight, stride=stride, dilation=dilation, padding=padding))


def test_a_huge_reach_costs_no_more_than_its_taps():
    far = 5 * 10**8 if IS_32_BIT else 10**9
    assert plane([[5]], np.arange(9).reshape(3, 3), dilation=far, padding=far) == [[20]]
    assert plane([[5]], [[2]], stride=far, padding=far) == [[0, 0, 0], [0, 10, 0], [0, 0, 0]]


def test_empty_arrays(backend):
    def convolve(x, weight, **keywords):
        return qstage.conv2d(np.ones(x, "i1"), np.ones(weight, "i1"), backend=backend, **keywords)

    assert convolve((0, 5, 5, 2), (3, 2, 2, 2)).shape == (0, 4, 4, 3)
    assert convolve((1, 5, 5, 2), (0, 2, 2, 1), groups=2).shape == (1, 4, 4, 0)
    same(convolve((1, 2, 3, 0), (2, 2, 2, 0), bias=[7, 8]), [[[[7, 8], [7, 8]]]])
    same(convolve((1, 0, 0, 1), (1, 2, 2, 1), bias=[7], padding=1), [[[[7]]]])
    far = 5000 if IS_32_BIT else 10**6
    assert convolve((0, 5, 5, 2), (3, 2, 2, 2), padding=far).shape == (0, 2 * far + 4, 2 * far + 4, 3)
    for mode in "zeros", "circular", "reflect", "replicate":
        assert convolve((1, 0, 5, 2), (3, 3, 3, 2), padding="same", padding_mode=mode).shape == (1, 0, 5, 3)
        assert convolve((1, 5, 0, 2), (3, 3, 3, 2), padding="same", padding_mode=mode, stride=2).shape == (1, 3, 0, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dilation": (1, 4)}, r"width is 6 with padding \(0, 0\), which leaves no output.* at least 9"),
        ({"padding": (5, 0), "padding_mode": "reflect"}, r"height is 5 with padding \(5, 5\).* at most 4"),
        ({"x": np.ones((1, 0, 6, 4), "u1"), "padding": 2, "padding_mode": "circular"}, "at least 1"),
        ({"groups": 4}, "6 output channels; .* must be a multiple of groups, which is 4"),
        ({"groups": 2}, "4 channels in the layout NHWC; it must have 8"),
        ({"groups": 0}, "groups is 0"),
        ({"layout": "NCHW"}, "5 channels in the layout NCHW; it must have 3"),
        ({"layout": "CHWN"}, "layout is 'CHWN'; it must be one of NHWC, NCHW"),
        ({"padding": 10**6}, r"shape \(1, 2000003, 2000004, 6\) and needs 96,000,336,000,288 bytes"),
        ({"x": np.ones((0, 5, 6, 4), "u1"), "padding": 10**6 if IS_32_BIT else 2**31 - 1}, "though it is empty"),
        ({"padding": -1}, "padding is -1"),
        ({"padding": (1, 1, 1, 1)}, r"padding is .*\(\(top, bottom\), \(left, right\)\)"),
        ({"padding": "full"}, "padding is 'full'"),
        ({"padding": None}, "padding is None"),
        ({"padding_mode": "wrap"}, "padding_mode is 'wrap'"),
        ({"stride": (1, 0)}, "stride is 0"),
        ({"stride": 1.5}, "stride is 1.5"),
        ({"x": np.ones((5, 6, 4), "u1")}, "4 axes, in the order NHWC"),
        ({"x": np.ones((1, 5, 6, 4))}, "x has dtype float64"),
        ({"weight": np.ones((6, 3, 4), "i1")}, r"must be \(O, kH, kW, I / groups\)"),
        ({"weight": np.ones((6, 0, 3, 4), "i1")}, "kH and kW at least 1"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(qstage.ValidationError, match=message):
        qstage.conv2d(**{"x": np.ones((1, 5, 6, 4), "u1"), "weight": np.ones((6, 3, 3, 4), "i1"), **change})
