"""`qstage bench`: times each back end, and compares it with NumPy."""

import argparse
import json
import platform
import re
import sys
from pathlib import Path
from typing import Any

from .._base.backends import backends
from .._runtimes.runtime import OPS
from .._runtimes.table import DEFAULT_FOR
from .._stage.stages import RoundingStage
from .._version import __version__
from .bench_model import bench_model
from .options import plot_path, runtime_name, save_plot, user_path
from .timing import table
from .workload import STAGE, nanoseconds_per_element, stage_like

HELP = "time each back end at several row widths, or time a model beside other runtimes"
ELEMENTS = 32_000
WIDEST, MOST_WIDTHS = 1_000_000, 2_000
DEFAULT_WIDTHS = [3, 7, 15, 17, 21, 33, 63, 127, 799, 1921]


def _widths(text: str) -> list[int]:
    """Parses a list of widths, such as `7`, `7,21` or `1-130`."""
    widths: list[int] = []
    for item in text.replace(",", " ").split():
        match = re.fullmatch(r"([1-9][0-9]{0,6})(?:-([0-9]{1,7}))?", item)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= WIDEST:
            raise argparse.ArgumentTypeError(f"{item!r} must be a width in 1..{WIDEST}, or a range such as 1-130")
        widths += range(int(match[1]), int(match[2] or match[1]) + 1)[: MOST_WIDTHS + 1]
    return widths


def _measure(stage: RoundingStage, widths: list[int]) -> list[dict[str, Any]]:
    results = []
    for done, width in enumerate(widths, 1):
        end = "\r" if sys.stderr.isatty() and done < len(widths) else "\n"
        print(f"timing width {width:<7} ({done} of {len(widths)})", end=end, file=sys.stderr)
        rows = -(-ELEMENTS // width)
        results.append({"width": width, "rows": rows, "ns_per_element": nanoseconds_per_element(stage, rows, width)})
    return results


def _report(results: list[dict[str, Any]], workload: str) -> str:
    def row(result: dict[str, Any]) -> list[object]:
        times = result["ns_per_element"]
        gain = times["numpy"] / times[backends()[0]]
        return [result["width"], result["rows"], *(f"{time:.3f}" for time in times.values()), f"{gain:.1f}x"]

    header = ["width", "rows", *backends(), "numpy", "gain over numpy"]
    title = f"Nanoseconds per element: {workload}, one thread. All bytes match the reference."
    return f"{title}\n{table(header, map(row, results))}"


def _plot(results: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes, widths = figure.subplots(), [result["width"] for result in results]
    for name in results[0]["ns_per_element"]:
        axes.plot(widths, [result["ns_per_element"][name] for result in results], ".-", label=name)
    axes.set(
        xlabel="width",
        ylabel="nanoseconds per element",
        yscale="log",
        title=f"qstage on {platform.machine()}",
    )
    axes.set_xscale("log" if widths[-1] > 200 else "linear")
    axes.legend()
    save_plot(figure, path)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--widths",
        nargs="+",
        type=_widths,
        help="the row widths to time, such as 7,21 or 1-130",
    )
    parser.add_argument(
        "--model",
        type=user_path,
        metavar="FILE",
        help="time this .tflite or .onnx model and each of its operators, beside the runtimes that are installed",
    )
    parser.add_argument(
        "--like",
        type=runtime_name,
        metavar="NAME",
        help=f"time this runtime's rounding rule (default with --model: {' or '.join(DEFAULT_FOR.values())})",
    )
    parser.add_argument(
        "--op",
        type=str.lower,
        choices=OPS,
        help="the operator, if the runtime's rule depends on it (default: conv)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--plot", type=plot_path, metavar="FILE", help="also save a chart of the times (needs the plot extra)"
    )


def _run_on_model(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    for flag in "widths", "op", "plot":
        if getattr(args, flag) is not None:
            parser.error(f"--{flag} cannot be used with --model")
    args.failure = 2  # as for the other commands on a model
    bench_model(args.model, args.like, args.json)
    return 0


def run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    if args.model:
        return _run_on_model(args, parser)
    widths = sorted({width for group in args.widths or [DEFAULT_WIDTHS] for width in group})
    if not 1 <= len(widths) <= MOST_WIDTHS:
        parser.error(
            f"--widths has {'too many' if widths else 'no'} widths; it must have from 1 to {MOST_WIDTHS} widths"
        )
    stage = stage_like(args.like, args.op or "conv") if args.like else STAGE
    rule = f"{args.like}'s rule {stage.rounding}" if args.like else "fixed point"
    results = _measure(stage, widths)
    about: dict[str, Any] = {"version": __version__, "machine": platform.machine(), "backends": backends()}
    about |= {"like": args.like, "rounding": stage.rounding, "dtype": stage.dtype.name, "results": results}
    print(json.dumps(about, indent=2) if args.json else _report(results, f"{rule} with bias to {stage.dtype}"))
    if args.plot:
        _plot(results, args.plot)
    return 0
