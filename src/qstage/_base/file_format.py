"""The formats of model files."""

from enum import Enum


class Format(Enum):
    """A runtime's kernels are known only for the format that it reads itself. The values are the files' endings."""

    TFLITE = ".tflite"
    ONNX = ".onnx"
