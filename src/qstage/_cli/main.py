"""Runs the chosen command, and turns a failure into one line and an exit status."""

import argparse
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

from .._base.errors import ValidationError
from . import bench, check, compare, diff, export, info, run, show, suite
from .options import inert
from .workload import MismatchError

# Each has HELP, add_arguments(parser), and run(args, parser), which returns the status.
COMMANDS = {
    "info": info,
    "bench": bench,
    "show": show,
    "run": run,
    "check": check,
    "compare": compare,
    "export": export,
    "diff": diff,
    "suite": suite,
}
INTERRUPTED, READER_GONE = 130, 141  # as a shell reports SIGINT and SIGPIPE


def _exit_for_signal(number: int, _frame: object) -> NoReturn:
    raise SystemExit(128 + number)


@contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that no half-written draft stays behind."""
    numbers = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():  # Python lets no other thread set a handler
        numbers = []
    for number in numbers:
        signal.signal(number, _exit_for_signal)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _print_warning(message: Warning | str, *_where: object, **_details: object) -> None:
    print(f"qstage: warning: {inert(str(message))}", file=sys.stderr)


def _run(argv: Sequence[str] | None, args: argparse.Namespace) -> int:
    parser = argparse.ArgumentParser(
        prog="qstage", description="Requantization that is bit-exact with the runtime that you choose."
    )
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        command.add_arguments(subparsers.add_parser(name, help=command.HELP, description=command.HELP))
    parser.parse_args(argv, args)
    status: int = COMMANDS[args.command].run(args, subparsers.choices[args.command])
    return status


def _flush() -> None:
    try:
        print(end="", flush=True)
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again at exit, and complain
        error.filename = "standard output"
        raise


def main(argv: Sequence[str] | None = None) -> int:
    args = argparse.Namespace(failure=1)  # a command may set another status for its failures
    try:
        try:
            with _cleaning_up_on_signals(), warnings.catch_warnings():
                warnings.showwarning = _print_warning
                return _run(argv, args)
        finally:
            _flush()
    except BrokenPipeError:
        return READER_GONE
    except (MismatchError, ValidationError, OSError, ImportError, MemoryError) as error:
        print(f"qstage: {inert(str(error) or 'out of memory')}", file=sys.stderr)
        return int(args.failure)
    except KeyboardInterrupt:
        return INTERRUPTED
