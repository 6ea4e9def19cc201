"""`qstage check` against the installed LiteRT, on generated models and on MLPerf Tiny's four."""

import os
import re
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import need, real_model, same

need("ai_edge_litert")

from model_maker import Op, T, build, random_layer, random_values, small_network, small_network_ops, streaming_network

import qstage
from qstage._check import host
from qstage._cli import main
from qstage._models.compiled import recompute
from qstage._runtimes.runtime import Cpu
from qstage._runtimes.table import LITERT_BY_CPU, TABLE

pytestmark = pytest.mark.host
HERE = LITERT_BY_CPU[host.host_cpu()]
# With the number of convolutions and fully connected layers in each.
MODELS = {"pretrainedResnet_quant": 10, "kws_ref_model": 10, "vww_96_int8": 28, "ad01_int8": 10}


@pytest.fixture
def check(tmp_path, capsys):
    """Checks a model's bytes, expects a status, and gives what was printed: for status 2, the one line."""

    def run(content, *arguments, status=0):
        (path := tmp_path / "model.tflite").write_bytes(content)
        assert main(["check", str(path), *map(str, arguments)]) == status
        printed = capsys.readouterr()
        assert len(printed.err.splitlines()) == (status == 2)
        return printed.err or printed.out

    return run


def dense(seed=0, x=None, outputs=16):
    return random_layer(np.random.RandomState(seed), "FULLY_CONNECTED", x or T((1, 16), "int8", 0.02, 3), outputs)


@pytest.mark.parametrize("like", ["litert", "litert-ref"])
@pytest.mark.parametrize("name", MODELS)
def test_every_layer_of_a_real_model_matches(name, like, check):
    printed = check(real_model(name).read_bytes(), "--like", like, "--runs", 4)
    assert len(re.findall(r"(?:CONV_2D|FULLY_CONNECTED) \|", printed)) == MODELS[name]


@pytest.mark.parametrize("like", ["litert", "litert-ref"])
@pytest.mark.parametrize("name", MODELS)
def test_every_back_end_gives_those_bytes(name, like, backend, rng):
    usual, other = (qstage.load(real_model(name), like=like, backend=each) for each in (None, backend))
    for expected, operator in zip(usual.operators, other.operators, strict=True):
        if operator.layer:
            x = [random_values(rng, tensor) for tensor in operator.inputs]
            same(recompute(operator, x), recompute(expected, x))


def test_the_report(check):
    used, ran, header, _, first, *_, total = (" ".join(line.split()) for line in check(small_network()).splitlines())
    assert used == "model.tflite: runtime: litert-ref, rounding: runtime default"
    runs = int(re.fullmatch(r"Ran ai-edge-litert \S+ on (\d+) input\(s\)", ran)[1])
    assert header == "| operator | kind | output shape | mismatches | max error |"
    assert first == "| 0 | CONV_2D | (1, 6, 6, 20) | 0 | 0 |"
    assert total == f"0 of {runs * (4 * 720 + 2 * 180 + 2 * 10)} outputs in 8 operators differ from litert-ref"


def test_it_stops_once_other_arithmetic_is_ruled_out_and_not_before(check):
    x = T((1, 64, 64, 4), "int8", 0.5)
    w = T((4, 1, 1, 4), "int8", 0.25, 0, np.eye(4).reshape(4, 1, 1, 4))
    options = {"StrideH": 1, "StrideW": 1, "DilationHFactor": 1, "DilationWFactor": 1}
    exact = build([Op("CONV_2D", [x, w, T((4,), "int32", 0.125, 0, [0] * 4)], replace(x, scale=0.125), options)])
    printed = check(exact, "--runs", 9)  # its scale is 1, so no rule rounds
    assert "on 9 input(s)" in printed
    assert "not ruled out: litert," in printed
    printed = check(build([random_layer(np.random.RandomState(0), "CONV_2D", x, 64)]))
    assert "not ruled out: none" in printed
    assert "on 64 input(s)" not in printed


