"""`qstage check`: compares each operator with the installed runtime."""

import argparse
from collections.abc import Iterator
from itertools import cycle, islice

from .._base import values
from .._base.errors import blaming
from .._check.check import Verdict, check, fewest_runs
from .._diagnose.report import wrap
from .._models.compiled import CompiledModel
from .._models.operator import grouped_by_reason
from .options import add_model_arguments, add_sample_arguments, inert, load_model, progress, read_inputs, user_path
from .timing import table

HELP = "compare each operator's output with the installed runtime's"
_FEWEST_RUNS, _MOST_RUNS, _ENOUGH_OUTPUTS = 64, 1024, 2**20


def _default_runs(model: CompiledModel) -> int:
    """Choose the number of runs. Two rules may differ in one output of thousands, so a small model gets more."""
    outputs = sum(each.output.size for each in model.operators if each.layer)
    return min(max(_ENOUGH_OUTPUTS // outputs, _FEWEST_RUNS), _MOST_RUNS) if outputs else _FEWEST_RUNS


def _matching_runtimes(verdict: Verdict, mismatches: int) -> Iterator[str]:
    if not any(operator.layer for operator in verdict.tallies):
        return
    if mismatches:
        yield f"Runtimes that match in every layer: {', '.join(verdict.matching) or 'none'}"
        return
    if same := [name for name in verdict.matching if name not in verdict.others]:
        yield f"Runtimes with the same arithmetic in these layers: {', '.join(same)}"
    yield f"Runtimes with different arithmetic, not ruled out: {', '.join(verdict.others) or 'none'}"


def _report(verdict: Verdict, mismatches: int, like: str) -> Iterator[str]:
    rows = [
        [each.index, each.kind, each.output.in_file_order.shape, tally.mismatches, f"{tally.max_error:g}"]
        for each, tally in verdict.tallies.items()
    ]
    yield f"Ran {verdict.version} on {verdict.runs} input(s)"
    yield table(["operator", "kind", "output shape", "mismatches", "max error"], rows)
    yield from (f"Not checked: {group}" for group in grouped_by_reason(verdict.unchecked.items()))
    yield from _matching_runtimes(verdict, mismatches)
    yield from (line for remark in verdict.remarks for line in wrap(inert(remark)))
    outputs = sum(tally.outputs for tally in verdict.tallies.values())
    yield f"{mismatches} of {outputs} outputs in {len(rows)} operators differ from {like}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_sample_arguments(parser)
    parser.add_argument(
        "--input",
        action="append",
        type=user_path,
        metavar="FILE",
        help="a tensor file to use instead of random inputs; give one for each input of the model",
    )
    parser.add_argument(
        "--runs",
        type=int,
        metavar="N",
        help=f"the maximum number of samples to run (default: {_FEWEST_RUNS} to {_MOST_RUNS}, or all in FILE)",
    )


def run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    model = load_model(args)
    given, runs = None, _default_runs(model)
    if args.input:
        arrays, runs = read_inputs(args.input, model, args.samples)
        given = [[array[each : each + 1] if runs > 1 else array for array in arrays] for each in range(runs)]
        runs = max(runs, fewest_runs(model))
        given = list(islice(cycle(given), runs))
    if args.runs is not None:
        runs = values.integer("--runs", args.runs, 1, values.INT32_MAX)
    with progress() as show, blaming(str(args.model)):
        verdict = check(model, runs, given, lambda done: show(f"input {done} of at most {runs}"))
    mismatches = sum(tally.mismatches for tally in verdict.tallies.values())
    print("\n".join(_report(verdict, mismatches, model.target.like)))
    return int(mismatches > 0)
