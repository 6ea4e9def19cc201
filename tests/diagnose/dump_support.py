"""A small device, and `qstage diff` on what it wrote."""

import json
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from model_maker import small_network
from support import draw

import qstage
from qstage._cli import main
from qstage._models.compiled import recompute

MODEL = qstage.Model(small_network())
X, OTHER_X = draw(np.random.default_rng(0), (2, 1, 12, 12, 3), "int8")


def run_device(x=X, change=lambda index, y: y):
    """Give each operator's output. Later operators get the changed output of an earlier one."""
    known, outputs = {MODEL.inputs[0]: x}, []
    for operator in MODEL.operators:
        y = change(operator.index, recompute(operator, [known[each] for each in operator.inputs]).copy())
        known[operator.output] = y
        outputs.append(y)
    return outputs


def garbage_in(wrong):
    return lambda index, y: draw(np.random.default_rng(1), y.shape, "int8") if index == wrong else y


RIGHT, BROKEN = run_device(), run_device(change=garbage_in(1))


def rows(array, width=16):
    flat = array.ravel()
    return [flat[start : start + width] for start in range(0, flat.size, width)]


def decimal(array, prefix="", width=16):
    return "".join(f"{prefix}{' '.join(map(str, row))}\n" for row in rows(array, width))


def crc_line(index, array):
    return f"op {index} crc32 {zlib.crc32(array.tobytes()):#010x}\n"


def log_of(outputs, x=X, form=decimal, label="op {} output:\n".format):
    return "input:\n" + form(x) + "".join(label(index) + form(y) for index, y in enumerate(outputs))


class Result(NamedTuple):
    status: int
    report: dict
    error: str

    def column(self, key):
        assert self.report, self.error
        return [each[key] for each in self.report["operators"]]

    @property
    def notes(self):
        return " ".join(self.report.get("notes", []))

    @property
    def wrong(self):
        return [index for index, cause in enumerate(self.column("cause")) if cause]

    def check_all_match(self):
        assert self.status == 0, (self.error, self.notes)
        assert set(self.column("mismatches")) == {0}


class Differ:
    """Writes a log, or a folder from a dict, and runs the command on it."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys, self.runs = folder, capsys, 0
        self.model = folder / "model.tflite"
        self.model.write_bytes(small_network())

    def __call__(self, dump, *arguments):
        self.runs += 1
        top = self.folder / str(self.runs)
        for name, content in dump.items() if isinstance(dump, dict) else [("uart.log", dump)]:
            Path(top, name).parent.mkdir(parents=True, exist_ok=True)
            Path(top, name).write_bytes(content.encode() if isinstance(content, str) else bytes(content))
        self.path = top if isinstance(dump, dict) else top / "uart.log"
        status = main(["diff", str(self.model), str(self.path), "--json", *arguments])
        out, error = self.capsys.readouterr()
        return Result(status, json.loads(out) if out else {}, error)

    def text(self):
        """Give the plain report for the last dump."""
        main(["diff", str(self.model), str(self.path)])
        return " ".join(self.capsys.readouterr().out.split())
