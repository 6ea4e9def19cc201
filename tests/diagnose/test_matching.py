"""From blocks to operators: other namings, other types and layouts, and CRCs."""

from dataclasses import replace

import numpy as np
import pytest
from dump_support import BROKEN, MODEL, OTHER_X, RIGHT, Differ, X, crc_line, decimal, log_of, run_device
from model_maker import build, random_layer, random_tensor, small_network

import qstage

pytestmark = [pytest.mark.host, pytest.mark.usefixtures("without_estimates")]
TENSORS = [operator.output for operator in MODEL.operators]
KINDS = [operator.kind for operator in MODEL.operators]


@pytest.fixture
def diff(tmp_path, capsys):
    return Differ(tmp_path, capsys)


def folder_of(outputs, name=str):
    return {"input.bin": X} | {f"{name(index)}.bin": y for index, y in enumerate(outputs)}


NAMINGS = {
    "counted from 1": lambda n: f"layer{n + 1}",
    "a tensor's index": lambda n: f"t{TENSORS[n].index}",
    "by the words": lambda n: f"op{n}_25x5x64",
    "the first number": lambda n: f"{n}_run12",
    "of its kind from 1": lambda n: f"{KINDS[n].lower()}_{KINDS[: n + 1].count(KINDS[n])}",
    "in the order": lambda n: f"dump_{1700 + 37 * n}",
}


@pytest.mark.parametrize("reading", NAMINGS)
def test_other_namings(diff, reading):
    result = diff(folder_of(RIGHT, NAMINGS[reading]))
    result.check_all_match()
    assert reading in result.notes and reading in diff.text()
    assert diff(folder_of(BROKEN, NAMINGS[reading])).wrong == [1]


@pytest.mark.parametrize("label", [lambda n: f"op {n + 1}:\n", lambda n: "-- next --\n", lambda n: "\n", lambda n: ""])
def test_logs_with_other_labels_or_none(diff, label):
    diff(log_of(RIGHT, label=label)).check_all_match()
    assert diff(log_of(BROKEN, label=label).removeprefix("input:\n" if label(0) == "\n" else "")).wrong == [1]


def test_unlabelled_blocks_of_some_operators(diff):
    result = diff("\n".join(map(decimal, [X, RIGHT[1], RIGHT[3]])))
    assert (result.status, result.column("mismatches")[:4]) == (0, [None, 0, None, 0])
    error = diff("\n".join(map(decimal, [X, RIGHT[0], BROKEN[1]]))).error
    assert "as the output of operator 1 (DEPTHWISE_CONV_2D), or as the output of operator 2" in error


def test_a_single_file_is_never_moved(diff):
    assert diff(folder_of(RIGHT) | {"2.bin": RIGHT[1]}).wrong == [2]
    assert diff({"input.bin": X, "2.bin": RIGHT[1]}).wrong == [2]
    assert diff({"input.bin": X, "2.bin": RIGHT[1], "3.bin": RIGHT[1]}).status == 1
    assert diff(folder_of(RIGHT) | {"1.bin": RIGHT[2], "2.bin": RIGHT[1]}).wrong[:2] == [1, 2]
    assert diff(folder_of(RIGHT[:3]) | {"3.bin": RIGHT[7]}).status == 2
    assert diff("input:\n" + decimal(X) + "op 2 output:\n" + decimal(RIGHT[1])).wrong == [2]


def test_the_models_output_and_inputs_beside_outputs(diff):
    assert diff({"input.bin": X, "output.bin": RIGHT[7]}).column("mismatches")[7] == 0
    assert diff({"input.bin": X, "output.bin": ~RIGHT[7]}).wrong == [7]
    files = folder_of(RIGHT, "op{}_out".format) | {
        "op1_in.bin": RIGHT[0],
        "op2_in.bin": RIGHT[1],
        "output.bin": RIGHT[7],
    }
    diff(files).check_all_match()
    assert diff(files | {"op2_in.bin": ~RIGHT[1]}).report["unused"] == ["op2_in.bin"]
    assert diff(files | {"output.bin": ~RIGHT[7]}).status == 2


@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_widened_outputs(diff, dtype):
    wide = [y.astype(dtype) for y in RIGHT]
    result = diff(folder_of(wide))
    result.check_all_match()
    assert f"widened to {dtype}" in result.notes
    wide[2].flat[5] += 256
    assert diff(folder_of(wide)).status != 0


def test_accumulators(diff):
    acc = MODEL.operators[2].layer.accumulate(RIGHT[1]).astype(np.int32)
    diff(folder_of(RIGHT) | {"2.bin": acc}).check_all_match()
    assert diff(folder_of(RIGHT) | {"2.bin": acc + 1}).wrong == [2]
    for sums, sentence in (acc, "the fault is in the stage"), (acc + 1, "a fault before the stage"):
        result = diff(log_of([*RIGHT[:2], RIGHT[2] ^ 1]) + "op 2 acc:\n" + decimal(sums))
        assert sentence in result.column("detail")[2]


def padded(y, multiple):
    return np.pad(y, [(0, 0)] * (y.ndim - 1) + [(0, -y.shape[-1] % multiple)])


