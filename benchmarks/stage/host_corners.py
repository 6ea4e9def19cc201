"""What each rule, type and layout costs over the plain case on this machine, in interleaved wall time."""

import platform
from functools import partial

import numpy as np

import qstage
from benchmarks.goals import judged
from benchmarks.stage.corner_cases import CORNERS, Case, contenders
from qstage._cli.timing import interleave, table

SHAPE = 1001, 999
BACKEND = "avx2" if "avx2" in qstage.backends() else qstage.backends()[0]  # AVX-512 has only a few of the kernels


def main() -> None:
    runs = {title: contenders(Case(title, *SHAPE, BACKEND))["qstage"] for title in CORNERS}
    plain = next(iter(runs.values()))
    rows = []
    for title, corner in CORNERS.items():
        times = interleave({"plain": plain, "corner": runs[title]})
        goals = corner.neon if platform.machine() == "aarch64" else corner.avx2
        rows.append([title, f"{times['corner'] * 1e6:.0f}", *judged(times["corner"] / times["plain"], *goals or ())])
    copy = partial(np.copyto, np.empty(SHAPE, np.int32), np.ones(SHAPE, np.int32))
    times = interleave({"copy": copy, "corner": runs["`Dequantize`"]})
    rows.append(["`Dequantize`, over a copy of its bytes", "", *judged(times["corner"] / times["copy"], 2, 1.3)])
    print(f"Cost over the plain case at {SHAPE} on {BACKEND}, measured")
    print(table(["case", "microseconds", "cost", "must", "aim", "reached"], rows))


if __name__ == "__main__":
    main()
