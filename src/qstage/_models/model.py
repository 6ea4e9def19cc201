"""`load`, and the Model that it returns."""

import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from .._base import values
from .._base.backends import choose_backend
from .._base.errors import ValidationError
from .._base.float_state import round_to_nearest
from .._base.immutable import Immutable
from .._base.threads import check_threads
from .._base.values import Array
from .._runtimes.table import TABLE
from .._stage.stages import FixedPointScale, FloatScale
from . import limits
from .fusion import fused_steps
from .graph import Tensor
from .inputs import check_inputs
from .operator import Operator, build_operators
from .operators.target import Target
from .program import Program
from .reader import blaming, read_graph


def _refusal(operators: Sequence[Operator], inputs: Sequence[Tensor]) -> str | None:
    """Operators of one kind and with one reason are named together."""
    indices: dict[tuple[str, str], list[int]] = {}
    for operator in operators:
        if operator.refusal:
            indices.setdefault((operator.kind, operator.refusal), []).append(operator.index)
    reasons = [f"{kind} at {', '.join(map(str, places))}: {reason}" for (kind, reason), places in indices.items()]
    for tensor in inputs:
        if tensor.dtype.kind not in "iuf" or not tensor.size:
            reasons.append(f"its input {tensor.index} is {tensor.type_name} {tensor.shape}")
    return f"qstage cannot run this model whole. {'; '.join(reasons)}" if reasons else None


def _warn_of_missing_types(operators: Sequence[Operator], like: str) -> None:
    supported = TABLE[like].outputs()
    if missing := {each.output.type_name for each in operators if each.layer}.difference(supported):
        warnings.warn(
            f"the model has {' and '.join(sorted(missing))} layers, but {like} produces only "
            f"{' and '.join(supported)}, so no runtime gives these bytes; use litert-ref instead",
            UserWarning,
            stacklevel=4,  # the caller of Model, past its decorator
        )


class Model(Immutable):
    """A .tflite model that gives the bytes of the runtime it was loaded for. `load` makes one."""

    __module__ = "qstage"
    operators: tuple[Operator, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    _content: bytes
    _target: Target
    _named_backend: str | None
    _refusal: str | None
    _program: Program

    @round_to_nearest()
    def __init__(
        self, content: bytes, *, like: str = "litert-ref", rounding: str | None = None, backend: str | None = None
    ) -> None:
        if rounding is not None:
            rounding = values.choice("rounding", rounding, FixedPointScale._roundings + FloatScale._roundings)
        target = Target(values.choice("like", like, TABLE), rounding, choose_backend(backend))
        content = bytes(memoryview(content))
        graph = read_graph(content)
        operators = build_operators(graph, target, len(content), backend)
        self._set(operators=operators, inputs=graph.inputs, outputs=graph.outputs, _content=content, _target=target)
        self._set(_named_backend=backend and target.backend, _refusal=_refusal(operators, graph.inputs))
        with blaming("the model"):
            limits.check(
                "the work of one run", sum(step.cost for each in operators for step in each.steps), limits.COST
            )
            if not self._refusal:
                self._set(_program=self._plan())
        _warn_of_missing_types(operators, target.like)

    def _plan(self) -> Program:
        for tensor in self.inputs:
            tensor.check_size()
        steps = fused_steps(self.operators, self.outputs, self._target)
        return Program(steps, self.inputs, self.outputs, self._target.backend)

    @cached_property
    def _tracer(self) -> Program:
        steps = [step for operator in self.operators for step in operator.steps]
        return Program(steps, self.inputs, [operator.output for operator in self.operators], self._target.backend)

    def __call__(self, *inputs: ArrayLike, threads: int = 1) -> Any:
        """The output, or a tuple if there are several. Where the file's batch is 1, any batch will do."""
        if self._refusal:
            raise ValidationError(self._refusal)
        if type(threads) is not int or threads != 1:
            threads = check_threads(threads)
        results = self._program.run_if_exact(inputs) or self._program(*check_inputs(inputs, self.inputs), threads)
        return results[0] if len(results) == 1 else tuple(results)

    def trace(self, *inputs: ArrayLike) -> list[Array]:
        """The output of each operator."""
        if self._refusal:
            raise ValidationError(self._refusal)
        return self._tracer(*check_inputs(inputs, self.inputs))

    def _recompute(self, operator: Operator, inputs: Sequence[Array], samples: int = 1) -> Array:
        """One computed operator's output, from checked arrays for its `inputs`."""
        return Program(operator.steps, operator.inputs, [operator.output], self._target.backend)(inputs, samples)[0]

    def _arguments(self) -> dict[str, Any]:
        like, rounding, _ = self._target
        return {"content": self._content, "like": like, "rounding": rounding, "backend": self._named_backend}

    def __repr__(self) -> str:
        return f"<qstage.Model of {len(self.operators)} operators like {self._target.like} on {self._target.backend}>"


def load(
    path: str | os.PathLike[str], *, like: str = "litert-ref", rounding: str | None = None, backend: str | None = None
) -> Model:
    """Reads a .tflite file. `rounding` replaces the rule of its layers alone."""
    if not isinstance(path, str | os.PathLike):
        raise values.refusal("path", path, "the path of a .tflite file")
    with Path(path).expanduser().open("rb") as file:
        limits.check("the file's size in bytes", os.fstat(file.fileno()).st_size, limits.FILE_BYTES)
        start = file.read(8)
        content = start + file.read() if start.endswith(b"TFL3") else start  # a device may never end
    return Model(content, like=like, rounding=rounding, backend=backend)
