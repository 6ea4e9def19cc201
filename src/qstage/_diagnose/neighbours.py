"""Collects the tensors that may share an operator's buffer: those in the dump, and those computed from its input."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute_all
from .._models.operator import Operator
from .buffers import as_bytes
from .case import Source
from .memory_copies import Neighbour

_MOST_BYTES = 2**27  # of the operators' outputs that are kept


class _Output(NamedTuple):
    writer: Operator
    tensor: Tensor
    values: Array
    is_right: bool  # it was computed from the model's input alone


class Arena:
    def __init__(self, model: CompiledModel, source: Source) -> None:
        self.model, self.source = model, source

    @cached_property
    def _inputs(self) -> dict[Tensor, Array]:
        given = {tensor: self.source.model_input(position) for position, tensor in enumerate(self.model.inputs)}
        return {tensor: array for tensor, array in given.items() if array is not None}

    def _walk(self) -> Iterator[_Output]:
        """A dumped tensor may have been overwritten in its turn, so a computed one is yielded too if the two differ."""
        known, right, samples = dict(self._inputs), set(self._inputs), self.source.samples
        for operator in self.model.operators:
            computed: dict[Tensor, Array] = {}
            if operator.results and not operator.refusal and known.keys() >= set(operator.inputs):
                inputs = [known[tensor].reshape(samples, *tensor.shape) for tensor in operator.inputs]
                computed = dict(zip(operator.results, recompute_all(operator, inputs, samples), strict=True))
                known |= computed
                if right.issuperset(operator.inputs):
                    right.update(computed)
                yield from (_Output(operator, tensor, array, tensor in right) for tensor, array in computed.items())
            for position, tensor in enumerate(operator.results):
                dumped = self.source.output(operator, position)
                if dumped is not None and (tensor not in computed or computed[tensor].tobytes() != dumped.tobytes()):
                    known.setdefault(tensor, dumped)
                    yield _Output(operator, tensor, dumped, False)

    @cached_property
    def _outputs(self) -> list[_Output]:
        outputs, kept = [], 0
        for output in self._walk():
            kept += output.values.nbytes
            if kept > _MOST_BYTES:
                break
            outputs.append(output)
        return outputs

    def neighbours_of(self, suspect: Operator) -> list[Neighbour]:
        """List the tensors whose bytes would be foreign in this operator's output.

        An operator such as RESHAPE passes wrong bytes on unchanged, so finding them in its output proves nothing.
        Only a layer is sure to change them.
        """
        heirs = set(suspect.results)
        for operator in self.model.operators:
            if not operator.layer and heirs.intersection(operator.inputs):
                heirs.update(operator.results)
        samples = self.source.samples
        neighbours = [
            Neighbour("the model's input", as_bytes(tensor.to_file_order(array), samples))
            for tensor, array in self._inputs.items()
        ]
        for writer, tensor, values, is_right in self._outputs:
            if writer is not suspect and (is_right or tensor not in heirs):
                is_later = writer.index > suspect.index
                stored = as_bytes(tensor.to_file_order(values), samples)
                neighbours.append(Neighbour(f"the output of {writer}", stored, is_later))
        return neighbours
