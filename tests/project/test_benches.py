"""The example benches, the headers under real compilers, and the shell commands in the manual."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from model_maker import build, random_layer, random_tensor, small_network

import qstage
from qstage._vectors.export import export
from qstage._vectors.formats import WRITERS, Part

TOP = Path(__file__).parents[2]
pytestmark = pytest.mark.host


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def need_command(name):
    if os.environ.get("CI") != "true" and not shutil.which(name):
        pytest.skip(f"{name} is not installed")


def verilog(model, index, rule):
    need_command("iverilog")
    facts = export(model._compiled, Path("out"), "memh")["operators"][index]
    bits = 8 * model.operators[index].output.dtype.itemsize
    parameters = [f'-Pstage_bench.RULE="{rule}"', f"-Pstage_bench.BITS={bits}"]
    subprocess.check_call(["iverilog", "-g2012", *parameters, "-o", "bench", TOP / "examples/stage_bench.v"])
    numbers = "+channels={channels} +zero_point={output_zero_point} +low={clamp[0]} +high={clamp[1]}".format(**facts)
    return ["vvp", "bench", f"+layer=out/{facts['folder']}", *numbers.split()]


def c(model, index, rule):
    facts = export(model._compiled, Path("out"), "c")["operators"][index]
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-Iout/{facts['folder']}", f"-DINDEX={index:03}"]
    subprocess.check_call(["cc", *flags, TOP / "examples/stage_bench.c", "-o", "bench"])
    return ["./bench", rule]


def outcome(command):
    """The status, and whether the ordinary and the boundary vectors showed a wrong value."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return done.returncode, *(count != "0" for count in re.findall(r"acc: (\d+) of [1-9]", done.stdout))


@pytest.mark.parametrize("bench", [verilog, c])
@pytest.mark.parametrize("rule", ["double", "double_up", "single"])
@pytest.mark.parametrize(("dtype", "gain"), [("int8", 1), ("uint8", 1), ("int16", 1), ("int8", 2**13)])
def test_the_right_rule_passes(rng, bench, rule, dtype, gain):
    op = random_layer(rng, "CONV_2D", random_tensor(rng, (1, 4, 4, 3), dtype), bias_dtype="int32")
    op.output.scale /= gain  # so that the shift goes left
    model = qstage.Model(build([op]), rounding=rule)
    assert (np.min(model.operators[0].layer.stage.right_shift) < 0) == (gain > 1)
    assert outcome(bench(model, 0, rule)) == (0, False, False)


@pytest.mark.parametrize("bench", [verilog, c])
@pytest.mark.parametrize(("index", "rule"), [(2, "single"), (6, "double_up")])
def test_a_neighbouring_rule_fails_only_on_the_boundaries(bench, index, rule):
    assert outcome(bench(qstage.Model(small_network(), like="tflite-micro"), index, rule)) == (1, False, True)


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["g++", "-xc++", "-std=c++11"]], ids=["c99", "c++"])
def test_headers_compile_together_and_keep_their_values(compiler):
    need_command(compiler[0])
    export(qstage.Model(small_network())._compiled, Path("out"), "c")
    edges = {name: np.array([np.iinfo(name).min, np.iinfo(name).max], name) for name in ("int32", "int64", "uint8")}
    edges["float32"] = np.array([np.nan, np.inf, -np.inf, -0.0, 1e-45, 3.4028235e38, 0.1], np.float32)
    edges["float64"] = np.array([1 / 3, 1e-200])
    WRITERS["c"](Part(Path(), "edge_", edges, {}))
    includes = [f'#include "{path}"\n' for path in Path().rglob("vectors.h")]
    writes = [f"fwrite(edge_{name}, sizeof edge_{name}, 1, stdout);\n" for name in edges]
    Path("all.c").write_text("".join(["#include <stdio.h>\n", *includes * 2, "int main(void) {\n", *writes, "}\n"]))
    subprocess.check_call([*compiler, "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "all.c", "-o", "all"])
    assert len(includes) == 10
    assert subprocess.check_output(["./all"]) == b"".join(array.tobytes() for array in edges.values())


@pytest.mark.parametrize(("name", "count"), [("hardware.md", 5), ("export.md", 3), ("compare.md", 1), ("suite.md", 2)])
def test_the_commands_in_the_manual(name, count):
    need_command("iverilog")
    Path("model.tflite").write_bytes(small_network())
    Path("examples").symlink_to(TOP / "examples")
    page = (TOP / "docs" / name).read_text("utf-8").partition("## From a wrong dump")[0]
    steps = re.findall(r"^```sh\n(.*?)^```\n```text\n(.*?)^```", page, re.M | re.S)
    assert len(steps) == count
    prelude = f'export LC_ALL=C; qstage() {{ {shlex.quote(sys.executable)} -m qstage "$@"; }}\n'
    for commands, expected in steps:
        assert subprocess.run(["sh", "-c", prelude + commands], stdout=subprocess.PIPE, text=True).stdout == expected
