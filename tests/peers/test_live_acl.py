"""Debian's Arm Compute Library, under qemu."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from support import same
from ties import BOUNDS, Case, check, draw, dtypes

pytestmark = pytest.mark.peers

PROGRAM = Path(__file__).parents[2] / "build/arm/acl_layer"
OPERATORS = [("fc", 1), ("conv", 1), ("conv", 3), ("depthwise", 1), ("depthwise", 3)]


@contextmanager
def acl(op, kernel, dtype):
    command = ["qemu-aarch64", "-cpu", "cortex-a53", PROGRAM, op, dtype, str(kernel)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(case):
            bounds = BOUNDS.get(case.activation, (-np.inf, np.inf))
            numbers = case.sx, case.sy, case.zero_point, *bounds, len(case.sw), *case.sw, len(case.acc)
            print(*numbers, *case.acc, file=process.stdin, flush=True)
            return np.array(process.stdout.readline().split(), int).astype(dtype)

        yield run


@pytest.mark.parametrize("dtype", dtypes("acl"))
@pytest.mark.parametrize(
    ("op", "kernel", "per_channel"),
    [(*row, False) for row in OPERATORS] + [(*row, True) for row in OPERATORS if row[0] != "fc"],
)
def test_name(op, kernel, per_channel, dtype, rng):
    cases = draw(rng, dtype, per_channel)
    # The faults of ACL that docs/rounding.md lists.
    if (op, dtype) == ("fc", "int8"):
        cases = (case for case in cases if case.activation in (None, "relu"))
    if (op, kernel, dtype) == ("depthwise", 3, "uint8"):
        cases = (case for case in cases if case.activation != "relu6" and case.sx * case.sw[0] != case.sy)
    with acl(op, kernel, dtype) as run:
        check("acl", run, cases)


@pytest.mark.parametrize("edge", [1e-5, 1 - 1e-5, 1, 1 + 1e-5, 2])
@pytest.mark.parametrize(("op", "kernel"), OPERATORS)
def test_scales_beside_an_edge(op, kernel, edge):
    with acl(op, kernel, "int8") as run:
        for k in (np.float32(edge).view(np.int32) + np.arange(-2, 3, dtype=np.int32)).view(np.float32):
            case = Case(np.int32(np.arange(-130, 130) / edge), 1, k.reshape(1), 1, 3, "int8")
            same(case.predict("acl"), run(case))
