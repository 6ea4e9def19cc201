"""Runs a Python module under qemu, and returns the instructions that its marked regions executed.

A block is a straight sequence of instructions that ends at a branch. A run lists blocks in the order of execution.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.arm_cost.cores import CORES

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"
TRACER = BUILD / "arm-cost"


class Block(NamedTuple):
    library: str  # the path of the file that holds it
    offset: int  # from the address at which that file is loaded
    instructions: list[int]


class Mapping(NamedTuple):
    begin: int
    end: int
    library: str


@dataclass(frozen=True)
class Trace:
    blocks: list[Block]
    runs: dict[str, np.ndarray]  # for each region's label, indices into `blocks`

    def instructions(self, label: str) -> int:
        """Count the instructions that a region executed."""
        lengths = np.array([len(block.instructions) for block in self.blocks])
        return int(lengths[self.runs[label]].sum())

    def within(self, libraries: str) -> "Trace":
        """Keep only what ran in the libraries whose paths match a regular expression."""
        is_kept = np.array([bool(re.search(libraries, block.library)) for block in self.blocks])
        return replace(self, runs={label: run[is_kept[run]] for label, run in self.runs.items()})


def trace_aarch64(module: str, argument: object, core: str, libc_root: Path = BUILD / "arm/root") -> Trace:
    """Trace a module on a CPU that has a core's features and its part number, by which the peers choose kernels."""
    view = subprocess.check_output([TOP / "scripts/arm-cpuinfo", CORES[core].name, libc_root], text=True)
    roots = libc_root / "usr", BUILD / "arm/root/usr", BUILD / "arm/root"
    library_path = ":".join(str(root / "lib/aarch64-linux-gnu") for root in roots)
    settings = {
        "QEMU_CPU": CORES[core].qemu_cpu,
        "ARM_LIBC_ROOT": view.strip(),
        "QEMU_SET_ENV": f"LD_LIBRARY_PATH={library_path}",
    }
    return _trace(TOP / "scripts/arm-python", module, argument, settings)


def trace_arm32(module: str, argument: object) -> Trace:
    """Trace a module on Armv7. Such a trace gives instruction counts, but no cycles."""
    return _trace(TOP / "scripts/arm32-python", module, argument, {})


def _trace(python: Path, module: str, argument: object, settings: dict[str, str]) -> Trace:
    """Run a module that calls `regions.record`. It gets `argument` as JSON on its command line."""
    with TemporaryDirectory(dir=TRACER) as folder:
        environment = {
            **os.environ,
            **settings,
            "PATH": f"{TRACER / 'bin'}:{os.environ['PATH']}",
            "TRACE_FOLDER": folder,
            "PYTHONHASHSEED": "0",
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONDONTWRITEBYTECODE": "",  # compiling the standard library in every run is slow
        }
        command = [str(python), "-m", module, json.dumps(argument)]
        done = subprocess.run(command, cwd=TOP, env=environment, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            sys.exit(f"{done.stderr}{module} exited with {done.returncode} under qemu")
        return _read_trace(Path(folder))


def _read_trace(folder: Path) -> Trace:
    index = json.loads((folder / "index.json").read_text())
    mappings = _file_mappings(index["memory_map"])
    blocks = [_read_block(line, mappings) for line in (folder / "blocks.txt").read_text().splitlines()]
    runs = {label: np.fromfile(folder / f"{number}.run", np.int32) for number, label in enumerate(index["labels"])}
    return Trace(blocks, runs)


def _file_mappings(memory_map: str) -> list[Mapping]:
    """Parse /proc/self/maps, whose lines rise by address."""
    lines = re.findall(r"^(\w+)-(\w+) [^/\n]*(/.*)$", memory_map, re.MULTILINE)
    return [Mapping(int(begin, 16), int(end, 16), library) for begin, end, library in lines]


def _read_block(line: str, mappings: Sequence[Mapping]) -> Block:
    address, *instructions = (int(word, 16) for word in line.split())
    for mapping in mappings:
        if mapping.begin <= address < mapping.end:
            load_address = next(each.begin for each in mappings if each.library == mapping.library)
            return Block(mapping.library, address - load_address, instructions)
    return Block("", address, instructions)
