"""Writes an export's folder. After a failure, no part of it remains."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .._base.errors import ValidationError
from .._base.file_format import Format
from .._base.files import filled_folder
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .._models.inputs import check_inputs
from . import manifest
from .formats import WRITERS, Part
from .layout import EACH_LAYER_SEEDED, MANIFEST, MODEL_HEADER, c_prefix, folder_name, input_names
from .model_header import model_header
from .vectors import each_layer_alone, in_file_order, seeded, whole_run


def _inputs(model: CompiledModel, given: Sequence[Array] | None) -> tuple[list[Array], int, str]:
    """Return the operators' first inputs, their number of samples, and their origin as the manifest names it."""
    if model.refusal:
        if given is not None:
            raise ValidationError(f"{model.refusal}. Leave out --input to export each layer with a random input")
        if not any(operator.layer for operator in model.operators):
            raise ValidationError(f"there is no layer to export, and {model.refusal}")
        return [], 1, EACH_LAYER_SEEDED
    if given is None:
        return [seeded(tensor, seed) for seed, tensor in enumerate(model.inputs)], 1, "seeded"
    arrays, samples = check_inputs(given, model.file_inputs)
    pairs = zip(arrays, model.inputs, strict=True)
    return [tensor.from_file_order(array.astype(tensor.dtype)) for array, tensor in pairs], samples, "given"


def export(
    model: CompiledModel,
    folder: Path,
    encoding: str = "npy",
    given: Sequence[Array] | None = None,
    show: Callable[[str], None] = lambda _: None,
    stream: bool = False,
    lean: bool = False,
) -> dict[str, Any]:
    """Write a model's test vectors into a folder, and return the manifest."""
    inputs, samples, origin = _inputs(model, given)
    write, entries = WRITERS[encoding], []
    with filled_folder(folder) as draft:
        stored = map(Tensor.to_file_order, model.inputs, inputs)
        top = Part(draft, c_prefix(None), dict(zip(input_names(len(inputs)), stored, strict=True)), {})
        if top.arrays:
            write(top)
        run = each_layer_alone(model, lean) if model.refusal else whole_run(model, inputs, samples, stream, lean)
        for vectors in map(in_file_order, run):
            operator = vectors.operator
            show(f"writing operator {operator.index + 1} of {len(model.operators)}")
            part = Part(draft / folder_name(operator), c_prefix(operator), vectors.arrays, vectors.facts)
            if part.arrays:
                part.folder.mkdir()
                write(part)
            entries.append(manifest.operator_entry(vectors, part, encoding))
        contents = manifest.heading(model, encoding, origin, samples)
        contents |= {"stream": stream, "until": model.until, "lean": lean}
        if model.graph.format is Format.ONNX:
            contents["layout"] = model.graph.layout
        contents |= {"files": manifest.files(top, encoding), "operators": entries}
        (draft / MANIFEST).write_text(json.dumps(contents, indent=1) + "\n", "ascii")
        if encoding == "c":
            (draft / MODEL_HEADER).write_text(model_header(model, contents), "ascii", newline="\n")
    return contents
