"""Builds examples/model_bench.c with faults planted in it, runs it, and gives its log to `qstage diff`.

bench = Bench(tmp_path, small_network())
report = bench.diff(bench.run([("for (; k < depth; k++)", "for (; k < depth - 1; k++)")]))
assert wrong_operators(report) == [0, 2, 6]
"""

import contextlib
import io
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from qstage._cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]
PRINT_ALL = "-DBENCH_MOST_PRINTED=MODEL_OPERATOR_COUNT"


class Board(NamedTuple):
    machine: str
    flags: list


BOARDS = {
    "cortex-m4": Board("mps2-an386", ["-mcpu=cortex-m4", "-DUART=0x40004000"]),
    "cortex-m55": Board("mps3-an547", ["-mcpu=cortex-m55", "-mfloat-abi=hard", "-DUART=0x49303000"]),
}


def planted(faults):
    """Return the bench's source. Each fault is a pair of a text that occurs once in it, and its replacement."""
    source = (EXAMPLES / "model_bench.c").read_text("utf-8")
    for right, wrong in faults:
        assert source.count(right) == 1, f"the bench has {right!r} {source.count(right)} times"
        source = source.replace(right, wrong)
    return source


def wrong_operators(report):
    return [each["index"] for each in report["operators"] if each["cause"]]


def _command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = main(list(map(str, arguments)))
    return status, printed.getvalue()


class Bench:
    """One export of a model, given as its bytes, in a folder of its own. `options` go to both commands."""

    def __init__(self, folder, content, like="tflite-micro", options=(), export_options=("--lean",)):
        self.folder, self.options = Path(folder), ["--like", like, *options]
        self.model, self.export = self.folder / "model.tflite", self.folder / "export"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.model.write_bytes(content)
        assert _command("export", self.model, self.export, "--format", "c", *self.options, *export_options)[0] == 0
        self.status = None  # of the last run on the host

    def _build(self, compiler, faults, flags):
        source, program = self.folder / "bench.c", self.folder / "bench"
        source.write_text(planted(faults), "utf-8")
        warnings = [] if faults else WARNINGS
        subprocess.check_call([compiler, "-std=c99", *warnings, "-I", self.export, source, *flags, "-o", program])
        return program

    def run(self, faults=(), flags=()):
        """Return the log of a run on the host."""
        done = subprocess.run([self._build("cc", faults, flags)], stdout=subprocess.PIPE, text=True, timeout=120)
        assert done.returncode in (0, 1, 2), f"the bench crashed with {done.returncode}"
        self.status = done.returncode
        return done.stdout

    def run_on(self, core, faults=(), flags=()):
        """Return the UART's log of a run on bare metal, with no C library."""
        board = BOARDS[core]
        bare = ["-O2", "-ffreestanding", "-nostdlib", "-T", EXAMPLES / "cortex_m.ld", EXAMPLES / "cortex_m.c", "-lgcc"]
        program = self._build("arm-none-eabi-gcc", faults, [*board.flags, *flags, *bare])
        qemu = f"qemu-system-arm -M {board.machine} -display none -nic none -serial stdio -no-reboot -kernel"
        return subprocess.check_output([*qemu.split(), program], stdin=subprocess.DEVNULL, text=True, timeout=120)

    def diff(self, log, *options):
        """Return the report of `qstage diff --json`, with its exit status as "status"."""
        path = self.folder / "bench.log"
        path.write_text(log, "utf-8")
        status, printed = _command("diff", self.model, path, "--json", *self.options, *options)
        return json.loads(printed) | {"status": status}
