"""The operators between layers, and the names and types under which each is offered."""

from collections.abc import Callable
from typing import NamedTuple

from ..graph import Node, NotComputedError
from ..steps import Step
from . import arithmetic, functions, moves, pools
from .target import Target


class Between(NamedTuple):
    """The types are those for which a live test holds it to that runtime: `input>output`, or one for both."""

    build: Callable[[Node, Target], list[Step]]
    micro_types: str = "int8"
    litert_types: str = "int8 uint8"

    def types(self, like: str) -> list[tuple[str, str]]:
        """The input's and the output's, for a name of RUNTIMES."""
        listed = {"tflite-micro": self.micro_types, "litert-ref": self.litert_types}.get(like.partition("@")[0], "")
        return [(each.partition(">")[0], each.rpartition(">")[2]) for each in listed.split()]


_MOVED = "int8 uint8 int16 float32"
_QUANTIZED = "int8 int8>uint8 uint8>int8 float32>int8"
_DEQUANTIZED = "int8>float32 uint8>float32"
BETWEEN = {
    "RESHAPE": Between(moves.reshape, _MOVED, _MOVED),
    "SQUEEZE": Between(moves.reshape, _MOVED, _MOVED),
    "TRANSPOSE": Between(moves.transpose),
    "PAD": Between(moves.pad),
    "CONCATENATION": Between(moves.concatenate),
    "RESIZE_NEAREST_NEIGHBOR": Between(moves.resize),
    "ADD": Between(arithmetic.add),
    "MUL": Between(arithmetic.multiply),
    "MEAN": Between(arithmetic.mean),
    "AVERAGE_POOL_2D": Between(pools.pool),
    "MAX_POOL_2D": Between(pools.pool),
    "QUANTIZE": Between(functions.quantize, _QUANTIZED, f"{_QUANTIZED} uint8 float32>uint8"),
    "DEQUANTIZE": Between(functions.dequantize, _DEQUANTIZED, _DEQUANTIZED),
    "LOGISTIC": Between(functions.logistic),
    "SOFTMAX": Between(functions.softmax),
}
# The custom operator into which each compiler packs a network.
_NPU_COMPILERS = {"ethos-u": "Arm's Vela compiler for Ethos-U", "edgetpu-custom-op": "the Edge TPU compiler"}


def _custom_refusal(name: str) -> str:
    if name in _NPU_COMPILERS:
        return f"it is NPU code from {_NPU_COMPILERS[name]}; use the .tflite file from before that compiler ran"
    return f"qstage has no such operator: its name is {name!r}"


def build_between(node: Node, target: Target) -> list[Step]:
    if node.kind == "CUSTOM":
        raise NotComputedError(_custom_refusal(node.options["CustomCode"]))
    if node.kind not in BETWEEN:
        raise NotComputedError("qstage has no such operator")
    row = BETWEEN[node.kind]
    if not (types := row.types(target.like)):
        raise NotComputedError(f"it is offered for tflite-micro and litert-ref, not for {target.like}")
    x, *others, y = node.operands(1, len(node.inputs[1:]))
    if (x.type_name, y.type_name) not in types:
        given = f"in {x.type_name}" if x.type_name == y.type_name else f"from {x.type_name} to {y.type_name}"
        raise NotComputedError(f"it is not offered {given} for {target.like}")
    for tensor in filter(None, (x, *others, y)):
        if tensor.data is None or tensor.type_name == x.type_name:  # a list of axes may be empty
            tensor.check_size()
    return row.build(node, target)
