"""The readers of model files. Each turns untrusted bytes into a Graph."""

import os
from pathlib import Path

from .._graph import limits
from .._graph.node import Graph
from . import c_array
from .onnx import read as onnx
from .onnx.parse import is_onnx
from .tflite import read as tflite


def read_file(path: Path) -> bytes:
    """Read a model file, or a C file that holds one. Of any other file read only the start, since it may never end."""
    with path.open("rb") as file:
        limits.check("the file's size in bytes", os.fstat(file.fileno()).st_size, limits.FILE_BYTES)
        start = file.read(8)
        if tflite.is_tflite(start) or is_onnx(start):
            return start + file.read()
    if path.suffix.lower() in c_array.ENDINGS and path.is_file():
        return c_array.model_in_c(path.read_text("utf-8-sig", errors="replace"), tflite.is_tflite)
    return start


def read_graph(content: bytes) -> Graph:
    if is_onnx(content) and not tflite.is_tflite(content):
        return onnx.read_graph(content)
    return tflite.read_graph(content)
