"""Inline assembly means the same to every assembler."""

import re
from pathlib import Path

CSRC = Path(__file__).parents[2] / "csrc"


def test_no_semicolon_joins_instructions():
    """On Apple's arm64 it starts a comment, so the instruction after it is dropped with no warning."""
    code = "".join(path.read_text("utf-8") for path in CSRC.rglob("*.[ch]"))
    templates = re.findall(r'__asm__(?: volatile)?\(((?:\s*"[^"]*")+)', code)
    assert len(templates) == code.count("__asm__")
    assert [template for template in templates if ";" in template] == []
