"""The state of one stream of inputs."""

from typing import Any

from numpy.typing import ArrayLike

from .._base.errors import ValidationError
from .._base.values import Array
from .._program.program import Program
from .compiled import CompiledModel
from .inputs import check_inputs


class Session:
    """Runs a model on consecutive frames, and keeps its state between them. Use it from one thread at a time."""

    def __init__(self, model: CompiledModel) -> None:
        self._model, self._program, self._output_count = model, model.stream_program, len(model.outputs)
        self.reset()

    def reset(self) -> None:
        """Forget all frames so far."""
        self._state = tuple(state.first.copy() for state in self._model.states)

    def _run(self, program: Program, inputs: tuple[ArrayLike, ...]) -> list[Array]:
        arrays, samples = check_inputs(inputs, self._model.file_inputs)
        if samples != 1:
            raise ValidationError(f"the input holds {samples} samples; a session takes one frame in each call")
        return program([*arrays, *self._state])

    def __call__(self, *inputs: ArrayLike) -> Any:
        """Return the output for the next frame, or a tuple if there are several. An error changes no state."""
        results = self._program.run_if_exact(inputs + self._state) or self._run(self._program, inputs)
        count = self._output_count
        self._state = tuple(results[count:])
        return results[0] if count == 1 else tuple(results[:count])

    def trace(self, *inputs: ArrayLike) -> list[Any]:
        """Run the next frame, and return each operator's output as `Model.trace` does."""
        results = self._run(self._model.stream_tracer, inputs)
        count = len(results) - len(self._state)
        self._state = tuple(results[count:])
        return self._model.by_operator(results[:count])

    def __repr__(self) -> str:
        return f"<qstage session with {len(self._state)} state tensor(s)>"
