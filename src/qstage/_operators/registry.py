"""Which function computes an operation, for each family of kernels and each type."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.file_format import Format
from .._base.values import Array
from .._graph.node import Operation, Unsupported
from .._graph.tensor import Tensor
from .._program.steps import NoSuchStepError, NumpyStep, Step, all_values, table_step
from .._runtimes.runtime import Family, Runtime
from .._runtimes.table import TABLE
from .bound import BoundNode

# A specification takes the node and one array for each input. It returns an array, or a list for several outputs.
Specification = TypeVar("Specification", bound=Callable[..., Any])
Fast = Callable[[BoundNode[Any]], list[Step]]
Condition = Callable[[BoundNode[Any]], bool]
Types = tuple[str, str]  # of the first input, and of the first output
NO_TENSOR = "none"  # stands for the type where there is no input or no output


@dataclass
class Arithmetic:
    specification: Callable[..., Any]
    family: Family
    types: list[Types]
    fast: Fast | None
    when: Condition | None


_REGISTRY: dict[type[Operation], list[Arithmetic]] = defaultdict(list)
_TABLES: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()  # those that some step still uses


def _parse(listed: str) -> list[Types]:
    return [(each.partition(">")[0], each.rpartition(">")[2]) for each in listed.split()]


def arithmetic(
    operation: type[Operation], types: Mapping[Family, str], fast: Fast | None = None, when: Condition | None = None
) -> Callable[[Specification], Specification]:
    """Register a specification. List only types that a live test covers, as "int8" or as "int8>uint8".

    `fast` gives C steps with the same bytes. Where it is missing, or a step lacks a type, the specification runs.
    `when` tells whether these families take a node. One that they decline goes to the runtime's next family.
    """

    def register(specification: Specification) -> Specification:
        for family, listed in types.items():
            _REGISTRY[operation].append(Arithmetic(specification, family, _parse(listed), fast, when))
        return specification

    return register


def supported(
    operation: type[Operation], runtime: Runtime, file_format: Format = Format.TFLITE
) -> dict[Types, list[Arithmetic]]:
    """Find the arithmetics for each pair of types, in the order in which the runtime tries them."""
    allowed = None if runtime.only is None else _parse(runtime.only.get(operation.__name__, ""))
    found: dict[Types, list[Arithmetic]] = {}
    for family, each in product((*runtime.families_for(file_format), Family.ANY), _REGISTRY[operation]):
        for types in each.types if each.family is family else ():
            if allowed is None or types in allowed:
                found.setdefault(types, []).append(each)
    return found


def _described(types: Types) -> str:
    return types[0] if types[0] == types[1] else f"{types[0]} to {types[1]}"


def _first_type(tensors: Sequence[Tensor]) -> str:
    return tensors[0].type_name if tensors else NO_TENSOR


def any_specification(operation: type[Operation]) -> Callable[..., Any]:
    return _REGISTRY[operation][0].specification


def _arithmetics_for_type(node: BoundNode[Any]) -> list[Arithmetic]:
    if isinstance(node.op, Unsupported):
        raise NotComputedError(node.op.reason)
    like, types = node.target.like, (_first_type(node.inputs), _first_type(node.outputs))
    offered = supported(type(node.op), node.target.runtime, node.format)
    if not offered:
        others = [name for name, row in TABLE.items() if not row.only and supported(type(node.op), row, node.format)]
        raise NotComputedError(f"qstage does not compute it for {like}, only for {', '.join(others)}")
    if types not in offered:
        listed = ", ".join(map(_described, offered))
        raise NotComputedError(f"its type is {_described(types)}; for {like} it must be one of: {listed}")
    return offered[types]


def arithmetic_of(node: BoundNode[Any]) -> Arithmetic:
    """Find the arithmetic that computes a node whose tensors have been checked."""
    for each in _arithmetics_for_type(node):
        if each.when is None or each.when(node):
            return each
    raise NotComputedError(f"{node.target.like} leaves it to a kernel whose arithmetic qstage does not have")


def check_tensors(node: BoundNode[Any]) -> None:
    for tensor in node.inputs:
        if not node.op.MIXES_TYPES and tensor.type_name != node.input.type_name:
            raise NotComputedError(
                f"its inputs are {node.input.type_name} and {tensor.type_name}; they must have the same type"
            )
    for tensor in *node.inputs, *node.outputs:
        if not (tensor.is_constant and tensor.size and node.op.MIXES_TYPES):  # the file's size limits weights
            tensor.check_size()
        if node.op.RESCALES and tensor.dtype.kind != "f":
            tensor.check_quantized(allow_scale_0=node.op.TAKES_SCALE_0 and tensor.is_constant)
    shapes = node.op.output_shapes(*node.inputs)
    if len(shapes) != len(node.outputs):
        raise ValidationError(f"it has {len(node.outputs)} outputs; it must have {len(shapes)}")
    for tensor, shape in zip(node.outputs, shapes, strict=True):
        tensor.check_shape(shape)


def specification_step(node: BoundNode[Any]) -> NumpyStep:
    return NumpyStep(partial(arithmetic_of(node).specification, node), node.inputs, node.outputs)


def steps_of(node: BoundNode[Any]) -> list[Step]:
    """Check a node, and give the quickest steps that compute it. Raise NotComputedError if there are none."""
    _arithmetics_for_type(node)  # a type that is not offered is refused before any other check
    check_tensors(node)
    chosen = arithmetic_of(node)
    try:
        steps = chosen.fast(node) if chosen.fast else None
    except NoSuchStepError:
        steps = None
    if steps is None:
        # A specification may refuse its scales, and the user must learn that at load.
        chosen.specification(
            node, *(each.values if each.is_constant else np.zeros(each.shape, each.dtype) for each in node.inputs)
        )
        steps = [specification_step(node)]
    for tensor in (tensor for step in steps for tensor in step.inputs if tensor.is_constant):
        _ = tensor.values  # raises unless all its bytes are there
    return steps


def table_key(op: Operation, x: Tensor, y: Tensor) -> Hashable:
    """Give all that a table depends on, apart from the runtime. Operators with equal keys share one table."""
    return op, *((tensor.type_name, tensor.scale, tensor.zero_point) for tensor in (x, y))


def as_table(node: BoundNode[Any]) -> list[Step]:
    """Run an elementwise specification once, on every value of its input's type, and look the results up."""
    key = node.target.like, table_key(node.op, node.input, node.output)
    entries = _TABLES.get(key)
    if entries is None:
        entries = arithmetic_of(node).specification(node, all_values(node.input)).astype(node.output.dtype)
        _TABLES[key] = entries
    return [table_step(node.input, node.output, entries)]
