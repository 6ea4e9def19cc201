"""Defines the names in an export. They are a stored format, and none of them comes from a tensor's name."""

import re

from .._models.operator import Operator

FORMAT = 1
EACH_LAYER_SEEDED = "seeded for each layer"  # the manifest's `input`, for a model that does not run whole
MANIFEST, HEADER, MODEL_HEADER = "manifest.json", "vectors.h", "model.h"
MODEL_HEADER_START = "/* A model from qstage export"
# The arrays of an operator that `diff` does not compare: those of a layer, and those of any other operator.
LAYER_PARAMETERS = r"weight|bias|multiplier|right_shift|scale|boundary_acc|boundary_output"
OTHER_PARAMETERS = r"table|constant_\d+|old_state_\d+"


def input_names(count: int) -> list[str]:
    return _numbered("input", count)


def _numbered(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}_{position}" for position in range(count)]


def result_names(operator: Operator) -> list[str]:
    """Name an operator's outputs, and then the state that it writes."""
    outputs = len(operator.outputs)
    return _numbered("output", outputs) + _numbered("state", len(operator.results) - outputs)


def kind_name(operator: Operator) -> str:
    return re.sub(r"[^a-z0-9]", "_", operator.kind.lower())


def folder_name(operator: Operator) -> str:
    return f"{operator.index:03}_{kind_name(operator)}"


def c_prefix(operator: Operator | None) -> str:
    """Return the prefix of the names in one header, so that headers can be included together.

    None stands for the header in the top folder.
    """
    return "model_" if operator is None else f"op{operator.index:03}_"
