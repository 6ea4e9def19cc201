"""The instructions that the plain stage executes on Armv7, counted under qemu."""

import sys
from math import prod
from pathlib import Path

from benchmarks.arm_cost.armcost import code_ranges, mark, qemu_log, regions
from benchmarks.goals import judged
from benchmarks.stage.stage_cases import Case, contenders
from qstage._cli.timing import table

GOALS = {7: (), 21: (), 1921: (3, 2.2)}  # by width


def main() -> None:
    command = [str(Path(__file__).parents[2] / "scripts/arm32-python"), "-m", __spec__.name, "traced"]
    ranges = code_ranges(qemu_log(command, QEMU_LOG="strace", QEMU_DFILTER="0+1"), r"qstage/_native|/libc\.so")
    log = qemu_log(command, QEMU_LOG="in_asm,exec,nochain,strace", QEMU_DFILTER=ranges)
    counts = {int(label): len(words) for label, words in regions(log, [])}
    rows = [[width, *judged(counts[width] / prod(Case("double", width).shape), *GOALS[width])] for width in GOALS]
    print("Instructions per element on Armv7: `double` with bias to uint8")
    print(table(["width", "instructions", "must", "aim", "reached"], rows))


if __name__ == "__main__":
    if sys.argv[1:] == ["traced"]:
        for width in GOALS:
            mark(str(width), contenders(Case("double", width), [])["qstage"])
    else:
        main()
