"""Reads a device's dump: a flat folder, or one with an export's layout. Each file is read when it is needed."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from .._base.errors import ValidationError, blaming
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .._models.inputs import check_inputs
from .._models.operator import Operator
from .layout import (
    EACH_LAYER_SEEDED,
    FORMAT,
    HEADER,
    MANIFEST,
    PARAMETERS,
    c_prefix,
    folder_name,
    input_names,
    kind_name,
    result_names,
)
from .strays import OutputCounts, Stray, could_hold, visible_files
from .tensor_files import ENDINGS, c_array_names, read_tensor

_MODEL_INPUT = re.compile(r"input[ _-]?(\d*)")
_NO_INDEX = r"(?:conv|pool)_?2d|(?:int|float)(?:8|16|32|64)"  # words whose digits are not an operator's index
_OF_A_FOLDER = re.compile(r"input|acc|(?:output|state)(?:_\d+)?")  # the tensors in an operator's folder
_EXPORTED = re.compile(
    rf"model_input(?:_\d+)?|op\d+_(?:{'|'.join([_OF_A_FOLDER.pattern, *PARAMETERS])})"
)  # arrays of a header


class _File(NamedTuple):
    path: Path
    c_array: str | None = None  # if it is a header


def _read_manifest(path: Path) -> dict[str, Any]:
    """Read an export's manifest. Return an empty one if the file is missing or comes from another tool."""
    if not path.is_file():
        return {}
    with blaming(str(path)):
        try:
            manifest = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise ValidationError(f"it is not valid JSON: {error}") from None
        version = manifest.get("format") if isinstance(manifest, dict) else None
        if not isinstance(version, int):
            return {}
        if version > FORMAT:
            raise ValidationError(
                f"it has format {version}, but this qstage reads formats up to {FORMAT}; upgrade qstage"
            )
    return dict(manifest)


def _holds_values(path: Path) -> bool:
    return path.suffix.lower() in ENDINGS or path.name.lower() == HEADER


