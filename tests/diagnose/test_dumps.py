"""Which file of a dump is what."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from model_maker import NONE, Op, T, build, random_layer, random_tensor, small_network
from support import draw, same

import qstage
from qstage._diagnose.compare import compare
from qstage._vectors.dump import Dump
from qstage._vectors.export import export

MODEL = qstage.Model(small_network())
X = draw(np.random.default_rng(0), (2, 12, 12, 3), "int8")
TRACE = MODEL.trace(X)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, array):
    Path(name).parent.mkdir(exist_ok=True)
    array.tofile(name)


def mismatches(model, folder="."):
    return [outcome.mismatches for outcome in compare(model._compiled, Dump(folder, model._compiled))]


@pytest.mark.parametrize(
    "name",
    [
        *("1.bin", "OP_001.BIN", "run7_layer1.raw", "001_depthwise_conv_2d.bin", "1 Conv2D.bin", "out1_int8.bin"),
        *("001_depthwise_conv_2d/output.bin", "op1/Output.bin"),
    ],
)
def test_names_among_stray_files(name):
    for stray in ".DS_Store", "._1.bin", "run99.log", "log.txt", "__MACOSX/1.bin", "2026/notes.txt", "op1/acc.bin":
        save(stray, X[0, 0])
    Path("manifest.json").write_text('{"board": "mine"}')
    save(name, TRACE[1])
    dump = Dump(".", MODEL._compiled)
    assert (dump.samples, dump.like, dump.model_input(0)) == (2, None, None)
    assert [dump.output(operator) is not None for operator in MODEL.operators] == [i == 1 for i in range(8)]
    same(dump.output(MODEL.operators[1]), TRACE[1])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "no file is named as an operator's output"),
        (["input.bin"], "input.bin: it has 1,440 values"),
        (["0.bin", "op0.raw"], "0.bin and op0.raw are both the output of operator 0"),
        (["0.bin", "000_conv_2d/output.bin"], "both the output of operator 0"),
        (["0.bin", "input_1.bin"], "the model has 1 input"),
        (["8.bin"], "8.bin: its name says operator 8, but the model's operators are 0 to 7"),
        (["7.bin", "6/output.bin", "input.bin"], "input.bin: it has 1,440 values"),
        (["000_conv_2d/vectors.h"], "vectors.h: it"),
    ],
)
def test_refusals(names, cause):
    for name in names:
        save(name, TRACE[0])
    with pytest.raises(qstage.ValidationError, match=cause):
        Dump(".", MODEL._compiled)


def test_two_files_for_the_input():
    for name, array in {"0.bin": TRACE[0], "input.bin": X, "input_0.raw": X}.items():
        save(name, array)
    with pytest.raises(qstage.ValidationError, match="both the input of the model"):
        Dump(".", MODEL._compiled)


def test_the_manifest():
    export(qstage.Model(small_network(), like="tflite-micro", rounding="single")._compiled, Path("out"))
    dump = Dump("out", MODEL._compiled)
    assert (dump.like, dump.rounding) == ("tflite-micro", "single")
    for text, cause in (json.dumps({"format": 2}), "format 2.*upgrade"), ('{"format": 1', "not valid JSON"):
        Path("out/manifest.json").write_text(text)
        with pytest.raises(qstage.ValidationError, match=cause):
            Dump("out", MODEL._compiled)
    with pytest.raises(qstage.ValidationError, match="not a folder"):
        Dump("out/missing.npy", MODEL._compiled)


def test_the_input_gives_the_samples():
    save("input.bin", X[:1])
    save("0.bin", TRACE[0])
    with pytest.raises(qstage.ValidationError, match=r"1,440 values.* 720"):
        Dump(".", MODEL._compiled)
    same(Dump(".", MODEL._compiled, [X]).output(MODEL.operators[0]), TRACE[0])


def test_an_npy_with_channels_first_shows_as_layout():
    save("input.bin", X)
    np.save("0.npy", TRACE[0].transpose(0, 3, 1, 2))
    assert next(compare(MODEL._compiled, Dump(".", MODEL._compiled))).fault.diagnosis.cause == "layout"


@pytest.mark.parametrize("encoding", ["npy", "memh", "c"])
@pytest.mark.parametrize(("shape", "given"), [((1, 3, 4), (2, 3, 4)), ((5, 4), (5, 4))])
def test_several_inputs_floats_and_tensors_with_no_batch_axis(rng, encoding, shape, given):
    real, a = T(shape, "float32"), random_tensor(rng, shape)
    quantize = Op("QUANTIZE", [real], replace(a))
    add = Op("ADD", [quantize.output, a], replace(a), {"FusedActivationFunction": NONE})
    dense = random_layer(rng, "FULLY_CONNECTED", add.output)
    model = qstage.Model(
        build([quantize, add, dense, Op("DEQUANTIZE", [dense.output], T(dense.output.shape, "float32"))])
    )
    inputs = [rng.normal(size=given).astype(np.float32), draw(rng, given, "int8")]
    inputs[0].flat[:3] = np.inf, -np.inf, 1e-45
    export(model._compiled, Path("out"), encoding, inputs)
    same(Dump("out", model._compiled).model_input(0), inputs[0])
    assert mismatches(model, "out") == [0, 0, 0, 0]
    save("out/input.bin", inputs[1])
    with pytest.raises(qstage.ValidationError, match="the file names must be input_0, input_1"):
        Dump("out", model._compiled)
