"""Draws modelled cost against width, ACL beside qstage, into the file given."""

import sys
from math import prod

from arm_model import model
from matplotlib.figure import Figure
from stage_cases import Case

WIDTHS = range(1, 131)
TOP = 14


def main(path: str) -> None:
    costs = model({Case("double", width): ["acl"] for width in WIDTHS}, ["N1"])
    figure = Figure(figsize=(8, 3.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    for name, label, colour in [("acl", "Arm Compute Library 20.08", "tab:orange"), ("qstage", "qstage", "tab:blue")]:
        cycles = [cost[name]["N1"] / prod(case.shape) for case, cost in costs.items()]
        axes.plot(WIDTHS, cycles, ".-", markersize=3, label=label, color=colour)
    axes.set(
        xlabel="tensor width",
        ylabel="modelled cycles per element",
        xlim=(0, 131),
        ylim=(0, TOP),
        xticks=range(0, 131, 16),
    )
    axes.set_title("Fixed point with bias to uint8, modelled for Neoverse N1 (lower is better)", fontsize=11)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    main(sys.argv[1])
