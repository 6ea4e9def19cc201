"""What `qstage diff` reports holds for every sample of a batch."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from model_maker import Op, T, build, window
from support import draw

import qstage
from qstage._cli import main

pytestmark = pytest.mark.host

SOURCE = T((1, 8, 8, 5), "int8", 0.1, 3)
MODEL = build([Op("MAX_POOL_2D", [SOURCE], replace(SOURCE, shape=(1, 4, 4, 5)), window(2, 2))])


@pytest.fixture
def diff(tmp_path, capsys, monkeypatch):
    """Give a function that compares a dump of the model's input and output, and returns the status and report."""
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(MODEL)
    Path("dump").mkdir()

    def run(x, y):
        np.save("dump/input.npy", x)
        np.save("dump/0.npy", y)
        return main(["diff", "model.tflite", "dump"]), capsys.readouterr().out

    return run


def test_the_count_is_of_all_samples(diff, rng):
    x = draw(rng, (3, 8, 8, 5), "int8")
    y = qstage.Model(MODEL)(x)
    y[2, 1, 1, 1] ^= 1
    status, report = diff(x, y)
    assert status == 1
    assert "on 3 sample(s)" in report and "1 of 240 values differ, by up to 1" in report


@pytest.mark.parametrize("samples", [1, 3])
def test_an_unused_file_may_hold_one_sample_or_the_whole_batch(diff, samples, rng):
    x = draw(rng, (3, 8, 8, 5), "int8")
    y = qstage.Model(MODEL)(x)
    assert diff(x, y)[0] == 0
    Path("dump/result.dat").write_bytes((~y[:samples]).tobytes())
    status, report = diff(x, y)
    assert status == 2
    assert "result.dat (it could hold an operator's output)" in report
