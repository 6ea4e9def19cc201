"""What each rule, type and layout costs over the plain case on NEON, in modelled cycles."""

from benchmarks.arm_cost.cases import model
from benchmarks.goals import judged
from benchmarks.stage.corner_cases import CORNERS, Case
from qstage._cli.timing import table

SHAPE = 128, 250  # as many elements as the NCHW view has


def main() -> None:
    # The model does not see NumPy, which checks that int64 values fit where they are not contiguous.
    cases = [Case(title, *SHAPE) for title, corner in CORNERS.items() if corner.layout != "int64"]
    cycles = {case.title: cost["qstage"]["N1"] for case, cost in model({case: [] for case in cases}, ["N1"]).items()}
    plain = cycles[cases[0].title]
    rows = [[title, *judged(cost / plain, *CORNERS[title].neon or ())] for title, cost in cycles.items()]
    print(f"\nCost over the plain case at {SHAPE}, modelled for Neoverse N1")
    print(table(["case", "cost", "must", "aim", "reached"], rows))


if __name__ == "__main__":
    main()
