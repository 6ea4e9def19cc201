"""A device's dump, which is a folder or one file: its tensors, how they were read, and what was not used."""

import json
import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import ValidationError, blaming
from .._base.values import Array
from .._models.compiled import CompiledModel
from .._models.inputs import check_inputs
from .._models.operator import Operator
from .arrangements import Arrangement, arrangements
from .blocks import Block
from .crc import crcs_of
from .decodings import Decoding
from .dump_files import DumpFiles, TensorFile
from .layout import EACH_LAYER_SEEDED, FORMAT, MANIFEST
from .leftovers import Leftovers
from .matching import Matcher, place_of
from .namings import Slot
from .strays import Stray, visible_files
from .tensor_files import ENDINGS

_MOST_REASONS = 5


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


class Dump:
    """Finds and reads the tensors in a dump.

    `inputs` replace the dump's own. `like` and `rounding` come from the manifest, or are None.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        model: CompiledModel,
        inputs: Sequence[Array] | None = None,
        samples: int | None = None,
        stream: bool = False,
    ) -> None:
        self.path, self._model = Path(path).expanduser(), model
        is_folder = self.path.is_dir()
        if not is_folder and not self.path.is_file():
            raise ValidationError(f"{self.path}: it is not a folder or a file")
        manifest = _read_manifest(self.path / MANIFEST) if is_folder else {}
        self.like: str | None = manifest.get("like")
        self.stream = stream or manifest.get("stream") is True
        self._has_separate_layers = manifest.get("input") == EACH_LAYER_SEEDED
        self.rounding: str | None = manifest.get("rounding")
        self.has_other_layout = manifest.get("layout", model.graph.layout) != model.graph.layout
        self._given = {}
        if inputs is not None:
            arrays, samples = check_inputs(inputs, model.file_inputs)
            for array, tensor in zip(arrays, model.inputs, strict=True):
                held = tensor.from_file_order(array.astype(tensor.dtype, copy=False))
                self._given[tensor] = held.reshape(samples, *tensor.shape)
        if not all(each.shape[:1] == (1,) for each in model.inputs):
            samples = 1

        self._paths = list(visible_files(self.path)) if is_folder else [self.path]
        self._files = DumpFiles(self.path, self._paths, model, samples)
        for block in self._files.blocks:
            if isinstance(block, TensorFile):
                block.has_other_layout = self.has_other_layout
        self._no_tensors = self._files.parameters | ({self.path / MANIFEST} if manifest else set())
        self._matcher = Matcher(model, self._files.blocks, self._given, samples)
        self._trial = self._matcher.match()
        self._placement = self._trial.placement
        self.samples = self._placement.samples
        self._leftovers = Leftovers(self._matcher, self._placement, self._values, bool(self._given))
        self._slots = {(slot.operator, slot.name): slot for slot in self._placement.values}
        self._forms: dict[str, Block] = {}  # what is unusual about the values, and the first block with that
        self._check_has_outputs()
        self._check_crcs()
        self._check_own_inputs()

    def _check_has_outputs(self) -> None:
        if any(slot.operator and not slot.name.startswith("input") for slot in self._placement.placed.values()):
            return
        reasons = [*self._files.refusals.values(), *islice(self._leftovers.reasons(), 1)]
        if self._placement.not_run:
            reasons.insert(0, "The device did not run the operators that it names")
        advice = (
            "no file is named as an operator's output; use names like 3.bin or 003_conv_2d/output.bin, "
            f"with the operator's index and one of the endings {', '.join(ENDINGS)}, or a log with labels"
            if self.path.is_dir()
            else "no block of values is known to be an operator's output; label each block"
        )
        raise ValidationError(". ".join([f'{self.path}: {advice} like "op 3 output:"', *reasons[:1]]))

    def _check_own_inputs(self) -> None:
        """A log's own input must be the one that the user gave."""
        for slot in self._matcher.namings.inputs:
            own = self._decoded(slot) if slot.tensor in self._given else None
            if own and slot.tensor and not np.array_equal(own.values, self._given[slot.tensor].ravel()):
                self._leftovers.add(self._placement.values[slot], "it differs from the input that was given")

    def _check_crcs(self) -> None:
        """Check each CRC whose values are given too. If they differ in one log, then that log is damaged."""
        for slot, lines in self._placement.crcs.items():
            values = self._values(slot)
            if values is None or not slot.tensor:
                if not slot.is_result:
                    self._leftovers.add(lines, "the dump has no values to check this CRC with")
                continue
            found, stated = crcs_of(values, len(lines), slot.tensor), [line.crc for line in lines]
            for line, crc, wanted in zip(lines, found, stated, strict=True):
                reason = f"it gives the CRC {wanted:#010x} for {slot}, but the dumped values have {crc:#010x}"
                if crc != wanted and any(each.path == line.path for each in self._placement.values.get(slot, [line])):
                    raise ValidationError(f"{place_of(line)}: {reason}; they must agree, so capture the log again")
                if crc != wanted:
                    self._leftovers.add([line], reason)

    # ---- Its values ----

    def _decoded(self, slot: Slot | None) -> Decoding | None:
        if slot is None or slot not in self._placement.values:
            return None
        decoded, block = self._trial.decoded(slot), self._placement.values[slot][0]
        if decoded is None:
            raise ValidationError(block.refusal or f"{block.path}: it does not have the size of {slot}")
        if decoded.widened_to:
            self._forms.setdefault(f"Values that are widened to {decoded.widened_to} were read as they are", block)
        elif decoded.are_accumulators:
            self._forms.setdefault("Values that are too large for an output were compared as accumulators", block)
        elif decoded.name.startswith(("words", "octal")) or any(
            block is each for each in self._trial.questions.values()
        ):
            self._forms.setdefault(f"Digits that have several readings were read as {decoded.name}", block)
        return decoded

    def _values(self, slot: Slot | None) -> Array | None:
        if slot and not slot.operator and slot.tensor in self._given:
            return self._given[slot.tensor]
        decoded = self._decoded(slot)
        if not slot or not slot.tensor or not decoded or decoded.are_accumulators:
            return None
        each = arrangements(decoded.values, slot.tensor, self.samples)
        values = next(values for arrangement, values in each if arrangement == self._trial.padded.get(slot))
        shape = slot.tensor.shape
        return values.reshape(shape if self.samples == 1 else (-1, *shape[shape[:1] == (1,) :]))

    def _results(self, operator: Operator) -> list[Slot]:
        """`operator` may belong to the same model as compiled for another runtime."""
        return self._matcher.namings.results[self._model.operators[operator.index]]

    def _beside(self, operator: Operator, name: str) -> Slot | None:
        return self._slots.get((self._model.operators[operator.index], name))

    def model_input(self, position: int) -> Array | None:
        return self._values(self._matcher.namings.inputs[position])

    def output(self, operator: Operator, position: int = 0) -> Array | None:
        """Read one of the operator's `results`. Padded channels are removed."""
        return self._values(self._results(operator)[position]) if position < len(operator.results) else None

    def layer_input(self, operator: Operator) -> Array | None:
        return self._values(self._beside(operator, "input"))

    def accumulators(self, operator: Operator) -> Array | None:
        if not operator._acc_dtype or not operator.inputs:
            return None
        if slot := self._beside(operator, "acc"):
            return self._values(slot)
        decoded = self._decoded(self._results(operator)[0])
        return decoded.values if decoded and decoded.are_accumulators else None

    def crcs(self, operator: Operator, position: int) -> list[int]:
        """Give the CRC-32 of each sample of a result, or one for all samples, or none."""
        return [line.crc or 0 for line in self._placement.crcs.get(self._results(operator)[position], [])]

    def padding(self, operator: Operator, position: int) -> tuple[Arrangement, Array] | None:
        """If a result's channels are padded, give its arrangement and all its dumped values."""
        slot = self._results(operator)[position]
        arrangement = self._trial.padded.get(slot)
        return (arrangement, decoded.values) if arrangement and (decoded := self._decoded(slot)) else None

    def did_not_run(self, operator: Operator) -> bool:
        return self._model.operators[operator.index] in self._placement.not_run

    def was_restored(self, operator: Operator) -> bool:
        return self._model.operators[operator.index] in self._placement.restored

    # ---- What was not used ----

    def set_aside(self, name: str, operator: Operator) -> None:
        """Note that a tensor was read, but that the comparison could not account for it."""
        slot = self._beside(operator, name)
        if slot and not self._has_separate_layers:  # there no layer's input comes from the operator before it
            self._leftovers.add(self._placement.values[slot], "it differs from the tensor that feeds the operator")

    def notes(self) -> list[str]:
        """Say how the dump was read, if not in the usual way, and why the first unused blocks were not."""
        description = self._placement.naming.description
        notes = [f"The dump was read {description}"] if description else []
        notes += [f"{form}, as in {place_of(block)}" for form, block in self._forms.items()]
        notes += [*self._files.refusals.values(), *islice(self._leftovers.reasons(), _MOST_REASONS)]
        return [f"{note}." for note in notes]

    def strays(self) -> list[Stray]:
        """List the files and blocks that the comparison has not used so far."""
        folder = self.path if self.path.is_dir() else self.path.parent
        names = {path: path.relative_to(folder).as_posix() for path in self._paths if path not in self._no_tensors}
        return list(self._leftovers.strays(names))
