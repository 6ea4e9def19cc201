"""`qstage suite`: writes a model of odd shapes, which reaches the paths in a kernel that real models do not."""

import argparse

from .._base.files import replaced_file
from .._diagnose.report import wrap
from .._suite.suite import DEFAULT_ARENA, KINDS, make_suite
from .options import inert, positive_integer, user_path

HELP = "write a model of odd shapes, to test a device's kernels"
_SEEDS = 2**32


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= _SEEDS:
        raise argparse.ArgumentTypeError(f"it is {text!r}; it must be a whole number from 0 to {_SEEDS - 1}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=user_path, metavar="OUT.tflite", help="the file to write")
    parser.add_argument(
        "--seed", type=_seed, default=0, metavar="N", help="another seed gives another model (default: 0)"
    )
    parser.add_argument(
        "--operators",
        nargs="+",
        type=str.upper,
        choices=KINDS,
        default=KINDS,
        metavar="KIND",
        help=f"the kinds to test, of {', '.join(KINDS)} (default: all)",
    )
    parser.add_argument(
        "--arena",
        type=positive_integer,
        default=DEFAULT_ARENA,
        metavar="BYTES",
        help="the size of TFLite Micro's arena on the device (default: %(default)s)",
    )
    parser.set_defaults(failure=2)


def run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    suite = make_suite(args.seed, args.operators, args.arena)
    with replaced_file(args.out) as file:
        file.write(suite.content)
    print(f"{inert(str(args.out))}: wrote {suite.operators} operators, for an arena of {suite.arena:,} bytes or more")
    if suite.lost_channels:
        lost = (
            f"The whole suite needs {suite.whole_arena:,} bytes. This model lacks the operators for inputs of "
            f"{', '.join(map(str, suite.lost_channels))} channels, and so also some widths of output, windows and "
            "zero points. To cover them, write several models with fewer --operators or with other seeds."
        )
        print("\n".join(wrap(lost, "Note: ")))
    return 0
