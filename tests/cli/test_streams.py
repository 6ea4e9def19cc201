"""The commands on a model with state, and with --until."""

import json
from pathlib import Path

import numpy as np
import pytest
from model_maker import Op, T, build, small_network_ops, streaming_network
from support import draw, need, same

import qstage
from qstage._cli import main
from qstage._models.compiled import CompiledModel

FRAMES = draw(np.random.default_rng(0), (6, 1, 1, 8), "int8")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(streaming_network())
    np.save("x.npy", FRAMES)


def traced_stream():
    """Give each operator's output for all frames."""
    session = qstage.load("model.tflite").session()
    by_operator = zip(*(session.trace(frame) for frame in FRAMES), strict=True)
    return {index: np.concatenate(outputs) for index, outputs in enumerate(by_operator) if outputs[0] is not None}


def dump(outputs):
    Path("dump").mkdir()
    for name, array in {"input": FRAMES, **outputs}.items():
        array.tofile(f"dump/{name}.bin")


def wrong_operators(capsys, *arguments):
    capsys.readouterr()
    main(["diff", "model.tflite", "dump", "--json", *arguments])
    return [each["index"] for each in json.loads(capsys.readouterr().out)["operators"] if each["mismatches"]]


def test_run(capsys):
    assert main(["run", "model.tflite", "x.npy", "-o", "y.npy", "--stream"]) == 0
    same(np.load("y.npy"), traced_stream()[8])
    assert capsys.readouterr().err == ""
    assert main(["run", "model.tflite", "x.npy", "-o", "y.npy"]) == 0
    same(np.load("y.npy"), qstage.load("model.tflite")(FRAMES))
    assert "each sample starts anew" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["npy", "memh", "c"])
@pytest.mark.parametrize("stream", [[], ["--stream"]])
def test_an_export_passes_diff(encoding, stream, capsys):
    assert main(["export", "model.tflite", "dump", "--input", "x.npy", "--format", encoding, *stream]) == 0
    capsys.readouterr()
    assert main(["diff", "model.tflite", "dump", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["unused"] == []


def test_an_export_holds_the_stream_and_its_state():
    main(["export", "model.tflite", "dump", "--input", "x.npy", "--stream"])
    same(np.load("dump/008_conv_2d/output.npy"), traced_stream()[8])
    same(np.load("dump/005_assign_variable/state.npy"), FRAMES)


@pytest.mark.parametrize("kept", [[2, 4, 7, 8], [8]])
def test_a_right_stream_passes_only_as_a_stream(kept):
    dump({index: traced_stream()[index] for index in kept})
    assert main(["diff", "model.tflite", "dump", "--stream"]) == 0
    assert main(["diff", "model.tflite", "dump"]) == 1


def test_a_device_that_loses_one_variable_is_wrong_where_it_reads_it(capsys):
    """The second variable gets what the device read from the first, so nothing else is wrong."""
    outputs = traced_stream()
    outputs[2][3] = 0
    outputs[4][4] = 0
    outputs[7] = np.concatenate([FRAMES, outputs[2], outputs[4]], 1)
    outputs[8] = qstage.load("model.tflite").operators[8].layer(outputs[7])
    dump(outputs)
    assert wrong_operators(capsys, "--stream") == [2]


@pytest.mark.parametrize("given", [[], ["--input", "one.npy"]])
@pytest.mark.host
def test_check_covers_many_frames(given, capsys):
    need("ai_edge_litert")
    np.save("one.npy", FRAMES[:1])
    assert main(["check", "model.tflite", *given]) == 0
    printed = capsys.readouterr().out
    assert printed.count("READ_VARIABLE") == 2
    assert int(printed.partition(" input(s)")[0].split()[-1]) >= 32


@pytest.mark.host
def test_every_command_takes_until(capsys):
    need("ai_edge_litert")
    ops = small_network_ops()
    ops[7] = Op("LOG_SOFTMAX", ops[7].inputs, T((1, 4), "float32"))  # the runtime would refuse it too
    Path("model.tflite").write_bytes(build(ops))
    np.save("x.npy", draw(np.random.default_rng(0), (1, 12, 12, 3), "int8"))
    assert main(["run", "model.tflite", "x.npy", "-o", "y.npy"]) == 2
    assert "--until 7" in capsys.readouterr().err
    for command, *rest in ["show"], ["run", "x.npy", "-o", "y.npy"], ["check", "--runs", "4"], ["export", "dump"]:
        assert main([command, "model.tflite", *rest, "--until", "7"]) == 0
    Path("dump/7.bin").write_bytes(bytes(16))
    assert main(["diff", "model.tflite", "dump", "--until", "7"]) == 0
    assert main(["diff", "model.tflite", "dump"]) == 2


def test_an_export_from_a_release_that_could_not_run_the_model_is_still_compared(monkeypatch):
    """Such an export has only the layers, each with its own random input."""
    with monkeypatch.context() as older:
        older.setattr(CompiledModel, "refusal", "it reads a state variable")
        assert main(["export", "model.tflite", "out"]) == 0
    assert main(["diff", "model.tflite", "out"]) == 0
    path = next(Path("out").glob("*/output.npy"))
    np.save(path, ~np.load(path))
    assert main(["diff", "model.tflite", "out"]) == 1
