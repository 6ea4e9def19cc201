"""Proposes faults in the term that a compiler folds into the bias: the input offset times the sum of the weights."""

from collections.abc import Iterator

import numpy as np

from .maps import index_maps, value_maps
from .problem import Problem
from .run import Change, plus_by_channel, take

_LOOK_AT = "Check the code that sums each channel's weights, and multiplies that sum by the input offset."


def wrong_folding(problem: Problem) -> Iterator[Change]:
    layer = problem.layer
    if not (operands := layer.operands) or not operands.zero_point:
        return
    offset, scale = -operands.zero_point, problem.by_channel["scale"].max()
    sums = operands.weights.sum((1, 2), np.int64) - layer.depth * operands.weight_zero_points
    folded = {
        "the sum of the weights that the input offset multiplies": (sums, offset),
        "the input offset times the sum of the weights": (offset * sums, 1),
        "the bias with the input offset folded in": (layer.bias + offset * sums, 1),
    }
    for name, (right, factor) in folded.items():
        used = [
            (fault.words.format(name), fault.apply(right), fault.bits)
            for fault in value_maps(32, int(abs(right).max()).bit_length() + 1)
            if fault.bits < 3
        ]
        for fault in index_maps(layer.channels) if factor == 1 else ():
            words = f"gives channel c, from channel {fault.words.format('c')}, {name}"
            used.append((words, take(right, fault.apply(np.arange(layer.channels))), fault.bits))
        for what, values, bits in used:
            is_left_out = (
                abs(values).max() * abs(factor) * scale < 2
            )  # the regression on terms names each part that is missing
            if not is_left_out and (errors := (values.astype(np.int64) - right) * factor).any():
                yield Change("zero-point", what, {"bias": plus_by_channel(errors)}, _LOOK_AT, bits + 3)
