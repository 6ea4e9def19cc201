"""The Arm cores that are modelled."""

import argparse
from typing import NamedTuple


class Core(NamedTuple):
    name: str  # as llvm-mca and scripts/arm-cpuinfo know it
    qemu_cpu: str  # a CPU of qemu 7 that has the same features
    backend: str  # the one that qstage chooses there


CORES = {
    "A53": Core("cortex-a53", "cortex-a53", "neon"),
    "A55": Core("cortex-a55", "cortex-a76", "neon-dotprod"),
    "A72": Core("cortex-a72", "cortex-a72", "neon"),
    "N1": Core("neoverse-n1", "neoverse-n1", "neon-dotprod"),
    "V2": Core("neoverse-v2", "max,sve=off,sme=off,pauth=off", "neon-i8mm"),
}


def add_cores_option(parser: argparse.ArgumentParser) -> None:
    """Add `--cores`, which gives a list of keys of CORES."""
    parser.add_argument("--cores", type=_core_list, default=list(CORES), help=f"some of {','.join(CORES)}")


def _core_list(text: str) -> list[str]:
    cores = text.split(",")
    for core in cores:
        if core not in CORES:
            raise argparse.ArgumentTypeError(f"{core} is not one of {', '.join(CORES)}")
    return cores
