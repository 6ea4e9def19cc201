"""Imports and includes run one way, the package needs only NumPy and cffi, and the examples only public names."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import qstage

TOP, PACKAGE = Path(__file__).parents[2], Path(qstage.__file__).parent
CSRC = (TOP / "csrc").resolve()

# Lowest first. A part may use itself and the parts before it.
PYTHON_ORDER = [
    *("_version", "_native", "_base", "_stage", "reference", "acl", "_runtimes", "_layers", "_graph", "_program"),
    *(
        "_operators",
        "_formats",
        "_models",
        "_vectors",
        "_suite",
        "_check",
        "_diagnose",
        "_identify",
        "__init__",
        "_cli",
        "__main__",
    ),
]
C_ORDER = ["api.h", "base", "backend.h", "stage", "layer", "model", "backends.c", "python"]


def parse(path):
    return ast.parse(path.read_text("utf-8"))


def imported(nodes, package=None):
    """Full names: `from a import b` gives a.b."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def module_of(name):
    """The module that defines a dotted name within qstage, as the parts of its path."""
    parts = name.split(".")[1:]
    while parts and not any(PACKAGE.joinpath(*parts[:-1]).glob(f"{parts[-1]}.*")):
        if PACKAGE.joinpath(*parts).is_dir():
            break
        parts.pop()
    return (*parts, "__init__") if PACKAGE.joinpath(*parts).is_dir() else tuple(parts)


def assert_one_way(uses, order):
    """`uses` maps each file to those that it uses, all as the parts of their paths."""
    assert {file[0] for file in uses} - set(order) == set(), "give these a place in the order"
    upward = [(file, used) for file in uses for used in uses[file] if order.index(used[0]) > order.index(file[0])]
    assert upward == []
    TopologicalSorter(uses).prepare()  # raises on a cycle


def test_imports_run_one_way():
    uses = {}
    for path in PACKAGE.rglob("*.py"):
        module = path.relative_to(PACKAGE).with_suffix("").parts
        names = imported(ast.walk(parse(path)), ".".join(["qstage", *module[:-1]]))
        uses[module] = {module_of(name) for name in names if name.split(".")[0] == "qstage"}
    assert ("_base", "values") in uses["_stage", "plan"]
    assert_one_way(uses, PYTHON_ORDER)


def test_includes_run_one_way():
    uses = {}
    for path in CSRC.rglob("*.[ch]"):
        included = uses[path.relative_to(CSRC).parts] = set()
        for name in re.findall(r'^\s*#\s*include\s*"(.+?)"', path.read_text("utf-8"), re.M):
            found = [folder / name for folder in (path.parent, CSRC) if (folder / name).exists()]
            assert found, f"{path} includes {name}"
            included.add(found[0].resolve().relative_to(CSRC).parts)
    assert any(uses.values())
    assert_one_way(uses, C_ORDER)


def test_importing_needs_no_extra():
    names = {name for path in PACKAGE.rglob("*.py") for name in imported(parse(path).body, "qstage.at.any.depth")}
    assert {name.split(".")[0] for name in names} - sys.stdlib_module_names == {"numpy", "qstage"}


def test_every_folder_is_a_package():
    """setuptools would leave any other out of the wheel."""
    assert [path for path in PACKAGE.rglob("*.py") if not path.with_name("__init__.py").exists()] == []


@pytest.mark.parametrize("path", sorted((TOP / "examples").rglob("*.py")), ids=lambda path: path.name)
def test_examples_use_only_public_names(path):
    nodes = list(ast.walk(parse(path)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    names = [*imported(nodes), *map(ast.unparse, attributes)]
    assert {name.split(".")[1] for name in names if name.startswith("qstage.")} <= {*qstage.__all__, "__version__"}
    ours = {word for source in PACKAGE.rglob("*.py") for word in re.findall(r"\b_[^\W_]\w*", source.read_text("utf-8"))}
    assert {node.attr for node in attributes} & ours == set()
