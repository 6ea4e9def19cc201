"""`qstage export`: writes a model's test vectors, for a test bench or a device."""

import argparse
import sys

from .._models.operator import is_reordered
from .._vectors.export import export
from .._vectors.formats import WRITERS
from .options import (
    add_layout_argument,
    add_model_arguments,
    add_sample_arguments,
    inert,
    load_model,
    note_fresh_state,
    progress,
    read_inputs,
    user_path,
)

HELP = "write a model's test vectors, for a test bench or a device"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_sample_arguments(parser)
    add_layout_argument(parser)
    parser.add_argument("folder", type=user_path, metavar="FOLDER", help="the folder to write; it must be new or empty")
    parser.add_argument(
        "--input",
        action="append",
        type=user_path,
        metavar="FILE",
        help="a tensor file; give one for each input of the model (default: random values from a fixed seed)",
    )
    parser.add_argument(
        "--format",
        default="npy",
        type=str.lower,
        choices=WRITERS,
        help="NumPy files, hexadecimal words for $readmemh, or C headers (default: npy)",
    )
    parser.add_argument(
        "--lean", action="store_true", help="leave out the accumulators and the boundary vectors, to save space"
    )


def run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    model = load_model(args)
    given = args.input and read_inputs(args.input, model, args.samples)[0]
    with progress() as show:
        manifest = export(model, args.folder, args.format, given, show, args.stream, args.lean)
    written = sum("left_out" not in entry for entry in manifest["operators"])
    print(
        f"{inert(str(args.folder))}: wrote {written} of {len(model.operators)} operators as {args.format}, "
        f"{manifest['samples']} sample(s), input: {manifest['input']}"
    )
    if args.format == "c" and any(map(is_reordered, model.operators)):
        print("Note: model.h has no kernels for NCHW images. To get them, pass --layout nhwc.", file=sys.stderr)
    if model.refusal:
        print(inert(model.refusal))
    else:
        note_fresh_state(model, args.stream)
    return 0
