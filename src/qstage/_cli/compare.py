"""`qstage compare`: runs a model with the arithmetic of two runtimes, and shows where and how far they differ."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from .._base.errors import ValidationError, blaming
from .._base.values import Array
from .._diagnose.two_runtimes import Drift
from .._models.compiled import CompiledModel
from .._models.model import load, warn_of_missing_types
from .._models.noise import noise_inputs
from .compare_report import as_json, as_text, plot_drift
from .options import (
    add_input_argument,
    add_model_file_arguments,
    add_plot_argument,
    add_sample_arguments,
    inert,
    note_fresh_state,
    positive_integer,
    progress,
    read_inputs,
    runtime_name,
)

HELP = "show where two runtimes give different outputs for a model, and how far apart they are"
_FEWEST_RUNS, _MOST_RUNS, _ENOUGH_VALUES = 8, 256, 2**25


def _default_runs(model: CompiledModel) -> int:
    values = sum(tensor.size for operator in model.operators for tensor in operator.results)
    return min(max(_ENOUGH_VALUES // max(values, 1), _FEWEST_RUNS), _MOST_RUNS)


def _samples(args: argparse.Namespace, model: CompiledModel) -> tuple[Iterator[Sequence[Array]], int]:
    """Give the inputs of each run, and the number of runs."""
    if not args.input:
        runs = args.runs or _default_runs(model)
        return islice(noise_inputs(model.inputs), runs), runs
    arrays, count = read_inputs(args.input, model, args.samples)
    if args.runs and args.runs > count:
        raise ValidationError(f"--runs is {args.runs}, but the input holds only {count} sample(s)")
    batches = [
        tensor.from_file_order(array.astype(tensor.dtype)).reshape(count, *tensor.shape)
        for array, tensor in zip(arrays, model.inputs, strict=True)
    ]
    runs = args.runs or count
    return ([batch[run] for batch in batches] for run in range(runs)), runs


def _counted(samples: Iterator[Sequence[Array]], runs: int, show: Callable[[str], None]) -> Iterator[Sequence[Array]]:
    for number, sample in enumerate(samples, 1):
        show(f"input {number} of {runs}")
        yield sample


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_file_arguments(parser)
    parser.add_argument(
        "names", nargs=2, type=runtime_name, metavar="NAME", help="two runtimes, such as tflite-micro or onnxruntime"
    )
    add_sample_arguments(parser)
    add_input_argument(parser, "random inputs")
    parser.add_argument(
        "--runs",
        type=positive_integer,
        metavar="N",
        help=f"the number of samples to run (default: {_FEWEST_RUNS} to {_MOST_RUNS}, or all in FILE)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a report")
    add_plot_argument(parser, "how the difference grows through the model")


def run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    with blaming(str(args.model)):
        first = load(args.model, like=args.names[0], until=args.until)._compiled
        second = first.with_runtime(args.names[1], None)
    warn_of_missing_types(second)
    for model in first, second:
        with blaming(f"{args.model} as {model.target.like}"):
            model.check_runs_whole()
    samples, runs = _samples(args, first)
    drift = Drift(first, second)
    with progress() as show:
        drift.run(_counted(samples, runs, show), args.stream)
    note_fresh_state(first, args.stream)
    source = "given" if args.input else "seeded"
    heading = f"{inert(args.model.name)}: {' and '.join(args.names)}, on {runs} {source} input(s)"
    print(heading, file=sys.stderr if args.json else sys.stdout)
    print(json.dumps(as_json(drift, source), indent=2) if args.json else as_text(drift, source))
    if args.plot:
        plot_drift(drift, args.plot)
    return int(drift.first_difference is not None)
