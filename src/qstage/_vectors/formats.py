"""Writes one folder's arrays as .npy files, as .memh files, or as a C header."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base.files import write_npy
from .._base.values import Array
from .layout import HEADER

_CHUNK = 2**16  # values that are text at once
_PER_LINE = 16
_C_FLOATS = {"float16": ("float", "%.8ef"), "float32": ("float", "%.8ef"), "float64": ("double", "%.16e")}
_C_SPELLINGS = {"nanf": "NAN", "inff": "INFINITY", str(-(2**63)): "INT64_MIN"}
_MACRO_PARTS = {"clamp": ("_low", "_high"), "padding": ("_top", "_bottom", "_left", "_right")}


class Part(NamedTuple):
    """One folder of an export."""

    folder: Path
    c_prefix: str
    arrays: dict[str, Array]
    facts: dict[str, Any]


def _chunks(array: Array) -> Iterator[Array]:
    flat = array.ravel()
    return (flat[begin : begin + _CHUNK] for begin in range(0, flat.size, _CHUNK))


def _write_npy(part: Part) -> None:
    for name, array in part.arrays.items():
        with (part.folder / f"{name}.npy").open("wb") as file:
            write_npy(file, array)


def _write_memh(part: Part) -> None:
    for name, array in part.arrays.items():
        with (part.folder / f"{name}.memh").open("w", encoding="ascii", newline="\n") as file:
            for chunk in _chunks(array):
                words = chunk.astype(chunk.dtype.newbyteorder(">")).tobytes()
                file.write(words.hex("\n", chunk.itemsize) + "\n")


def scalar_facts(facts: dict[str, Any]) -> dict[str, int | str]:
    """Give each number among the facts a name of its own, such as `stride_height`. A list of copies is left out."""
    scalars: dict[str, int | str] = {}
    for name, value in facts.items():
        if isinstance(value, str):  # the name of a rule or a kernel
            scalars[name] = value
        elif name != "copies":
            parts = _MACRO_PARTS.get(name, ("_height", "_width") if np.ndim(value) else ("",))
            scalars |= {name + part: int(number) for part, number in zip(parts, np.ravel(value), strict=True)}
    return scalars


def _c_macros(prefix: str, facts: dict[str, Any]) -> Iterator[str]:
    for name, value in scalar_facts(facts).items():
        text = f'"{value}"' if isinstance(value, str) else f"({value})"
        yield f"#define {(prefix + name).upper()} {text}\n"


def _c_array(name: str, array: Array) -> Iterator[str]:
    c_type, spelling = _C_FLOATS.get(array.dtype.name, (f"{array.dtype}_t", "%d"))
    yield f"\n/* shape {list(array.shape)} */\nstatic const {c_type} {name}[{array.size}] = {{\n"
    for chunk in _chunks(array):
        lines, rest = divmod(chunk.size, _PER_LINE)
        template = (f" {spelling}," * _PER_LINE + "\n") * lines
        if rest:
            template += f" {spelling}," * rest + "\n"
        text = template % tuple(chunk.tolist())
        for ours, theirs in _C_SPELLINGS.items():
            text = text.replace(ours, theirs)
        yield text
    yield "};\n"


def _write_c(part: Part) -> None:
    guard = f"QSTAGE_{part.c_prefix.upper()}VECTORS_H"
    with (part.folder / HEADER).open("w", encoding="ascii", newline="\n") as file:
        file.write(f"/* Test vectors from qstage export. */\n#ifndef {guard}\n#define {guard}\n\n#include <stdint.h>\n")
        if not all(np.isfinite(array).all() for array in part.arrays.values() if array.dtype.kind == "f"):
            file.write("#include <math.h>\n")
        if part.facts:
            file.writelines(["\n", *_c_macros(part.c_prefix, part.facts)])
        for name, array in part.arrays.items():
            file.writelines(_c_array(part.c_prefix + name, array))
        file.write("\n#endif\n")


WRITERS: dict[str, Callable[[Part], None]] = {"npy": _write_npy, "memh": _write_memh, "c": _write_c}
