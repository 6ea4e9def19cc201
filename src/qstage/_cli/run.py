"""`qstage run`: computes a model's outputs from tensor files."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._base.errors import ValidationError
from .._base.files import replaced_file, write_npy
from .._base.threads import LONGEST_PART
from .._base.values import Array
from .._models.compiled import CompiledModel
from .._models.session import Session
from .options import (
    add_model_arguments,
    add_sample_arguments,
    inert,
    load_model,
    note_fresh_state,
    progress,
    read_inputs,
    user_path,
)

HELP = "run a model on tensor files"
_FRAMES_BETWEEN_REPORTS = 64


def _check_destination(path: Path, outputs: int) -> None:
    endings = (".npz",) if outputs > 1 else (".npy", ".npz")
    if path.suffix.lower() not in endings:
        cause = f"the model has {outputs} outputs, so " if outputs > 1 else ""
        raise ValidationError(f"{path}: {cause}the output file's name must end in {' or '.join(endings)}")
    if not path.parent.is_dir() or path.is_dir():
        raise ValidationError(f"{path}: the output must be a file in a folder that exists")


def _compute(model: CompiledModel, inputs: Sequence[Array], samples: int) -> list[Array]:
    """Run the model. A long batch runs in parts, to show progress."""
    at_once, parts = 4 * LONGEST_PART // max(model.program.cost, 1) + 1, []
    with progress() as show:
        for begin in range(0, samples, at_once):
            show(f"sample {begin + 1} of {samples}")
            part = [array[begin : begin + at_once] if samples > 1 else array for array in inputs]
            parts.append(model.program(part, min(at_once, samples - begin)))
    return [
        np.concatenate(list(map(np.atleast_1d, pieces))) if samples > 1 else pieces[0]
        for pieces in zip(*parts, strict=True)
    ]


def _compute_stream(model: CompiledModel, inputs: Sequence[Array], frames: int) -> list[Array]:
    """Run the frames in one session, and give the outputs the shape that a batch has."""
    session, outputs = Session(model), [np.empty((frames, *each.shape), each.dtype) for each in model.file_outputs]
    with progress() as show:
        for frame in range(frames):
            if frame % _FRAMES_BETWEEN_REPORTS == 0:
                show(f"frame {frame + 1} of {frames}")
            results = session(*(array[frame : frame + 1] for array in inputs))
            for output, result in zip(outputs, results if isinstance(results, tuple) else [results], strict=True):
                output[frame] = result
    return [each.reshape(-1, *each.shape[2:]) for each in outputs]


def _save(path: Path, outputs: Sequence[Array]) -> None:
    with replaced_file(path) as file:
        if path.suffix.lower() == ".npz":
            np.savez(file, *outputs)
        else:
            write_npy(file, outputs[0])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_sample_arguments(parser)
    parser.add_argument(
        "inputs", nargs="+", type=user_path, metavar="INPUT", help="a tensor file for each input of the model"
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=user_path,
        metavar="OUT",
        help="the file to write: .npy, or .npz for one or more outputs",
    )


def run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    model = load_model(args)
    model.check_runs_whole()
    _check_destination(args.output, len(model.outputs))
    inputs, samples = read_inputs(args.inputs, model, args.samples)
    compute = _compute_stream if args.stream and samples > 1 else _compute
    outputs = compute(model, inputs, samples)
    _save(args.output, outputs)
    note_fresh_state(model, args.stream)
    written = ", ".join(f"{array.dtype} {array.shape}" for array in outputs)
    print(f"{inert(str(args.output))}: {written}, from {samples} sample(s)")
    return 0
