"""Runs the docs' Python blocks, page by page. A text block right after one is what it must print."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import need

import qstage
from qstage._formats.onnx.kinds import KINDS as ONNX_KINDS

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
pytestmark = pytest.mark.host
# Worker processes run the page again as they start.
QUIET_WORKERS = 'import io, sys\nif __name__ != "__main__": sys.stdout = io.StringIO()\n'


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```\n(?:\s*^```text\n(.*?)^```)?", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_blocks(page, tmp_path):
    code, expected = zip(*blocks(page, "python"), strict=True)
    if any("dask" in block for block in code):
        need("distributed")
    if any("model.tflite" in block for block in code):
        (tmp_path / "model.tflite").write_bytes(need("model_maker").small_network())
        (tmp_path / "streaming.tflite").write_bytes(need("model_maker").streaming_network())
    if any("model.onnx" in block for block in code):
        (tmp_path / "model.onnx").write_bytes(need("onnx_maker").small_network())
    (tmp_path / "page.py").write_text(QUIET_WORKERS + '\nprint(end="\\f")\n'.join(code), "utf-8")
    printed = subprocess.check_output([sys.executable, "page.py"], cwd=tmp_path, text=True, timeout=300)
    assert tuple(printed.split("\f")) == expected


@each_page
def test_commands_and_links_exist(page):
    text = page.read_text("utf-8")
    rules = "\n".join(
        path.read_text() for path in [TOP / "Makefile", *TOP.glob("[bpst]*/*.mk"), *TOP.glob("tests/*/*.mk")]
    )
    for target in re.findall(r"(?:^|`)make ([a-z-]+)", text, re.M):
        assert re.search(rf"^{target}:", rules, re.M), target
    for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / link).exists(), link


def test_every_public_name_is_documented():
    manual = (TOP / "docs/api.md").read_text("utf-8")
    assert [name for name in qstage.__all__ if name not in manual] == []


def test_the_onnx_page_lists_the_kinds_that_are_computed():
    table = (TOP / "docs/onnx.md").read_text("utf-8").split("| Group | Kinds |")[1].split("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == {name for name, kind in ONNX_KINDS.items() if not kind.refusal}


def test_the_readme_shows_the_row_function_as_it_is():
    [(shown, _)] = blocks(TOP / "README.md", "c")
    assert shown in (TOP / "csrc/stage/row-inl.h").read_text("utf-8")
