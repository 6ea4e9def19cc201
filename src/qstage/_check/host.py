"""Finds the operators that an installed runtime computes differently on this CPU than on the named one."""

import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._base.errors import NotComputedError
from .._models.operator import Operator, stage_for
from .._operators.bound import Target
from .._operators.registry import arithmetic_of
from .._runtimes.runtime import Cpu
from .._runtimes.table import LITERT_BY_CPU, ORT_BY_CPU

_CPUINFO = Path("/proc/cpuinfo")
_CORE = re.compile(r"^CPU implementer\s*: (\w+)$.*?^CPU part\s*: (\w+)$", re.MULTILINE | re.DOTALL)
_A53_AND_A55 = {("0x41", "0xd03"), ("0x41", "0xd05")}  # the implementer and the part


def host_cpu() -> Cpu | None:
    """Tell which kind of CPU this is. One that also has larger cores does not count as a Cortex-A53."""
    machine = platform.machine()
    if machine == "x86_64":
        return Cpu.X86_64
    if machine not in ("aarch64", "arm64"):
        return None
    cores = set()
    with suppress(OSError):  # macOS has no such file, and no such core
        cores = set(_CORE.findall(_CPUINFO.read_text("utf-8")))
    return Cpu.CORTEX_A53 if cores and cores <= _A53_AND_A55 else Cpu.ARM64


def _has_same_arithmetic(operator: Operator, other: Target) -> bool:
    try:
        if operator.layer:
            return stage_for(operator, other) == stage_for(operator, operator.node.target)
        return arithmetic_of(replace(operator.node, target=other)).family is arithmetic_of(operator.node).family
    except NotComputedError:
        return False


def differing_on_this_cpu(operators: Sequence[Operator], target: Target) -> dict[Operator, str]:
    """List the computed operators for which the installed runtime cannot give the target's bytes, with the reason."""
    cpu = host_cpu()
    names = next((each for each in (LITERT_BY_CPU, ORT_BY_CPU) if target.like in each.values()), None)
    if cpu is None or names is None:
        return {}
    here = target._replace(like=names[cpu])
    reason = f"its output depends on the CPU; to check it on this one, use --like {here.like}"
    return {each: reason for each in operators if not each.refusal and not _has_same_arithmetic(each, here)}
