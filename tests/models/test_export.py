"""`qstage export`: what it writes, and what it leaves after a failure."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from model_maker import (
    LAYERS,
    NONE,
    RELU,
    SAME,
    Op,
    T,
    build,
    random_layer,
    random_tensor,
    small_network,
    streaming_ops,
    window,
)
from support import DATA, draw, same

import qstage
from qstage._cli import main
from qstage._vectors import formats

FORMATS = ["npy", "memh", "c"]
FIXTURE = DATA / "export_format_1"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(small_network())


def export(*arguments, folder="out"):
    assert main(["export", "model.tflite", folder, *arguments]) == 0
    return json.loads(Path(folder, "manifest.json").read_text("ascii"))


def read(folder, entry):
    """By the manifest alone, with none of qstage's readers."""
    path, dtype = Path(folder, entry["file"]), np.dtype(entry["dtype"])
    if path.suffix == ".npy":
        array = np.load(path)
        assert (array.dtype, list(array.shape)) == (dtype, entry["shape"])
    elif path.suffix == ".memh":
        words = path.read_text().splitlines()
        assert set(map(len, words)) == {2 * dtype.itemsize}
        array = np.array([int(word, 16) for word in words], f"u{dtype.itemsize}").view(dtype)
    else:
        body = path.read_text().partition(f" {entry['array']}[")[2].partition("{")[2].partition("}")[0]
        array = np.array(body.replace("f", "").split(",")[:-1]).astype(dtype)
    return array.reshape(entry["shape"])


def arrays_of(operator):
    return {name: read(f"out/{operator['folder']}", entry) for name, entry in operator["files"].items()}


def accumulators(facts, arrays):
    x = arrays["input"].astype(np.int64) - facts["input_zero_point"]
    w = arrays["weight"].astype(np.int64) - facts["weight_zero_point"]
    if "depth" in facts:
        return x @ w.T + arrays["bias"]
    (down, across), (tall, wide) = facts["stride"], facts["dilation"]
    reach = [(size - 1) * step + 1 for size, step in zip(facts["kernel"], facts["dilation"], strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), *facts["padding"], (0, 0)]), reach, (1, 2))
    windows = windows[:, ::down, ::across, :, ::tall, ::wide]
    depthwise = facts["groups"] > 1
    return np.einsum("nhwcij,oijc->nhwc" if depthwise else "nhwcij,oijc->nhwo", windows, w) + arrays["bias"]


def stage_from(facts, arrays):
    keywords = {name: facts[name] for name in ("rounding", "clamp")} | {"zero_point": facts["output_zero_point"]}
    keywords |= {"dtype": arrays["output"].dtype, "acc_dtype": arrays["acc"].dtype}
    if "scale" in arrays:
        return qstage.FloatScale(scale=arrays["scale"], **keywords)
    return qstage.FixedPointScale(multiplier=arrays["multiplier"], right_shift=arrays["right_shift"], **keywords)


@pytest.mark.parametrize("encoding", FORMATS)
@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize(
    ("dtype", "like", "keywords"),
    [
        ("int8", "tflite-micro", {"weight_dtype": "int4"}),
        ("int8", "litert", {"bias_dtype": None}),
        ("uint8", "litert-ref", {}),
        ("int16", "tflite-micro", {}),
    ],
)
def test_a_layer_can_be_rebuilt_from_its_export(rng, encoding, kind, dtype, like, keywords):
    x = random_tensor(rng, (1, 6, 7, 3), dtype)
    op = random_layer(rng, kind, x, kernel=(3, 2), stride=(2, 1), dilation=(1, 2), activation=RELU, **keywords)
    Path("model.tflite").write_bytes(build([op]))
    manifest = export("--format", encoding, "--like", like)
    [facts] = manifest["operators"]
    arrays, model = arrays_of(facts), qstage.load("model.tflite", like=like)
    assert (manifest["format"], manifest["like"], facts["folder"]) == (1, like, f"000_{kind.lower()}")
    same(arrays["weight"], op.inputs[1].data)
    same(arrays["acc"], accumulators(facts, arrays))
    same(arrays["output"], model(read("out", manifest["files"]["input"])))
    stage = stage_from(facts, arrays)
    assert stage._channels == facts["channels"] == 3
    same(arrays["output"], qstage.reference.requantize(arrays["acc"], stage))
    same(arrays["boundary_acc"], qstage.boundaries(stage))
    same(arrays["boundary_output"], qstage.reference.requantize(arrays["boundary_acc"], stage))
    assert main(["diff", "model.tflite", "out", "--like", like]) == 0


