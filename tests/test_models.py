"""Every layer of MLPerf Tiny's four int8 models against LiteRT, and examples/check_tflite.py."""

import os
from functools import cache
from pathlib import Path

import pytest
from support import need

need("ai_edge_litert")

import check_tflite
from ai_edge_litert.schema_py_generated import TensorType
from tflite_layers import read_layers, read_model

# With the number of convolutions and fully connected layers in each.
MODELS = {"pretrainedResnet_quant": 10, "kws_ref_model": 10, "vww_96_int8": 28, "ad01_int8": 10}


def model_path(name="kws_ref_model"):
    if not os.environ.get("QSTAGE_MODELS"):
        pytest.skip("QSTAGE_MODELS does not name a folder with MLPerf Tiny's models")
    return Path(os.environ["QSTAGE_MODELS"], f"{name}.tflite")


@cache
def recording(path, like):
    return check_tflite.record(path, like, read_layers(path, like))


def mismatches(layers, tensors):
    return [int((check_tflite.errors(layer, tensors) > 0).sum()) for layer in layers]


@pytest.mark.parametrize("like", ["litert", "litert-ref"])
@pytest.mark.parametrize("name", MODELS)
def test_every_layer_matches(name, like, backend):
    path = model_path(name)
    assert mismatches(read_layers(path, like, backend), recording(path, like)) == [0] * MODELS[name]


@pytest.mark.parametrize(("ran", "imitated"), [("litert", "litert-ref"), ("litert-ref", "litert")])
def test_the_wrong_name_fails(ran, imitated, monkeypatch, capsys):
    monkeypatch.setitem(check_tflite.RUNNERS, imitated, check_tflite.RUNNERS[ran])
    assert check_tflite.main([str(model_path()), "--like", imitated]) == 1
    assert int(capsys.readouterr().out.splitlines()[-1].split()[0]) > 0


def test_the_table(capsys):
    assert check_tflite.main([str(model_path())]) == 0
    header, first, *_, last, total = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines())
    assert header == "operator kind output shape mismatches max error"
    assert (first, last) == ("0 conv (1, 25, 5, 64) 0 0", "11 fc (1, 12) 0 0")
    assert total == "0 of 72012 outputs in 10 layers differ from litert-ref"


def refusal(path, capsys):
    assert check_tflite.main([str(path)]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.startswith(f"{path}: ")
    return printed.err


def test_a_missing_file(tmp_path, capsys):
    assert "No such file" in refusal(tmp_path / "absent.tflite", capsys)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a TFLite model"),
        (b"version https://git-lfs", "not a TFLite model"),
        (b"\x1c\0\0\0TFL3", "truncated or damaged"),
    ],
)
def test_other_files(content, message, tmp_path, capsys):
    (path := tmp_path / "model.tflite").write_bytes(content)
    assert message in refusal(path, capsys)


@pytest.mark.parametrize("kept", [100, 30_000, -8])
def test_a_truncated_model(kept, tmp_path, capsys):
    (path := tmp_path / "model.tflite").write_bytes(model_path().read_bytes()[:kept])
    assert "truncated or damaged" in refusal(path, capsys)


def test_a_float_model(tmp_path, capsys):
    model = read_model(model_path())
    for tensor in model.subgraphs[0].tensors:
        tensor.type, tensor.quantization = TensorType.FLOAT32, None
    (path := tmp_path / "model.tflite").write_bytes(check_tflite.pack(model))
    assert "operator 0: its input is float32; it must be quantized" in refusal(path, capsys)
