"""ADD, MUL and MEAN: accumulators, and an output stage."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ..._base.errors import ValidationError
from ..._layers.geometry import Extent
from ..._native import lib
from ..._stage.stages import FixedPointScale
from .. import limits
from ..graph import Node, Tensor
from ..steps import Step, copy_step, dtype_code, make_step
from .target import Target, axis_of, check_same_type, constant_integers, double_stage, multiplier_of

_ADD_HEADROOM = 2**20


def _checked(node: Node, inputs: int) -> list[Any]:
    *operands, y = node.operands(2)
    check_same_type(y, *operands[:inputs])
    for tensor in *operands[:inputs], y:
        tensor.check_quantized()
    return [*operands, y]


def _combine(a: Tensor, b: Tensor, y: Tensor, fields: dict[str, Any]) -> list[Step]:
    """An input that is broadcast is first copied out in full."""
    try:
        y.check_shape(np.broadcast_shapes(a.shape, b.shape))
    except ValueError:
        raise ValidationError(
            f"its inputs are {a.shape} and {b.shape}; they must broadcast to its output, {y.shape}"
        ) from None
    steps, inputs = [], []
    for tensor in a, b:
        inputs.append(tensor if tensor.size == y.size else Tensor("", y.shape, y.type_name))
        if inputs[-1] is not tensor:
            steps.append(copy_step(tensor, inputs[-1], lambda array: np.broadcast_to(array, y.shape), np.asarray))
    zero_points = {"a_zero_point": a.zero_point, "b_zero_point": b.zero_point}
    return [*steps, make_step("combine", fields | zero_points, tuple(inputs), y, y.size, 2 * y.size)]


def add(node: Node, target: Target) -> list[Step]:
    """Both inputs are rescaled to twice the larger of their scales, with 20 more bits."""
    a, b, y = _checked(node, 2)
    a, b = sorted((a, b), key=lambda tensor: tensor.scale)  # so b is just halved
    multiplier, shift = multiplier_of(a.scale / (2 * b.scale))
    stage = double_stage(2 * b.scale / (_ADD_HEADROOM * y.scale), y, target.bounds(node, y))
    return _combine(a, b, y, {"form": lib.QS_RESCALED_SUM, "multiplier": multiplier, "shift": shift, "stage": stage})


def multiply(node: Node, target: Target) -> list[Step]:
    a, b, y = _checked(node, 2)
    number = np.float32 if target.like == "litert-ref@2.3" else float
    stage = double_stage(float(number(a.scale) * number(b.scale) / number(y.scale)), y, target.bounds(node, y))
    return _combine(a, b, y, {"form": lib.QS_PRODUCT, "stage": stage})


def _mean_stage(x: Tensor, y: Tensor, cells: int) -> FixedPointScale:
    """The division joins the multiplier: m * 2^n // cells, with n as large as m and the shift allow."""
    multiplier, shift = multiplier_of(x.scale / y.scale)
    extra = min(cells.bit_length() - 1, 31 - shift)
    return FixedPointScale(
        multiplier=(multiplier << extra) // cells, right_shift=shift + extra, zero_point=y.zero_point, dtype=y.dtype
    )


def mean(node: Node, _: Target) -> list[Step]:
    """A pool over (outer, 1, cells, inner). Axes that are apart are first brought together."""
    x, listed, y = _checked(node, 1)
    rank = len(x.shape)
    axes = sorted({axis_of(axis, rank) for axis in constant_integers("axes", listed, 2 * limits.RANK)})
    kept = [axis for axis in range(rank) if axis not in axes]
    y.check_shape(
        tuple(1 if axis in axes else x.shape[axis] for axis in (range(rank) if node.options["KeepDims"] else kept))
    )
    cells = prod(x.shape[axis] for axis in axes)
    limits.check("the number of values in a mean", cells, limits.WINDOW_CELLS)
    source, steps, inner = x, [], prod(x.shape[max(axes, default=-1) + 1 :])
    if axes and axes[-1] - axes[0] >= len(axes):
        source, inner = replace(x, shape=tuple(x.shape[axis] for axis in axes + kept), data=None), y.size
        steps.append(copy_step(x, source, lambda array: array.transpose(axes + kept), np.asarray))
    fields = {
        "reduction": lib.QS_STAGED_SUM,
        "dtype": dtype_code(x),
        "y": Extent(1, 1),
        "x": Extent(cells, 1, cells),
        "channels": inner,
        "bias": -x.zero_point * cells,
        "stage": _mean_stage(x, y, cells),
    }
    return [*steps, make_step("pool", fields, (source,), y, y.size // inner, x.size + 16 * x.size // inner)]
