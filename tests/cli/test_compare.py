"""`qstage compare`, and how `diff` finds the runtime from a model's last output."""

import json
from pathlib import Path

import numpy as np
import pytest
from model_maker import build, small_network, small_network_ops, streaming_network
from support import draw, need

import qstage
from qstage._cli import main

NAMES = "tflite-micro", "litert"
X = draw(np.random.default_rng(0), (20, 12, 12, 3), "int8")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(small_network())
    np.save("x.npy", X)


def report(capsys, *arguments, status=1):
    assert main(["compare", "model.tflite", *arguments, "--json"]) == status
    return json.loads(capsys.readouterr().out)


def counts(ours, theirs):
    errors = abs(ours.astype(int) - theirs)
    return {"values": errors.size, "mismatches": np.count_nonzero(errors), "max_error": errors.max()}


def test_the_accumulated_differences_are_those_of_two_traces(capsys):
    ours, theirs = (qstage.load("model.tflite", like=like).trace(X) for like in NAMES)
    found = report(capsys, *NAMES, "--input", "x.npy")
    assert [each["accumulated"] for each in found["operators"]] == list(map(counts, ours, theirs))
    assert (found["first"], found["samples"], found["input"]) == (0, 20, "given")
    assert found["operators"][0]["rules"] == ["the rule double", "the rule f32"]
    changes = np.count_nonzero(ours[-1].argmax(1) != theirs[-1].argmax(1))
    assert found["outputs"] == [{"name": "scores", **counts(ours[-1], theirs[-1]), "top_class_changes": changes}]


def test_an_operator_alone_gets_the_first_runtimes_input(capsys):
    ours = qstage.load("model.tflite", like=NAMES[0]).trace(X)
    layer = qstage.load("model.tflite", like=NAMES[1]).operators[2].layer
    operators = report(capsys, *NAMES, "--input", "x.npy")["operators"]
    assert operators[2]["own"] == counts(ours[2], layer(ours[1])) != operators[2]["accumulated"]
    assert operators[5]["own"]["mismatches"] == 0 < operators[5]["accumulated"]["mismatches"]  # RESHAPE


def test_the_top_class_is_counted_for_a_vector_only(capsys):
    ops = small_network_ops()
    weights, bias = ops[6].inputs[1:]
    weights.data[1:] = weights.data[0]
    bias.data[:] = np.arange(10) * 20  # the scores are equal or one step apart, so one step changes the top class
    Path("model.tflite").write_bytes(build(ops[:7], outputs=[ops[6].output, ops[0].output]))
    x = draw(np.random.default_rng(1), (300, 12, 12, 3), "int8")
    np.save("x.npy", x)
    ours, theirs = (qstage.load("model.tflite", like=like)(x)[0].argmax(1) for like in NAMES)
    scores, image = report(capsys, *NAMES, "--input", "x.npy")["outputs"]
    assert scores["top_class_changes"] == np.count_nonzero(ours != theirs) > 0
    assert image["top_class_changes"] is None


def test_equal_runtimes_pass(capsys):
    assert report(capsys, "litert-arm64", "litert-a53", "--runs", "3", status=0)["first"] is None
    assert main(["compare", "model.tflite", "litert", "LiteRT"]) == 0
    assert "Every byte of all 8 operators is the same" in capsys.readouterr().out


@pytest.mark.host
def test_the_text_and_the_plot(capsys):
    need("matplotlib")
    assert main(["compare", "model.tflite", *NAMES, "--runs", "8", "--plot", "drift.png"]) == 1
    text = capsys.readouterr().out
    assert "operator 0 (CONV_2D).\n  tflite-micro uses: the rule double\n  litert uses: the rule f32\n" in text
    assert Path("drift.png").read_bytes().startswith(b"\x89PNG")


def test_a_stream_carries_the_state(capsys):
    Path("model.tflite").write_bytes(streaming_network())
    x = draw(np.random.default_rng(0), (400, 1, 1, 8), "int8")
    np.save("x.npy", x)
    names = "tflite-micro", "cmsis-nn-single"
    sessions = [qstage.load("model.tflite", like=like).session() for like in names]
    expected = counts(*(np.stack([session(frame) for frame in x]) for session in sessions))
    assert report(capsys, *names, "--input", "x.npy", "--stream")["operators"][-1]["accumulated"] == expected
    assert report(capsys, *names, "--input", "x.npy")["operators"][-1]["accumulated"] != expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tflite-micro acl", "model.tflite as acl: qstage cannot run this model whole. ADD at 3"),
        ("tflite-micro litert --input x.npy --runs 21", "--runs is 21, but the input holds only 20"),
        ("tflite-micro litert --input absent.npy", "No such file"),
    ],
)
def test_a_failure_is_one_line(arguments, cause, capsys):
    assert main(["compare", "model.tflite", *arguments.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("until", [7, 8], ids=["a layer", "a softmax"])
def test_diff_names_the_desktop_from_its_last_output(until, capsys):
    Path("model.tflite").write_bytes(build(small_network_ops()[:until]))
    Path("dump").mkdir()
    np.save("dump/input.npy", X)
    np.save(f"dump/{until - 1}.npy", qstage.load("model.tflite", like="litert")(X))
    assert main(["diff", "model.tflite", "dump", "--json"]) == 1
    last = json.loads(capsys.readouterr().out)["operators"][-1]
    assert (last["cause"], last["detail"].split(" does")[0]) == ("rounding", "The device rounds as litert")
