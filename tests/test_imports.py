"""Imports run one way, and need only NumPy and cffi."""

import ast
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import qstage


def test_the_modules_form_no_cycle_and_need_no_extra():
    inner, outer = {}, set()
    for path in Path(qstage.__file__).parent.glob("*.py"):
        inner[path.stem] = set()
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.level:
                inner[path.stem] |= {node.module} if node.module else {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                outer.add(node.module)
            elif isinstance(node, ast.Import):
                outer |= {alias.name for alias in node.names}
    TopologicalSorter(inner).prepare()  # raises on a cycle
    assert {name.split(".")[0] for name in outer} - sys.stdlib_module_names == {"numpy"}
