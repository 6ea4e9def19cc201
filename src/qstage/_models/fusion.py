"""The steps of a call, which need not be those of its operators one by one."""

from collections import Counter
from collections.abc import Sequence

from .._layers.calls import Call, Frame
from .._layers.conv import Conv2d
from .graph import Tensor
from .operator import Operator
from .operators.layers import call_step
from .operators.moves import paddings_of
from .operators.target import Target
from .steps import Step, stand_in
from .weighted_sum import weighted_sum

_MOST_SEARCHES = 64  # for a weighted sum; each takes milliseconds, so only the largest ADDs get one


def _padded_step(layer: Conv2d, pad: Operator, y: Tensor) -> Step | None:
    """A PAD that only feeds a convolution becomes that layer's own padding, which spares a copy of the tensor."""
    batch, (top, _), (left, _), channels = paddings_of(pad.node)
    if any(batch + channels):
        return None
    x = pad.node.operands(2)[0]
    rows, columns = (
        extent._replace(input=size, before=extent.before + before)
        for extent, size, before in zip(layer._extents(*pad.output.shape[1:3]), x.shape[1:3], (top, left), strict=True)
    )
    source, out = stand_in(x), stand_in(y)
    frame = Frame(len(source), rows, columns, source.strides, out.strides)
    return call_step(
        Call(layer._packed, layer._folded_stage, layer.bias, layer.input_zero_point, frame, source, out), x, y
    )


def fused_steps(operators: Sequence[Operator], outputs: Sequence[Tensor], target: Target) -> list[Step]:
    readers = Counter([*outputs, *(tensor for operator in operators for tensor in operator.inputs)])
    pads = {each.output: each for each in operators if each.kind == "PAD" and readers[each.output] == 1}
    steps = {operator: operator.steps for operator in operators}
    adds = [each for each in operators if each.kind == "ADD"]
    largest_adds = set(sorted(adds, key=lambda each: each.output.size, reverse=True)[:_MOST_SEARCHES])
    for operator in operators:
        if isinstance(operator.layer, Conv2d) and (pad := pads.get(operator.steps[0].inputs[0])):
            step = _padded_step(operator.layer, pad, operator.output)
            steps |= {pad: (), operator: (step,)} if step else {}
        elif operator in largest_adds and (step := weighted_sum(operator, target)):
            steps[operator] = (*operator.steps[:-1], step)
    return [step for own in steps.values() for step in own]