def test_a_mismatch_names_what_does_match(check, monkeypatch):
    monkeypatch.setitem(TABLE, "litert-ref", TABLE["litert-ref"]._replace(interpreter=TABLE["litert"].interpreter))
    printed = check(build(small_network_ops()[:3]), status=1)
    assert "Runtimes that match in every layer: litert," in printed
    assert int(printed.splitlines()[-1].split()[0]) > 0


def test_a_rule_that_differs_in_few_outputs_is_found(check):
    assert "litert-ref" in check(build([dense()]), "--rounding", "double", status=1).splitlines()[-2]


def test_the_default_interpreter_is_checked_in_every_operator(check):
    printed = check(small_network(), "--like", HERE, "--runs", 4)
    assert "Not checked" not in printed
    assert "in 8 operators" in printed


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_the_default_interpreter_with_variables(dtype, check):
    assert "Not checked" not in check(streaming_network(dtype=dtype), "--like", HERE, "--runs", 4)


@pytest.mark.parametrize("like", [like for like in LITERT_BY_CPU.values() if (like == "litert") != (HERE == "litert")])
def test_another_cpus_name_leaves_out_what_depends_on_the_cpu(like, check):
    printed = check(small_network(), "--like", like, "--runs", 4)
    assert (
        f"Not checked: SOFTMAX at 7: its output depends on the CPU; to check it on this one, use --like {HERE}"
        in printed
    )
    assert "in 7 operators" in printed
    unsigned = build([dense(x=T((1, 16), "uint8", 0.02, 3))])
    assert f"use --like {HERE}" in check(unsigned, "--like", like, status=2)


@pytest.mark.parametrize(
    ("cpu", "like", "rounding", "differing"),
    [
        (Cpu.ARM64, "litert-arm64", None, []),
        (Cpu.ARM64, "litert-a53", None, [0]),
        (Cpu.ARM64, "litert", None, [0, 1]),
        (Cpu.ARM64, "litert", "single", []),
        (Cpu.CORTEX_A53, "litert-arm64", None, [0]),
        (Cpu.X86_64, "litert-a53", None, [0, 1]),
        (Cpu.X86_64, "litert-uint8-a53", None, []),
        (None, "litert-a53", None, []),
    ],
)
def test_which_uint8_layers_depend_on_the_cpu(cpu, like, rounding, differing, monkeypatch, rng):
    monkeypatch.setattr(host, "host_cpu", lambda: cpu)
    first = random_layer(rng, "CONV_2D", T((1, 4, 4, 8), "uint8", 0.02, 3))
    content = build([first, random_layer(rng, "DEPTHWISE_CONV_2D", first.output)])
    model = qstage.Model(content, like=like, rounding=rounding)._compiled
    assert [each.index for each in host.differing_on_this_cpu(model.operators, model.target)] == differing


@pytest.mark.parametrize(
    ("machine", "parts", "cpu"),
    [
        ("x86_64", [], Cpu.X86_64),
        ("aarch64", ["0xd03", "0xd03"], Cpu.CORTEX_A53),
        ("aarch64", ["0xd05"], Cpu.CORTEX_A53),
        ("aarch64", ["0xd05", "0xd0b"], Cpu.ARM64),
        ("aarch64", ["0xd08"], Cpu.ARM64),
        ("arm64", [], Cpu.ARM64),
        ("armv7l", ["0xd03"], None),
    ],
)
def test_the_kind_of_cpu(machine, parts, cpu, monkeypatch, tmp_path):
    monkeypatch.setattr(host.platform, "machine", lambda: machine)
    monkeypatch.setattr(host, "_CPUINFO", path := tmp_path / "cpuinfo")
    if parts:
        path.write_text(
            "".join(f"CPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: {each}\n\n" for each in parts)
        )
    assert host.host_cpu() is cpu


