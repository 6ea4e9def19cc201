"""Builds the contents of an export's manifest.json."""

from hashlib import sha256
from typing import Any

from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .._version import __version__
from .formats import Part
from .layout import FORMAT, HEADER
from .vectors import Vectors

_WORDS = "one to a line, as wide as its type: two's complement for an integer, and the IEEE 754 bits for a float"


def _tensor(tensor: Tensor) -> dict[str, Any]:
    return {"index": tensor.index, "name": tensor.name, "shape": tensor.shape, "zero_point": tensor.zero_point}


def files(part: Part, encoding: str) -> dict[str, Any]:
    """Describe each array of a folder: its shape, its type and its file."""
    return {
        name: {"shape": array.shape, "dtype": array.dtype.name}
        | ({"file": HEADER, "array": part.c_prefix + name} if encoding == "c" else {"file": f"{name}.{encoding}"})
        for name, array in part.arrays.items()
    }


def operator_entry(vectors: Vectors, part: Part, encoding: str) -> dict[str, Any]:
    operator = vectors.operator
    return {
        "index": operator.index,
        "kind": operator.kind,
        "folder": part.folder.name if part.arrays else None,
        **vectors.facts,
        "inputs": list(map(_tensor, operator.inputs)),
        "outputs": list(map(_tensor, operator.outputs)),
        "files": files(part, encoding),
    }


def heading(model: CompiledModel, encoding: str, origin: str, samples: int) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "qstage": __version__,
        "model_sha256": sha256(model.content).hexdigest(),
        "like": model.target.like,
        "rounding": model.target.rounding,
        "encoding": encoding,
        **({"words": _WORDS} if encoding == "memh" else {}),
        "input": origin,
        "samples": samples,
        "inputs": list(map(_tensor, model.inputs)),
    }
