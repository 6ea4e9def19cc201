"""Steps bound to planned memory. A short run is one call of C. A long one goes in parts, to answer Ctrl-C."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._base.backends import NATIVE
from .._base.float_state import round_to_nearest
from .._base.memory import BYTES
from .._base.threads import LONGEST_PART, run_in_parts
from .._base.values import Array
from .._graph import limits
from .._graph.tensor import Tensor
from .._layers.outputs import allocate
from .._native import ffi, lib
from .arena import CACHE_LINE, plan_arena
from .array_call import KNOWS_THIS_NUMPY, ArrayCall, call_on_arrays
from .steps import CStep, NumpyStep, Step, copy_step

_COST_OF_A_STEP = 200  # however small it is
_buffer, _run_steps = ffi.from_buffer, lib.qs_run_steps


class _Piece(NamedTuple):
    """Some of a C step's items."""

    step: CStep
    begin: int
    end: int


def _parts(steps: Sequence[Step]) -> Iterator[list[_Piece] | NumpyStep]:
    """Cut the steps into calls of C, none of which costs much more than LONGEST_PART, and the NumPy steps between."""
    pieces: list[_Piece] = []
    spent = 0
    for step in steps:
        if isinstance(step, NumpyStep):
            yield from (pieces, step)
            pieces, spent = [], 0
            continue
        count = min(step.items, step.cost // LONGEST_PART + 1)
        cost = step.cost // count + _COST_OF_A_STEP
        for begin, end in pairwise(step.items * piece // count for piece in range(count + 1)):
            if spent + cost > LONGEST_PART:
                yield pieces
                pieces, spent = [], 0
            pieces.append(_Piece(step, begin, end))
            spent += cost
    yield pieces


class Program:
    """Computes `outputs` from `inputs`. It can run on several threads at once."""

    def __init__(
        self, steps: Sequence[Step], inputs: Sequence[Tensor], outputs: Sequence[Tensor], backend: str
    ) -> None:
        self.inputs, self.outputs, self._backend = inputs, outputs, NATIVE[backend]
        self.steps = list(steps)
        # Buffer 0 is the arena. Each input and each output has a buffer of its own.
        self._buffers = {tensor: number for number, tensor in enumerate(inputs, 1)}
        for tensor in outputs:
            if tensor in self._buffers:  # it has a buffer already, and so gets a copy
                copy = tensor.temporary()
                self.steps.append(copy_step(tensor, copy))
                tensor = copy
            self._buffers[tensor] = len(self._buffers) + 1
        self._offsets, self.arena_bytes = plan_arena(self.steps, self._buffers)
        self.cost = sum(step.cost + _COST_OF_A_STEP for step in self.steps) + sum(each.size for each in inputs) // 8
        limits.check("the work of one run", self.cost, limits.COST)
        planned = self.arena_bytes + sum(tensor.nbytes for tensor in self._buffers)
        limits.check("the memory of one run, in bytes,", planned, limits.PLANNED_BYTES)

        self._parts = [self._native(part) if isinstance(part, list) else part for part in _parts(self.steps) if part]
        self._is_one_call = len(self._parts) == 1 and not isinstance(self._parts[0], NumpyStep)
        self._has_array_call = self._is_one_call and KNOWS_THIS_NUMPY
        # A thread takes what it needs from these lists while it runs. `pop` and `append` are atomic, also with no GIL.
        self._idle_arenas: list[Any] = []
        self._idle_calls: list[ArrayCall] = []

    def _operand(self, tensor: Tensor) -> dict[str, Any]:
        if tensor.data is not None:
            return {"constant": _buffer(BYTES, tensor.values)}  # the tensor keeps its values alive
        if tensor in self._buffers:
            return {"buffer": self._buffers[tensor], "sample_bytes": tensor.nbytes}
        return {"offset": self._offsets[tensor]}

    def _native(self, pieces: Sequence[_Piece]) -> Any:
        fields = [
            {
                "run": ffi.addressof(lib, f"qs_{step.name}_step"),
                "parameters": step.parameters,
                "inputs": list(map(self._operand, step.inputs)),
                "output": self._operand(step.output),
                "begin": begin,
                "end": end,
            }
            for step, begin, end in pieces
        ]
        return ffi.new("qs_step[]", fields)

    def _take_arena(self) -> Any:
        try:
            return self._idle_arenas.pop()
        except IndexError:
            memory = np.zeros(self.arena_bytes + CACHE_LINE, np.uint8)
            return _buffer(BYTES, memory[-memory.ctypes.data % CACHE_LINE :])

    def _view(self, tensor: Tensor, buffers: Sequence[Any]) -> Array:
        if tensor.data is not None:
            return tensor.values
        memory = ffi.buffer(buffers[self._buffers.get(tensor, 0)])
        return np.ndarray(tensor.shape, tensor.dtype, memory, self._offsets.get(tensor, 0))

    def _run_in_numpy(self, step: NumpyStep, buffers: Sequence[Any]) -> None:
        with round_to_nearest(), np.errstate(all="ignore"):
            results = step.function(*(self._view(tensor, buffers) for tensor in step.inputs))
        for tensor, result in zip(step.outputs, results if isinstance(results, list) else [results], strict=True):
            self._view(tensor, buffers)[...] = np.reshape(result, tensor.shape)

    def _run(self, arrays: list[Array], samples: int) -> None:
        """Run on the inputs and then the outputs, all contiguous. Only one call of C can take several samples."""
        arena = self._take_arena()
        buffers = [arena, *[_buffer(BYTES, array) for array in arrays]]
        for part in self._parts:
            if type(part) is NumpyStep:
                self._run_in_numpy(part, buffers)
            else:
                _run_steps(self._backend, part, len(part), buffers, samples)
        self._idle_arenas.append(arena)

    def _contiguous(self, arrays: Sequence[Array]) -> list[Array]:
        pairs = zip(arrays, self.inputs, strict=True)
        contiguous = [np.ascontiguousarray(array, tensor.dtype) for array, tensor in pairs]
        return [array if array.flags.aligned else array.copy() for array in contiguous]

    def run_if_exact(self, arrays: tuple[Any, ...]) -> list[Array] | None:
        """Run at once if the program is short and the arrays need no conversion. Otherwise return None."""
        if not self._has_array_call:
            return None
        try:
            call = self._idle_calls.pop()
        except IndexError:
            call = ArrayCall(self._backend, self._parts[0], self._take_arena(), self.inputs, self.outputs)
        results = call_on_arrays(call.address, arrays)
        self._idle_calls.append(call)
        return results

    def __call__(self, arrays: Sequence[Array], samples: int = 1, threads: int = 1) -> list[Array]:
        """Run on arrays whose values fit their tensors, with that many samples along the first axis."""
        if samples == 1:
            results = [np.empty(tensor.shape, tensor.dtype) for tensor in self.outputs]
            self._run(self._contiguous(arrays) + results, 1)
            return results
        results = [allocate((samples, *tensor.shape), tensor.dtype) for tensor in self.outputs]
        at_once = samples if self._is_one_call else 1

        def work(begin: int, end: int) -> None:
            for first in range(begin, end, at_once):
                part = slice(first, min(first + at_once, end))
                inputs = self._contiguous([array[part] for array in arrays])
                self._run(inputs + [each[part] for each in results], part.stop - first)

        if samples:
            run_in_parts(work, samples, samples * self.cost, threads)
        return [each.reshape(samples * each.shape[1], *each.shape[2:]) if each.ndim > 1 else each for each in results]
