"""The rules that make a call quicker than its operators one by one. None changes a byte, and a trace uses none."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .._graph.node import Operation
from .._graph.tensor import Tensor
from .._layers.calls import Call, Frame
from .._layers.conv import Conv2d
from .._operators.add import Add, as_weighted_sum
from .._operators.bound import BoundNode
from .._operators.layers import Convolution
from .._operators.moves import Pad, Reshape
from .._program.steps import NumpyStep, Step, layer_step, stand_in
from .operator import Operator
from .tables import as_tables


class Rewrite(NamedTuple):
    """Replaces a chain of operators, in which each is the only reader of the one before it."""

    pattern: tuple[type[Operation], ...]
    steps: Callable[..., list[Step] | None]  # from the chain's nodes. None leaves the chain as it is
    fewest_values: int = 0  # of the chain's output
    most_tries: int | None = None  # a rule that is slow to apply gets only the largest chains


def pad_into_convolution(pad: BoundNode[Pad], convolution: BoundNode[Convolution]) -> list[Step] | None:
    """Make the PAD part of the layer's own padding, which spares a copy of the tensor."""
    layer, x, y = convolution.layer, pad.input, convolution.output
    assert isinstance(layer, Conv2d)
    batch, (top, _), (left, _), channels = pad.op.paddings
    if any(batch + channels):
        return None
    rows, columns = (
        extent._replace(input=size, before=extent.before + before)
        for extent, size, before in zip(layer._extents(*pad.output.shape[1:3]), x.shape[1:3], (top, left), strict=True)
    )
    source, out = stand_in(x), stand_in(y)
    frame = Frame(len(source), rows, columns, source.strides, out.strides)
    call = Call(layer._packed, layer._joined_stage, layer.bias, layer.input_zero_point, frame, source, out)
    return [layer_step(call, x, y)]


REWRITES = [
    Rewrite((Pad, Convolution), pad_into_convolution),
    Rewrite((Add,), as_weighted_sum, fewest_values=1024, most_tries=64),
]


def _chains(
    pattern: Sequence[type[Operation]], operators: Sequence[Operator], readers: Counter[Tensor]
) -> Iterator[list[Operator]]:
    writers = {tensor: operator for operator in operators for tensor in operator.outputs}
    for last in operators:
        chain = [last]
        while (
            len(chain) < len(pattern)
            and chain[0].node.inputs
            and readers[x := chain[0].node.input] == 1
            and x in writers
        ):
            chain.insert(0, writers[x])
        if tuple(type(each.node.op) for each in chain) == tuple(pattern):
            yield chain


def _without_reshapes(steps_of: dict[Operator, list[Step]], outputs: Sequence[Tensor]) -> dict[Operator, list[Step]]:
    """Let C steps read a RESHAPE's input in place of its output. They take only a tensor's address when they run."""
    in_numpy = [step for steps in steps_of.values() for step in steps if isinstance(step, NumpyStep)]
    needed = {*outputs, *(tensor for step in in_numpy for tensor in step.inputs)}
    sources: dict[Tensor, Tensor] = {}
    kept: dict[Operator, list[Step]] = {}
    for operator, steps in steps_of.items():
        if isinstance(operator.node.op, Reshape) and operator.output not in needed:
            sources[operator.output] = sources.get(operator.node.input, operator.node.input)
            kept[operator] = []
        else:
            kept[operator] = [step._replace(inputs=tuple(sources.get(x, x) for x in step.inputs)) for step in steps]
    return kept


def steps_by_operator(operators: Sequence[Operator], outputs: Sequence[Tensor]) -> dict[Operator, list[Step]]:
    """Return the steps that a call runs for each operator. The last operator of a rewritten chain has them all."""
    readers = Counter([*outputs, *(tensor for operator in operators for tensor in operator.inputs)])
    replaced = as_tables(operators, outputs)
    for rewrite in REWRITES:
        chains = _chains(rewrite.pattern, [each for each in operators if each not in replaced], readers)
        large = [chain for chain in chains if chain[-1].output.size >= rewrite.fewest_values]
        large.sort(key=lambda chain: chain[-1].output.size, reverse=True)
        for chain in large[: rewrite.most_tries]:
            nodes: list[Any] = [each.node for each in chain]
            if steps := rewrite.steps(*nodes):
                replaced |= {each: [] for each in chain} | {chain[-1]: steps}
    return _without_reshapes({each: replaced.get(each, list(each.steps)) for each in operators}, outputs)
