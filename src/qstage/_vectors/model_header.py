"""Writes model.h: a table of an export's operators, with which firmware can run the model. It follows the manifest."""

from collections.abc import Iterable, Iterator, Sequence
from math import isfinite
from typing import Any

import numpy as np

from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .._models.operator import Operator
from .._program.arena import plan_arena
from .._program.steps import NumpyStep
from .formats import scalar_facts
from .layout import HEADER, MODEL_HEADER_START, c_prefix, input_names, kind_name

Entry = dict[str, Any]  # a part of the manifest

_TYPES = ("int8", "uint8", "int16", "int32", "int64", "float32")
_RULES = ("double", "double_up", "single")
_KERNELS = (
    "fully_connected",
    "conv",
    "depthwise",
    "transpose_conv",
    "add",
    "sub",
    "mul",
    "average_pool",
    "max_pool",
    "mean",
    "softmax",
    "table",
    "copy",
)
_ARRAYS = {"weight": "void", "bias": "void", "multiplier": "int32_t", "right_shift": "int32_t"}
_ARRAYS |= {"scale": "void", "table": "void"}
_INTEGERS = (  # one line of the struct each
    "channels, per_channel, rows, depth, groups, depth_multiplier",
    "kernel_height, kernel_width, stride_height, stride_width, dilation_height, dilation_width",
    "padding_top, padding_bottom, padding_left, padding_right",
    "input_zero_point, weight_zero_point, output_zero_point, clamp_low, clamp_high",
    "a_zero_point, a_multiplier, a_right_shift, b_zero_point, b_multiplier, b_right_shift",
    "left_shift, output_multiplier, output_right_shift, input_multiplier, diff_min, axis_mask, table_input",
)
_NOT_FACTS = ("folder", "inputs", "outputs", "state", "operands", "attributes", "files")

_DECLARATIONS = """
typedef enum {{ {types} }} model_type;
typedef enum {{ {rules} }} model_rounding;
typedef enum {{
    {kernels}
}} model_kernel;

typedef struct {{
    const char *label; /* what a log calls it, such as "output" */
    model_type type;
    int32_t value_bytes, rank, shape[MODEL_MOST_AXES];
    int32_t size; /* the number of values in one sample */
    float scale;  /* 0 unless it has exactly one */
    int32_t zero_point, is_state;
    int32_t samples;      /* MODEL_SAMPLES, or 1 for a constant */
    const void *exported; /* the right values of all samples */
    int32_t arena_offset; /* in bytes, or -1 if no operator writes it */
    uint32_t crc32;       /* of all samples, if it is among an operator's outputs */
}} model_tensor;

/* For each index below `lengths`, copy the value at input_start + index . input_steps, and likewise for the output. */
typedef struct {{
    int32_t input, output, input_start, output_start, rank;
    int32_t lengths[MODEL_MOST_AXES], input_steps[MODEL_MOST_AXES], output_steps[MODEL_MOST_AXES];
}} model_copy;

/* A field that the operator does not have is 0. */
typedef struct {{
    int32_t index;
    const char *kind;
    model_kernel kernel;
    model_rounding rounding;
    int32_t input_count, output_count, copy_count;
    const model_tensor *inputs, *outputs; /* the state that it writes follows its outputs */
    const model_copy *copies;
    const void *fill; /* one value, which fills the output before the copies */
{fields}
}} model_operator;
"""


def _constant(name: str) -> str:
    return f"MODEL_{name.upper()}"


def _declarations() -> str:
    fields = [f"    const {c_type} *{name};" for name, c_type in _ARRAYS.items()]
    fields += [f"    int32_t {names};" for names in _INTEGERS]
    return _DECLARATIONS.format(
        types=", ".join(map(_constant, (*_TYPES, "other_type"))),
        rules=", ".join(map(_constant, ("no_rule", *_RULES, "other_rule"))),
        kernels=",\n    ".join(map(_constant, ("no_kernel", *_KERNELS))),
        fields="\n".join(fields),
    )


def _braced(items: Iterable[object]) -> str:
    """Write an initializer. C99 has no empty one."""
    return "{" + (", ".join(map(str, items)) or "0") + "}"


def _definition(c_type: str, name: str, items: Sequence[str]) -> str:
    rows = "".join(f"    {item},\n" for item in items)
    return f"static const {c_type} {name}[] = {{\n{rows}}};\n"


def _table(c_type: str, name: str, items: Sequence[str]) -> str:
    """C has no empty array, so an empty table is a null pointer."""
    return _definition(c_type, name, items) if items else f"static const {c_type} *const {name} = 0;\n"


def _copy(copy: Entry) -> str:
    places = [copy[name] for name in ("input", "output", "input_start", "output_start")]
    axes = [_braced(copy[name]) for name in ("lengths", "input_steps", "output_steps")]
    return _braced([*places, len(copy["lengths"]), *axes])


