"""The readers of model files. Each turns untrusted bytes into a Graph."""

import os
from pathlib import Path

from .._graph import limits
from .._graph.node import Graph
from .tflite import read


def read_file(path: Path) -> bytes:
    """Read a model file. Of any other file read only the start, since a device file may never end."""
    with path.open("rb") as file:
        limits.check("the file's size in bytes", os.fstat(file.fileno()).st_size, limits.FILE_BYTES)
        start = file.read(8)
        return start + file.read() if read.is_tflite(start) else start


def read_graph(content: bytes) -> Graph:
    return read.read_graph(content)
