"""`qstage show`: lists a model's operators, and how qstage computes them."""

import argparse
import json
from math import isfinite
from typing import Any

import numpy as np

from .._diagnose.overflow import overflowing_channels
from .._graph.tensor import Tensor
from .._models.operator import Operator, library_of
from .._stage.stages import FixedPointScale, RoundingStage
from .options import add_model_arguments, inert, load_model
from .timing import table

HELP = "list a model's operators, with their rounding rules and shifts"
_CHANNELS_SHOWN = 8


def _tensor(tensor: Tensor) -> dict[str, Any]:
    quantization = {"scale": tensor.scale if isfinite(tensor.scale) else None, "zero_point": tensor.zero_point}
    return {"name": tensor.name, "shape": tensor.shape, "dtype": tensor.type_name} | quantization


def _operator(operator: Operator) -> dict[str, Any]:
    layer, (x, *_) = operator.layer, operator.node.inputs or (None,)
    stage = layer.stage if layer else None
    shifts = np.ravel(stage.right_shift).tolist() if isinstance(stage, FixedPointScale) else None
    return {
        "index": operator.index,
        "kind": operator.kind,
        "input_shapes": [tensor.in_file_order.shape for tensor in operator.inputs if not tensor.is_state],
        "output_shapes": [tensor.in_file_order.shape for tensor in operator.outputs],
        "rounding": stage.rounding if isinstance(stage, RoundingStage) else None,
        "right_shift": shifts and [min(shifts), max(shifts)],
        "kernel": library_of(operator),
        "computed": not operator.refusal,
        "reason": operator.refusal,
        "can_overflow": overflowing_channels(layer, x.dtype) if layer and x else [],
    }


def _row(facts: dict[str, Any]) -> list[object]:
    inputs, outputs = (
        ", ".join("x".join(map(str, shape)) or "scalar" for shape in facts[key])
        for key in ("input_shapes", "output_shapes")
    )
    shifts = "..".join(map(str, facts["right_shift"] or ()))
    computed = "yes" if facts["computed"] else "no"
    if facts["kernel"]:
        computed += f" ({facts['kernel']} kernel)"
    return [facts["index"], facts["kind"], inputs, outputs, facts["rounding"] or "", shifts, computed]


def _overflow(facts: dict[str, Any]) -> str:
    channels = facts["can_overflow"]
    listed = ", ".join(map(str, channels[:_CHANNELS_SHOWN]))
    if len(channels) > _CHANNELS_SHOWN:
        listed += ", ..."
    return f"Operator {facts['index']}: the accumulator can overflow in {len(channels)} channel(s): {listed}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    model = load_model(args)
    operators = [_operator(each) for each in model.operators]
    if args.json:
        about = {"format": 1, "like": model.target.like, "rounding": model.target.rounding}
        ends = {"inputs": list(map(_tensor, model.file_inputs)), "outputs": list(map(_tensor, model.file_outputs))}
        print(
            json.dumps(
                {**about, **ends, "states": [_tensor(state.before) for state in model.states], "operators": operators},
                indent=2,
            )
        )
        return 0
    for side, tensors in (
        ("input", model.file_inputs),
        ("output", model.file_outputs),
        ("state", [each.before for each in model.states]),
    ):
        for place, tensor in enumerate(tensors):
            print(f"{side} {place}: {inert(repr(tensor))}")
    print(table(["operator", "kind", "input", "output", "rule", "right shift", "computed"], map(_row, operators)))
    overflows = [_overflow(facts) for facts in operators if facts["can_overflow"]]
    print("\n".join(overflows) or "No accumulator can overflow in the layers that qstage computes.")
    if model.refusal:
        print(model.refusal)
    return 0
