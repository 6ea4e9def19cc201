"""`load`, and the Model that it returns."""

import os
import warnings
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from .._base import values
from .._base.backends import choose_backend
from .._base.immutable import Immutable
from .._base.threads import check_threads
from .._formats import read_file, read_graph
from .._graph.cut import cut
from .._graph.node import check_flow
from .._graph.tensor import Tensor
from .._operators.bound import Target
from .._runtimes.table import DEFAULT_FOR, TABLE
from .._stage.stages import FixedPointScale, FloatScale
from .budget import check_budget
from .compiled import CompiledModel
from .inputs import check_inputs
from .operator import Operator, described_in_file_order, has_output_type
from .session import Session


def warn_of_missing_types(model: CompiledModel) -> None:
    supported = model.target.runtime.outputs()
    layers = [each for each in model.operators if each.layer]
    if missing := {each.output.type_name for each in layers if not has_output_type(each, model.target)}:
        warnings.warn(
            f"the model has {' and '.join(sorted(missing))} layers, but {model.target.like} produces only "
            f"{' and '.join(supported)}, so it could not run this model; "
            f"use {DEFAULT_FOR[model.graph.format]} instead",
            UserWarning,
            stacklevel=3,  # the caller of Model
        )


class Model(Immutable):
    """A quantized model that is bit-exact with the runtime it was loaded for. `load` makes one from a file."""

    __module__ = "qstage"
    operators: tuple[Operator, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    _compiled: CompiledModel

    def __init__(
        self,
        content: bytes,
        *,
        like: str | None = None,
        rounding: str | None = None,
        backend: str | None = None,
        until: int | None = None,
    ) -> None:
        if rounding is not None:
            rounding = values.choice("rounding", rounding, FixedPointScale._roundings + FloatScale._roundings)
        named_backend = None if backend is None else choose_backend(backend)
        like = None if like is None else values.choice("like", like, TABLE)
        content = bytes(memoryview(content))
        graph = read_graph(content)
        target = Target(like or DEFAULT_FOR[graph.format], rounding, named_backend)
        check_budget(graph, len(content))
        check_flow(graph)
        if until is not None:
            graph = cut(graph, until)
        compiled = CompiledModel(content, graph, target)
        if not compiled.refusal:
            _ = compiled.program  # a model that is beyond the limits is refused now, and not at its first call
        operators = tuple(map(described_in_file_order, compiled.operators))
        self._set(operators=operators, inputs=compiled.file_inputs, outputs=compiled.file_outputs, _compiled=compiled)
        warn_of_missing_types(compiled)

    def __call__(self, *inputs: ArrayLike, threads: int = 1) -> Any:
        """Return the output, or a tuple if there are several. If the file's batch is 1, any batch is accepted.

        Each sample starts from the model's first state. Use `session` to carry state from one frame to the next.
        """
        program = self._compiled.program
        if type(threads) is not int or threads != 1:
            threads = check_threads(threads)
        results = program.run_if_exact(inputs) or program(*check_inputs(inputs, self.inputs), threads)
        return results[0] if len(results) == 1 else tuple(results)

    def trace(self, *inputs: ArrayLike) -> list[Any]:
        """Return each operator's output: an array, a tuple if it has several outputs, or None if it has none."""
        return self._compiled.by_operator(self._compiled.tracer(*check_inputs(inputs, self.inputs)))

    def session(self) -> Session:
        """Start a stream of frames. The session keeps the state, and the model stays unchanged."""
        return Session(self._compiled)

    def _arguments(self) -> dict[str, Any]:
        like, rounding, backend = self._compiled.target
        arguments = {"content": self._compiled.content, "like": like, "rounding": rounding, "backend": backend}
        return arguments | {"until": self._compiled.until} if self._compiled.until else arguments

    def __repr__(self) -> str:
        target = self._compiled.target
        return f"<qstage.Model of {len(self.operators)} operators like {target.like} on {target.backend}>"


def load(
    path: str | os.PathLike[str],
    *,
    like: str | None = None,
    rounding: str | None = None,
    backend: str | None = None,
    until: int | None = None,
) -> Model:
    """Read a .tflite or .onnx file, or a C array that holds a .tflite file.

    `like` is by default litert-ref for a .tflite file, and onnxruntime for a .onnx file.
    `rounding` replaces the rule of the layers, and of no other operator.
    `until` leaves out that operator and all after it.
    """
    if not isinstance(path, str | os.PathLike):
        raise values.refusal("path", path, "the path of a .tflite or .onnx file")
    return Model(read_file(Path(path).expanduser()), like=like, rounding=rounding, backend=backend, until=until)
