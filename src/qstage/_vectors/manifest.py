"""Builds the contents of an export's manifest.json."""

from dataclasses import fields
from hashlib import sha256
from itertools import zip_longest
from math import isfinite
from typing import Any

import numpy as np

from .._graph.node import Operation
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .._version import __version__
from .crc import crc_of
from .formats import Part
from .layout import FORMAT, HEADER, result_names
from .vectors import Vectors

_WORDS = "one to a line, as wide as its type: two's complement for an integer, and the IEEE 754 bits for a float"


def _plain(value: Any) -> Any:
    """Convert a value for JSON, which has no NaN and no infinity."""
    if isinstance(value, Tensor):
        return _tensor(value)
    if isinstance(value, Operation):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not isfinite(value) else value


def _tensor(held: Tensor) -> dict[str, Any]:
    tensor = held.in_file_order
    entry = {"index": tensor.index, "name": tensor.name, "shape": tensor.shape, "zero_point": tensor.zero_point}
    entry |= {"dtype": tensor.type_name, "scale": _plain(tensor.scale) if tensor.scales.size == 1 else None}
    if tensor.scales.size > 1:
        entry |= {"scales": _plain(tensor.scales), "zero_points": _plain(tensor.zero_points)}
        entry["channel_axis"] = tensor.channel_axis
    return entry


def _operands(vectors: Vectors) -> list[dict[str, Any]]:
    pairs = zip_longest(vectors.operator.node.inputs, vectors.operands)
    return [_tensor(tensor) | {"array": name} for tensor, name in pairs]


def _results(vectors: Vectors) -> list[dict[str, Any]]:
    """Describe the outputs, and then the state that the operator writes."""
    operator, arrays = vectors.operator, vectors.arrays
    return [
        _tensor(tensor) | ({"array": name, "crc32": crc_of(arrays[name])} if arrays else {})
        for tensor, name in zip(operator.results, result_names(operator), strict=True)
    ]


def files(part: Part, encoding: str) -> dict[str, Any]:
    """Describe each array of a folder: its shape, its type and its file."""
    return {
        name: {"shape": array.shape, "dtype": array.dtype.name}
        | ({"file": HEADER, "array": part.c_prefix + name} if encoding == "c" else {"file": f"{name}.{encoding}"})
        for name, array in part.arrays.items()
    }


def operator_entry(vectors: Vectors, part: Part, encoding: str) -> dict[str, Any]:
    operator, results = vectors.operator, _results(vectors)
    return {
        "index": operator.index,
        "kind": operator.kind,
        "folder": part.folder.name if part.arrays else None,
        **vectors.facts,
        "inputs": list(map(_tensor, operator.inputs)),
        "outputs": results[: len(operator.outputs)],
        "state": results[len(operator.outputs) :],
        "operands": _operands(vectors),
        "attributes": _plain(operator.node.op),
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
        "outputs": list(map(_tensor, model.outputs)),
    }
