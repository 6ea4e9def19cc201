"""Asks llvm-mca when each instruction retires, and corrects the faults that its models are known to have."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from benchmarks.arm_cost.cores import CORES
from benchmarks.arm_cost.tracing import Block

FEATURES = "-mattr=+v8.6a,+dotprod,+i8mm,+fullfp16"
# System calls, atomics, pointer authentication, hints and cache operations count as `nop`.
UNMODELLED = re.compile(r"^(svc|ldadd|ldset|ldclr|swp|cas|paci|auti|bti|hint|dc\b).*")
CALL = re.compile(r"^bl(r?)\b")
DOT_PRODUCT = re.compile(r"[su]dot\s")
HALF_VECTOR_MOVE = re.compile(r"ldr\s+[dx]\d|mov\s+v\d+\.d\[1\], x")
LANE_LOAD = re.compile(r"ld2\s+\{ v(\d+)\.d, v(\d+)\.d \}\[(\d)\], (\[x\d+\])(, #16)?")


def assembly(blocks: Sequence[Block], core: str) -> list[list[str]]:
    """Return the lines that llvm-mca is given for each block. The corrections do not depend on whose code it is."""
    text_of = _disassemble(sorted({word for block in blocks for word in block.instructions}))
    listings = [[text_of[word] for word in block.instructions] for block in blocks]
    if core == "A55":
        return [_without_paired_moves(lines) for lines in listings]
    if core == "V2":
        return [[part for line in lines for part in _unchained_lane_load(line)] for lines in listings]
    return listings


def _without_paired_moves(lines: list[str]) -> list[str]:
    """Drop a 64-bit load or an INS that follows a dot product.

    Cortex-A55 issues the two together, and kernels for that core rely on it. llvm-mca charges a stall instead.
    """
    return [
        line
        for previous, line in pairwise(["", *lines])
        if not (DOT_PRODUCT.match(previous) and HALF_VECTOR_MOVE.match(line))
    ]


def _unchained_lane_load(line: str) -> list[str]:
    """Replace an LD2 to a 64-bit lane by as many loads and vector operations.

    For Neoverse V2, llvm-mca makes each such LD2 wait for the whole latency of the last one to the same registers.
    """
    load = LANE_LOAD.fullmatch(line)
    if not load:
        return [line]
    first, second, lane, address, increment = load.groups(default="")
    if lane == "0":
        vector_operations = [f"mvn v{register}.16b, v{register}.16b" for register in (first, second)]
        return [f"ldp d{first}, d{second}, {address}{increment}", *vector_operations]
    half_increment = ", #8" if increment else ""
    return [f"ld1 {{v{first}.d}}[1], {address}", f"ld1 {{v{second}.d}}[1], {address}{half_increment}"]


def _disassemble(words: list[int]) -> dict[int, str]:
    source = "\n".join(" ".join(map(hex, word.to_bytes(4, "little"))) for word in words)
    listing = _run_tool("llvm-mc", ["--disassemble", "-triple=aarch64"], source)
    lines = [line.split("//")[0].strip() for line in listing.splitlines()]
    lines = [line for line in lines if line and not line.startswith(".")]
    lines = [UNMODELLED.sub("nop", line) for line in lines]
    lines = [CALL.sub(r"b\1", line) for line in lines]  # llvm-mca charges 100 cycles for a call, and 1 for a jump
    return dict(zip(words, lines, strict=True))


def retire_cycles(listings: Sequence[Sequence[str]], core: str) -> list[np.ndarray]:
    """Model each listing from an empty pipeline. Return the cycle by which each line and all before it have retired."""
    source = "".join("\n".join(["# LLVM-MCA-BEGIN", *lines, "# LLVM-MCA-END\n"]) for lines in listings)
    target = ["-mtriple=aarch64", f"-mcpu={CORES[core].name}"]
    views = ["-iterations=1", "-all-views=0", "-timeline", "-timeline-max-cycles=0", "-json"]
    report = _run_tool("llvm-mca", target + views, source)
    retired = np.array(re.findall(r'"CycleRetired": (\d+)', report), np.int64)
    ends = np.cumsum([len(lines) for lines in listings])
    if len(retired) != ends[-1]:
        sys.exit(f"llvm-mca modelled {len(retired)} of {ends[-1]} instructions")
    return [np.maximum.accumulate(cycles) for cycles in np.split(retired, ends[:-1])]


def _run_tool(name: str, options: list[str], source: str) -> str:
    program = name + os.environ.get("ARMCOST_LLVM_SUFFIX", "-19")
    done = subprocess.run([program, FEATURES, *options], input=source, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{program} failed: {done.stderr[:500]}")
    return done.stdout
