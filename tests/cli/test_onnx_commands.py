"""Users see the axes of a .onnx model in the file's order, in Python and in each command."""

import json
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest
from support import need, same

import qstage
from qstage._cli import main

CONTENT = need("onnx_maker").small_network()
MODEL = qstage.Model(CONTENT)
X = np.random.default_rng(0).normal(0, 3, (3, 3, 12, 10)).astype(np.float32)
TRACE = MODEL.trace(X)
NHWC = "--layout", "nhwc"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(CONTENT)
    np.save("x.npy", X)


@pytest.fixture
def command(capsys):
    def run(name, *arguments, status=0):
        assert main([name, "model.onnx", *arguments]) == status, capsys.readouterr()
        return capsys.readouterr()

    return run


def channels_last(array):
    return np.moveaxis(array, 1, -1)


def dump(outputs, x=X):
    Path("dump").mkdir()
    for name, array in [("input", x), *enumerate(outputs)]:
        Path(f"dump/{name}.bin").write_bytes(array.tobytes())
    return "dump", "--samples", "3"


def test_python_has_the_order_of_the_file():
    assert (MODEL.inputs[0].shape, MODEL.operators[1].inputs[0].shape) == ((1, 3, 12, 10),) * 2
    assert [each.shape for each in TRACE] == [(3, *each.output.shape[1:]) for each in MODEL.operators]
    same(TRACE[0], (np.rint(X / np.float32(0.06)) - 3).clip(-128, 127).astype(np.int8))
    same(channels_last(TRACE[1]), MODEL.operators[1].layer(channels_last(TRACE[0])))
    same(TRACE[6], TRACE[5].reshape(3, -1))
    same(pickle.loads(pickle.dumps(MODEL))(X), TRACE[-1])
    same(MODEL.session()(X[1:2]), TRACE[-1][1:2])
    same(MODEL.session().trace(X[1:2])[2], TRACE[2][1:2])
    assert MODEL._compiled.program.run_if_exact((X[:1],))


def test_images_as_outputs(command):
    head = qstage.Model(CONTENT, until=3)
    assert [each.shape for each in head.outputs] == [(1, 20, 6, 5)] * 2
    command("run", "x.npy", "-o", "y.npz", "--until", "3")
    for called, saved, expected in zip(head(X), np.load("y.npz").values(), (TRACE[2], TRACE[1]), strict=True):
        same(called, expected)
        same(saved, expected)


def test_show_and_compare(command):
    shown = json.loads(command("show", "--json").out)
    assert (shown["like"], shown["operators"][1]["output_shapes"]) == ("onnxruntime", [[1, 20, 6, 5]])
    assert "all 9 operators is the same" in command("compare", "onnxruntime", "onnxruntime", "--input", "x.npy").out
    np.save("last.npy", channels_last(X))
    assert "--layout nhwc" in command("export", "out", "--input", "last.npy", status=2).err


@pytest.mark.parametrize("encoding", ["npy", "memh", "c"])
@pytest.mark.parametrize(("own", "other"), [((), NHWC), (NHWC, ())])
def test_an_export_passes_only_with_its_layout(command, encoding, own, other):
    command("export", "out", "--format", encoding, *own)
    assert json.loads(Path("out/manifest.json").read_text())["layout"] == ("nhwc" if own else None)
    assert "every byte matches" in command("diff", "out", *own).out
    printed = command("diff", "out", "--json", *other, status=1)
    assert {cause for each in json.loads(printed.out)["operators"] for cause in each["causes"]} == {"layout"}
    assert f"{'Pass' if own else 'Drop'} that option" in printed.err
    assert "--layout nhwc" in command("diff", "out", *other, status=1).out


def test_exported_arrays(command):
    np.save("last.npy", channels_last(X))
    command("export", "first", "--input", "x.npy")
    command("export", "last", "--input", "last.npy", *NHWC)
    same(np.load("first/input.npy"), X)
    same(np.load("first/001_qlinearconv/output.npy"), TRACE[1])
    for name in "input", "weight", "acc", "output":
        first, last = (np.load(f"{each}/001_qlinearconv/{name}.npy") for each in ("first", "last"))
        same(channels_last(first), last)
    first, last = (json.loads(Path(each, "manifest.json").read_text())["operators"][2] for each in ("first", "last"))
    assert (first["operands"][1]["shape"], first["operands"][1]["channel_axis"]) == ([20, 1, 3, 3], 0)
    assert first["outputs"][0]["crc32"] == zlib.crc32(TRACE[2].tobytes())
    assert (first.get("kernel_name"), last["kernel_name"]) == (None, "depthwise")


@pytest.mark.parametrize("layout", [(), NHWC])
@pytest.mark.parametrize("name", ["conv_1d_depthwise", "conv_grouped", "gemm_to_floats"])
def test_other_layers_are_exported(command, name, layout):
    Path("model.onnx").write_bytes(need("onnx_graphs").made(name, "uint8")[0])
    command("export", "out", "--lean", "--format", "c", *layout)
    assert "every byte matches" in command("diff", "out", *layout).out


def with_bias_error():
    layer = MODEL.operators[1].layer
    acc = layer.accumulate(channels_last(TRACE[0])) + 900 * (np.arange(20, dtype=np.int32) == 7)
    return np.moveaxis(qstage.requantize(acc.astype(np.int32), layer.stage), -1, 1)


def test_a_position_is_one_of_the_dump(command):
    report = command("diff", *dump([TRACE[0], with_bias_error()]), status=1).out
    assert "Cause: bias" in report
    assert "channel 7 of 20" in report
    assert "At (0, 7, 0, 0)" in report


def test_an_address_is_one_of_the_dump(command):
    damaged = TRACE[4].copy()
    damaged.reshape(3, -1)[:, 64:128] = 0x55
    assert "bytes 64-127 of 600" in " ".join(command("diff", *dump([*TRACE[:4], damaged]), status=1).out.split())


def test_a_fault_in_the_other_layout(command):
    arguments = dump(map(channels_last, [TRACE[0], with_bias_error()]), channels_last(X))
    assert "At (0, 0, 0, 7)" in command("diff", *arguments, *NHWC, status=1).out
    assert json.loads(command("diff", *arguments, "--json", status=1).out)["operators"][1]["causes"][0] == "bias"


def test_another_rule_is_named(command):
    arguments = dump(qstage.Model(CONTENT, rounding="double").trace(X))
    assert "--like onnxruntime --rounding double" in command("diff", *arguments, status=1).out


def test_crcs_are_of_the_order_of_the_file(command):
    lines = (f"op {index} output crc32: {zlib.crc32(y.tobytes()):#010x}\n" for index, y in enumerate(TRACE))
    Path("crcs.log").write_text("".join(lines))
    assert "9 of 9 operators" in command("diff", "crcs.log", "--input", "x.npy").out
