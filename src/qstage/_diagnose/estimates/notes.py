"""Says what is known about a fault that has no name: on which side of the accumulator it lies, and what would tell."""

from collections.abc import Iterator

import numpy as np

from .problem import Problem
from .regions import reaches_padding

_LEAST_PIXELS, _MOST_PIXELS, _PIXELS_FOR_A_WEIGHT, _FEW = 16, 4096, 4, 8


def _side(problem: Problem) -> str | None:
    """A fault in the stage keeps each channel's bytes in the order of its accumulators. Most other faults do not."""
    if len(problem.seen) < _LEAST_PIXELS or problem.wrong.sum() < _FEW:
        return None
    rows = np.argsort(~problem.wrong.any(1), kind="stable")[:_MOST_PIXELS]
    acc, seen = (each[rows][:, problem.wrong_channels] for each in (problem.acc, problem.seen))
    order = np.argsort(acc, 0, kind="stable")
    acc_steps, steps = (np.diff(np.take_along_axis(each, order, 0).astype(np.int64), axis=0) for each in (acc, seen))
    if (steps >= 0).all() and not steps[acc_steps == 0].any():
        return (
            "In every channel, a larger right accumulator never gives a smaller output. So the sums seem right, and the"
            " fault lies after them: in the bias, the scale, the rounding or the clamp."
        )
    return (
        "The outputs do not rise with the right accumulators, so the bias, the scale and the clamp cannot be the only"
        " fault. It lies before the accumulator, or the outputs were damaged after they were computed."
    )


def notes(problem: Problem) -> Iterator[str]:
    layer = problem.layer
    if side := _side(problem):
        yield side
    padded, wrong = reaches_padding(layer), problem.wrong.reshape(layer.shape[0], layer.image_size, -1).any((0, 2))
    if padded[wrong].all() and padded.mean() ** wrong.sum() < 1e-3:
        yield "Only pixels whose window reaches the padding are wrong. The padding may hold old data."
    if problem.hidden:
        yield f"The fault may lie in the layer's input. Dump operator {problem.hidden[-1]} to find out."
    if problem.wrong.sum() < _FEW:
        yield "Run the same input again. If other values are wrong then, the fault is not in the arithmetic."
    elif layer.operands:
        # Only the bytes that do not saturate measure an accumulator.
        usable = max(float(problem.unsaturated[:, problem.wrong_channels].mean()), 0.1) * layer.image_size
        samples = int(np.ceil(_PIXELS_FOR_A_WEIGHT * layer.depth / usable))
        if samples > layer.shape[0]:
            yield f"About {samples} samples would be enough to estimate each weight that the device used."
        yield (
            f"To split the fault, give this layer an input that is {layer.operands.zero_point} everywhere, its zero"
            " point. If the output is then right, the fault is in the products. If not, it is in the offsets"
            " or the stage."
        )