class Dump:
    """Finds and reads the tensors in a dump.

    `inputs` replace the folder's input files. `like` and `rounding` come from the manifest, or are None.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        model: CompiledModel,
        inputs: Sequence[Array] | None = None,
        samples: int | None = None,
        stream: bool = False,
    ) -> None:
        self.folder, self._model = Path(folder).expanduser(), model
        if not self.folder.is_dir():
            raise ValidationError(f"{self.folder}: it is not a folder; a dump must be a folder of tensor files")
        manifest = _read_manifest(self.folder / MANIFEST)
        self.like: str | None = manifest.get("like")
        self.stream = stream or manifest.get("stream") is True
        self._has_separate_layers = manifest.get("input") == EACH_LAYER_SEEDED
        self.rounding: str | None = manifest.get("rounding")
        kinds = sorted({kind_name(operator) for operator in model.operators}, key=len, reverse=True)
        self._no_index = re.compile("|".join([*kinds, _NO_INDEX]))
        self._files: dict[tuple[str, Operator | None], _File] = {}  # by the name that an export gives it
        self._left_out: set[Path] = set()  # the files and folders of operators from `until` on
        self._layer_folders = {folder_name(operator) for operator in model.operators if operator._acc_dtype}
        self._paths = list(visible_files(self.folder))
        self._used = {self.folder / MANIFEST} if manifest else set()
        for path in filter(_holds_values, self._paths):
            if path.parent == self.folder:
                self._note_file(path)
            elif path.parent.parent == self.folder:
                self._note_file_in_folder(path)
        if not any(name != "input" and operator for name, operator in self._files):
            raise ValidationError(
                f"{self.folder}: no file is named as an operator's output; "
                "use names like 3.bin or 003_conv_2d/output.bin, "
                f"with the operator's index and one of the endings {', '.join(ENDINGS)}"
            )
        self.samples, self._inputs = samples or 0, list[Array | None]()
        self._take_inputs(inputs)

    # ---- Which file is what ----

    def _note(self, name: str, operator: Operator | None, path: Path) -> None:
        file = _File(path, c_prefix(operator) + name if path.name.lower() == HEADER else None)
        if (other := self._files.setdefault((name, operator), file)) != file:
            what = f"the {name} of {operator or 'the model'}"
            raise ValidationError(f"{other.path} and {path} are both {what}; remove one")

    def _operator_in(self, name: str, path: Path) -> Operator | None:
        numbers = re.findall(r"\d+", self._no_index.sub(" ", name.lower()))
        if not numbers:
            return None
        index, count = int(numbers[-1]), len(self._model.operators)
        if count <= index < count + self._model.graph.nodes_left_out:
            self._left_out.add(path)
            return None
        if index >= count:
            raise ValidationError(
                f"{path}: its name says operator {index}, but the model's operators are 0 to {count - 1}"
            )
        return self._model.operators[index]

    def _note_file_in_folder(self, path: Path) -> None:
        is_header, stem = path.name.lower() == HEADER, path.stem.lower()
        if stem in PARAMETERS and path.parent.name in self._layer_folders:
            self._used.add(path)
        elif (is_header or _OF_A_FOLDER.fullmatch(stem)) and (
            operator := self._operator_in(path.parent.name, path.parent)
        ):
            for name in ["input", "acc", *result_names(operator)] if is_header else [stem]:
                self._note(name, operator, path)

    def _note_file(self, path: Path) -> None:
        names = input_names(len(self._model.inputs))
        if path.name.lower() == HEADER:
            for name in names:
                self._note(name, None, path)
        elif match := _MODEL_INPUT.fullmatch(path.stem.lower()):
            position = int(match[1] or 0)
            if position >= len(names) or (len(names) > 1 and not match[1]):
                raise ValidationError(
                    f"{path}: the model has {len(names)} input(s); the file names must be {', '.join(names)}"
                )
            self._note(names[position], None, path)
        elif operator := self._operator_in(path.stem, path):
            self._note(next(iter(result_names(operator)), "output"), operator, path)

    # ---- Their values ----

    def _read(self, name: str, operator: Operator | None, tensor: Tensor) -> Array | None:
        """Read a tensor, or return None if the dump lacks it. The first tensor read sets the number of samples."""
        file = self._files.get((name, operator and self._model.operators[operator.index]))
        if file is None or tensor.dtype.kind not in "iuf" or not tensor.size:
            return None
        if name == "acc" and file.c_array and file.c_array not in c_array_names(file.path):
            return None
        self._used.add(file.path)
        batches = all(each.shape[:1] == (1,) for each in self._model.inputs)
        if batches and tensor.shape[:1] != (1,):
            tensor = replace(tensor, shape=(1, *tensor.shape))
        samples = (self.samples or None) if batches else 1
        array = read_tensor(file.path, tensor, samples, any_shape=operator is not None, c_array=file.c_array)
        self.samples = array.size // tensor.size
        return array

    def _take_inputs(self, given: Sequence[Array] | None) -> None:
        tensors = self._model.inputs
        if given is None:
            named = zip(input_names(len(tensors)), tensors, strict=True)
            self._inputs += [self._read(name, None, tensor) for name, tensor in named]
        else:
            arrays, self.samples = check_inputs(given, tensors)
            self._used.update(file.path for (_, operator), file in self._files.items() if operator is None)
            self._inputs += [array.astype(each.dtype, copy=False) for array, each in zip(arrays, tensors, strict=True)]
        for operator in self._model.operators:
            if not self.samples:
                self.output(operator)
        self.samples = self.samples or 1

    def model_input(self, position: int) -> Array | None:
        return self._inputs[position]

    def output(self, operator: Operator, position: int = 0) -> Array | None:
        """Read one of the operator's `results`."""
        if position >= len(operator.results):
            return None
        return self._read(result_names(operator)[position], operator, operator.results[position])

    def layer_input(self, operator: Operator) -> Array | None:
        return self._read("input", operator, operator.inputs[0]) if operator.layer and operator.inputs else None

    def accumulators(self, operator: Operator) -> Array | None:
        if not (dtype := operator._acc_dtype) or not operator.inputs:
            return None
        return self._read("acc", operator, Tensor("", operator.output.shape, dtype))

    # ---- What was not used ----

    def set_aside(self, name: str, operator: Operator) -> None:
        """Note that a file was read, but that the comparison could not account for it."""
        if not self._has_separate_layers:  # there no layer's input comes from the operator before it
            self._used.discard(self._files[name, self._model.operators[operator.index]].path)

    def strays(self) -> list[Stray]:
        """List the files that the comparison has not used so far."""
        sizes = [tensor.size for operator in self._model.operators for tensor in operator.results]
        counts = OutputCounts(sizes, self.samples)
        named = {file.path for file in self._files.values()}
        strays = []
        for path in self._paths:
            name = path.relative_to(self.folder).as_posix()
            if self._left_out & {path, path.parent}:
                strays.append(Stray(name, False))
            elif path not in self._used:
                strays.append(Stray(name, path in named or could_hold(path, counts)))
            elif path.name.lower() == HEADER:
                strays += [
                    Stray(f"{name}: {each}", True) for each in c_array_names(path) if not _EXPORTED.fullmatch(each)
                ]
        return strays
