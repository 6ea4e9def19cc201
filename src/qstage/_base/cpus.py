"""Counts the CPUs that this process may use. In a container, that can be fewer than the machine has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path


def _quota_files(root: Path) -> Iterator[list[Path]]:
    """Yields the files that hold the CPU quota and period of this process's control groups and their parents."""
    for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        # A container may see its own group at the top of the mount, whatever its name.
        for folder in (group, *group.parents):
            if not controllers:  # version 2
                yield [root / "sys/fs/cgroup" / folder / "cpu.max"]
            elif "cpu" in controllers.split(","):  # version 1
                yield [root / "sys/fs/cgroup/cpu" / folder / f"cpu.cfs_{part}_us" for part in ("quota", "period")]


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """Returns the number of CPUs that the control groups allow, or None if there is no limit.

    The number is the smallest ceil(quota / period) of this process's control groups and their parents.
    """
    limits = []
    with suppress(OSError, ValueError):
        for files in _quota_files(root):
            with suppress(OSError, ValueError):  # no such file, or the quota "max"
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                if quota > 0:
                    limits.append(-(-quota // period))
    return min(limits, default=None)


def usable_cpus() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, cpu_quota() or allowed)