def test_a_name_for_uint8_layers_is_compared_on_any_cpu(check):
    like = "litert-uint8-arm64" if HERE == "litert-a53" else "litert-uint8-a53"
    printed = check(build([dense(x=T((64, 16), "uint8", 0.02, 3))]), "--like", like, status=1)
    assert HERE in printed.splitlines()[-2].replace(",", "").split()


def test_the_builtin_kernels(check):
    like = "litert-builtin-x86" if os.uname().machine == "x86_64" else "litert-builtin-arm64"
    assert "in 1 operators" in check(build(small_network_ops()[:1]), "--like", like, "--runs", 4)


def test_given_inputs(check, tmp_path):
    np.savetxt(path := tmp_path / "x.csv", np.random.default_rng(0).integers(-128, 128, (3, 16)), delimiter=",")
    assert "0 of 48 outputs" in check(build([dense()]), "--input", path)


def test_an_unknown_operator_is_listed_and_those_after_it_are_checked(check):
    x = T((1, 16), "int8", 0.02)
    absolute = Op("ABS", [x], T((1, 16), "int8", 1 / 128))
    printed = check(build([absolute, dense(x=absolute.output)]), "--runs", 4)
    assert "Not checked: ABS at 0" in printed
    assert "0 of 64 outputs in 1 operators" in printed


def test_weights_after_the_flatbuffer(check):
    assert "0 of 64 outputs" in check(build([dense()], data_at=4096), "--runs", 4)


def test_a_crash_of_the_runtime(check, monkeypatch):
    class Doomed(subprocess.Popen):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            self.send_signal(signal.SIGKILL)

    monkeypatch.setattr(subprocess, "Popen", Doomed)
    assert "litert-ref cannot run the model: it crashed (Killed)" in check(small_network(), status=2)


def test_a_model_on_which_litert_damages_its_heap(check):
    assert "it crashed" in check(real_model("more/keyword_svdf").read_bytes(), "--runs", 4, status=2)


def test_a_model_that_the_runtime_refuses(check):
    layer = dense()
    tanh = Op("TANH", [layer.output], T((1, 16), "float32"))
    assert "litert-ref cannot run the model: " in check(build([layer, tanh]), status=2)


def test_a_missing_runtime(check, monkeypatch, tmp_path):
    (tmp_path / "ai_edge_litert.py").write_text("raise ImportError('it is gone')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "install ai-edge-litert" in check(small_network(), status=2)


def test_stale_shapes(check):
    ops = small_network_ops()
    ops[0].inputs[0].shape = (2, 12, 12, 3)
    assert "operator 0 (CONV_2D): its output is" in check(build(ops), status=2)


def test_layers_that_cannot_be_checked_are_named(check):
    shuffled, sparse, floating, shifted = dense(), dense(), dense(), small_network_ops()[0]
    shuffled.options["WeightsFormat"], shuffled.more_outputs = 1, (T((1, 16), "uint8"),)
    sparse.inputs[1].sparse = True
    floating.inputs[0].dtype = "float32"
    shifted.inputs[1].zero_point = 3
    causes = "shuffled", "sparse", "its input is float32", "a zero point other than 0"
    for op, cause in zip([shuffled, sparse, floating, shifted], causes, strict=True):
        assert cause in check(build([op]), status=2)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--like", "acl", "cannot run a .tflite"),
        ("--like", "cmsis-nn-single", "use qstage diff"),
        ("--runs", 0, "--runs"),
    ],
)
def test_bad_options(option, value, cause, check):
    assert cause in check(small_network(), option, value, status=2)


@pytest.mark.parametrize(("name", "status"), [("model.tflite", 0), ("absent.tflite", 2)])
def test_the_example(name, status, tmp_path):
    (tmp_path / "model.tflite").write_bytes(build([dense()]))
    example = Path(__file__).parents[2] / "examples/check_tflite.py"
    assert subprocess.call([sys.executable, example, tmp_path / name, "--like", "LiteRT"]) == status