@pytest.mark.parametrize("encoding", FORMATS)
def test_a_given_batch_goes_through_the_whole_model(rng, encoding, monkeypatch):
    monkeypatch.setattr(formats, "_CHUNK", 100)
    np.save("x.npy", x := draw(rng, (3, 12, 12, 3), "int8"))
    manifest = export("--input", "x.npy", "--format", encoding, "--rounding", "single")
    assert (manifest["input"], manifest["samples"], manifest["rounding"]) == ("given", 3, "single")
    traced = qstage.load("model.tflite", rounding="single").trace(x)
    for operator, expected in zip(manifest["operators"], traced, strict=True):
        same(arrays_of(operator)["output"], expected)


def test_each_layer_gets_its_own_input_if_the_model_cannot_run(capsys):
    manifest = export("--like", "acl")
    assert (manifest["input"], manifest["files"]) == ("seeded for each layer", {})
    assert [each["index"] for each in manifest["operators"] if "left_out" not in each] == [0, 1, 2, 6]
    assert "ADD at 3" in capsys.readouterr().out
    assert main(["diff", "model.tflite", "out", "--like", "acl"]) == 0
    assert main(["export", "model.tflite", "new", "--like", "acl", "--input", "out/000_conv_2d/input.npy"]) == 2
    assert "export each layer with a random input" in capsys.readouterr().err


def test_a_model_with_nothing_to_export_is_refused(capsys):
    Path("model.tflite").write_bytes(build([Op("TANH", [T((1, 2), "float32")], T((1, 2), "float32"))]))
    assert main(["export", "model.tflite", "out"]) == 2
    assert "no layer to export" in capsys.readouterr().err


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_folders(capsys):
    Path("empty").mkdir()
    inode = Path("empty").stat().st_ino
    export(folder="empty")
    export(folder="new/deep/out")
    assert Path("empty").stat().st_ino == inode
    assert contents("empty") == contents("new/deep/out")
    before = contents(".")
    for taken, cause in ("empty", "it holds "), ("model.tflite", "it is a file"), ("model.tflite/a", "Not a directory"):
        assert main(["export", "model.tflite", taken]) == 2
        assert cause in capsys.readouterr().err
    assert contents(".") == before


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left"), 2)])
@pytest.mark.parametrize(
    ("folder", "owner", "name"),
    [("a/b", formats, "write_npy"), ("empty", formats, "write_npy"), ("empty", Path, "rename")],
)
def test_a_failure_leaves_nothing(monkeypatch, error, status, folder, owner, name):
    calls, real = [], getattr(owner, name)

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == 5:
            raise error
        return real(*arguments)

    Path("empty").mkdir()
    monkeypatch.setattr(owner, name, fail_once)
    assert main(["export", "model.tflite", folder]) == status
    assert (sorted(os.listdir()), os.listdir("empty")) == (["empty", "model.tflite"], [])


@pytest.mark.parametrize("encoding", FORMATS)
def test_a_name_is_only_in_the_manifest(rng, encoding, capsys):
    op = random_layer(rng, "FULLY_CONNECTED", random_tensor(rng, (1, 4)))
    name = '../odd */ "\\\n\x1b[2J é'
    for tensor in *op.inputs, op.output:
        tensor.name = name
    Path("model.tflite").write_bytes(build([op]))
    assert export("--format", encoding)["inputs"][0]["name"] == name
    holders = [str(path) for path, content in contents("out").items() if b"odd" in content + bytes(path)]
    assert holders == ["manifest.json"]
    assert "odd" not in capsys.readouterr().out


