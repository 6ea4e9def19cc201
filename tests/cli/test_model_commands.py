"""`qstage show` and `qstage run`, and how the model commands fail."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from model_maker import Op, T, build, small_network, small_network_ops
from support import draw, same

import qstage
from qstage._cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(small_network())
    np.save("x.npy", draw(np.random.default_rng(0), (5, 12, 12, 3), "int8"))


def shown(capsys, *arguments):
    assert main(["show", "model.tflite", "--json", *arguments]) == 0
    return json.loads(capsys.readouterr().out)


def test_show(capsys):
    shifts = qstage.load("model.tflite").operators[0].layer.stage.right_shift
    assert main(["show", "model.tflite", "--like", "TFLite-Micro"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "model.tflite: runtime: tflite-micro, rounding: runtime default"
    assert lines[5] == f"| 0 | CONV_2D | 1x12x12x3 | 1x6x6x20 | double | {min(shifts)}..{max(shifts)} | yes |"
    operators = shown(capsys, "--like", "acl", "--rounding", "single")["operators"]
    assert [each["index"] for each in operators if each["computed"]] == [0, 1, 2, 6]
    assert {each["rounding"] for each in operators} == {"single", None}
    assert {each["kernel"] for each in operators} == {None}
    kernels = [each["kernel"] for each in shown(capsys, "--like", "litert")["operators"]]
    assert [index for index, kernel in enumerate(kernels) if kernel != "XNNPACK"] == [4, 7]  # the pool and SOFTMAX


def test_show_finds_overflow_to_the_last_step(capsys):
    most, least = 3 * 117 + 2 * 138, -3 * 138 - 2 * 117  # of 3 a - 2 b, with a and b in -138..117
    bias = [2**31 - 1 - most, 2**31 - most, -(2**31) - least, -(2**31) - least - 1]
    operands = [T((1, 2), "int8", 1, 10), T((4, 2), "int8", 1, 0, [[3, -2]] * 4), T((4,), "int32", 1, 0, bias)]
    Path("model.tflite").write_bytes(build([Op("FULLY_CONNECTED", operands, T((1, 4), "int8", 2))]))
    assert shown(capsys)["operators"][0]["can_overflow"] == [1, 3]
    main(["show", "model.tflite"])
    assert "can overflow in 2 channel(s): 1, 3" in capsys.readouterr().out


def test_names_stay_inert(capsys):
    ops = small_network_ops()
    name = ops[0].inputs[0].name = "a\x1b[2J\n\u202e\x9b"
    Path("model.tflite").write_bytes(build(ops))
    assert shown(capsys)["inputs"][0]["name"] == name
    assert main(["show", "model.tflite"]) == 0
    assert main(["show", name]) == 2
    assert all(line.isprintable() for line in "".join(capsys.readouterr()).split("\n"))


def test_run_in_parts(monkeypatch, capsys):
    monkeypatch.setattr("qstage._cli.run.LONGEST_PART", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(["run", "model.tflite", "x.npy", "-o", "Y.NPY", "--like", "tflite-micro"]) == 0
    same(np.load("Y.NPY"), qstage.load("model.tflite", like="tflite-micro")(np.load("x.npy")))
    assert "\rsample 5 of 5" in capsys.readouterr().err


def test_several_outputs(capsys):
    ops = small_network_ops()
    Path("model.tflite").write_bytes(build(ops, outputs=[ops[-1].output, ops[0].output]))
    assert main(["run", "model.tflite", "x.npy", "-o", "y.npy"]) == 2
    assert "must end in .npz" in capsys.readouterr().err
    assert main(["run", "model.tflite", "x.npy", "-o", "y.npz"]) == 0
    with np.load("y.npz") as file:
        for ours, expected in zip(file.values(), qstage.load("model.tflite")(np.load("x.npy")), strict=True):
            same(ours, expected)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("show absent.tflite", "No such file"),
        ("show x.npy", "x.npy: not a TFLite model"),
        ("show cut.tflite", "truncated or damaged"),
        ("show model.tflite --like nothing", "tflite-micro"),
        ("show model.tflite --rounding nothing", "double"),
        ("run model.tflite absent.npy -o y.npy", "No such file"),
        ("run model.tflite x.npy x.npy -o y.npy", "2 input file(s) were given; the model needs 1"),
        ("run model.tflite x.npy -o absent/y.npy", "a folder that exists"),
        ("run model.tflite x.npy -o y.npy --like acl", "ADD at 3"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(command, cause, capsys):
    Path("cut.tflite").write_bytes(small_network()[:100])
    before = set(Path().iterdir())
    assert main(command.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert set(Path().iterdir()) == before


def test_a_missing_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tflite", None)
    assert main(["show", "model.tflite"]) == 2
    assert "tflite extra" in capsys.readouterr().err
