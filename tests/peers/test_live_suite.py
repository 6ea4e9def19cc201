"""The model of `qstage suite` in the live runtimes, and in Arm's compiler for Ethos-U."""

import re
import subprocess
import sys

import numpy as np
import pytest
from whole_models import X86

import qstage
from qstage._check.interpreters import open_litert
from qstage._runtimes.runtime import Interpreter
from qstage._suite.suite import DEFAULT_ARENA, KINDS, make_suite
from qstage._vectors.vectors import seeded

pytestmark = pytest.mark.peers


def assert_matches(content, like, invoke, rng):
    model = qstage.Model(content, like=like)
    [x] = model.inputs
    for values in seeded(x, 0), rng.integers(-128, 128, x.shape, np.int8):
        outputs = zip(model.operators, model(values), invoke(values, len(model.outputs)), strict=True)
        assert [str(op) for op, ours, theirs in outputs if not np.array_equal(ours, theirs)] == []


def seeds(rng):
    return 0, int(rng.integers(2**32))


@pytest.mark.skipif(not X86, reason="tflite-micro is built only for x86-64")
@pytest.mark.parametrize(
    ("kinds", "arena"), [(KINDS, DEFAULT_ARENA), (KINDS, 65536), *(([kind], 20000) for kind in KINDS)], ids=str
)
def test_tflite_micro_runs_it_in_the_stated_arena(rng, kinds, arena):
    from tflite_micro.python.tflite_micro import runtime

    for seed in seeds(rng):
        suite = make_suite(seed, kinds, arena)
        assert suite.arena <= arena
        interpreter = runtime.Interpreter.from_bytes(suite.content, arena_size=suite.arena)

        def invoke(values, count, interpreter=interpreter):
            interpreter.set_input(values, 0)
            interpreter.invoke()
            return map(interpreter.get_output, range(count))

        assert_matches(suite.content, "tflite-micro", invoke, rng)


@pytest.mark.parametrize(
    ("like", "kernels"),
    [("litert-ref", Interpreter.LITERT_REFERENCE), ("litert" if X86 else "litert-arm64", Interpreter.LITERT_DEFAULT)],
)
def test_litert_runs_it(rng, like, kernels):
    for seed in seeds(rng):
        content = make_suite(seed).content
        runner = open_litert(kernels, content, [tensor.index for tensor in qstage.Model(content).outputs])
        assert_matches(content, like, lambda values, _, runner=runner: runner.invoke([values]), rng)


def test_vela_compiles_it(tmp_path):
    (tmp_path / "suite.tflite").write_bytes(make_suite().content)
    command = [sys.executable, "-m", "ethosu.vela", "suite.tflite", "--accelerator-config", "ethos-u55-128"]
    report = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=600)
    assert float(re.search(r"NPU operators = \d+ \(([\d.]+)%", report)[1]) > 90
    assert b"ethos-u" in (tmp_path / "output/suite_vela.tflite").read_bytes()
