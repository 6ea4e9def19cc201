"""Runs under qemu and marks the regions that the JSON argument lists. arm_model.py starts it."""

import json
import sys
from importlib import import_module

from benchmarks.arm_cost.armcost import mark
from qstage._native import lib

mark("call", lib.qs_round_to_nearest)
for number, (module, case, *arguments) in enumerate(json.loads(sys.argv[1])):
    cases = import_module(module)
    for name, run in cases.contenders(cases.Case(*case), *arguments).items():
        mark(f"{number}/{name}", run)
