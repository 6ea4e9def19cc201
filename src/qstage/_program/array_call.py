"""Describes a short program to csrc/python/, which checks the inputs, makes the outputs and runs it in one call."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._base.values import Array
from .._graph.tensor import Tensor
from .._native import ffi, lib

# The C reads an array's fields, and a later major version of NumPy may move them.
KNOWS_THIS_NUMPY = int(np.__version__.partition(".")[0]) <= 2


def _pointer_to(python_object: object) -> Any:
    """Return the object's address. It keeps nothing alive."""
    return ffi.cast("void *", id(python_object))


_defined: dict[str, Any] = {}
lib.qs_define_call_on_arrays(_pointer_to(_defined))
call_on_arrays: Callable[[int, tuple[Any, ...]], list[Array] | None] = _defined["call_on_arrays"]


class ArrayCall:
    """Owns a qs_array_call and all that it points to. One thread at a time may use it."""

    def __init__(
        self, backend: Any, steps: Any, arena: Any, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        buffers = ffi.new("char *[]", 1 + len(inputs) + len(outputs))
        buffers[0] = arena
        dtypes = [tensor.dtype for tensor in inputs]
        shapes = [ffi.new("ptrdiff_t[]", tensor.shape) for tensor in inputs]
        forms = [(_pointer_to(dtype), len(shape), shape) for dtype, shape in zip(dtypes, shapes, strict=True)]
        output_arguments = tuple((tensor.shape, tensor.dtype) for tensor in outputs)
        empty = np.empty
        fields = {
            "backend": backend,
            "steps": steps,
            "step_count": len(steps),
            "buffers": buffers,
            "inputs": ffi.new("qs_array_form[]", forms),
            "input_count": len(inputs),
            "outputs": _pointer_to(output_arguments),
            "ndarray": _pointer_to(np.ndarray),
            "empty": _pointer_to(empty),
            "header_bytes": object.__basicsize__,
        }
        native = ffi.new("qs_array_call *", fields)
        self._owned = native, fields, arena, dtypes, shapes, output_arguments, empty
        self.address = int(ffi.cast("uintptr_t", native))
