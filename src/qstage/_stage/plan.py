"""Connects the user's arrays to the kernels: `configure`, `run` and `requantize`."""

import weakref
from functools import partial
from math import prod
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .._base.backends import NATIVE, choose_backend
from .._base.errors import ValidationError
from .._base.memory import BYTES, address, owner
from .._base.threads import check_threads, is_one_part, run_in_parts
from .._base.values import Array, as_accumulators, as_array, refusal
from .._native import ffi, lib
from .base import Stage, check_stage
from .validate import check, check_array, check_channels, check_output
from .walk import walk

_buffer = ffi.from_buffer
_NO_MEMORY = "not enough memory for the output stage's tables"


class _Job:
    """Holds a qs_job struct, and keeps alive all the memory that it points to."""

    def __init__(self, acc: Array, bias: Array | None, out: Array, stage: Stage, axis: int, backend: str):
        fields = walk(acc, out, axis)
        fields.update(backend=NATIVE[backend], stage=stage._native, acc=address(acc), out=address(out))
        if bias is not None:
            fields.update(bias=address(bias), bias_step=bias.strides[0] // bias.itemsize if bias.ndim else 0)
        self.owned = (acc, bias, out, stage, fields)
        self.native = ffi.new("qs_job *", fields)

    def run(self, begin: int, end: int) -> None:
        if not lib.qs_requantize(self.native, begin, end):
            raise MemoryError(_NO_MEMORY)


class Plan:
    """A stage together with its checked input and output arrays. `configure` creates it."""

    __module__ = "qstage"
    __slots__ = ("__weakref__", "_backend", "_job", "_out", "_pins", "_run")

    def __init__(
        self,
        acc: Array,
        bias: Array | None,
        out: Array | None,
        stage: Stage,
        axis: int,
        threads: int,
        backend: str | None,
    ) -> None:
        axis = check(acc, bias, out, stage, axis)
        for name, tensor in (("acc", acc), ("bias", bias), ("out", out)):
            if tensor is not None:
                check_array(name, tensor)  # a TensorInfo has no memory to bind
        threads, self._backend = check_threads(threads), choose_backend(backend)
        self._out = np.empty(acc.shape, stage.dtype) if out is None else out
        self._job = _Job(acc, bias, self._out, stage, axis, self._backend)
        # NumPy refuses to resize an array that has a weak reference, even with refcheck=False.
        self._pins = [weakref.ref(owner(array)) for array in (acc, bias, self._out) if array is not None]
        if is_one_part(acc.size, threads):
            self._run = partial(lib.qs_requantize, self._job.native, 0, acc.size)
        else:
            self._run = partial(run_in_parts, self._job.run, acc.size, acc.size, threads)

    @property
    def out(self) -> Array:
        """The array that `run` writes."""
        return self._out

    @property
    def backend(self) -> str:
        """The name of the back end in use."""
        return self._backend

    def run(self) -> Array:
        """Requantizes the current contents of `acc` and `bias`, and returns `out`."""
        if not self._out.flags.writeable:
            raise ValidationError("out was made read-only after configure; it must be writable")
        if self._run() is False:
            raise MemoryError(_NO_MEMORY)
        return self._out

    def __copy__(self) -> "Plan":
        return self  # it never changes, and a shallow copy would bind the same arrays

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Plan cannot be pickled, because it points to this process's memory; "
            "pickle its stage, and call configure again"
        )

    def __repr__(self) -> str:
        return f"<qstage.Plan to {self._out.dtype} {self._out.shape} on {self._backend}>"


def configure(
    acc: Array,
    bias: Array | None,
    out: Array | None,
    stage: Stage,
    *,
    axis: int = -1,
    threads: int = 1,
    backend: str | None = None,
) -> Plan:
    """Checks the arrays once, and returns a plan that can run many times.

    `acc` and `bias` must be aligned arrays of the stage's `acc_dtype`, in native byte order. The plan keeps the arrays
    alive. With `out=None`, the output is allocated.
    """
    return Plan(acc, bias, out, stage, axis, threads, backend)


def run(plan: Plan) -> Array:
    """Runs the plan and returns its output. This is the same as `plan.run()`."""
    if not isinstance(plan, Plan):
        raise refusal("plan", plan, "the Plan that configure returns")
    return plan.run()


def requantize(
    acc: ArrayLike,
    stage: Stage,
    bias: ArrayLike | None = None,
    *,
    axis: int = -1,
    out: Array | None = None,
    threads: int = 1,
    backend: str | None = None,
) -> Array:
    """Applies the stage to `acc + bias`, and returns the result.

    `acc` and `bias` can be arrays, lists or tensors of any integers that fit the stage's `acc_dtype`.
    """
    x = as_accumulators("acc", acc, check_stage(stage).acc_dtype)
    b = None if bias is None else as_accumulators("bias", bias, stage.acc_dtype)
    shape, size = x.shape, x.size
    axis = check_channels(shape, b, stage, axis)
    threads, backend = check_threads(threads), choose_backend(backend)
    if out is None:
        out = np.empty(shape, stage.dtype)
    else:
        check_output(out, shape, stage.dtype, acc=as_array("acc", acc), bias=as_array("bias", bias))
    if shape and is_one_part(size, threads) and type(out) is np.ndarray:
        try:
            pointers = _buffer(BYTES, x), ffi.NULL if b is None else _buffer(BYTES, b), _buffer(BYTES, out)
        except ValueError:  # not contiguous
            pass
        else:
            repeat = prod(shape[axis + 1 :])
            if not lib.qs_requantize_contiguous(NATIVE[backend], stage._native, *pointers, size, shape[axis], repeat):
                raise MemoryError(_NO_MEMORY)
            return out
    return Plan(x, b, out, stage, axis, threads, backend).run()
