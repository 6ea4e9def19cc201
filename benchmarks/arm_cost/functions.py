"""Divides a region's cycles among the C functions that spent them."""

import re
import subprocess
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from benchmarks.arm_cost.tracing import Block

PYTHON = "Python"  # CPython, NumPy and cffi together
CONTENDERS = re.compile(r"qstage/_native|ai_edge_litert")
C_LIBRARIES = re.compile(r"/(libc|libm|libstdc\+\+|ld-linux)[-.]")
END_OF_LINKER_STUB = 0xD61F0220  # `br x17`, by which a call reaches another library


def cycles_by_function(blocks: Sequence[Block], run: np.ndarray, cycles: np.ndarray) -> dict[str, float]:
    """Sum the cycles of a run by function. What the C library does, such as memcpy, counts for its caller."""
    counts_for_caller = np.array([_counts_for_caller(block) for block in blocks])
    own_positions = np.where(counts_for_caller[run], 0, np.arange(len(run)))
    owners = run[np.maximum.accumulate(own_positions)]
    cycles_by_block = np.bincount(owners, cycles)
    totals: Counter[str] = Counter()
    for number in np.flatnonzero(cycles_by_block):
        totals[_function_of(blocks[number])] += cycles_by_block[number]
    return dict(totals)


def _counts_for_caller(block: Block) -> bool:
    return bool(C_LIBRARIES.search(block.library)) or block.instructions[-1] == END_OF_LINKER_STUB


def _function_of(block: Block) -> str:
    if not CONTENDERS.search(block.library):
        return PYTHON
    offsets, names = _symbols(block.library)
    index = bisect_right(offsets, block.offset) - 1
    return names[index] if index >= 0 else "(no symbol)"


@cache
def _symbols(library: str) -> tuple[list[int], list[str]]:
    """List the offsets of a library's functions in rising order, and their names without parameters."""
    command = ["aarch64-linux-gnu-nm", "--numeric-sort", "--defined-only", "--demangle", library]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    symbols = re.findall(r"^(\w+) [tTwW] ([^$.][^(\n]*)", listing, re.MULTILINE)
    return [int(offset, 16) for offset, _ in symbols], [name for _, name in symbols]