@pytest.mark.parametrize(
    ("store", "cause", "words"),
    [
        (lambda y: padded(y, 8), "layout", "pads its 20 channels to 24"),
        (lambda y: padded(y, 32), "layout", "pads its 20 channels to 32"),
        (lambda y: padded(y, 16).reshape(6, 6, 2, 16).swapaxes(1, 2).copy(), "layout", "NHCWB16"),
        (lambda y: (y.astype(int) + 128).astype(np.uint8), "zero-point", "offset by 128"),
    ],
)
def test_other_layouts(diff, store, cause, words):
    stored = list(map(store, RIGHT[:4]))
    for result in diff(folder_of(stored)), diff(log_of(stored)):
        assert (result.status, result.column("cause")[:4]) == (1, [cause] * 4)
        assert words in result.column("detail")[0] and words in diff.text()


def test_a_flat_output_with_padding(diff):
    assert diff(folder_of([*RIGHT[:7], padded(RIGHT[7], 32)])).column("cause")[7] == "layout"
    assert "pads its" in diff.text()


def crc_log(outputs, x=X, values=()):
    lines = (crc_line(n, y) + (f"op {n} output:\n{decimal(y)}" if n in values else "") for n, y in enumerate(outputs))
    return "input:\n" + decimal(x) + "".join(lines)


def test_crcs(diff):
    diff(crc_log(RIGHT)).check_all_match()
    diff(crc_log(RIGHT) + crc_log(run_device(OTHER_X), OTHER_X)).check_all_match()
    result = diff(crc_log(BROKEN))
    assert (result.status, result.wrong, result.column("mismatches")[:3]) == (1, [1], [0, None, None])
    assert "its CRC differs" in diff.text()
    result = diff(crc_log(BROKEN, values=[1]))
    assert (result.wrong, result.column("mismatches")[2:]) == ([1], [0] * 6)


def test_the_cause_of_a_crc(diff):
    result = diff(crc_log(qstage.Model(small_network(), rounding="floor_up").trace(X)))
    assert result.column("cause")[0] == "rounding"
    layer = MODEL.operators[2].layer
    unbiased = qstage.requantize(layer.accumulate(RIGHT[1]) - layer.bias, layer.stage)
    result = diff(crc_log(run_device(change=lambda index, y: unbiased if index == 2 else y)))
    assert (result.wrong, result.column("cause")[2]) == ([2], "bias")


def test_a_crc_must_agree_with_its_values(diff):
    for stated, values in (RIGHT, BROKEN), (BROKEN, RIGHT):
        result = diff(crc_log(stated) + "op 1 output:\n" + decimal(values[1]), "--partial")
        assert result.status == 2 and "they must agree" in result.error


def test_an_operator_that_did_not_run(diff):
    log = crc_log(RIGHT).replace(crc_line(5, RIGHT[5]), "op 5 not run\n")
    result = diff(log)
    assert (result.status, result.column("mismatches")) == (2, [0, 0, 0, 0, 0, None, 0, 0])
    assert "operator(s) 5, which the device did not run" in result.error
    assert diff(log, "--partial").status == 0


def test_many_operators_that_read_the_input(diff, rng):
    tensor = random_tensor(rng, X.shape)
    ops = [random_layer(rng, "CONV_2D", tensor) for _ in range(40)]
    diff.model.write_bytes(build(ops, outputs=[op.output for op in ops]))
    outputs = list(qstage.load(diff.model).trace(X))
    diff(crc_log(outputs)).check_all_match()
    outputs[7], outputs[30] = ~outputs[7], ~outputs[30]
    assert diff(crc_log(outputs, values=[7])).wrong == [7, 30]
    assert diff(log_of(outputs, label="output {}:\n".format)).wrong == [7, 30]


def test_a_given_input_must_be_the_logs_own(diff, tmp_path):
    np.concatenate([X, OTHER_X]).tofile(both := tmp_path / "both.bin")
    diff(log_of(RIGHT) + log_of(run_device(OTHER_X), OTHER_X), "--input", str(both)).check_all_match()
    result = diff(log_of(RIGHT) + log_of(run_device(OTHER_X), X), "--input", str(both))
    assert result.status == 2 and "differs from the input that was given" in result.notes


def test_an_input_that_is_offset_by_128(diff):
    for outputs in RIGHT, [y ^ -128 for y in RIGHT]:
        assert diff(folder_of(outputs) | {"input.bin": X ^ -128}).column("cause")[0] == "zero-point"


def test_two_namings_that_fit_equally_are_refused(diff):
    ops = [random_layer(np.random.default_rng(0), "CONV_2D", random_tensor(np.random.default_rng(0), X.shape))]
    ops += [replace(ops[0], output=replace(ops[0].output)) for _ in range(2)]
    diff.model.write_bytes(build(ops, outputs=[op.output for op in ops]))
    y = qstage.load(diff.model).trace(X)[0]
    error = diff({"input.bin": X, "a1_99.bin": y, "a2_99.bin": y}).error
    assert "as an operator's index, or with the first number of each name as an operator's number" in error
