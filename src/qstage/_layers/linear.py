"""The exact matrix product with packed weights, and the output stage fused in."""

from numpy.typing import ArrayLike

from .._base.errors import ValidationError
from .._base.values import Array
from .._stage.base import Stage
from .calls import Frame, pointwise_frame
from .layer import Layer
from .operands import as_bytes, as_input, check_depth
from .rows import Rows, row_scales, row_zero_points


class Linear(Layer):
    """An exact fully connected layer, whose weights are packed once.

    It computes `(x - input_zero_point) @ (weight - weight_zero_point).T + bias`, and applies the stage. With no stage,
    it returns the accumulators.

    `weight` has the shape (N, K), and `x` has the shape (..., K).
    """

    __module__ = "qstage"

    def __init__(
        self,
        weight: ArrayLike,
        stage: Stage | None = None,
        *,
        bias: ArrayLike | None = None,
        input_zero_point: int = 0,
        weight_zero_point: ArrayLike = 0,
        backend: str | None = None,
    ) -> None:
        weight = as_bytes("weight", weight)
        if weight.ndim != 2:
            raise ValidationError(f"weight has shape {weight.shape}; it must be (N, K)")
        self._pack(weight[:, None, None], stage, bias, input_zero_point, weight_zero_point, backend)

    def __call__(
        self,
        x: ArrayLike,
        *,
        out: Array | None = None,
        threads: int = 1,
        input_zero_point: ArrayLike | None = None,
        input_scale: ArrayLike | None = None,
    ) -> Array:
        """Applies the layer to `x`.

        `input_zero_point` and `input_scale` apply to this call only. Each is a number, or has one value for each row.
        """
        if input_zero_point is None and input_scale is None:
            return self._apply(x, out, threads)
        x = as_input("x", x)
        shape = self._output_shape(x.shape)
        rows = Rows(
            None if input_zero_point is None else row_zero_points("input_zero_point", input_zero_point, x.dtype, shape),
            None if input_scale is None else row_scales(input_scale, self.stage, shape),
        )
        return self._apply(x, out, threads, rows=rows)

    def _as_weight(self, kernels: Array) -> Array:
        return kernels[:, 0, 0]

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        outputs, _, _, depth = self._packed.shape
        check_depth(self._names, shape, depth)
        return (*shape[:-1], outputs)

    def _frame(self, x: Array, out: Array) -> Frame | None:
        return pointwise_frame(x, out)
