"""Depthwise layers that read bytes in place and finish their sums in registers."""

import numpy as np
import pytest
from layer_support import NUMPY_MODES
from support import IS_32_BIT, Fence, draw, noise, random_stage, same, stage_at

import qstage
from qstage._native import lib

RULES = ["double", "double_up", "single", "f32"]
FUSING_BACKENDS = ["neon", "neon-dotprod", "neon-i8mm", "avx2", "avx512-vnni"]
SAME = ((1, 1), (1, 1))


@pytest.fixture
def backend(backend):
    if backend not in FUSING_BACKENDS or IS_32_BIT:
        pytest.skip("this back end has no fused depthwise kernel")
    return backend


def random_weight(rng, channels, kernel):
    return rng.integers(-127, 128, (channels, *kernel, 1), np.int8)


def exact_depthwise(
    x, weight, *, bias, input_zero_point, weight_zero_point=0, stride=(1, 1), padding=((0, 0), (0, 0)),
    dilation=(1, 1), padding_mode="zeros",
):  # fmt: skip
    """As exact_convolution, which loops over the groups and so is slow under qemu."""
    x = np.pad(x.astype(np.int64) - input_zero_point, ((0, 0), *padding, (0, 0)), NUMPY_MODES[padding_mode])
    x = x.repeat(len(weight) // x.shape[-1], -1)
    reach = [(size - 1) * step + 1 for size, step in zip(weight.shape[1:3], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, (1, 2))
    windows = windows[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]
    sums = np.einsum("nhwcyx,cyx->nhwc", windows, weight[..., 0].astype(np.int64) - weight_zero_point)
    return (sums + bias).astype(np.int32)


def has_enough_channels(backend, channels, kernel):
    """Two passes are quicker where the scalar left-over is a large share, or a list of taps serves few channels."""
    if kernel == (3, 3):
        return channels >= channels % 8 * (64 if backend == "neon" else 32)
    return channels >= max(32 if backend == "neon" or kernel[1] == 1 else 16, channels % 8 * 128)


def fuses_on_avx2(native, x, weight, dilation=(1, 1), padding_mode="zeros", **_):
    """That kernel copies its input as words, so it takes any weights, and pixels at any distance."""
    whole_vectors = len(weight) == x.shape[-1] and len(weight) % 8 == 0 and x.strides[-1] == 1
    small_stride = max(native.y.stride, native.x.stride) <= 2
    return whole_vectors and small_stride and max(dilation) == 1 and padding_mode == "zeros"


def fuses_with_vnni(native, weight):
    """That kernel only slides a 3x3 window along the rows, over whole panels of channels."""
    y, x = native.y, native.x
    slides = (y.stride == x.stride or y.output == 1) and x.stride <= 2 and x.before + x.stride <= 3 and x.output > 1
    return slides and weight.shape[1:3] == (3, 3) and len(weight) % 16 == 0


def check(rng, backend, x, weight, stage=None, *, fused=True, place_out=np.copy, threads=1, **keywords):
    """Compare a layer with NumPy, and assert which path it takes. Return its qs_layer."""
    stage = stage or random_stage(rng, rng.choice(RULES), x.dtype.name, len(weight))
    defaults = {"bias": noise(rng, len(weight), 12), "input_zero_point": int(draw(rng, (), x.dtype.name))}
    keywords = {**defaults, **keywords}
    expected = qstage.reference.requantize(exact_depthwise(x, weight, **keywords), stage)
    layer = qstage.Conv2d(weight, stage, groups=x.shape[-1], backend=backend, **keywords)
    out = place_out(np.ascontiguousarray(~expected))
    native = layer._bind(x, out).native
    if backend == "avx2":
        fused = fuses_on_avx2(native, x, weight, **keywords)
    if backend == "avx512-vnni":
        fused = fused and fuses_with_vnni(native, weight)
    assert (native.path == lib.QS_FUSED_DEPTHWISE) == fused
    layer(x, out=out, threads=threads)
    same(out, expected)
    return native


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("x_type", "dtype"), [("int8", "int8"), ("uint8", "uint8"), ("int8", "uint8"), ("uint8", "int8")]
)
def test_every_form(rng, backend, rule, x_type, dtype):
    middle = 128 * (dtype == "uint8")
    for clamp in None, (middle - 30, middle + 40), (middle + 20, middle + 127):
        for kernel, stride, channels in (3, 1, 8), (3, 2, 65), (5, 1, 40):
            x, weight = draw(rng, (1, 5, 8, channels), x_type), random_weight(rng, channels, (kernel, kernel))
            stage = random_stage(rng, rule, dtype, channels if clamp else None, clamp)
            check(rng, backend, x, weight, stage, stride=(stride, stride), padding=SAME)


@pytest.mark.parametrize("rule", RULES)
def test_sums_on_rounding_ties(rng, backend, rule):
    """With small sums and a scale of 1/4, one sum in four is a tie."""
    stage = stage_at(0.25, rule, "int8", zero_point=3)
    for kernel in (3, 3), (2, 4):
        for channels in 56, 129:
            x = rng.integers(-4, 5, (1, 4, 5, channels), np.int8)
            weight = rng.integers(-9, 10, (channels, *kernel, 1), np.int8)
            check(rng, backend, x, weight, stage, padding=SAME, bias=np.zeros(channels, int), input_zero_point=1)


@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize(("kernel", "stride"), [((3, 3), 1), ((3, 3), 2), ((5, 5), 1), ((5, 1), 1)])
def test_nothing_outside_the_arrays_is_touched(rng, backend, kernel, stride, side):
    x_fence, out_fence = Fence(1 << 16), Fence(1 << 16)
    for channels in [*range(1, 41), 65, 129, 455, 903]:
        height, width = rng.choice([1, 3, 5]), rng.choice([3, 5, 7])
        x = x_fence.place(draw(rng, (1, height, width, channels), "int8"), side)
        check(
            rng,
            backend,
            x,
            random_weight(rng, channels, kernel),
            fused=has_enough_channels(backend, channels, kernel),
            place_out=lambda out: out_fence.place(out, side),
            stride=(stride, stride),
            padding=[(size // 2, size // 2) for size in kernel],
        )


@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("stride", [1, 2])
def test_3x3_at_every_width_and_padding(rng, backend, stride, side):
    x_fence, out_fence = Fence(1 << 12), Fence(1 << 12)
    for width in range(1, 10):
        for before, after in (0, 0), (0, 1), (1, 0), (1, 1), (2, 0), (1, 7), (3, 2):
            if before + width + after < 3:
                continue
            x = x_fence.place(draw(rng, (1, rng.integers(3, 6), width, 32), "int8"), side)
            keywords = {"stride": (stride, stride), "padding": (rng.integers(0, 3, 2), (before, after))}
            weight = random_weight(rng, 32, (3, 3))
            check(rng, backend, x, weight, place_out=lambda out: out_fence.place(out, side), **keywords)


def test_random_geometry(rng, backend):
    for _ in range(60):
        channels = int(rng.choice([32, 40, 56, 129]))
        kernel, padding = rng.choice([1, 2, 3, 5, 7], 2), rng.integers(0, 5, (2, 2))
        size = np.maximum(rng.integers(1, 10, 2), kernel - padding.sum(1))
        x = draw(rng, (rng.integers(1, 3), *size, channels), rng.choice(["int8", "uint8"]))
        check(rng, backend, x, random_weight(rng, channels, kernel), stride=rng.integers(1, 4, 2), padding=padding)


@pytest.mark.parametrize(("length", "kernel", "padding"), [(9, 9, (0, 0)), (40, 5, (4, 0)), (300, 3, (1, 1))])
def test_one_row_or_one_column(rng, backend, length, kernel, padding):
    x, weight = draw(rng, (2, length, 1, 40), "int8"), random_weight(rng, 40, (kernel, 1))
    check(rng, backend, x, weight, padding=(padding, (0, 0)))
    check(rng, backend, x[:, ::-1], weight, padding=(padding, (0, 0)), stride=(2, 1))
    check(rng, backend, x.swapaxes(1, 2), weight.swapaxes(1, 2), padding=((0, 0), padding))


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (4, 1)])
@pytest.mark.parametrize("channels", [257, 264])
def test_many_bands_on_threads(rng, backend, kernel, stride, channels):
    """The last bands of each row lie wholly in the padding."""
    x, weight = draw(rng, (2, 5, 40, channels), "int8"), random_weight(rng, channels, (kernel, kernel))
    native = check(rng, backend, x, weight, threads=3, stride=(stride, stride), padding=((1, 1), (1, 50)))
    assert native.items >= (2 if backend.startswith("avx") else 8)


@pytest.mark.parametrize("stride", [(1, 1), (1, 2), (2, 1), (2, 2)])
def test_tall_images_with_deep_padding(rng, backend, stride):
    """The first bands lie wholly in the padding, and the others start at both odd and even rows."""
    for kernel in (1, 3), (2, 2), (3, 3), (4, 1), (5, 5):
        x = draw(rng, (1, rng.integers(30, 50), rng.integers(30, 70), 40), "int8")
        padding = (rng.integers(20, 30), 2), (rng.integers(40, 50), 1)
        check(rng, backend, x, random_weight(rng, 40, kernel), stride=stride, padding=padding)


def test_rows_with_gaps(rng, backend):
    x = draw(rng, (2, 7, 11, 16), "int8")[::-1, ::-1, 2:-1]
    frame = np.full((2, 9, 10, 16), 7, np.int8)
    check(rng, backend, x, random_weight(rng, 16, (3, 3)), padding=SAME, place_out=lambda _: frame[:, 1:-1, 1:-1])
    frame[:, 1:-1, 1:-1] = 7
    assert (frame == 7).all()


@pytest.mark.parametrize("kernel", [(3, 3), (2, 5)])
@pytest.mark.parametrize("channels", [32, 129])
def test_extreme_products(rng, backend, kernel, channels):
    """Armv8.0 adds two products in 16 bits, which two weights of -128 would overflow."""
    x, weight = np.full((1, 4, 6, channels), -128, np.int8), np.full((channels, *kernel, 1), -128, np.int8)
    stage = stage_at(2.0**-11, "double", "int8")
    check(rng, backend, x, weight, stage, input_zero_point=0, fused=backend != "neon")
    weight[:, 1::2, ::2] = weight[:, ::2, 1::2] = -127
    check(rng, backend, x, weight, stage, input_zero_point=0)
    check(rng, backend, x, weight, stage, input_zero_point=127, bias=np.full(channels, 2**31 - 5))  # the sums wrap


def test_weights_that_fit_a_byte_less_their_zero_point(rng, backend):
    x, weight = draw(rng, (1, 4, 5, 16), "uint8"), rng.integers(0, 228, (16, 3, 3, 1), np.uint8)
    check(rng, backend, x, weight, weight_zero_point=100)
    weight[-1, -1, -1] = 228
    check(rng, backend, x, weight, weight_zero_point=100, fused=False)


def test_other_layers_take_two_passes(rng, backend):
    x, weight = draw(rng, (1, 6, 7, 16), "int8"), random_weight(rng, 16, (3, 3))
    check(rng, backend, x, weight)
    check(rng, backend, x, weight, fused=False, dilation=(2, 1))
    check(rng, backend, x, weight, fused=False, padding=SAME, padding_mode="reflect")
    check(rng, backend, x, weight, fused=False, place_out=lambda out: out[:, :, ::-1])
    check(rng, backend, x[:, :, ::2], weight, fused=False)
    check(rng, backend, x[..., ::-1], weight, fused=False)
    check(rng, backend, x, random_weight(rng, 32, (3, 3)), fused=False)
