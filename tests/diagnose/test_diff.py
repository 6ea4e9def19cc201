"""The command `qstage diff`."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import need
from test_diagnose import maker, network_run

from qstage._cli import main

pytestmark = pytest.mark.host
TOP = Path(__file__).parents[2]
FLOORS = {1: ("truncation", "one shift")}


@pytest.fixture
def diff(tmp_path, capsys, monkeypatch):
    """Runs it on model.tflite and the folder `dump`, and gives the status and both streams."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.tflite").write_bytes(maker.small_network())

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main(["diff", "model.tflite", "dump", *arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def dump(tmp_path, rng):
    def write(faults, kept=range(8)):
        _, x, outputs = network_run(rng, faults)
        (folder := tmp_path / "dump").mkdir()
        x.tofile(folder / "input.bin")
        for index in kept:
            outputs[index].tofile(folder / f"op_{index}.bin")
        return folder

    return write


def test_a_right_dump(diff, dump):
    dump({})
    status, out, err = diff()
    assert (status, err) == (0, "")
    assert out.endswith("Compared 8 of 8 operators on 2 sample(s): every byte matches.\n")
    assert json.loads(diff("--json")[1])["first"] is None


def test_the_report_goes_on_to_the_other_operators(diff, dump):
    dump(FLOORS | {2: ("bias", "omitted")}, kept=[0, 1, 2, 5, 7])
    status, out, _ = diff()
    assert status == 1
    assert out.splitlines()[1] == "In operator 1 (DEPTHWISE_CONV_2D), the device floors where it should round."
    assert "The first difference is in operator 1 (DEPTHWISE_CONV_2D)" in out
    also, missing = out.splitlines()[-2:]
    assert also.startswith("Also wrong: operator 2 (CONV_2D): ") and also.endswith(". Cause: bias.")
    assert missing == "Not compared: operator(s) 3-4, 6 (output not in the dump)."


def test_json(diff, dump):
    dump(FLOORS, kept=[0, 1])
    status, out, _ = diff("--json")
    report = json.loads(out)
    assert (status, list(report), report["format"], report["first"]) == (
        1,
        ["format", "first", "operators", "unused", "shared"],
        1,
        1,
    )
    right, wrong, missing = report["operators"][:3]
    counts = {"index": 0, "kind": "CONV_2D", "mismatches": 0, "max_error": 0}
    assert right == counts | {"cause": None, "causes": [], "detail": ""}
    assert (wrong["max_error"], wrong["cause"], wrong["causes"]) == (1, "truncation", ["truncation"])
    assert (missing["mismatches"], missing["max_error"], missing["cause"]) == (None, None, None)


def test_the_flags_that_it_names_reproduce_the_device(diff):
    main(["export", "model.tflite", "dump", "--rounding", "floor_up"])
    status, out, err = diff()
    assert status == 1
    assert "exported with --like litert-ref --rounding floor_up, not --like litert-ref." in err
    assert diff(*out.split("To reproduce the device's output: ")[1].splitlines()[0].split())[0] == 0


def test_input_from_elsewhere(diff, dump):
    (dump({}, kept=[7]) / "input.bin").rename("image.bin")
    status, _, err = diff()
    assert (status, err.count("\n")) == (2, 1)
    assert "no operator could be compared" in err
    assert diff("--input", "image.bin")[0] == 0


def test_damage_between_the_layers(diff, dump):
    path = dump({}) / "op_3.bin"
    y = np.fromfile(path, np.int8).reshape(2, 6, 6, 20)
    y[1, 2, 3, 4] ^= 16
    y.tofile(path)
    status, out, _ = diff()
    assert (status, out.count("Also")) == (1, 0)
    assert "Where: channel 4 of 20; row 2 of 6; column 3 of 6; sample 1 of 2.\nCause: unknown." in out


@pytest.mark.parametrize("is_dumped", [True, False])
def test_a_buffer_that_was_read_after_it_was_reused(diff, dump, is_dumped):
    folder = dump({})
    y, later = (np.fromfile(folder / f"op_{index}.bin", np.int8).reshape(2, -1) for index in (0, 3))
    y[:, 64 : 64 + 400] = later[:, :400]
    y.tofile(folder / "op_0.bin")
    if not is_dumped:
        (folder / "op_3.bin").unlink()
    first = json.loads(diff("--json")[1])["operators"][0]
    assert first["cause"] == "memory"
    assert "after it was reused for the output of operator 3 (ADD)" in first["detail"]


def test_wrong_bytes_that_a_reshape_passes_on_are_not_a_reused_buffer(diff, tmp_path, rng):
    x = maker.T((1, 8, 8, 4), "int8", 0.1)
    first = maker.Op("RELU", [x], replace(x))
    second = maker.Op("RESHAPE", [first.output, maker.constant([1, 256])], replace(x, shape=(1, 256)))
    (tmp_path / "model.tflite").write_bytes(maker.build([first, second]))
    (tmp_path / "dump").mkdir()
    given, noise = rng.integers(-128, 128, (2, 256), np.int8)
    for name, array in {"input": given, "0": noise, "1": noise}.items():
        array.tofile(f"dump/{name}.bin")
    assert [each["cause"] for each in json.loads(diff("--json")[1])["operators"]] == ["unknown", None]


def test_unknown_says_where_the_errors_are(diff, dump, rng):
    path = dump({}) / "op_3.bin"
    y = np.fromfile(path, np.int8).reshape(2, -1)
    y[0, 96:128] ^= rng.integers(1, 128, 32, np.int8)
    y.tofile(path)
    entry = json.loads(diff("--json")[1])["operators"][3]
    assert entry["causes"] == ["unknown"]
    assert "only bytes 96-127 (within one aligned block of 32 bytes" in entry["detail"]


@pytest.mark.parametrize("index", [1, 6])
def test_plot(diff, dump, tmp_path, index):
    need("matplotlib")
    dump({index: ("bias", "omitted")})
    assert diff("--plot", "errors.png")[0] == 1
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("path", "message"), [("a.txt", "must end in"), ("no/a.png", "does not exist")])
def test_a_bad_plot_is_refused_before_the_work(diff, path, message):
    status, out, err = diff("--plot", path)
    assert (status, out) == (2, "")
    assert message in err


def test_progress_on_a_terminal(diff, dump, monkeypatch):
    dump({})
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "\rcomparing operator 8 of 8" in diff()[2]


def test_the_walk_in_the_docs(diff):
    page = (TOP / "docs/causes.md").read_text("utf-8").partition("## From a wrong dump")[2]
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    shown = f"```sh\nqstage diff model.tflite dump\n```\n```text\n{diff()[1]}```"
    assert shown in page
    assert shown in (TOP / "README.md").read_text("utf-8")
