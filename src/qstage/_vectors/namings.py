"""The ways in which the labels of a dump may name the model's tensors. One of them must serve for the whole dump."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .._base.errors import ValidationError
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .._models.operator import Operator
from .blocks import Block
from .labels import Label
from .layout import input_names, result_names

MODEL_INPUT = re.compile(r"input[ _-]?(\d*)")


class Slot(NamedTuple):
    """A tensor that a dump may hold, by the name that an export gives it."""

    operator: Operator | None  # None for an input of the model
    name: str
    tensor: Tensor | None  # None if there is nothing to compare it with

    def __str__(self) -> str:
        return f"the {self.name} of {self.operator or 'the model'}"

    @property
    def is_result(self) -> bool:
        return self.name.startswith(("output", "state"))


LEFT_OUT = Slot(None, "left out", None)  # by `until`


class Naming(NamedTuple):
    description: str  # it continues "The dump was read"
    slot: Callable[[Block], Slot | None]  # it raises a ValidationError for a label that the model cannot have
    is_explicit: bool = False  # the labels say so themselves, so it needs no evidence


def _slot(operator: Operator | None, name: str, tensor: Tensor | None) -> Slot:
    return Slot(operator, name, tensor if tensor and tensor.dtype.kind in "iuf" and tensor.size else None)


class Namings:
    def __init__(self, model: CompiledModel) -> None:
        self._model = model
        names = input_names(len(model.inputs))
        self.inputs = [_slot(None, *pair) for pair in zip(names, model.inputs, strict=True)]
        self.results = {
            operator: [_slot(operator, *pair) for pair in zip(result_names(operator), operator.results, strict=True)]
            for operator in model.operators
        }
        self.in_order = [slot for slots in (self.inputs, *self.results.values()) for slot in slots if slot.tensor]
        self.of_tensor = {slot.tensor: slot for slot in self.in_order}
        self._of_index = {slot.tensor.index: slot for slot in self.in_order if slot.tensor}

    def operator(self, index: int, path: Path) -> Operator | None:
        """Return the operator, or None if it is left out."""
        count = len(self._model.operators)
        if not 0 <= index < count + self._model.graph.nodes_left_out:
            raise ValidationError(
                f"{path}: its name says operator {index}, but the model's operators are 0 to {count - 1}"
            )
        return self._model.operators[index] if index < count else None

    def _of_operator(self, operator: Operator | None, label: Label) -> Slot | None:
        if operator is None:
            return LEFT_OUT
        position = label.position or 0 if label.operator is not None else 0
        if label.role == "parameter":
            return None
        if label.role == "acc":
            dtype = operator._acc_dtype if operator.inputs else None
            y = operator.output
            return _slot(operator, "acc", Tensor("", y.shape, dtype, file_axes=y.file_axes) if dtype else None)
        if label.role == "input":
            name = "input" if len(operator.inputs) == 1 else f"input_{position}"
            return _slot(operator, name, operator.inputs[position] if position < len(operator.inputs) else None)
        slots = [slot for slot in self.results[operator] if slot.name.startswith(label.role or "")]
        return slots[position] if position < len(slots) else _slot(operator, label.role or "output", None)

    def _of_model(self, label: Label) -> Slot | None:
        """Read a label with no operator in it, such as "input" or "output_1"."""
        tensors = {"input": self._model.inputs, "output": self._model.outputs}.get(label.role or "", ())
        position = label.position or 0
        if position >= len(tensors) or (len(tensors) > 1 and label.position is None):
            return self.of_tensor.get(label.tensor) if label.tensor else None
        is_cut = label.role == "output" and self._model.graph.nodes_left_out
        return LEFT_OUT if is_cut else self.of_tensor.get(tensors[position])

    def _as_written(self, block: Block) -> Slot | None:
        """Go by the words of a label: "op 3", a tensor's name, "tensor 22", "input" or "output"."""
        if not (label := block.label):
            return None
        if label.operator is not None:
            return self._of_operator(self.operator(label.operator, block.path), label)
        if label.tensor_index is not None:
            return self._of_index.get(label.tensor_index)
        return self.of_tensor.get(label.tensor) if label.tensor else self._of_model(label)

    def as_named(self, block: Block) -> Slot | None:
        """Read a label in the usual way. The last number of a file's name is an operator's index."""
        if not (label := block.label):
            return None
        is_flat_file = block.is_required and "/" not in label.text
        if is_flat_file and (match := MODEL_INPUT.fullmatch(label.text.lower())):
            position = int(match[1] or 0)
            if position >= len(self.inputs) or (len(self.inputs) > 1 and not match[1]):
                names = ", ".join(slot.name for slot in self.inputs)
                raise ValidationError(
                    f"{block.path}: the model has {len(self.inputs)} input(s); the file names must be {names}"
                )
            return self.inputs[position]
        if is_flat_file:
            return self._of_operator(self.operator(label.numbers[-1], block.path), Label(""))
        is_model_input = label.role == "input" and label.numbers == (label.position,)
        if (
            label.operator is None
            and label.numbers
            and not (label.tensor or label.tensor_index is not None or is_model_input)
        ):
            return self._of_operator(self.operator(label.numbers[-1], block.path), label)
        return self._as_written(block)

    def _by_number(self, place: int, find: Callable[[int, Label], Slot | None], block: Block) -> Slot | None:
        label = block.label
        if not label or not label.numbers or MODEL_INPUT.fullmatch(label.text.lower()):
            return self._as_written(block)
        slot = find(label.numbers[place], label) if -len(label.numbers) <= place < len(label.numbers) else None
        if slot is None and label.role != "parameter":
            raise ValidationError(f"{block.path}: the model has no such tensor")
        return slot

    def _counted(self, operators: Sequence[Operator], first: int, number: int, label: Label) -> Slot | None:
        if number == first - 1 and not label.role and len(self.inputs) == 1:
            return self.inputs[0]
        if 0 <= number - first - len(operators) < self._model.graph.nodes_left_out:
            return LEFT_OUT
        return self._of_operator(operators[number - first], label) if 0 <= number - first < len(operators) else None

    def _by_kind(self, first: int, block: Block) -> Slot | None:
        label = block.label
        if not label or not label.kind:
            return self._as_written(block)
        place = label.numbers[-1] - first if label.numbers else 0
        operators = [operator for operator in self._model.operators if operator.kind == label.kind]
        if not 0 <= place < len(operators):
            raise ValidationError(f"{block.path}: the model has no such operator")
        return self._of_operator(operators[place], label)

    def _model_output(self, number: int, label: Label) -> Slot | None:
        return self._of_model(label._replace(role="output", position=number))

    def others(self) -> Iterator[Naming]:
        yield Naming("by the words in its names, and not by their last number", self._as_written, is_explicit=True)
        operators = self._model.operators
        layers = [operator for operator in operators if operator.layer]
        meanings: dict[str, Callable[[int, Label], Slot | None]] = {
            "an operator's index": partial(self._counted, operators, 0),
            "an operator's number, counted from 1": partial(self._counted, operators, 1),
            "a tensor's index": lambda number, _: self._of_index.get(number),
            "a count of the layers from 0": partial(self._counted, layers, 0),
            "a count of the layers from 1": partial(self._counted, layers, 1),
            "the position of an output of the model": self._model_output,
        }
        for place, ordinal in (-1, "last"), (0, "first"), (1, "second"), (2, "third"):
            for meaning, find in meanings.items():
                yield Naming(
                    f"with the {ordinal} number of each name as {meaning}", partial(self._by_number, place, find)
                )
        for first in 0, 1:
            yield Naming(
                f"with each name counting the operators of its kind from {first}", partial(self._by_kind, first)
            )
