"""examples/model_bench.c on bare metal under qemu. `make test-cortex-m` installs the tools and runs it."""

import re
import shlex
import subprocess
import sys

import pytest
from bench_support import BOARDS, EXAMPLES, Bench, wrong_operators
from model_maker import small_network
from support import real_model

pytestmark = [pytest.mark.host, pytest.mark.cortex_m]
each_core = pytest.mark.parametrize("core", BOARDS)


def check_passes(bench, core):
    log = bench.run_on(core)
    report = bench.diff(log)
    assert log.endswith("finished with 0 wrong and 0 skipped\n")
    assert (report["status"], {each["mismatches"] for each in report["operators"]}) == (0, {0})


@pytest.mark.parametrize("like", ["tflite-micro", "cmsis-nn-single"])
@each_core
def test_the_bench_passes_as_it_is(tmp_path, core, like):
    check_passes(Bench(tmp_path, small_network(), like), core)


@each_core
def test_a_real_model(tmp_path, core):
    check_passes(Bench(tmp_path, real_model("kws_ref_model").read_bytes()), core)


@each_core
def test_diff_names_a_planted_fault(tmp_path, core):
    bench = Bench(tmp_path, small_network())
    report = bench.diff(bench.run_on(core, [("k < depth;", "k < depth - 1;")]))
    assert (report["status"], wrong_operators(report), report["operators"][0]["cause"]) == (1, [0, 2, 6], "weights")


def test_the_commands_in_the_manual(tmp_path):
    Bench(tmp_path, small_network()).export.rename(tmp_path / "vectors")
    (tmp_path / "examples").symlink_to(EXAMPLES)
    page = (EXAMPLES.parent / "docs/hardware.md").read_text("utf-8")
    [commands] = re.findall(r"^```sh\n(arm-none-eabi-gcc.*?)^```", page, re.M | re.S)
    prelude = f'set -e; qstage() {{ {shlex.quote(sys.executable)} -m qstage "$@"; }}\n'
    shell = ["sh", "-c", prelude + commands]
    printed = subprocess.check_output(shell, cwd=tmp_path, stdin=subprocess.DEVNULL, text=True, timeout=120)
    assert "Compared 8 of 8 operators on 1 sample(s): every byte matches." in printed
