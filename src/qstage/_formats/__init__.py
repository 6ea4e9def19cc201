"""The readers of model files. Each turns untrusted bytes into a Graph."""

import os
from pathlib import Path

from .._graph import limits
from .._graph.node import Graph
from . import c_array
from .tflite import read


def read_file(path: Path) -> bytes:
    """Read a model file, or a C file that holds one. Of any other file read only the start, since it may never end."""
    with path.open("rb") as file:
        limits.check("the file's size in bytes", os.fstat(file.fileno()).st_size, limits.FILE_BYTES)
        start = file.read(8)
        if read.is_tflite(start):
            return start + file.read()
    if path.suffix.lower() in c_array.ENDINGS and path.is_file():
        return c_array.model_in_c(path.read_text("utf-8-sig", errors="replace"), read.is_tflite)
    return start


def read_graph(content: bytes) -> Graph:
    return read.read_graph(content)
