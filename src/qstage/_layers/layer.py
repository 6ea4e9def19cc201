"""The base class of Linear and Conv2d. It stores their constants and runs their calls."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import values
from .._base.backends import choose_backend
from .._base.immutable import Immutable
from .._base.threads import check_threads
from .._base.values import LIMITS, Array
from .._stage.base import Stage
from .calls import REMEMBERED_LAYOUTS, Call, Frame
from .operands import INT16, Constants, OperandNames, as_input, check_zero_point
from .outputs import output_for
from .packing import Packed
from .rows import Rows


class Layer(Immutable):
    _names = OperandNames()
    input_zero_point: int
    _constants: Constants
    _named_backend: str | None
    _backend: str
    _packed: Packed
    _joined_stage: Stage | None  # with the channels of the packed weights
    _calls: dict[object, Call]

    @property
    def backend(self) -> str:
        """The name of the back end in use."""
        return self._backend

    @property
    def stage(self) -> Stage | None:
        return self._constants.stage

    @property
    def bias(self) -> Array | None:
        return self._constants.bias

    @property
    def weight_zero_point(self) -> int | Array:
        zero_points = self._constants.weight_zero_point
        return zero_points if zero_points.ndim else int(zero_points)

    @cached_property
    def weight(self) -> Array:
        """The weights, as a read-only array. They are unpacked on the first access."""
        weight = self._as_weight(self._packed.kernels())
        weight.flags.writeable = False
        return weight

    def _pack(
        self,
        kernels: Array,
        stage: Stage | None,
        bias: ArrayLike | None,
        input_zero_point: int,
        weight_zero_point: ArrayLike,
        backend: str | None,
        groups: int = 1,
        dilated: bool = False,
    ) -> None:
        """Checks the constants and packs the weights. `kernels` is the weights with shape (O, kH, kW, I / groups)."""
        constants = Constants.check(self._names, kernels.dtype, len(kernels), stage, bias, weight_zero_point)
        zero_point = values.integer(self._names.input_zero_point, input_zero_point, *LIMITS[INT16])
        chosen = choose_backend(backend)
        packed = Packed(kernels, constants.weight_zero_point, groups, dilated, chosen)
        self._set(_constants=constants, input_zero_point=zero_point, _packed=packed, _calls={})
        self._set(_backend=chosen, _named_backend=None if backend is None else chosen)
        self._set(_joined_stage=None if stage is None else stage._repeated(packed.native.joined_pixels))

    def _as_weight(self, kernels: Array) -> Array:
        """Returns a view of `kernels`, which is (O, kH, kW, I / groups), in the shape that the constructor takes."""
        raise NotImplementedError

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Returns the output shape for this input shape. Raises ValidationError if the layer cannot accept it."""
        raise NotImplementedError

    def _frame(self, x: Array, out: Array) -> Frame | None:
        """Returns the frame of `x` and `out`, or None if they have more axes than a Frame can describe."""
        raise NotImplementedError

    def _bind(self, x: Array, out: Array, staged: bool = True) -> Call | None:
        """Prepares a call for arrays that are already checked and not empty.

        Returns None if they have more axes than a Frame can describe.
        """
        frame, stage = self._frame(x, np.asarray(out)), self._joined_stage if staged else None
        return frame and Call(self._packed, stage, self.bias, self.input_zero_point, frame, x, out)

    def _apply(
        self, x: ArrayLike, out: Array | None, threads: int, staged: bool = True, rows: Rows | None = None
    ) -> Array:
        if type(x) is not np.ndarray or x.itemsize != 1:
            x = as_input(self._names.input, x)
        if type(threads) is not int or threads != 1:
            threads = check_threads(threads)
        # A small layer takes microseconds, so all that follows from the layout is worked out once.
        own_zero_point = rows is not None and rows.zero_points is not None
        layout = x.shape, x.strides, x.dtype, out is None or getattr(out, "strides", None), staged, own_zero_point
        if call := self._calls.get(layout):
            out = np.empty(call.shape, call.dtype) if out is None else self._output(out, x, call.shape, call.dtype)
            call.run(x, out, rows, threads)
            return out

        as_input(self._names.input, x)
        if not own_zero_point:
            check_zero_point(self._names, self.input_zero_point, x.dtype)
        dtype = self._constants.output_dtype(x.dtype) if staged else self._constants.sum_dtype(x.dtype)
        out = self._output(out, x, self._output_shape(x.shape), dtype)
        if out.size == 0:
            return out
        if call := self._bind(x, out, staged):
            if len(self._calls) >= REMEMBERED_LAYOUTS:
                self._calls.clear()
            self._calls[layout] = call
            call.run(x, out, rows, threads)
        else:
            for index, (x_part, out_part) in enumerate(zip(x, out, strict=True)):
                self._apply(x_part, out_part, threads, staged, rows and rows.at(index))
        return out

    def _output(self, out: Array | None, x: Array, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        return output_for(out, shape, dtype, **{self._names.input: x})

    def __call__(self, x: ArrayLike, *, out: Array | None = None, threads: int = 1) -> Array:
        """Applies the layer to a uint8, int8 or int16 array of any strides."""
        return self._apply(x, out, threads)

    def accumulate(self, x: ArrayLike, *, out: Array | None = None, threads: int = 1) -> Array:
        """Returns the accumulators with the bias added, and does not apply the stage.

        They are int64 if the input is int16 or the stage's `acc_dtype` is int64. Otherwise they are int32.
        """
        return self._apply(x, out, threads, staged=False)

    # Arrays travel as plain values, because NumPy 1 cannot open the pickles of NumPy 2.

    def _arguments(self) -> dict[str, Any]:
        weight = self._as_weight(self._packed.kernels())
        return {
            "weight": (weight.tobytes(), weight.dtype.name, weight.shape),
            "stage": self.stage,
            "bias": None if self.bias is None else self.bias.tolist(),
            "input_zero_point": self.input_zero_point,
            "weight_zero_point": self._constants.weight_zero_point.tolist(),
            "backend": self._named_backend,
        }

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        data, dtype, shape = arguments["weight"]
        super().__setstate__({**arguments, "weight": np.frombuffer(data, dtype).reshape(shape)})

    def __repr__(self) -> str:
        weight = self._as_weight(np.broadcast_to(np.zeros((), self._packed.dtype), self._packed.shape))
        dtype = "accumulators" if self.stage is None else self.stage.dtype
        return f"<qstage.{type(self).__name__} of {weight.dtype} {weight.shape} to {dtype} on {self._backend}>"
