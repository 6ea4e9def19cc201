"""`qstage diff` passes only if it has compared everything in the dump that could be a tensor."""

import json
from pathlib import Path

import numpy as np
import pytest
from model_maker import Op, build, small_network, small_network_ops
from support import draw

import qstage
from qstage._cli import main

X = draw(np.random.default_rng(0), (1, 12, 12, 3), "int8")
TRACE = qstage.Model(small_network()).trace(X)
WRONG = ~TRACE[1].ravel()


@pytest.fixture
def diff(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(small_network())

    def run(*arguments):
        capsys.readouterr()
        return main(["diff", "model.tflite", "dump", *arguments]), *capsys.readouterr()

    return run


def write(files):
    for name, content in files.items():
        path = Path("dump", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))


RIGHT = {"input.bin": X, "0.bin": TRACE[0]}
TENSORS = {
    "mystery.xyz": WRONG,
    "001_depthwise_conv_2d/other.blob": WRONG,
    "deep/er/down/data": WRONG.astype("i4"),
    "blank.blob": b"U" * 720,
    "values.json": json.dumps(WRONG.tolist()),
    "values.inc": "static const int8_t out[720] = {" + ", ".join(map(str, WRONG)) + "};",
    "uart.out": "booting\n" + "".join(f"I ({time}) nn: {value}\n" for time, value in enumerate(WRONG)),
    "wide.out": " ".join(map(str, WRONG)).encode("utf-16"),
    "all.npz": b"PK",
    "with_header.blob": b"head" + bytes(WRONG),
    "cut.blob": WRONG[:-1],
    "joined.blob": np.concatenate([~each.ravel() for each in TRACE[3:7]]),
    "three_samples.blob": np.tile(WRONG, 3),
    "words.out": "".join(f"the layer's output value is: {value}\n" for value in WRONG),
    "001_dw/scale.bin": WRONG,
}


@pytest.mark.parametrize("name", TENSORS)
def test_a_file_that_could_be_a_tensor_is_never_dropped(diff, name):
    write(RIGHT | {name: TENSORS[name]})
    status, out, err = diff()
    assert (status, err.count("\n")) == (2, 1)
    assert name in out and name in err
    assert "every byte matches" not in out
    status, out, _ = diff("--json", "--partial")
    assert (status, json.loads(out)["unused"]) == (0, [name])


@pytest.mark.parametrize("name", ["output.bin", "1.dat", "op_1.h", "001_depthwise_conv_2d/out.bin"])
def test_a_wrong_file_beside_a_right_one_does_not_pass(diff, name):
    write(RIGHT | {name: "{" + ", ".join(map(str, WRONG)) + "}" if name.endswith(".h") else WRONG})
    assert diff()[0] != 0


def test_other_files_are_listed_and_change_nothing(diff):
    others = {"README.md": "Board 2, built on 2026-10-01 at 80 MHz.\n", "firmware.elf": bytes(range(251))}
    write(RIGHT | others | {".DS_Store": WRONG, ".git/1.bin": WRONG})
    status, out, _ = diff("--json")
    assert (status, json.loads(out)["unused"]) == (0, sorted(others))


@pytest.mark.parametrize("encoding", ["npy", "memh", "c"])
def test_all_of_an_export_is_used(diff, encoding):
    main(["export", "model.tflite", "dump", "--format", encoding])
    status, out, _ = diff("--json")
    assert (status, json.loads(out)["unused"]) == (0, [])


@pytest.mark.parametrize("with_output", [True, False])
def test_wrong_accumulators_in_an_export(diff, with_output):
    main(["export", "model.tflite", "dump"])
    acc = np.load(path := "dump/002_conv_2d/acc.npy")
    acc[0, 5, 5, 19] += 1
    np.save(path, acc)
    if not with_output:
        Path("dump/002_conv_2d/output.npy").unlink()
    status, out, _ = diff()
    assert status == 1
    assert "operator 2 (CONV_2D)" in out and "1 of 720 accumulators differ" in out


def test_a_layers_input_that_nothing_agrees_with(diff):
    main(["export", "model.tflite", "dump"])
    np.save(path := "dump/002_conv_2d/input.npy", ~np.load(path))
    status, _, err = diff()
    assert status == 2
    assert "002_conv_2d/input.npy" in err


def test_an_output_that_qstage_cannot_compute(diff):
    ops = small_network_ops()
    ops[4] = Op("CUSTOM", ops[4].inputs, ops[4].output)
    Path("model.tflite").write_bytes(build(ops))
    write({"input.bin": X} | {f"{index}.bin": array for index, array in enumerate(TRACE)})
    status, out, err = diff()
    assert status == 2
    assert "Compared 7 of 8" in out and "operator(s) 4, which qstage does not compute" in err
    assert diff("--partial")[0] == 0
    Path("dump/4.bin").unlink()
    Path("dump/5.bin").write_bytes(bytes(TRACE[5]))
    assert diff()[0] == 0  # an output whose own input is not in the dump is taken as given


def test_partial_does_not_excuse_a_difference(diff):
    write(RIGHT | {"1.bin": WRONG, "mystery.xyz": WRONG})
    assert diff("--partial")[0] == 1


def test_a_model_input_that_the_first_layer_did_not_get(diff):
    main(["export", "model.tflite", "dump"])
    np.save("dump/input.npy", ~np.load("dump/input.npy"))
    status, _, err = diff()
    assert status == 2
    assert "000_conv_2d/input.npy" in err


def test_a_buffer_that_changed_between_two_layers(diff):
    changed = ~TRACE[0]
    output = qstage.Model(small_network()).operators[1].layer(changed)
    write(RIGHT | {"op1/input.bin": changed, "op1/output.bin": output})
    assert diff()[0] == 2


@pytest.mark.parametrize(
    ("encoding", "name", "extra"), [("npy", "output.npy", "more"), ("c", "vectors.h", "\nint8_t mine[1] = {3};")]
)
def test_more_data_in_a_file_that_is_read(diff, encoding, name, extra):
    main(["export", "model.tflite", "dump", "--format", encoding])
    with Path("dump/002_conv_2d", name).open("a") as file:
        file.write(extra)
    status, _, err = diff()
    assert status == 2
    assert name in err
