"""A write that fails, or that is interrupted, is an error, and leaves what was there."""

import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from model_maker import small_network
from support import draw, need

from qstage._cli import main
from qstage._vectors import formats


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(small_network())
    np.save("x.npy", draw(np.random.default_rng(0), (200, 12, 12, 3), "int8"))


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", ["y.npy", "y.npz"])
def test_run_keeps_the_old_output(name, capsys):
    Path(name).write_bytes(b"old")
    with files_of_at_most(1024):
        assert main(["run", "model.tflite", "x.npy", "-o", name]) == 2
    assert capsys.readouterr().err == f"qstage: {name}: it could not be written: File too large\n"
    assert (Path(name).read_bytes(), len(os.listdir())) == (b"old", 3)


def test_run_keeps_the_permissions_and_the_link():
    Path("kept.npy").touch(0o600)
    Path("y.npy").symlink_to("kept.npy")
    assert main(["run", "model.tflite", "x.npy", "-o", "y.npy"]) == 0
    assert (np.load("kept.npy").shape, Path("kept.npy").stat().st_mode & 0o777) == ((200, 10), 0o600)


@pytest.mark.parametrize("encoding", ["npy", "memh", "c"])
def test_an_export_whose_last_byte_does_not_fit_leaves_nothing(encoding, capsys):
    assert main(["export", "model.tflite", "whole", "--format", encoding]) == 0
    with files_of_at_most(max(path.stat().st_size for path in Path("whole").rglob("*")) - 1):
        assert main(["export", "model.tflite", "new/cut", "--format", encoding]) == 2
    assert capsys.readouterr().err == "qstage: new/cut: it could not be written: File too large\n"
    assert sorted(os.listdir()) == ["model.tflite", "whole", "x.npy"]


@pytest.mark.host
def test_a_plot_keeps_the_old_picture(capsys):
    need("matplotlib.figure")
    main(["export", "model.tflite", "dump", "--rounding", "floor_up"])
    Path("errors.png").write_bytes(b"old")
    with files_of_at_most(1024):
        assert main(["diff", "model.tflite", "dump", "--plot", "errors.png"]) == 2
    assert "errors.png: it could not be written" in capsys.readouterr().err
    assert Path("errors.png").read_bytes() == b"old"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_an_export_leaves_nothing(number, monkeypatch):
    before = signal.signal(number, signal.SIG_DFL)  # nohup would have it ignored
    Path("out").mkdir()
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(formats, "write_npy", lambda *_: signal.raise_signal(number))
        main(["export", "model.tflite", "out"])
    assert signal.signal(number, before) == signal.SIG_DFL
    assert (stop.value.code, os.listdir("out")) == (128 + number, [])


def test_the_draft_of_a_killed_export_does_not_block_the_next():
    Path("out/.qstage-left").mkdir(parents=True)
    assert main(["export", "model.tflite", "out"]) == 0
