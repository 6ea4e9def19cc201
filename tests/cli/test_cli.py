import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import need

import qstage
from qstage._cli import main


def test_info(capsys):
    assert main(["info"]) == 0
    printed = capsys.readouterr().out
    assert f"qstage: {qstage.__version__}" in printed
    assert f"back ends: {' '.join(qstage.backends())}" in printed
    features = printed.split("cpu features in use: ")[1].splitlines()[0].split()
    assert len(features) == len(set(features))
    assert ("avx2" in features, "asimd" in features) == ("avx2" in qstage.backends(), "neon" in qstage.backends())


def test_table(capsys):
    assert main(["bench", "--widths", "21"]) == 0
    printed, progress = capsys.readouterr()
    header, _, row = ([cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines()[1:])
    assert header[2:-1] == [*qstage.backends(), "numpy"]
    assert row[:2] == ["21", "1524"]
    assert "1 of 1" in progress


@pytest.mark.host
def test_json_and_plot(capsys, tmp_path):
    need("matplotlib")
    assert main(["bench", "--widths", "7,", "2-3", "7", "--json", "--plot", str(tmp_path / "a b.PNG")]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert [result["width"] for result in results] == [2, 3, 7]
    assert all(time > 0 for result in results for time in result["ns_per_element"].values())
    assert (tmp_path / "a b.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "rounding", "dtype"),
    [
        (["--like", "ACL@53"], "floor_up", "int8"),
        (["--like", "litert-uint8-a53"], "rndnu16", "uint8"),
        (["--like", "litert-ref", "--op", "FC"], "f64_away", "int8"),
    ],
)
def test_a_runtimes_own_rule(capsys, arguments, rounding, dtype):
    assert main(["bench", "--widths", "21", "--json", *arguments]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["rounding"], report["dtype"]) == (rounding, dtype)


def test_wrong_bytes_are_not_timed(capsys, monkeypatch):
    monkeypatch.setattr(qstage.reference, "requantize", lambda acc, *_: np.zeros(acc.shape, "u1"))
    assert main(["bench"]) == 1
    printed, errors = capsys.readouterr()
    assert not printed
    assert "differs from the reference" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *((["--widths", text], "must be a width") for text in ["0", "x", "9-3", "1.5", "2000000", "1,000"]),
        (["--widths", "1-999999"], "from 1 to 2000 widths"),
        (["--widths", ","], "from 1 to 2000 widths"),
        (["--like", "tflite"], "one of tflite-micro, litert"),
        (["--plot", "plot.txt"], "must end in"),
        (["--plot", "no/such/plot.png"], "does not exist"),
        (["--plot", "plot.png"], "plot extra"),
    ],
)
def test_bad_arguments(capsys, monkeypatch, arguments, message):
    monkeypatch.setattr("qstage._cli.options.find_spec", lambda name: None)
    with pytest.raises(SystemExit, match="2"):
        main(["bench", *arguments])
    assert message in capsys.readouterr().err


@pytest.mark.host
@pytest.mark.parametrize("arguments", [["-m", "qstage", "info"], [Path(__file__).parents[2] / "examples/demo.py"]])
def test_as_a_program(arguments):
    assert qstage.backends()[0] in subprocess.check_output([sys.executable, *arguments], text=True)


def printing_to(stdout, arguments, unbuffered):
    command, environment = [sys.executable, "-m", "qstage", *arguments], os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=environment)
    return done.returncode, [line for line in done.stderr.splitlines() if not line.startswith("timing")]


@pytest.mark.host
@pytest.mark.parametrize(
    ("arguments", "unbuffered"), [(["info"], ""), (["info"], "1"), (["--help"], ""), (["bench", "--widths", "7"], "")]
)
def test_output_that_cannot_be_written(arguments, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, open("/dev/full", "w") as full:
        assert printing_to(pipe, arguments, unbuffered) == (141, [])
        message = "qstage: [Errno 28] No space left on device: 'standard output'"
        assert printing_to(full, arguments, unbuffered) == (1, [message])
