"""Models the cases of the stage and the layers, for qstage and its C++ peers. Python's own work is left out."""

from collections.abc import Iterable, Mapping
from typing import Any

from benchmarks.arm_cost.cores import CORES
from benchmarks.arm_cost.cycles import block_cycles
from benchmarks.arm_cost.tracing import BUILD, trace_aarch64

Cost = dict[str, float]  # "instructions", and the cycles of each core

# libc counts for its memcpy. What CPython does there for an empty call is taken off every region.
LIBRARIES = r"qstage/_native|_driver\.so|libarm_compute|libXNNPACK|libpthreadpool|/lib(c|m|stdc\+\+)\.so"
PEERS_ROOT = BUILD / "acl/trixie"  # the peers need Debian 13's libraries, which scripts/acl.mk fetches


def model(
    peers_of: Mapping[Any, list[str]], cores: Iterable[str] = CORES, traced_on: str = "N1"
) -> dict[Any, dict[str, Cost]]:
    """Return, for each case, the cost of qstage and of the peers listed for it. One trace serves all `cores`."""
    jobs = [(type(case).__module__, case, peers) for case, peers in peers_of.items()]
    trace = trace_aarch64("benchmarks.arm_cost.cases_traced", jobs, traced_on, PEERS_ROOT).within(LIBRARIES)
    regions: dict[str, Cost] = {label: {"instructions": trace.instructions(label)} for label in trace.runs}
    for core in cores:
        for label, cycles in block_cycles(trace, core).items():
            regions[label][core] = cycles.sum()

    empty_call = regions.pop("empty call")
    cases = list(peers_of)
    costs: dict[Any, dict[str, Cost]] = {case: {} for case in cases}
    for label, cost in regions.items():
        number, contender = label.split("/")
        costs[cases[int(number)]][contender] = {key: value - empty_call[key] for key, value in cost.items()}
    return costs
