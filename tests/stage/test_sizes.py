"""Sizes near the end of ptrdiff_t are refused, not wrapped. On a 32-bit machine that end is 2^31."""

import numpy as np
import pytest
from support import IS_32_BIT, same, stage_at

import qstage

on_32_bits = pytest.mark.skipif(not IS_32_BIT, reason="it needs a 32-bit machine: make test-arm32")
ONE, MOST = np.ones((1, 1, 1, 1), "i1"), 2**31 - 1


def ones(*shape):
    return np.broadcast_to(np.int8(1), shape)


def test_steps_that_are_never_taken_may_be_huge():
    same(qstage.conv2d(ones(1, 3, 3, 64), ones(2, 1, 1, 64), stride=MOST, dilation=MOST), [[[[64, 64]]]])


def test_far_taps_and_far_outputs():
    far = 2**28
    same(qstage.conv2d(ONE, ones(1, 3, 3, 1), dilation=far, padding=far), [[[[1]]]])
    same(qstage.conv2d(ONE, ONE, stride=far, padding=far)[0, ..., 0], np.pad([[1]], 1))


@on_32_bits
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qstage.conv2d(ONE, ONE, stride=MOST, padding=MOST), "height with its padding"),
        (lambda: qstage.conv2d(ONE, ones(1, 3, 3, 1), dilation=2**30, padding=2**30), "height with its padding"),
        (lambda: qstage.matmul(ones(2**15, 1), ones(1, 2**14)), "the output"),
        (lambda: qstage.matmul(ones(MOST, 1), ones(1, 1), stage_at(1, "f32")), "the output"),
        (lambda: qstage.matmul(ones(1, MOST), ones(MOST, 1)), "number of weights"),
        (lambda: qstage.matmul(ones(1, 2**28), ones(2**28, 1)), "packed weights"),
        (lambda: qstage.Linear(ones(1, 2**28)), "packed weights"),
        (lambda: qstage.Linear(ones(2**28, 1)), "weights"),
        (
            lambda: qstage.conv2d(ones(1, 1, 1, 2**19), ones(1, 1, 64, 2**19), stride=(1, 64), padding=(0, 9999)),
            "working copy",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(qstage.ValidationError, match=message):
        call()
