"""Puts as many groups of operators into one model as its arena holds."""

from collections.abc import Collection
from typing import NamedTuple

from .._base.errors import ValidationError
from .._base.float_state import round_to_nearest
from .._formats.tflite.write import OperatorSpec, TensorSpec, write_model
from .._graph.tensor import Tensor
from .._vectors.vectors import seeded
from .arena import arena_bytes
from .dealer import Dealer
from .groups import CHANNELS, INPUT_SCALE, INPUT_SHAPE, INPUT_ZERO_POINT, MAKERS, Group
from .layers import Feed

KINDS = tuple(MAKERS)
DEFAULT_ARENA = 256 * 1024


class Suite(NamedTuple):
    content: bytes
    operators: int
    arena: int  # the bytes that it needs at most
    whole_arena: int  # the same, if no group were left out
    lost_channels: list[int]  # those of the groups that were left out


def _groups(seed: int, kinds: Collection[str]) -> list[Group]:
    tensor = TensorSpec(INPUT_SHAPE, "int8", INPUT_SCALE, INPUT_ZERO_POINT, name="input")
    model_input = Feed(tensor, seeded(Tensor(tensor.name, tensor.shape, tensor.dtype), 0))
    dealer = Dealer(seed)
    groups: list[Group] = []
    for _ in CHANNELS:
        group = Group(dealer, model_input, len(_operators(groups)))
        for kind in filter(kinds.__contains__, KINDS):
            MAKERS[kind](group, kind)
        groups.append(group)
    return groups


def _operators(groups: list[Group]) -> list[OperatorSpec]:
    return [operator for group in groups for operator in group.operators]


@round_to_nearest()
def make_suite(seed: int = 0, kinds: Collection[str] = KINDS, arena: int = DEFAULT_ARENA) -> Suite:
    groups = _groups(seed, kinds)
    needs = [arena_bytes(_operators(groups[: last + 1])) for last in range(len(groups))]
    kept = sum(need <= arena for need in needs)
    if not kept:
        raise ValidationError(
            f"the arena is {arena:,} bytes; it must be at least {needs[0]:,}, and {needs[-1]:,} for the whole suite"
        )
    operators = _operators(groups[:kept])
    content = write_model(operators, outputs=[tensor for operator in operators for tensor in operator.outputs])
    return Suite(content, len(operators), needs[kept - 1], needs[-1], sorted(each.channels for each in groups[kept:]))
