"""The layers on NEON, in modelled cycles, and the matrix product beside ACL and XNNPACK.

arm_layers.py [CORE...] models only the product, on the cores named.
"""

import sys
from math import prod

from benchmarks.arm_cost.arm_model import model
from benchmarks.goals import judged
from benchmarks.layers import matmul_cases
from benchmarks.models import model_cases
from qstage._cli.timing import table

SHAPE = 65, 255, 253
# core -> qemu's CPU, by which the peers pick their kernels, qstage's back end there, and the goals in MACs per cycle
TARGETS = {
    "A53": ("cortex-a53", "neon", ()),
    "A72": ("cortex-a72", "neon", (7.4, 8)),
    "A55": ("cortex-a55", "neon-dotprod", ()),
    "N1": ("neoverse-n1", "neon-dotprod", (26.6, 29)),
    "V2": ("neoverse-n2,sve=off", "neon-i8mm", (81.5, 90)),  # qemu has no V2
}


def products(cores: list[str]) -> None:
    rows, peers = [], list(matmul_cases.PEERS)
    for core in cores:
        cpu, backend, goals = TARGETS[core]
        case = matmul_cases.Case(*SHAPE, backend)
        speeds = {name: prod(SHAPE) / cost[core] for name, cost in model({case: peers}, [core], cpu)[case].items()}
        rows.append([core, backend, *(f"{speeds[peer]:.2f}" for peer in peers), *judged(speeds["qstage"], *goals)])
    print("\nModelled MACs per cycle at {}x{}x{}, int8, output stage included".format(*SHAPE))
    print(table(["core", "back end", *peers, "qstage", "must", "aim", "reached"], rows))


def whole_models() -> None:
    rows, models = [], [name for name in model_cases.models() if name != "MobileNetV2"]  # its trace is too long
    for core, (cpu, backend, _) in TARGETS.items():
        costs = model({model_cases.Case(name, backend): [] for name in models}, [core], cpu)
        rows.append([core, backend, *(f"{cost['qstage'][core] / 1e6:.2f}" for cost in costs.values())])
    print("\nMillions of modelled cycles for a whole model")
    print(table(["core", "back end", *models], rows))


def main(cores: list[str]) -> None:
    if not set(cores) <= set(TARGETS):
        sys.exit(f"the cores are {', '.join(TARGETS)}")
    products(cores or list(TARGETS))
    if not cores and model_cases.models():
        whole_models()


if __name__ == "__main__":
    main(sys.argv[1:])
