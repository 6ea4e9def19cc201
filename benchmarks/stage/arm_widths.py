"""Draws modelled cost against width, ACL beside qstage, into the file given."""

import sys
from math import prod

from matplotlib.figure import Figure

from benchmarks.arm_cost.cases import model
from benchmarks.stage.stage_cases import ACL_53, Case

# Both sides of every multiple of 16, and enough between them to show the slope.
WIDTHS = [width for width in range(4, 130) if width % 16 in (0, 1, 7, 15) or width < 24]
TOP = 8
# (layout, library, label, colour)
LINES = [
    ("", ACL_53, "Arm Compute Library 53.2", "tab:orange"),
    ("strided", "qstage", "qstage, gaps between rows", "tab:green"),
    ("per channel", "qstage", "qstage, parameters per channel", "tab:purple"),
    ("", "qstage", "qstage", "tab:blue"),
]


def main(path: str) -> None:
    cases = {layout: [Case("floor_up", width, layout=layout) for width in WIDTHS] for layout, *_ in LINES}
    costs = model({case: [] if layout else [ACL_53] for layout in cases for case in cases[layout]}, ["N1"])
    figure = Figure(figsize=(8, 3.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    for layout, name, label, colour in LINES:
        cycles = [costs[case][name]["N1"] / prod(case.shape) for case in cases[layout]]
        axes.plot(WIDTHS, cycles, ".-", markersize=3, linewidth=1, label=label, color=colour)
    axes.set(
        xlabel="tensor width",
        ylabel="modelled cycles per element",
        xlim=(0, 131),
        ylim=(0, TOP),
        xticks=range(0, 131, 16),
    )
    axes.set_title("floor_up with bias to int8, modelled for Neoverse N1 (lower is better)", fontsize=11)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    main(sys.argv[1])
