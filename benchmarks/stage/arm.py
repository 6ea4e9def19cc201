"""The output stage on NEON beside ACL and gemmlowp, in modelled cycles."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from benchmarks.arm_cost.cases import Cost, model
from benchmarks.arm_cost.cores import CORES
from benchmarks.goals import judged
from benchmarks.stage.stage_cases import ACL_24, ACL_53, Case
from qstage._cli.timing import table

GOALS = {7: (15, 17), 21: (5.5, 6), 127: (3, 3.3), 1921: (1.6, 1.75)}  # width -> (must, aim) over ACL 53.2
STAGES = {"floor_up": "floor_up to int8", "double": "double to uint8", "floor": "integer to uint8"}


class Comparison(NamedTuple):
    title: str
    peer: str
    case: Case
    goals: tuple[float, ...] = ()

    @property
    def peers_case(self) -> Case:
        """ACL's standalone stage has no parameters per channel, so it runs with one multiplier."""
        return self.case._replace(layout="") if self.case.per_channel else self.case


COMPARISONS = [
    *(Comparison("contiguous", ACL_53, Case("floor_up", width), goals) for width, goals in GOALS.items()),
    *(Comparison("rows with gaps", ACL_53, Case("floor_up", width, layout="strided")) for width in (7, 21, 63)),
    *(Comparison("per channel", ACL_53, Case("floor_up", width, layout="per channel")) for width in GOALS),
    *(Comparison("contiguous", ACL_24, Case(rule, width)) for rule in ("double", "floor") for width in GOALS),
    *(Comparison("clamp", ACL_24, Case(rule, 1921, clamp="clamp")) for rule in ("double", "floor")),
    *(Comparison(f"shift {shift}", ACL_24, Case("double", 1921, shift)) for shift in (1, 16)),
    *(Comparison("contiguous", "gemmlowp", Case("double", width), (1.2, 1.5)) for width in GOALS),
]
PER_CHANNEL = [Case(rule, width, layout="per channel") for rule in ("double", "single", "f32") for width in (7, 127)]
CHANNELS_FIRST = [Case("double", size, layout="channels first") for size in (9, 49, 196, 3136)]


def per_element(case: Case, cost: Cost) -> Iterable[str]:
    return (f"{value / prod(case.shape):.2f}" for value in cost.values())


def modelled() -> dict[Case, dict[str, Cost]]:
    """The two versions of ACL have the same symbols, so each gets a process of its own."""
    with_53: dict[Case, list[str]] = {}
    others: dict[Case, list[str]] = {case: [] for case in PER_CHANNEL + CHANNELS_FIRST}
    for comparison in COMPARISONS:
        peers_of = with_53 if comparison.peer == ACL_53 else others
        peers_of.setdefault(comparison.case, [])
        peers_of[comparison.peers_case] = sorted({*peers_of.get(comparison.peers_case, []), comparison.peer})
    return model(with_53) | model(others)


def main() -> None:
    costs = modelled()
    rows = []
    for comparison in COMPARISONS:
        title, peer, case, goals = comparison
        ours, theirs = costs[case]["qstage"], costs[comparison.peers_case][peer]
        ratio, core = min((theirs[core] / ours[core], core) for core in CORES)
        rows.append([STAGES[case.rule], title, case.width, peer, core, *judged(ratio, *goals)])
    print("\nThe peer's modelled cycles over qstage's, at the worst core")
    print(table(["stage", "case", "width", "peer", "worst at", "ratio", "must", "aim", "reached"], rows))

    shown = [Case(rule, width) for rule in STAGES for width in (21, 1921)] + [Case("floor", 1921, clamp="clamp")]
    rows = [
        [f"{STAGES[case.rule]} {case.clamp}", case.width, name, *per_element(case, cost)]
        for case in shown
        for name, cost in costs[case].items()
    ]
    print("\nInstructions and modelled cycles per element")
    print(table(["stage", "width", "library", "instructions", *CORES], rows))

    rows = [
        [case.layout, case.rule, case.width, *per_element(case, costs[case]["qstage"])]
        for case in PER_CHANNEL + CHANNELS_FIRST
    ]
    print("\nThe same with per-channel int8 parameters. Per channel: must 3.2 instructions, aim 2.4")
    print(table(["layout", "rule", "width, or H x W", "instructions", *CORES], rows))


if __name__ == "__main__":
    main()
