"""`qstage diff`: finds the first wrong operator in a device's dump, and the cause."""

import argparse
import json
import sys
from collections.abc import Sequence

from .._base.errors import ValidationError
from .._diagnose.case import flags
from .._diagnose.compare import compare
from .._diagnose.outcomes import Outcome, is_channels_first
from .._diagnose.whole_dump import with_one_runtime
from .._models.compiled import CompiledModel
from .._vectors.dump import Dump
from .diff_plot import plot_fault
from .diff_report import as_json, as_text, headline, what_is_left
from .options import (
    add_input_argument,
    add_layout_argument,
    add_model_arguments,
    add_plot_argument,
    add_sample_arguments,
    inert,
    load_model,
    note_fresh_state,
    progress,
    read_inputs,
    user_path,
)

HELP = "find the first wrong operator in the tensors that a device wrote, and the cause"


def _note_other_runtime(dump: Dump, model: CompiledModel) -> None:
    like, rounding, _ = model.target
    if dump.like and (dump.like, dump.rounding) != (like, rounding):
        note = f"Note: the folder was exported with {flags(dump.like, dump.rounding)}, not {flags(like, rounding)}."
        print(inert(note), file=sys.stderr)


def _note_other_layout(dump: Dump, model: CompiledModel) -> None:
    if dump.has_other_layout:
        exported, advice = ("without", "Drop") if model.graph.layout else ("with", "Pass")
        print(f"Note: the folder was exported {exported} --layout nhwc. {advice} that option.", file=sys.stderr)


def _layout_advice(outcomes: Sequence[Outcome], model: CompiledModel) -> list[str]:
    if model.graph.layout and any(each.fault and is_channels_first(each.fault) for each in outcomes):
        return ["The dump has the file's own order of axes. Drop --layout nhwc."]
    return []


def _check_some_compared(outcomes: Sequence[Outcome]) -> None:
    if all(each.mismatches is None and not each.fault for each in outcomes):
        reasons = list(dict.fromkeys(each.reason for each in outcomes))
        raise ValidationError(f"no operator could be compared: {'; '.join(reasons[:3])}")


def _plot(outcomes: Sequence[Outcome], samples: int, args: argparse.Namespace) -> None:
    for outcome in outcomes:
        if outcome.fault and outcome.fault.errors is not None:
            plot_fault(outcome.fault, samples, headline(outcome, outcome.fault), args.plot)
            return
    reason = "no dumped value differs" if any(each.fault for each in outcomes) else "nothing differs"
    print(f"No plot was drawn, because {reason}.", file=sys.stderr)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_sample_arguments(parser)
    add_layout_argument(parser)
    parser.add_argument(
        "dump",
        type=user_path,
        metavar="DUMP",
        help="a log, a folder with files such as input.bin and 3.bin, or a folder with the layout of an export",
    )
    add_input_argument(parser, "the dump's input")
    parser.add_argument(
        "--partial",
        action="store_true",
        help="exit with status 0 if nothing differs, even if part of the dump cannot be compared",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a report")
    add_plot_argument(parser, "the errors")


def run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    model = load_model(args)
    given = read_inputs(args.input, model, args.samples)[0] if args.input else None
    dump = Dump(args.dump, model, given, args.samples, args.stream)
    with progress() as show:
        outcomes = with_one_runtime(model, dump, list(compare(model, dump, show)))
    _check_some_compared(outcomes)
    _note_other_runtime(dump, model)
    _note_other_layout(dump, model)
    note_fresh_state(model, dump.stream)
    strays, notes = dump.strays(), dump.notes() + _layout_advice(outcomes, model)
    print(
        json.dumps(as_json(outcomes, strays, notes), indent=2)
        if args.json
        else as_text(outcomes, strays, dump.samples, notes)
    )
    if args.plot:
        _plot(outcomes, dump.samples, args)
    if any(each.fault for each in outcomes):
        return 1
    if not args.partial and (left := what_is_left(outcomes, strays)):
        raise ValidationError(f"nothing differs, but qstage did not compare {left}. To accept this, pass --partial")
    return 0
