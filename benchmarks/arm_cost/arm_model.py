"""Models workloads of the installed extension, and of its peers, inside aarch64 CPython."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.arm_cost.armcost import CORES, Cost, measure

TOP = Path(__file__).resolve().parents[2]
# libc is traced for memcpy. What CPython does there for an empty call is taken off every region.
LIBRARIES = r"qstage/_native|_driver\.so|libarm_compute|libXNNPACK|libpthreadpool|/lib(c|m|stdc\+\+)\.so"

# The peers need Debian 13's libraries, and the cores qemu 10. Both come from scripts/acl.mk.
BUILD = TOP / "build"
FOLDERS = [BUILD / root / "lib/aarch64-linux-gnu" for root in ("acl/trixie/usr", "arm/root/usr", "arm/root")]
EMULATOR = {
    "ARM_QEMU": str(BUILD / "acl/qemu/usr/bin/qemu-aarch64"),
    "ARM_LIBC_ROOT": str(BUILD / "acl/trixie"),
    "QEMU_RESERVED_VA": "64G",  # or qemu 10 maps the libraries elsewhere in every run
    "PYTHONDONTWRITEBYTECODE": "",  # compiling the standard library under the trace takes minutes
    "QEMU_SET_ENV": "LD_LIBRARY_PATH=" + ":".join(map(str, FOLDERS)),
}


def model(
    peers_of: Mapping[Any, list[str]], cores: Iterable[str] = CORES, cpu: str = "neoverse-n1"
) -> dict[Any, dict[str, Cost]]:
    """For each case, the cost of qstage and of the peers listed for it. `cpu` is the one that qemu reports."""
    jobs = json.dumps([(type(case).__module__, case, peers) for case, peers in peers_of.items()])
    command = [str(TOP / "scripts/arm-python"), "-m", "benchmarks.arm_cost.arm_regions", jobs]
    cases = list(peers_of)
    costs: dict[Any, dict[str, Cost]] = {case: {} for case in cases}
    regions = measure(command, LIBRARIES, cores, QEMU_CPU=cpu, **EMULATOR)
    call = regions.pop("call")
    for label, cost in regions.items():
        number, name = label.split("/")
        costs[cases[int(number)]][name] = {key: value - call[key] for key, value in cost.items()}
    return costs
