"""Runs each case's contenders under qemu. cases.py starts it."""

import json
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from benchmarks.arm_cost.regions import Work, record
from qstage._native import lib


def regions(jobs: list[tuple[str, list[Any], list[str]]]) -> Iterator[tuple[str, Work]]:
    yield "empty call", lib.qs_round_to_nearest
    for number, (module_name, fields, peers) in enumerate(jobs):
        module = import_module(module_name)
        for contender, work in module.contenders(module.Case(*fields), peers).items():
            yield f"{number}/{contender}", work


if __name__ == "__main__":
    record(regions(json.loads(sys.argv[1])))