class _Tables:
    """Writes the tensors and the operators in order, and remembers which array holds each tensor."""

    def __init__(self, exported: Sequence[Operator], samples: int, runs_whole: bool) -> None:
        self._samples, self._runs_whole = samples, runs_whole
        self._arrays: dict[Tensor, str] = {}
        # Only the tensors of these steps matter. Each offset grows with the samples, which lie side by side.
        steps = [NumpyStep(list, tuple(each.inputs) if runs_whole else (), each.results) for each in exported]
        offsets, size = plan_arena(steps, ())
        self._offsets = {tensor: offset * samples for tensor, offset in offsets.items()}
        self.arena_bytes = size * samples

    def _tensor(self, tensor: Tensor, label: str, array: str, offset: int, crc: int = 0) -> str:
        scale = tensor.scale if tensor.scales.size == 1 and isfinite(tensor.scale) else 0
        type_name = tensor.dtype.name if tensor.dtype.name in _TYPES else "other_type"
        shape = tensor.in_file_order.shape
        layout = [_constant(type_name), tensor.dtype.itemsize, len(tensor.shape), _braced(shape), tensor.size]
        meaning = [f"{scale:.8e}f", np.clip(tensor.zero_point, 1 - 2**31, 2**31 - 1), int(tensor.is_state)]
        samples = 1 if tensor.is_constant else self._samples
        return _braced([f'"{label}"', *layout, *meaning, samples, array, offset, f"{crc:#010x}u"])

    def model_input(self, tensor: Tensor, name: str) -> str:
        self._arrays[tensor] = c_prefix(None) + name
        return self._tensor(tensor, name, self._arrays[tensor], -1)

    def _operand(self, operator: Operator, tensor: Tensor, entry: Entry) -> str:
        if self._runs_whole and tensor in self._arrays:
            return self._tensor(tensor, "input", self._arrays[tensor], self._offsets.get(tensor, -1))
        return self._tensor(tensor, "input", c_prefix(operator) + entry["array"], -1)

    def _result(self, operator: Operator, tensor: Tensor, entry: Entry) -> str:
        self._arrays[tensor] = c_prefix(operator) + entry["array"]
        return self._tensor(tensor, entry["array"], self._arrays[tensor], self._offsets[tensor], entry["crc32"])

    def lists(self, operator: Operator, entry: Entry) -> dict[str, tuple[str, list[str]]]:
        """Give the C type and the items of each list that the operator points to."""
        operands = list(zip(operator.node.inputs, entry["operands"], strict=True))
        results = list(zip(operator.results, entry["outputs"] + entry["state"], strict=True))
        if "left_out" in entry:
            operands = results = []
        return {
            "inputs": ("model_tensor", [self._operand(operator, *pair) for pair in operands]),
            "outputs": ("model_tensor", [self._result(operator, *pair) for pair in results]),
            "copies": ("model_copy", list(map(_copy, entry.get("copies", ())))),
            "fill": (f"{operator.output.dtype}_t", [str(entry["fill"])]) if "fill" in entry else ("", []),
        }


def _operator(operator: Operator, entry: Entry, counts: dict[str, int]) -> str:
    prefix, rule = c_prefix(operator), entry.get("rounding", "no_rule")
    kind = f'"{kind_name(operator).upper()}"'
    head = [operator.index, kind, _constant(entry.get("kernel_name", "no_kernel"))]
    head += [_constant(rule if rule in ("no_rule", *_RULES) else "other_rule")]
    head += [counts[name] for name in ("inputs", "outputs", "copies")]
    lists = [prefix + name if count else 0 for name, count in counts.items()]
    arrays = [prefix + name if name in entry["files"] else 0 for name in _ARRAYS]
    facts = scalar_facts({name: value for name, value in entry.items() if name not in _NOT_FACTS})
    integers = [[facts.get(name, 0) for name in names.split(", ")] for names in _INTEGERS]
    lines: list[Sequence[object]] = [head, lists, arrays, *integers]
    return "{" + ",\n     ".join(", ".join(map(str, line)) for line in lines) + "}"


def _parts(model: CompiledModel, manifest: Entry) -> Iterator[str]:
    pairs = list(zip(model.operators, manifest["operators"], strict=True))
    exported = [operator for operator, entry in pairs if "left_out" not in entry]
    inputs = () if model.refusal else model.inputs
    tensors = [*inputs, *(tensor for each in exported for tensor in (*each.node.inputs, *each.results))]
    tables = _Tables(exported, manifest["samples"], not model.refusal)

    yield f"{MODEL_HEADER_START}, for examples/model_bench.c. docs/export.md describes it. */\n"
    yield "#ifndef QSTAGE_MODEL_H\n#define QSTAGE_MODEL_H\n\n#include <stdint.h>\n\n"
    if inputs:
        yield f'#include "{HEADER}"\n'
    yield from (f'#include "{entry["folder"]}/{HEADER}"\n' for _, entry in pairs if entry["folder"])
    sizes = {
        "runs_whole": int(not model.refusal),
        "samples": manifest["samples"],
        "input_count": len(inputs),
        "operator_count": len(pairs),
        "arena_bytes": tables.arena_bytes,
        "most_axes": max([4, *(len(tensor.shape) for tensor in tensors)]),
        "most_inputs": max([1, *(len(each.node.inputs) for each in exported)]),
        "most_outputs": max([1, *(len(each.results) for each in exported)]),
    }
    yield "\n"
    yield from (f"#define {_constant(name)} ({size})\n" for name, size in sizes.items())
    yield _declarations()

    described = list(map(tables.model_input, inputs, input_names(len(inputs))))
    yield "\n" + _table("model_tensor", "model_inputs", described)
    operators = []
    for operator, entry in pairs:
        lists = tables.lists(operator, entry)
        yield "\n"
        for name, (c_type, items) in lists.items():
            if items:
                yield _definition(c_type, c_prefix(operator) + name, items)
        operators.append(_operator(operator, entry, {name: len(items) for name, (_, items) in lists.items()}))
    yield "\n" + _table("model_operator", "model_operators", operators)
    yield "\n#endif\n"


def model_header(model: CompiledModel, manifest: Entry) -> str:
    return "".join(_parts(model, manifest))
