"""The suite exposes every fault that suite_trial.py plants in the C bench, and docs/suite.md has the right counts."""

import re
from pathlib import Path

import pytest
from suite_trial import FAULTS, NAMED, compiled_bench, exposed_by
from support import need, real_model
from test_benches import need_command

from qstage._suite.suite import make_suite

need("tflite")
pytestmark = pytest.mark.host
MLPERF_TINY = "ad01_int8", "kws_ref_model", "pretrainedResnet_quant", "vww_96_int8"


def published(column):
    page = (Path(__file__).parents[2] / "docs/suite.md").read_text("utf-8")
    return [int(row[column]) for row in re.findall(r"\| (\d+) \| (\d+) \| (\d+) \|$", page, re.M)]


def by_group(names):
    return [len(group.keys() & names) for group in FAULTS.values()]


def test_the_suite_exposes_every_fault(tmp_path):
    need_command("cc")
    exposed = exposed_by(compiled_bench(make_suite().content, tmp_path))
    assert exposed == set(NAMED)
    assert published(0) == published(1) == by_group(exposed)


@pytest.mark.slow
def test_what_the_real_models_expose(tmp_path):
    need_command("cc")
    benches = (compiled_bench(real_model(name).read_bytes(), tmp_path / name) for name in MLPERF_TINY)
    assert published(2) == by_group(set().union(*map(exposed_by, benches)))
