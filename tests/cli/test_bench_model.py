"""`qstage bench --model`. No test depends on how long anything takes."""

import json
from pathlib import Path

import pytest
from model_maker import build, small_network_ops
from support import need

import qstage
from qstage._cli import bench_model, main

pytestmark = pytest.mark.host
COMMAND = ["bench", "--model", "model.tflite"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bench_model, "MODEL_SECONDS", 0)
    monkeypatch.setattr(bench_model, "OPERATOR_SECONDS", 0)
    Path("model.tflite").write_bytes(build(small_network_ops()))


def test_json_beside_both_runtimes(capsys):
    need("ai_edge_litert")
    need("tflite_micro")
    assert main([*COMMAND, "--like", "tflite-micro", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["like"], report["backend"]) == ("tflite-micro", qstage.backends()[0])
    assert [each["name"] for each in report["runtimes"]] == ["qstage", "LiteRT", "TFLite Micro"]
    assert all(each["microseconds"] > 0 and each["version"] for each in report["runtimes"])
    assert [each["kind"] for each in report["operators"]] == [op.kind for op in small_network_ops()]
    assert all((each["microseconds"] == 0) == (each["kind"] == "RESHAPE") for each in report["operators"])


def test_markdown_with_no_runtime_installed(capsys, monkeypatch):
    monkeypatch.setattr(bench_model, "find_spec", lambda _: None)
    assert main(COMMAND) == 0
    header, _, runtimes, litert, micro, _, operators = capsys.readouterr().out.split("\n\n")
    assert [line.partition(":")[0] for line in header.splitlines()] == ["- Model", "- CPU", "- Back end", "- Versions"]
    assert len(runtimes.splitlines()) == 3
    assert litert == "LiteRT was not timed: it is not installed (pip install ai-edge-litert)"
    assert micro == "TFLite Micro was not timed: it is not installed (pip install tflite-micro)"
    assert len(operators.splitlines()) == 2 + len(small_network_ops())


def test_a_crash_and_a_refusal_are_notes(capsys, monkeypatch):
    """The child imports from its working folder first, and so finds these in place of the runtimes."""
    Path("ai_edge_litert.py").write_text("import os; os.kill(os.getpid(), 9)")
    Path("tflite_micro.py").write_text("raise RuntimeError('no such kernel')")
    monkeypatch.setattr(bench_model, "find_spec", lambda _: True)
    monkeypatch.setenv("PYTHONPATH", str(Path(qstage.__file__).parents[1]), prepend=":")
    assert main([*COMMAND, "--json"]) == 0
    ours, litert, micro = json.loads(capsys.readouterr().out)["runtimes"]
    assert ours["microseconds"] > 0
    assert "crashed" in litert["note"]
    assert "no such kernel" in micro["note"]


@pytest.mark.parametrize("flag", [["--widths", "7"], ["--op", "conv"], ["--plot", "a.png"]])
def test_flags_of_the_stage_are_refused(flag, capsys):
    if flag[0] == "--plot":
        need("matplotlib")
    with pytest.raises(SystemExit, match="2"):
        main([*COMMAND, *flag])
    assert f"{flag[0]} cannot be used with --model" in capsys.readouterr().err


def test_a_model_that_cannot_run_is_status_2(capsys):
    ops = small_network_ops()
    ops[6].kind, ops[6].options = "CUSTOM", {}
    Path("model.tflite").write_bytes(build(ops))
    assert main(COMMAND) == 2
    printed, errors = capsys.readouterr()
    assert not printed
    assert "CUSTOM at 6" in errors
    assert main(["bench", "--model", "missing.tflite"]) == 2
