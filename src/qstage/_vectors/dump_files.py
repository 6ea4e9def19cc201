"""Finds the blocks in the files of a dump. A plain tensor file is one block."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._base.errors import ValidationError, blaming
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .block_numbers import Form
from .blocks import Block, read_blocks
from .labels import Label, Labeller
from .layout import (
    HEADER,
    LAYER_PARAMETERS,
    MODEL_HEADER,
    MODEL_HEADER_START,
    OTHER_PARAMETERS,
    c_prefix,
    folder_name,
    input_names,
    result_names,
)
from .namings import MODEL_INPUT, Namings
from .strays import is_text
from .tensor_files import ENDINGS, c_array_names, read_npy_numbers, read_tensor

_BINARY = (".npy", ".bin", ".raw")
_LOGS = (".log", ".dat", ".tsv", ".h", ".c", ".ihex", ".srec", ".s19")  # the last three only to be refused by name
_OF_A_FOLDER = re.compile(r"input|acc|(?:output|state)(?:_\d+)?")  # the tensors in an operator's folder
_PAIRS_OF_DIGITS = re.compile(rb"(?:\d\d[\s,]*\b){1,4096}\s*")  # only the right values can tell their base


@dataclass(eq=False)
class TensorFile(Block):
    """A file that is one array. A binary file is read each time that it is needed, and a text only once."""

    c_array: str | None = None
    parsed: Array | None = None
    has_other_layout: bool = False  # than the model, so that its shape is expected to differ

    def plain(self, tensor: Tensor, samples: int | None, is_model_input: bool) -> Array:
        """Read it as `qstage run` would."""
        if tensor.shape[:1] != (1,):
            tensor = replace(tensor.in_file_order, shape=(1, *tensor.in_file_order.shape))
        any_shape = self.has_other_layout or not is_model_input
        return read_tensor(self.path, tensor, samples, any_shape=any_shape, c_array=self.c_array)

    @property
    def forms(self) -> list[Form]:
        if self.parsed is not None:
            return [Form("numbers", self.parsed.ravel())]
        if self.c_array:
            return []
        if self.path.suffix.lower() != ".npy":
            return [Form("raw bytes", np.frombuffer(self.path.read_bytes(), np.uint8), are_bytes=True)]
        try:
            return [Form("an array", read_npy_numbers(self.path).ravel())]
        except ValidationError:
            return []

    @property
    def lengths(self) -> list[int]:
        if self.parsed is None and not self.c_array and self.path.suffix.lower() != ".npy":
            return [self.path.stat().st_size]
        return [form.numbers.size for form in self.forms]


def _natural(path: Path) -> list[tuple[int, str]]:
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", path.as_posix())]


def _is_model_header(path: Path) -> bool:
    return path.name == MODEL_HEADER and path.is_file() and path.read_bytes().startswith(MODEL_HEADER_START.encode())


class DumpFiles:
    """`parameters` are an export's own files, and `refusals` say why a log was not read."""

    def __init__(self, root: Path, paths: list[Path], model: CompiledModel, samples: int | None) -> None:
        self._root, self._model, self._samples = root, model, samples
        self._labeller, self._namings = Labeller(model), Namings(model)
        self._parameter_names = {
            folder_name(operator): f"{LAYER_PARAMETERS}|{OTHER_PARAMETERS}" if operator._acc_dtype else OTHER_PARAMETERS
            for operator in model.operators
        }
        self.blocks: list[Block] = []
        self.parameters: set[Path] = set()
        self.refusals: dict[Path, str] = {}
        # The model's input comes first, because it gives the number of samples.
        for path in sorted(paths, key=lambda path: (not self._is_model_input(path), _natural(path))):
            if path == root or path.parent == root:
                self._take_flat(path)
            elif path.parent.parent == root:
                self._take_from_folder(path)

    def _is_model_input(self, path: Path) -> bool:
        return path.parent == self._root and bool(MODEL_INPUT.fullmatch(path.stem.lower()))

    def _take_flat(self, path: Path) -> None:
        if path != self._root and _is_model_header(path):
            self.parameters.add(path)
            return
        if path.name.lower() == HEADER and path != self._root:
            for name in input_names(len(self._model.inputs)):
                self._take_array(path, self._labeller.of_name(name), c_prefix(None) + name)
            return
        label = self._labeller.of_name(path.stem)
        is_named = bool(label.numbers) or self._is_model_input(path)
        self._take(path, label, is_named and path.suffix.lower() in ENDINGS)

    def _take_from_folder(self, path: Path) -> None:
        stem, numbers = path.stem.lower(), self._labeller.numbers(path.parent.name)
        parameter_names = self._parameter_names.get(path.parent.name)
        if parameter_names and re.fullmatch(parameter_names, stem) and path.suffix.lower() in ENDINGS:
            self.parameters.add(path)
            return

        def label(name: str) -> Label:
            own = self._labeller.of_name(name)
            return Label(f"{path.parent.name}/{name}", numbers, numbers[-1], own.role, own.position)

        if numbers and path.name.lower() == HEADER:
            operator = self._namings.operator(numbers[-1], path.parent)
            if operator:
                with blaming(str(path)):
                    has_acc = f"{c_prefix(operator)}acc" in c_array_names(path)
                names = ["input"] if operator.layer and operator.inputs else []
                for name in [*names, *(["acc"] if has_acc else []), *result_names(operator)]:
                    self._take_array(path, label(name), c_prefix(operator) + name)
            else:
                self.blocks.append(Block(path, 0, label("output")))
        elif numbers and label(stem).role:
            self._take(path, label(stem), bool(_OF_A_FOLDER.fullmatch(stem)) and path.suffix.lower() in ENDINGS)

    def _take_array(self, path: Path, label: Label, name: str) -> None:
        self.blocks.append(TensorFile(path, 0, label, is_required=True, c_array=name))

    def _take(self, path: Path, label: Label, is_required: bool) -> None:
        ending, file = path.suffix.lower(), TensorFile(path, 0, label, is_required=is_required)
        if path != self._root and (ending not in (*ENDINGS, *_LOGS) or not path.is_file()) and not is_required:
            return
        if ending in _BINARY or (ending == ".dat" and not is_text(path.read_bytes())):
            if self._is_model_input(path) and is_required:
                self._read_plain(file)
            self.blocks.append(file)
        elif ending in ENDINGS and self._read_plain(file):
            self.blocks.append(file)
        else:
            self._take_log(file, label)

    def _read_plain(self, file: TensorFile) -> bool:
        """Try to read a file as the tensor that its name gives, with nothing but values in it."""
        is_binary = file.path.suffix.lower() in _BINARY
        try:
            slot = self._namings.as_named(file)
            if not slot or not slot.tensor:
                return False
            values = file.plain(slot.tensor, self._samples, slot.operator is None)
        except ValidationError as error:
            file.refusal = str(error)
            return False
        self._samples = values.size // slot.tensor.size
        if is_binary:
            return True
        file.parsed = values
        is_short_decimal = file.path.suffix.lower() in (".txt", ".csv") and file.path.stat().st_size < 2**14
        return not (is_short_decimal and _PAIRS_OF_DIGITS.fullmatch(b" ".join(file.path.read_bytes().split())))

    def _take_log(self, file: TensorFile, name: Label) -> None:
        try:
            with blaming(str(file.path)):
                blocks = read_blocks(file.path, self._labeller)
                largest = max(blocks, key=lambda block: block.length, default=None)
        except ValidationError as error:
            if file.is_required or file.path == self._root:
                raise
            self.refusals[file.path] = str(error)
            return
        labels = [block.label for block in blocks if block.label and (block.length > 1 or not block.has_values)]
        named = {(label.numbers, label.role) for label in labels}
        says_more = len(named) > 1 or any(label.operator is not None for label in labels)
        if not says_more and (name.says_which or name.role):  # the file's name is the label
            for block in blocks:
                block.label = name
            if file.is_required:
                blocks = blocks or [Block(file.path, 0, name)]
                largest = largest or blocks[0]
                largest.is_required, largest.refusal = True, file.refusal
        elif name.operator is not None or name.text.isdecimal():  # "input:" and "output:" are those of its operator
            for block in blocks:
                if block.label and not block.label.says_which:
                    block.label = name._replace(operator=name.numbers[0], role=block.label.role)
        self.blocks += blocks
