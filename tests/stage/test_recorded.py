"""Outputs that real runtimes produced."""

import pytest
from support import DATA, recorded, same

import qstage

FILES = sorted(DATA.glob("*.npz"))
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def stage_of(case):
    output = {key: case[key] for key in ("rounding", "dtype", "clamp")}
    if case["kind"] == "float":
        return qstage.FloatScale(scale=case["scale"], zero_point=case["zero_point"], **output)
    output.update(multiplier=case["multiplier"], right_shift=case["shift"])
    if case["kind"] == "integer":
        return qstage.IntegerScale(offset=case["offset"], **output)
    return qstage.FixedPointScale(zero_point=case["zero_point"], **output)


def test_all_cases_are_present():
    assert sum(1 for path in FILES for _ in recorded(path)) == 488


@each_file
def test_kernels(path, backend):
    for case, acc, bias, out in recorded(path):
        same(qstage.requantize(acc, stage_of(case), bias, backend=backend), out)


@each_file
def test_reference(path):
    for case, acc, bias, out in recorded(path):
        same(qstage.reference.requantize(acc, stage_of(case), bias), out)
