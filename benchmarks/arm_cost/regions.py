"""Marks the regions to trace. This module runs under qemu, and tracing.py reads what it leaves."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

Work = Callable[[], object]


def record(regions: Iterable[tuple[str, Work]]) -> None:
    """Run each labelled piece of work once to warm up, and once between the plugin's markers."""
    labels = []
    for label, work in regions:
        labels.append(label)
        work()
        os.access("/arm-cost/begin", os.F_OK)
        work()
        os.access("/arm-cost/end", os.F_OK)
    index = {"labels": labels, "memory_map": Path("/proc/self/maps").read_text()}
    Path(os.environ["TRACE_FOLDER"], "index.json").write_text(json.dumps(index))
