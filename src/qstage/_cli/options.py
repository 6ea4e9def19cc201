"""Defines the arguments and the terminal output that several commands share."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from .._base import values
from .._base.errors import ValidationError, blaming
from .._base.file_format import Format
from .._base.files import replaced_file
from .._base.values import Array
from .._graph.node import CHANNELS_LAST, with_channels_last
from .._models.compiled import CompiledModel
from .._models.inputs import check_inputs
from .._models.meant_runtime import runtime_with_that_rule
from .._models.model import load
from .._runtimes.table import DEFAULT_FOR, TABLE
from .._vectors.tensor_files import read_tensor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_TYPES = (".png", ".svg", ".pdf")


def runtime_name(text: str) -> str:
    try:
        return values.choice("the runtime", text, TABLE)
    except ValidationError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def plot_path(text: str) -> Path:
    path = user_path(text)
    if path.suffix.lower() not in PLOT_TYPES:
        raise argparse.ArgumentTypeError(f"{text!r} must end in one of {', '.join(PLOT_TYPES)}")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"the folder {str(path.parent)!r} does not exist")
    if not find_spec("matplotlib"):
        raise argparse.ArgumentTypeError("plotting needs matplotlib: install qstage's plot extra")
    return path


def add_model_file_arguments(parser: argparse.ArgumentParser) -> None:
    """Add MODEL and --until. A command that has them exits with status 2 if it fails."""
    parser.add_argument(
        "model", type=user_path, metavar="MODEL", help="a .tflite or .onnx file, or a C array that holds a .tflite file"
    )
    parser.add_argument("--until", type=int, metavar="N", help="leave out operator N and all after it")
    parser.set_defaults(failure=2)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add MODEL, and the options that choose its arithmetic."""
    add_model_file_arguments(parser)
    defaults = ", and ".join(f"{name} for a {each.value} file" for each, name in DEFAULT_FOR.items())
    parser.add_argument(
        "--like",
        metavar="NAME",
        help=f"the runtime to match, such as tflite-micro (default: {defaults})",
    )
    parser.add_argument(
        "--rounding", metavar="RULE", help="the rounding rule for the layers (default: the runtime's rule)"
    )


def add_layout_argument(parser: argparse.ArgumentParser) -> None:
    text = "for a .onnx file: all images have their channels last (default: the file's order, usually NCHW)"
    parser.add_argument("--layout", type=str.lower, choices=[CHANNELS_LAST], help=text)


def add_input_argument(parser: argparse.ArgumentParser, instead_of: str) -> None:
    text = f"a tensor file to use instead of {instead_of}; give one for each input of the model"
    parser.add_argument("--input", action="append", type=user_path, metavar="FILE", help=text)


def add_plot_argument(parser: argparse.ArgumentParser, subject: str) -> None:
    text = f"plot {subject} to a .png, .svg or .pdf file (needs the plot extra)"
    parser.add_argument("--plot", type=plot_path, metavar="FILE", help=text)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"it is {text!r}; it must be a whole number, 1 or more")
    return int(text)


def add_sample_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--samples",
        type=positive_integer,
        metavar="N",
        help="the number of samples in each tensor file (default: as many as the file holds)",
    )
    parser.add_argument(
        "--stream",
        action="store_true",
        help="take the samples as consecutive frames, and carry the model's state along",
    )


def note_fresh_state(model: CompiledModel, stream: bool) -> None:
    if model.states and not stream:
        print(
            "Note: the model has state, and each sample starts anew. Pass --stream for consecutive frames.",
            file=sys.stderr,
        )


def save_plot(figure: "Figure", path: Path) -> None:
    with replaced_file(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())


def load_model(args: argparse.Namespace) -> CompiledModel:
    """Load the model, and print its runtime and rule. The line goes to stderr if stdout is JSON."""
    with blaming(str(args.model)):
        model = load(args.model, like=args.like, rounding=args.rounding, until=args.until)._compiled
    if getattr(args, "layout", None) and model.graph.format is Format.ONNX:
        model = CompiledModel(model.content, with_channels_last(model.graph), model.target)
    like, rounding, _ = model.target
    used = f"{inert(args.model.name)}: runtime: {like}, rounding: {rounding or 'runtime default'}"
    print(used, file=sys.stderr if getattr(args, "json", False) else sys.stdout)
    if rounding and (meant := runtime_with_that_rule(model)):
        name, kinds = meant
        print(
            f"Note: --rounding changes only the layers. {name} has that rule, and also computes "
            f"{' and '.join(kinds)} differently. If your device follows it, pass --like {name} instead.",
            file=sys.stderr,
        )
    return model


def read_inputs(paths: Sequence[Path], model: CompiledModel, samples: int | None = None) -> tuple[list[Array], int]:
    """Read one file for each input of the model. Return the arrays in the file's order, and their number of samples."""
    if len(paths) != len(model.inputs):
        raise ValidationError(f"{len(paths)} input file(s) were given; the model needs {len(model.inputs)}")
    arrays = [read_tensor(path, tensor, samples) for path, tensor in zip(paths, model.inputs, strict=True)]
    return check_inputs(arrays, model.file_inputs)


def inert(text: str) -> str:
    """Escape line ends and control characters, so that the text is safe to print on one line."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows one line of progress on stderr, if that is a terminal. Erase it at the end."""

    def show(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{inert(text)}\x1b[K", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        show("")
