"""The matrix product on NEON beside ACL and XNNPACK, in modelled cycles."""

import argparse
from math import prod

from benchmarks.arm_cost.cases import model
from benchmarks.arm_cost.cores import CORES, add_cores_option
from benchmarks.goals import judged
from benchmarks.layers import matmul_cases
from qstage._cli.timing import table

SHAPE = 65, 255, 253
GOALS = {"A72": (7.4, 8), "N1": (26.6, 29), "V2": (81.5, 90)}  # in MACs per cycle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_cores_option(parser)
    peers = list(matmul_cases.PEERS)
    rows = []
    for core in parser.parse_args().cores:
        case = matmul_cases.Case(*SHAPE, CORES[core].backend)
        costs = model({case: peers}, [core], traced_on=core)[case]
        speeds = {name: prod(SHAPE) / cost[core] for name, cost in costs.items()}
        peer_cells = [f"{speeds[peer]:.2f}" for peer in peers]
        rows.append([core, case.backend, *peer_cells, *judged(speeds["qstage"], *GOALS.get(core, ()))])
    print("\nModelled MACs per cycle at {}x{}x{}, int8, output stage included".format(*SHAPE))
    print(table(["core", "back end", *peers, "qstage", "must", "aim", "reached"], rows))


if __name__ == "__main__":
    main()
