"""Any rank, strides and channel axis."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ALL_DTYPES, Fence, noise, random_stage, same, stage_at

import qstage
from qstage import reference

QUARTER = stage_at(0.25, "double")


@st.composite
def views(draw, shape, dtype):
    """An array of sevens with permuted, stepped or reversed axes, and the larger one that it is cut from."""
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1])) for _ in shape]
    gaps = [draw(st.integers(0, 1)) for _ in shape]
    order = draw(st.just(range(len(shape))) | st.permutations(range(len(shape))))
    base = np.full([shape[axis] * abs(steps[axis]) + gaps[axis] for axis in order], 7, dtype)
    stepped = base.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    return stepped[tuple(map(slice, shape))], base


def check(rng, acc, out, axis, rule="double", threads=1):
    acc[...] = noise(rng, acc.shape)
    bias = noise(rng, 2 * acc.shape[axis], 15)[:: rng.choice([1, 1, -2])][: acc.shape[axis]]
    for channels in (None, len(bias)):
        stage = random_stage(rng, rule, out.dtype.name, channels)
        expected = reference.requantize(acc, stage, bias, axis=axis)
        for backend in qstage.backends():
            out[...] = expected + 1
            qstage.requantize(acc, stage, bias, axis=axis, out=out, threads=threads, backend=backend)
            same(out, expected)


@given(st.data())
def test_any_views(data):
    shape = data.draw(st.lists(st.integers(1, 5), max_size=3)) + data.draw(
        st.lists(st.integers(1, 40), min_size=1, max_size=2)
    )
    shape = data.draw(st.permutations(shape))[:4]
    (acc, _), (out, base) = (
        data.draw(views(shape, "int32")),
        data.draw(views(shape, data.draw(st.sampled_from(ALL_DTYPES)))),
    )
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    rule = (
        "dequantize" if out.dtype.kind == "f" else data.draw(st.sampled_from(["floor", "double", "f64", "f32_offset"]))
    )
    check(np.random.default_rng(shape), acc, out, axis, rule)
    out[...] = 7
    assert (base == 7).all(), "wrote between the elements"


@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize(
    ("shape", "axis"),
    # Past the length of a table by columns, by repeats and by rows; a short and a long run of one channel.
    [
        ((5, 4159), 1),
        ((3, 700, 7), 1),
        ((2, 2100, 17), 1),
        ((2, 3, 15, 300), 1),
        ((3, 2, 301), 2),
        ((600, 21), 1),
    ],
)
def test_long_axes(rng, shape, axis, gap):
    whole = (*shape[:-1], shape[-1] + gap)
    for rule in ("floor", "single"):
        check(rng, np.empty(whole, "i4")[..., gap:], np.empty(whole, "i1")[..., gap:], axis, rule)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("cut", [np.s_[...], np.s_[..., 1:], np.s_[:, 1:], np.s_[..., ::-1]])
def test_threads_split_anywhere(rng, axis, cut):
    check(rng, np.empty((3, 1531, 119), "i4")[cut], np.empty((3, 1531, 119), "i1")[cut], axis, threads=2)


@pytest.mark.parametrize("cut", [np.s_[...], np.s_[1:], np.s_[::2], np.s_[..., 1:], np.s_[..., ::-1]])
@pytest.mark.parametrize(("shape", "axis"), [((133, 2, 4), 1), ((8, 9, 5), 2), ((4, 3, 40), 1), ((3, 2, 2051), 2)])
def test_a_part_may_begin_and_end_at_any_element(rng, shape, axis, cut):
    """Within a part, the tables of one block may be too short or of the wrong kind for the next."""
    acc = noise(rng, shape)[cut]
    bias, stage = noise(rng, acc.shape[axis], 15), random_stage(rng, "floor", channels=acc.shape[axis])
    expected, plan = (
        reference.requantize(acc, stage, bias, axis=axis),
        qstage.configure(acc, bias, None, stage, axis=axis),
    )
    for middle in range(min(acc.size, 130)):
        plan.out[...] = ~expected
        plan._job.run(middle, acc.size)
        plan._job.run(0, middle)
        same(plan.out, expected)


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize(
    ("shape", "order"),
    # In runs and in tiles, with whole squares and without, and with rows so wide that the accumulators are turned.
    [
        ((17, 33), (1, 0)),
        ((131, 67), (1, 0)),
        ((300, 3), (1, 0)),
        ((2, 19, 9, 17), (0, 2, 3, 1)),
        ((2, 9, 17, 19), (0, 3, 1, 2)),
        ((131, 3, 18), (2, 1, 0)),
        ((65541, 5), (1, 0)),
    ],
)
def test_transposed(rng, shape, order, dtype):
    for axis in range(len(shape)):
        turned = np.empty([shape[each] for each in order], "i4").transpose(np.argsort(order))
        rule = "dequantize" if dtype == "float32" else "floor"
        check(rng, turned, np.empty(shape, dtype), axis, rule)
        check(rng, np.empty(shape, "i4"), np.empty_like(turned, dtype), axis, rule)


@pytest.mark.parametrize("side", ["start", "end"])
def test_the_ways_in_stay_between_guard_pages(rng, side):
    acc_fence, out_fence = Fence(20_000), Fence(20_000)
    for width in range(1, 35):
        whole = acc_fence.place(noise(rng, (19, 2 * width - 1)), side)
        for acc in whole[:, ::2], whole[:, ::-1], whole.T, whole[:, :width], whole[:, -width:]:
            out = out_fence.place_rows(np.zeros(acc.shape, "i1"), side, gap=width % 3)
            same(qstage.requantize(acc, QUARTER, out=out), reference.requantize(acc.copy(), QUARTER))


@pytest.mark.parametrize("dtype", ["i8", "u8", "u4", ">i8"])
def test_wider_integers_that_fit(rng, dtype):
    acc = abs(noise(rng, (40, 37), 9)) * (1 if "u" in dtype else -1)
    for cut in np.s_[...], np.s_[::-1, ::3]:
        same(qstage.requantize(acc.astype(dtype)[cut], QUARTER), qstage.requantize(acc[cut], QUARTER))
    spoilt, out = acc.astype(dtype), np.full(acc.shape, 7, "i1")
    spoilt[-1, -1] = 2**31
    with pytest.raises(qstage.ValidationError, match="index 39, 36"):
        qstage.requantize(spoilt, QUARTER, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("value", [2**31, -(2**31) - 1, 2**32, 2**63 - 1, -(2**63)])
def test_int64_is_held_to_int32_in_any_view(value):
    aligned = np.resize(np.int64([2**31 - 1, -(2**31), 0]), (30, 51))
    unaligned = np.frombuffer(bytearray(b"\0" + aligned.tobytes()), "i8", offset=1).reshape(aligned.shape)
    for acc in aligned, aligned.T, aligned[::-1, ::2], unaligned:
        same(qstage.requantize(acc, QUARTER), qstage.requantize(acc.astype("i4"), QUARTER))
        for row, column in (0, 0), (15, 12), (acc.shape[0] - 1, acc.shape[1] - 1):
            kept = acc[row, column]
            acc[row, column] = value
            with pytest.raises(qstage.ValidationError, match=f"acc is {value} at index {row}, {column};"):
                qstage.requantize(acc, QUARTER)
            acc[row, column] = kept


def test_a_view_is_not_read_as_contiguous():
    same(
        qstage.requantize(4 * np.arange(12, dtype="i4").reshape(3, 4)[:, ::2], QUARTER),
        [[0, 2], [4, 6], [8, 10]],
    )


def test_broadcast_inputs():
    acc, bias = np.broadcast_to(np.int32([[4], [8]]), (2, 40)), np.broadcast_to(np.int32(4), 40)
    same(qstage.configure(acc, bias, None, QUARTER).run(), [[2] * 40, [3] * 40])


def test_the_channel_axis():
    acc, stage = np.full((3, 3), 10), stage_at([0.5, 1, 2], "double")
    same(qstage.requantize(acc, stage), [[5, 10, 20]] * 3)
    same(qstage.requantize(acc, stage, axis=0).T, [[5, 10, 20]] * 3)
    with pytest.raises(qstage.ValidationError, match="4 values of multiplier and right_shift.* 3 channels"):
        qstage.requantize(acc, stage_at([0.5, 1, 2, 4], "double"))


@pytest.mark.parametrize("shape", [(0, 10), (10, 0), (0,), (2, 0, 3)])
@pytest.mark.parametrize("threads", [1, 4])
def test_empty(shape, threads):
    acc, bias = np.zeros(shape, "i4"), np.zeros(shape[-1], "i4")
    assert qstage.requantize(acc, QUARTER, bias, threads=threads).shape == shape
    assert qstage.configure(acc, bias, None, QUARTER, threads=threads).run().shape == shape
    assert reference.requantize(acc, QUARTER, bias).shape == shape


@pytest.mark.parametrize("requantize", [qstage.requantize, reference.requantize])
def test_zero_dimensions(requantize):
    for bias in (2, [2]):
        same(requantize(6, QUARTER, bias), 2)


@pytest.mark.parametrize("cut", [np.s_[...], np.s_[:, 1:], np.s_[::-1, ::2]])
@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_a_call_with_out_allocates_nothing_for_its_rows(cut, dtype):
    acc, out = np.zeros((200_000, 8), dtype)[cut], np.zeros((200_000, 8), "i1")[cut]
    qstage.requantize(acc, QUARTER, out=out)
    tracemalloc.start()
    qstage.requantize(acc, QUARTER, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150_000  # NumPy's own buffers, and less than a byte a row
