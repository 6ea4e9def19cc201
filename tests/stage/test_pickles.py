"""Pickles in tests/data/pickles were written by a release, and must open in every later one. Never rewrite them."""

import copy
import pickle
import pickletools

import numpy as np
import pytest
from support import DATA, same

import qstage

X = (np.arange(2 * 5 * 4).reshape(1, 2, 5, 4) * 37 % 256).astype(np.uint8)
WEIGHT = (np.arange(48).reshape(4, 1, 6, 2) * 11 - 100).astype(np.int8)
FIXED = qstage.FixedPointScale(
    multiplier=[2**30, 1395864371, 0, 2**31 - 1],
    right_shift=9,
    zero_point=-5,
    rounding="single",
    dtype="int8",
    clamp=(-90, None),
)
OBJECTS = {
    "IntegerScale": qstage.IntegerScale(
        offset=-7, multiplier=3, right_shift=[1, 2, 3, 4], rounding="away", clamp=(2, 99)
    ),
    "FixedPointScale": FIXED,
    "FloatScale": qstage.FloatScale(scale=0.1, zero_point=3, rounding="f64_zp", dtype="int16"),
    "Dequantize": qstage.Dequantize(scale=[0.1, 0.2, 0.3, 0.4], real_bias=-1.5, clamp=(None, 60)),
    "FixedPointScale-int64": qstage.FixedPointScale(
        multiplier=1395864371, right_shift=1, rounding="scale16", acc_dtype="int64"
    ),
    "FloatScale-offsets": qstage.FloatScale(scale=0.1, offset=[1, 2, 3, 40], real_offset=2.5, real_offset_scale=3),
    "Linear": qstage.Linear(
        WEIGHT.reshape(12, 4), bias=range(12), input_zero_point=9, weight_zero_point=-2, backend="portable"
    ),
    "Linear-16x8": qstage.Linear(
        WEIGHT.reshape(12, 4),
        qstage.FixedPointScale(
            multiplier=1395864371, right_shift=19, rounding="scale16", dtype="int16", acc_dtype="int64"
        ),
        bias=np.arange(-6, 6) * (2**31 + 1),
        input_zero_point=-300,
    ),
    "Conv2d": qstage.Conv2d(
        WEIGHT,
        FIXED,
        bias=[1, -200, 3, 400],
        input_zero_point=130,
        weight_zero_point=[1, 2, 3, 4],
        stride=(2, 1),
        padding=((3, 4), (0, 2)),
        dilation=(1, 2),
        groups=2,
        padding_mode="circular",
        layout="NCHW",
    ),
}
each_class = pytest.mark.parametrize("name", OBJECTS)


def assert_alike(restored, original):
    assert type(restored) is type(original)
    if callable(original):
        x = X if original.input_zero_point >= 0 else X.astype(np.int16) * -128
        same(restored(x), original(x))
        same(restored.accumulate(x), original.accumulate(x))
        assert restored.backend == original.backend
    else:
        assert restored == original
        same(qstage.requantize(X, restored), qstage.requantize(X, original))


@each_class
def test_a_stored_pickle_opens(name):
    assert_alike(pickle.loads((DATA / "pickles" / f"{name}.pickle").read_bytes()), OBJECTS[name])


@each_class
def test_round_trips(name):
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert_alike(pickle.loads(pickle.dumps(OBJECTS[name], protocol)), OBJECTS[name])
    assert_alike(copy.deepcopy(OBJECTS[name]), OBJECTS[name])


@each_class
def test_a_pickle_names_nothing_private_and_nothing_of_numpy(name):
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(OBJECTS[name])) if isinstance(word, str)]
    assert words[:2] == ["qstage", name.partition("-")[0]]
    assert not [word for word in words if word.startswith(("_", "qstage.", "numpy"))]


def test_a_stored_result_of_identify_opens_whole():
    stored = pickle.loads((DATA / "pickles/identify.pickle").read_bytes())
    for ranking in stored, pickle.loads(pickle.dumps(stored)):
        assert type(ranking) is type(qstage.identify([1], np.int8([1]), 1, 1, 1))
        assert [type(match) for match in ranking] == [qstage.Match] * 11
        assert (ranking[0], ranking[-1]) == (("tflite-micro", 0, 0), ("onnx-ref-conv", 6, 1))
        assert f"{ranking}\n" == f"{ranking.report}\n" == (DATA / "pickles/identify.txt").read_text("utf-8")