def model_of_the_fixture():
    """Spelled out, so that no change to the seeded layers can part it from the stored exports."""

    def weight_and_bias(layer, x, scales):
        weight, bias = (np.load(FIXTURE / "npy" / layer / f"{name}.npy") for name in ("weight", "bias"))
        bias_scales = np.float32(scales) * np.float32(x.scale)
        return T(weight.shape, "int8", scales, 0, weight), T(bias.shape, "int32", bias_scales, 0, bias)

    image = T((1, 4, 4, 2), "int8", 0.02, -3, name="image")
    features = T((1, 4, 4, 2), "int8", 0.02688007, 18)
    pooled = T((1, 2, 2, 2), "int8", features.scale, features.zero_point)
    scores = T((4, 1), "int8", 0.045246672, 11)
    options = {"FusedActivationFunction": RELU, "Padding": SAME, "StrideH": 1, "StrideW": 1}
    options |= {"DilationHFactor": 1, "DilationWFactor": 1}
    conv_constants = weight_and_bias("000_conv_2d", image, [0.002196725, 0.0019640774])
    conv = Op("CONV_2D", [image, *conv_constants], features, options)
    pool = Op("MAX_POOL_2D", [features], pooled, window(2, 2))
    dense_constants = weight_and_bias("002_fully_connected", pooled, [0.010114007])
    dense = Op("FULLY_CONNECTED", [pooled, *dense_constants], scores, {"FusedActivationFunction": NONE})
    return build([conv, pool, dense])


@pytest.mark.parametrize("encoding", FORMATS)
def test_diff_opens_an_export_of_format_1(encoding, capsys):
    Path("model.tflite").write_bytes(model_of_the_fixture())
    assert main(["diff", "model.tflite", str(FIXTURE / encoding), "--json"]) == 0
    assert [each["mismatches"] for each in json.loads(capsys.readouterr().out)["operators"]] == [0, 0, 0]


@pytest.mark.parametrize("encoding", FORMATS)
def test_an_export_keeps_every_key_and_file_of_format_1(encoding):
    def has_all(new, old):
        if isinstance(old, dict):
            return all(key in new and has_all(new[key], value) for key, value in old.items())
        return len(new) == len(old) and all(map(has_all, new, old)) if isinstance(old, list) else new == old

    Path("model.tflite").write_bytes(model_of_the_fixture())
    stored = json.loads((FIXTURE / encoding / "manifest.json").read_text())
    manifest = export("--format", encoding, "--like", stored["like"])
    assert has_all(manifest["operators"], stored["operators"])
    assert set(stored) < set(manifest)
    assert set(contents(FIXTURE / encoding)) <= set(contents("out"))


@pytest.mark.parametrize("encoding", FORMATS)
@pytest.mark.parametrize("lean", [False, True])
def test_diff_uses_or_knows_every_file(rng, encoding, lean, capsys):
    ops, initializer = streaming_ops()
    x = ops[-1].output
    offsets = replace(x, data=draw(rng, x.shape, "int8"))
    ops.append(Op("ADD", [offsets, x], replace(x), {"FusedActivationFunction": RELU}))
    ops.append(Op("LOGISTIC", [ops[-1].output], T(x.shape, "int8", 1 / 256, -128)))
    Path("model.tflite").write_bytes(build(ops, initializer=initializer))
    manifest = export("--format", encoding, "--like", "tflite-micro", *(["--lean"] if lean else []))
    names = {name for operator in manifest["operators"] for name in operator["files"]}
    assert {"constant_0", "table", "old_state_0", "state"} < names
    assert len(names & {"acc", "boundary_acc", "boundary_output"}) == (0 if lean else 3)

    add = manifest["operators"][-2]
    assert add["attributes"]["activation"] == "relu"
    assert [(each["array"], each["scale"]) for each in add["operands"]] == [("constant_0", x.scale), (None, x.scale)]
    same(arrays_of(add)["constant_0"], offsets.data)
    assert manifest["operators"][-3]["operands"][1]["scales"] == ops[-3].inputs[1].scale.tolist()
    capsys.readouterr()
    assert main(["diff", "model.tflite", "out", "--like", "tflite-micro", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["unused"] == []
