"""Each kind of knowledge stays in its place, and the manual's table of operators agrees with the registry."""

import ast
import re
from pathlib import Path

import pytest
from model_maker import LAYERS

import qstage
from qstage._base.file_format import Format
from qstage._formats.onnx.kinds import KINDS as ONNX_KINDS
from qstage._formats.tflite.kinds import KINDS
from qstage._graph.tensor import Tensor
from qstage._layers.geometry import Extent
from qstage._operators.registry import supported
from qstage._program import steps
from qstage._runtimes.table import TABLE

TOP, PACKAGE = Path(__file__).parents[2], Path(qstage.__file__).parent


def types_of(kind, name):
    """Describe the types of one cell: those that stay as they are, and then the conversions."""
    order = ["int8", "uint8", "int16", "int32", "int64", "float32"]
    pairs = supported(KINDS[kind].operation, TABLE[name])
    ordered = sorted(pairs, key=lambda pair: (pair[0] != pair[1], *map(order.index, pair)))
    return "; ".join(x if x == y else f"{x} to {y}" for x, y in ordered) or "-"


def operator_table():
    """Write the table as Markdown. Operators that have the same types share a row, and runtimes a column."""
    kinds = [kind for kind in KINDS if kind not in (*LAYERS, "SHAPE")]
    columns, rows = {}, {}
    for name in (name for name, runtime in TABLE.items() if runtime.families_for(Format.TFLITE) and not runtime.only):
        columns.setdefault(tuple(types_of(kind, name) for kind in kinds), []).append(f"`{name}`")
    for kind, *cells in zip(kinds, *columns, strict=True):
        rows.setdefault(tuple(cells), []).append(f"`{kind}`")
    lines = [
        ["Operators", *map(", ".join, columns.values())],
        *([", ".join(kinds), *cells] for cells, kinds in rows.items()),
    ]
    text = [f"| {' | '.join(line)} |" for line in lines]
    return "\n".join([text[0], "|---" * len(lines[0]) + "|", *text[1:]])


def test_the_manual_lists_the_operators_of_the_registry():
    assert f"\n{operator_table()}\n\n" in (TOP / "docs/models.md").read_text("utf-8"), operator_table()


def files_with(matches):
    found = (path for path in PACKAGE.rglob("*.py") if any(map(matches, ast.walk(ast.parse(path.read_text("utf-8"))))))
    return {path.relative_to(PACKAGE).as_posix() for path in found}


def is_text_among(node, texts):
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value in texts


def test_only_the_table_of_runtimes_knows_their_names():
    names = set(TABLE) - {"tflite-micro", "onnxruntime", "acl"}  # those three are also the names of packages

    def compares_a_name(node):
        return isinstance(node, ast.Compare) and any(is_text_among(each, TABLE) for each in ast.walk(node))

    assert files_with(lambda node: is_text_among(node, names)) == {
        "_runtimes/table.py",
        "acl.py",
    }  # ACL's own interface
    assert files_with(compares_a_name) == set()


def test_only_its_reader_knows_the_names_of_a_format():
    def is_of_tflite(node):
        is_field = isinstance(node, ast.Attribute) and re.fullmatch(
            r"Stride[HW]|FusedActivation\w+|Subgraphs", node.attr
        )
        return is_field or is_text_among(node, KINDS)

    assert {name.rpartition("/")[0] for name in files_with(is_of_tflite)} == {
        "_formats/tflite",
        "_formats/tflite/kinds",
    }


def test_only_its_reader_knows_the_names_of_onnx():
    kinds = {kind for kind in ONNX_KINDS if "Linear" in kind or kind in ("Conv", "Gemm", "QGemm", "MatMul")}
    names = {*kinds, "auto_pad", "kernel_shape", "transB"}
    folders = {name.rpartition("/")[0] for name in files_with(lambda node: is_text_among(node, names))}
    assert folders - {"_check"} == {"_formats/onnx", "_formats/onnx/kinds"}  # check reads the runtime's own graph


def tensors(*types):
    return [Tensor("", (1, 2, 2, 4), type_name) for type_name in types]


@pytest.mark.parametrize(
    "make",
    [
        lambda: steps.combine_step(tensors("int8", "int8", "int8"), *tensors("int8"), 0, None),
        lambda: steps.combine_step(tensors("int8", "uint8"), *tensors("int8"), 0, None),
        lambda: steps.combine_step(tensors("int32", "int32"), *tensors("int32"), 0, None),
        lambda: steps.pool_step(*tensors("int32", "int32"), 0, (Extent(2, 2), Extent(2, 2)), 4),
        lambda: steps.softmax_step(*tensors("int32", "int32"), None),
        lambda: steps.quantize_step(*tensors("float32", "int32")),
        lambda: steps.table_step(*tensors("float32", "int8"), None),
        lambda: steps.copy_step(*tensors("int8", "int16")),
    ],
)
def test_a_c_step_refuses_what_it_lacks(make):
    with pytest.raises(steps.NoSuchStepError):
        make()
