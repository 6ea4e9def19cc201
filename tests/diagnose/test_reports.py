"""What `qstage diff` reports holds for every sample of a batch."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from model_maker import Op, T, build, window
from support import draw

import qstage
from qstage._cli import main
from qstage._cli.diff_advice import LOOK_AT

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


def test_hundreds_of_wrong_operators_take_a_few_lines(diff, rng):
    pools = [Op("MAX_POOL_2D", [SOURCE], replace(SOURCE, shape=(1, 4, 4, 5)), window(2, 2)) for _ in range(200)]
    Path("model.tflite").write_bytes(build(pools, outputs=[pool.output for pool in pools]))
    x = draw(rng, SOURCE.shape, "int8")
    y = qstage.Model(MODEL)(x).transpose(0, 3, 1, 2).reshape(1, 4, 4, 5)
    for index in range(1, 200):
        np.save(f"dump/{index}.npy", y)
    status, report = diff(x, y)
    assert status == 1 and len(report.splitlines()) < 20
    assert "Also wrong: 199 MAX_POOL_2D operator(s): 1-199. Cause: layout." in report


def test_every_cause_in_the_manual_has_advice():
    table = (Path(__file__).parents[2] / "docs/causes.md").read_text("utf-8").partition("## The causes")[2]
    assert set(re.findall(r"^\| `([a-z-]+)` \|", table.partition("\n## ")[0], re.M)) == set(LOOK_AT)
