"""`cmsis-nn-single` gives the bytes that were recorded from CMSIS-NN's single-rounding build."""

import json

import numpy as np
import pytest
from model_cases import models_of
from model_maker import Op, T, build, small_network
from support import DATA, draw, same

import qstage
from qstage._cli import main

with np.load(DATA / "cmsis_nn_single/cmsis_nn_single.npz") as file:
    RECORDED = [(case, file[f"out_{index}"]) for index, case in enumerate(json.loads(str(file["cases"])))]
ACTIVATIONS = [None, "relu", "relu_n1_to_1", "relu6"]  # in the order of their codes
ALL_PAIRS = np.meshgrid(*[np.arange(-128, 128, dtype=np.int8)] * 2, indexing="ij")


@pytest.mark.parametrize(("case", "recorded"), RECORDED, ids=[case["kind"] for case, _ in RECORDED])
def test_all_pairs(case, recorded, backend):
    a, b, y = (T((256, 256), "int8", *each) for each in zip(case["scales"], case["zero_points"], strict=True))
    content = build([Op(case["kind"], [a, b], y, {"FusedActivationFunction": ACTIVATIONS.index(case["activation"])})])
    model = qstage.Model(content, like="cmsis-nn-single", backend=backend)
    same(model(*ALL_PAIRS), recorded)
    same(model.trace(*ALL_PAIRS)[0], recorded)
    assert (qstage.Model(content, like="tflite-micro", rounding="single")(*ALL_PAIRS) != recorded).any()


def test_the_layers_round_once_and_the_pools_and_softmax_do_not_change():
    model = qstage.Model(small_network(), like="cmsis-nn-single")
    other = qstage.Model(small_network(), like="tflite-micro", rounding="single")
    assert [each.layer.stage for each in model.operators if each.layer] == [
        each.layer.stage for each in other.operators if each.layer
    ]
    for case in "AVERAGE_POOL_2D-int8-int8", "MAX_POOL_2D-int8-int8", "SOFTMAX-int8-int8", "PAD-int8-int8":
        for content, [inputs] in models_of(case, 3):
            same(*(qstage.Model(content, like=like)(*inputs) for like in ("cmsis-nn-single", "tflite-micro")))


@pytest.mark.parametrize(
    "case", ["MEAN-int8-int8", "SUB-int8-int8", "ADD-int16-int16", "SOFTMAX-int8-int16", "CONV_2D-int16-int8-int32"]
)
def test_what_was_not_run_is_refused(case):
    [(content, _)] = models_of(case, 1)
    assert "cmsis-nn-single" in qstage.Model(content, like="cmsis-nn-single").operators[0].refusal


def test_the_commands_mention_the_name_where_it_makes_a_difference(tmp_path, capsys):
    path = tmp_path / "model.tflite"
    path.write_bytes(small_network())
    arguments = ["show", str(path), "--like", "tflite-micro", "--rounding", "single"]
    assert main(arguments) == 0
    assert (
        "also computes ADD differently. If your device follows it, pass --like cmsis-nn-single"
        in capsys.readouterr().err
    )
    assert main([*arguments, "--until", "3"]) == 0  # the ADD is operator 3
    assert capsys.readouterr().err == ""


def test_diff_passes_such_a_device_and_names_it_under_another_name(tmp_path, capsys):
    path, dump = tmp_path / "model.tflite", tmp_path / "dump"
    path.write_bytes(small_network())
    dump.mkdir()
    x = draw(np.random.default_rng(0), (40, 12, 12, 3), "int8")
    for name, array in [("input", x), *enumerate(qstage.load(path, like="cmsis-nn-single").trace(x))]:
        np.save(dump / f"{name}.npy", array)
    assert main(["diff", str(path), str(dump), "--like", "cmsis-nn-single"]) == 0
    assert main(["diff", str(path), str(dump), "--like", "tflite-micro"]) == 1
    # On these inputs, LiteRT's default interpreter gives the same bytes.
    assert "cmsis-nn-single would give the same output" in " ".join(capsys.readouterr().out.split())
