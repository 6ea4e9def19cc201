"""`matmul`: matrix products that pack their right-hand matrix at every call."""

from math import prod

import numpy as np
from numpy.typing import ArrayLike

from .._base.backends import choose_backend
from .._base.errors import ValidationError
from .._base.threads import LONGEST_PART, check_threads, is_one_part
from .._base.values import Array, as_array
from .._native import lib
from .._stage.base import Stage
from .batches import Products, layout_of, spread
from .calls import run_items
from .linear import Linear
from .operands import Constants, OperandNames, as_bytes, as_input, check_depth, check_zero_point
from .outputs import output_for
from .rows import Rows, row_zero_points

_NAMES = OperandNames("a", "b", "a_zero_point", "b_zero_point")


def _batch_shape(a: Array, b: Array) -> tuple[int, ...]:
    if b.ndim == 2 or a.shape[:-2] == b.shape[:-2]:
        return b.shape[:-2]
    try:
        return np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise ValidationError(
            f"a has shape {a.shape} and b has {b.shape}; their batch axes (all except the last two) must broadcast"
        ) from None


def _check_shared_by_batch(b_zero_point: ArrayLike) -> None:
    """Rejects a `b_zero_point` that has one value for each product of a batch.

    ONNX allows the shape (B, 1, 1). If B equals N, that shape would be mistaken for one value for each column.
    """
    shape = as_array("b_zero_point", b_zero_point).shape
    if prod(shape[:-2]) != 1:
        raise ValidationError(
            f"b_zero_point has shape {shape}; it must be a number or have one value for each column, "
            "and it must be the same for the whole batch"
        )


def _zero_points(given: ArrayLike, a: Array, shape: tuple[int, ...]) -> tuple[int, Rows | None]:
    """Checks `a_zero_point`. Returns (zero point, None) if all rows share it, and (0, Rows) if each has its own.

    A shared zero point is later folded into the bias.
    """
    if type(given) is int:
        return check_zero_point(_NAMES, given, a.dtype), None
    zero_points = row_zero_points(_NAMES.input_zero_point, given, a.dtype, shape)
    return (0, Rows(zero_points)) if zero_points.ndim else (int(zero_points), None)


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    stage: Stage | None = None,
    *,
    bias: ArrayLike | None = None,
    a_zero_point: ArrayLike = 0,
    b_zero_point: ArrayLike = 0,
    out: Array | None = None,
    threads: int = 1,
    backend: str | None = None,
) -> Array:
    """Computes `(a - a_zero_point) @ (b - b_zero_point) + bias`, and applies the stage.

    `a` has the shape (..., K), and `b` has the shape (..., K, N). Batch axes broadcast as in `np.matmul`. This function
    packs `b` at every call. To pack it only once, use `Linear`.
    """
    a, b = as_input("a", a), as_bytes("b", b)
    if b.ndim < 2:
        raise ValidationError(f"b has shape {b.shape}; it must be (K, N), or (..., K, N) for a batch")
    if b.ndim > 2 and type(b_zero_point) is not int:
        _check_shared_by_batch(b_zero_point)
    constants = Constants.check(_NAMES, b.dtype, b.shape[-1], stage, bias, b_zero_point)
    check_depth(_NAMES, a.shape, b.shape[-2])
    batch = _batch_shape(a, b)
    shape = (*batch, *(a.shape[-2:-1] if batch else a.shape[:-1]), b.shape[-1])
    zero_point, rows = _zero_points(a_zero_point, a, shape)
    threads, backend = check_threads(threads), choose_backend(backend)
    out = output_for(out, shape, constants.output_dtype(a.dtype), a=a, b=b, bias=bias)
    if out.size == 0:
        return out

    target = np.asarray(out)
    if layout := layout_of(a, b, target, batch, backend):
        shared = layout.items >= threads or is_one_part(layout.cost, threads)
        if shared and layout.cost <= layout.items * LONGEST_PART:
            products = Products(layout, b, target, constants, zero_point)
            run_items(lib.qs_run_products, products, a, target, rows, threads)
            return out
    a, b = spread(a, batch), spread(b, batch)
    # Products this large hide the packing of a whole `b`, and a layer's items are small enough to share.
    for index in np.ndindex(batch):
        layer = Linear(
            b[index].T, stage, bias=bias, input_zero_point=zero_point, weight_zero_point=b_zero_point, backend=backend
        )
        layer._apply(a[index], target[index], threads, rows=rows and rows.at(index))
        del layer  # or its packed weights would outlast the packing of the next
    return out
