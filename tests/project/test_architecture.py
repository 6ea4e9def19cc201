"""Compiles the NEON rule at the top of docs/architecture.md, and compares it with the reference."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import same

import qstage

PAGE = Path(__file__).parents[2] / "docs/architecture.md"
IS_ARM = platform.machine() in ("aarch64", "arm64")
COMPILER = ["cc"] if IS_ARM else ["aarch64-linux-gnu-gcc", "-static"]
EMULATOR = [] if IS_ARM else ["qemu-aarch64"]
pytestmark = pytest.mark.host

HEADERS = "#include <arm_neon.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
MAIN = """
int main(int argc, char **argv) {
    int32_t values[16]; // eight accumulators, then their biases
    int8_t out[8];
    while (argc == 5 && fread(values, sizeof values, 1, stdin)) {
        vst1_s8(out, requantize_8(values, values + 8, atoi(argv[1]), atoi(argv[2]), atoi(argv[3]), atoi(argv[4])));
        fwrite(out, sizeof out, 1, stdout);
    }
}
"""


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    for tool in (COMPILER[0], *EMULATOR):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    [rule] = re.findall(r"^```c\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S)
    program = tmp_path_factory.mktemp("rule") / "rule"
    flags = ["-O2", "-Wall", "-Werror", "-x", "c", "-", "-o", program]
    subprocess.run([*COMPILER, *flags], input=HEADERS + rule + MAIN, text=True, check=True)
    return [*EMULATOR, program]


@pytest.mark.parametrize(
    ("multiplier", "zero_point", "low", "high"),
    [(2**30, 0, -128, 127), (1518500250, -5, -100, 90), (2**31 - 1, 127, -128, 127)],
)
def test_the_neon_rule_equals_the_reference(command, multiplier, zero_point, low, high):
    every_tie = np.arange(-(2**16), 2**16)
    extremes = np.repeat([-(2**31), 2**31 - 1], 8)
    acc = np.concatenate([every_tie, extremes]).astype(np.int32).reshape(-1, 8)
    bias = np.array([0, 1, -1, 1000, -1000, 77, -77, 0], np.int32)
    stage = qstage.FixedPointScale(
        multiplier=multiplier, right_shift=7, zero_point=zero_point, rounding="double", dtype="int8", clamp=(low, high)
    )
    values = np.hstack([acc, np.broadcast_to(bias, acc.shape)])
    arguments = map(str, (multiplier, zero_point, low, high))
    out = subprocess.check_output([*command, *arguments], input=values.tobytes())
    same(np.frombuffer(out, np.int8).reshape(acc.shape), qstage.reference.requantize(acc, stage, bias))
