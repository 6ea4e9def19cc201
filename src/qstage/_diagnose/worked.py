"""Describes where an operator's differences are, and shows the arithmetic of one of them."""

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._operators.broadcast import Binary
from .._operators.unary import Unary
from .._stage.stages import FloatScale
from .case import Case
from .evidence import Evidence
from .guesses import fixed_point, real_scale, unclamped

_LISTED_RUNS = 6
_AXES = {2: ["sample", "channel"], 3: ["sample", "row", "channel"], 4: ["sample", "row", "column", "channel"]}


def runs(indices: Array | list[int], most: int = _LISTED_RUNS) -> str:
    parts = np.split(np.asarray(indices), np.flatnonzero(np.diff(indices) > 1) + 1)
    listed = [f"{run[0]}" if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in parts[:most]]
    if len(parts) > most:
        listed.append("...")
    return ", ".join(listed)


def where(wrong: Array) -> str:
    """Describe the positions of the differences by channel, row, column and sample."""
    names = _AXES.get(wrong.ndim, [f"axis-{axis} position" for axis in range(wrong.ndim)])
    parts = []
    for axis in [-1, *range(1, wrong.ndim - 1), 0][: wrong.ndim]:
        size, hit = wrong.shape[axis], np.flatnonzero(np.moveaxis(wrong, axis, 0).any(tuple(range(1, wrong.ndim))))
        if len(hit) == size > 1:
            parts.append(f"all {size} {names[axis]}s")
        elif len(hit) == 1 < size:
            parts.append(f"{names[axis]} {hit[0]} of {size}")
        elif size > 1:
            parts.append(f"{len(hit)} of {size} {names[axis]}s ({runs(hit)})")
    return "; ".join(parts) or "its only value"


def first_wrong(wrong: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))


def shown(at: tuple[int, ...], tensor: Tensor) -> tuple[int, ...]:
    """Give a position in the order of the dump's axes."""
    return tuple(at[axis] for axis in tensor.file_axes) or at


def worked_element(evidence: Evidence, output: Tensor) -> list[str]:
    """Show the arithmetic of the first wrong element, one step on each line."""
    row, channel = first_wrong(evidence.wrong)
    stage, acc = evidence.stage._of_channels([channel]), int(evidence.acc[row, channel])
    bias = 0 if evidence.bias is None else int(evidence.bias[channel])
    [k], ([m], [s]) = real_scale(stage), fixed_point(stage)
    factor = f"{k:.9g}" if isinstance(stage, FloatScale) else f"{m} / 2^{31 + s}"
    raw = int(unclamped(stage, np.array([acc]))[0])
    expected = evidence.expected[row, channel]
    return [
        f"At {shown(first_wrong(evidence.wrong.reshape(evidence.shape)), output)}:",
        f"  accumulator  {acc - bias} + bias {bias} = {acc}",
        f"  scaled       {acc} * {factor} = {acc * k:.6f}",
        f"  rounded      {raw - stage.zero_point} with the rule {stage.rounding}",
        f"  output       {raw} with zero point {stage.zero_point}, clamped to {stage._bounds}: {expected}",
        f"  device       {evidence.seen[row, channel]}",
    ]


def wrong_value(case: Case) -> str:
    at = first_wrong(case.expected != case.seen)
    return f"At {shown(at, case.result)}, the output must be {case.expected[at]}, but the device has {case.seen[at]}."


def worked_value(case: Case) -> list[str]:
    """Show the first wrong element of an operator that is not a layer, with its inputs if it is elementwise."""
    at, node = first_wrong(case.expected != case.seen), case.operator.node
    lines = [wrong_value(case)]
    if isinstance(node.op, Unary | Binary):
        sample, place = divmod(int(np.ravel_multi_index(at, case.seen.shape)), node.output.size)
        given = dict(zip(case.operator.inputs, case.inputs, strict=True))
        for number, tensor in enumerate(node.inputs):
            values = tensor.values if tensor.is_constant else given[tensor].reshape(-1, *tensor.shape)[sample]
            value = np.broadcast_to(values, node.output.shape).flat[place]
            lines.append(f"  input {number}  {value}{_quantization(tensor)}")
        lines.append(f"  output   {case.expected[at]}{_quantization(node.output)}")
    return lines


def _quantization(tensor: Tensor) -> str:
    return f", with scale {tensor.scale:.9g} and zero point {tensor.zero_point}" if tensor.scale else ""
