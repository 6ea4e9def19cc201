"""The instructions that the plain stage executes on Armv7, counted under qemu."""

from math import prod

from benchmarks.arm_cost.tracing import trace_arm32
from benchmarks.goals import judged
from benchmarks.stage.stage_cases import Case
from qstage._cli.timing import table

GOALS = {7: (), 21: (), 1921: (3, 2.2)}  # by width


def main() -> None:
    cases = [Case("double", width) for width in GOALS]
    jobs = [(Case.__module__, case, []) for case in cases]
    trace = trace_arm32("benchmarks.arm_cost.cases_traced", jobs).within(r"qstage/_native|/libc\.so")
    rows = []
    for number, case in enumerate(cases):
        instructions = trace.instructions(f"{number}/qstage") - trace.instructions("empty call")
        rows.append([case.width, *judged(instructions / prod(case.shape), *GOALS[case.width])])
    print("Instructions per element on Armv7: `double` with bias to uint8")
    print(table(["width", "instructions", "must", "aim", "reached"], rows))


if __name__ == "__main__":
    main()
