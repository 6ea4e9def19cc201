"""Modelled Arm cycles of one inference from Python: qstage beside LiteRT's aarch64 wheel, on one thread.

Everything that runs is counted, CPython too. A speed is LiteRT's cycles over qstage's, so above 1 qstage is faster.
"""

import argparse
import hashlib
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import qstage
from benchmarks.arm_cost.cores import CORES, add_cores_option
from benchmarks.arm_cost.cycles import block_cycles
from benchmarks.arm_cost.functions import PYTHON, cycles_by_function
from benchmarks.arm_cost.tracing import BUILD, TOP, TRACER, trace_aarch64
from benchmarks.goals import judged
from benchmarks.models import calls, model_cases, single_operators
from qstage._cli.timing import table

FILES = model_cases.FILES | {"Autoencoder": "ad01_int8.tflite"}
# What the name of XNNPACK's matrix kernel must hold on a core that has the features of each back end.
XNNPACK_KERNELS = {"neon": "neon", "neon-dotprod": "neondot", "neon-i8mm": "neoni8mm"}
# The functions of LiteRT that compute an operator, as against those of its interpreter and its Python binding.
LITERT_KERNELS = re.compile(r"xnn_|pthreadpool|ruy::|gemmlowp::|tflite::(\w*ops|tensor_utils|cpu_backend\w*)::")
# The speed that a model must reach on each core, and the aim. Any other model must reach 1, or 1.05 on a Neoverse.
GOALS = {
    "ResNet-8": {"N1": (1.08, 1.2), "V2": (1.4, 1.7), "A55": (1.1, 1.3), "A72": (1.05, 1.15), "A53": (1.13, 1.25)},
    "DS-CNN": {"N1": (1.6, 1.9), "V2": (2.2, 2.7), "A55": (1.5, 1.9), "A72": (1.6, 1.8), "A53": (1.2, 1.4)},
    "MobileNet": {"N1": (1.6, 1.9), "V2": (2.1, 2.6), "A55": (1.4, 1.8), "A72": (1.15, 1.35), "A53": (1.2, 1.4)},
    "Autoencoder": {"N1": (0.95, 1.15), "V2": (0.9, 1.15), "A55": (1.1, 1.5), "A72": (0.8, 1), "A53": (1.19, 1.4)},
    "MobileNetV2": {"N1": (1.15, 1.5)},
}
SMALLEST_SHARE = 0.005  # a function that takes less of a call is not listed


class Profile(NamedTuple):
    """What one call costs."""

    instructions: int
    functions: dict[str, float]  # the cycles of each

    @property
    def cycles(self) -> float:
        return sum(self.functions.values())

    @property
    def native_cycles(self) -> float:
        return self.cycles - self.functions[PYTHON]

    @property
    def costliest_native_function(self) -> str:
        return max(self.functions.keys() - {PYTHON}, key=self.functions.__getitem__)


def profile(contender: str, arguments: list[Any], core: str) -> dict[Path, Profile]:
    """Trace one contender on its models in one process, and take the cost of an empty call off each."""
    trace = trace_aarch64(calls.__name__, [contender, arguments], core)
    cycles = block_cycles(trace, core)
    empty_call = cycles.pop("empty call")
    profiles = {}
    for path in cycles:
        functions = cycles_by_function(trace.blocks, trace.runs[path], cycles[path])
        functions[PYTHON] -= empty_call.sum()
        profiles[Path(path)] = Profile(trace.instructions(path) - trace.instructions("empty call"), functions)
    return profiles


def expected_digests(paths: Sequence[Path], like: str) -> dict[str, str]:
    """Run the models on this host's portable back end. Those that qstage refuses are reported and left out."""
    digests = {}
    for path in paths:
        try:
            digests[str(path)] = calls.digest(calls.qstage_call(str(path), like, "portable")())
        except qstage.ValidationError as error:
            print(f"{path} is not measured: {error}", file=sys.stderr)
    return digests


def litert_cache_file(path: Path, core: str) -> Path:
    """Name a file after all that LiteRT's figures depend on: the model, the wheel and the cost model."""
    wheels = sorted((BUILD / "arm/site").glob("ai_edge_litert-*/RECORD"))
    cost_model = sorted((TOP / "benchmarks/arm_cost").glob("*.py"))
    key = hashlib.sha256()
    for file in path, *wheels, *cost_model, Path(calls.__file__), TOP / "scripts/arm-cpuinfo":
        key.update(file.read_bytes())
    return TRACER / "litert" / f"{core}-{key.hexdigest()[:20]}.json"


def litert_profiles(paths: Sequence[Path], core: str) -> dict[Path, Profile]:
    """Return LiteRT's profiles, tracing only those that are not in the cache."""
    cache_files = {path: litert_cache_file(path, core) for path in paths}
    missing = [str(path) for path in paths if not cache_files[path].exists()]
    if missing:
        for path, measured in profile("LiteRT", [missing], core).items():
            cache_files[path].parent.mkdir(exist_ok=True)
            cache_files[path].write_text(json.dumps(measured))
    return {path: Profile(*json.loads(file.read_text())) for path, file in cache_files.items()}


def warn_of_slow_peer(path: Path, litert: Profile, core: str) -> None:
    """Say so if XNNPACK did not use the core's best instructions, since the comparison then flatters qstage."""
    wanted = XNNPACK_KERNELS[CORES[core].backend]
    if not any(re.match(f"xnn_.*gemm.*{wanted}", function) for function in litert.functions):
        print(f"LiteRT ran no {wanted} matrix kernel of XNNPACK for {path.name} on {core}.", file=sys.stderr)


def compare(digests: dict[str, str], like: str, core: str) -> dict[Path, tuple[Profile, Profile]]:
    """Return qstage's profile and LiteRT's for each model."""
    ours = profile("qstage", [like, digests], core)
    theirs = litert_profiles(list(ours), core)
    return {path: (ours[path], theirs[path]) for path in ours}


def name_of(path: Path) -> str:
    names = {Path(file).name: name for name, file in FILES.items()}
    return names.get(path.name, path.stem)


def print_totals(results: dict[Path, tuple[Profile, Profile]], like: str, core: str) -> None:
    rows = []
    for path, (ours, theirs) in results.items():
        counts = ours.instructions, theirs.instructions, ours.cycles, theirs.cycles
        goals = GOALS.get(name_of(path), {}).get(core, (1.05 if core in ("N1", "V2") else 1, 1.5))
        speed = judged(theirs.cycles / ours.cycles, *goals)
        native_speed = f"{theirs.native_cycles / ours.native_cycles:.2f}"
        rows.append([name_of(path), *(f"{count / 1e3:.1f}" for count in counts), *speed, native_speed])
    print(f"\n{core}, like {like}: thousands of instructions and of modelled cycles")
    header = ["model", "qstage instructions", "LiteRT's", "qstage cycles", "LiteRT's"]
    print(table([*header, "speed", "must", "aim", "reached", "speed without Python"], rows), flush=True)


def print_functions(title: str, measured: Profile) -> None:
    rows = [
        [function[:90], f"{cycles / 1e3:.1f}", f"{cycles / measured.cycles:.1%}"]
        for function, cycles in Counter(measured.functions).most_common()
        if cycles >= SMALLEST_SHARE * measured.cycles
    ]
    print(f"\n{title}: thousands of modelled cycles by function")
    print(table(["function", "cycles", "share"], rows), flush=True)


def print_operators(models: Sequence[Path], like: str, core: str) -> None:
    """Run each operator as a model of its own. Nothing is then fused, so the rows need not add up to the model."""
    operators_of = {
        path: single_operators.split(path, TRACER / "operators" / f"{number}-{path.stem}")
        for number, path in enumerate(models)
    }
    paths = [operator.path for operators in operators_of.values() for operator in operators]
    results = compare(expected_digests(paths, like), like, core)
    for path, operators in operators_of.items():
        rows = [
            [index, operator.kind, operator.shapes, *operator_cells(*results[operator.path])]
            for index, operator in enumerate(operators)
            if operator.path in results
        ]
        print(f"\n{name_of(path)} on {core}: thousands of modelled cycles of each operator alone, without Python")
        header = ["index", "kind", "shapes", "qstage", "LiteRT's kernels", "speed", "qstage's costliest function"]
        print(table(header, rows), flush=True)


def operator_cells(ours: Profile, theirs: Profile) -> list[str]:
    their_cycles = sum(cycles for function, cycles in theirs.functions.items() if LITERT_KERNELS.search(function))
    cells = [f"{cycles / 1e3:.1f}" for cycles in (ours.native_cycles, their_cycles)]
    return [*cells, f"{their_cycles / ours.native_cycles:.2f}", ours.costliest_native_function]


def model_file(name: str) -> Path:
    """Find a model by its path, by its path within QSTAGE_MODELS, or by its name in the manual."""
    for path in Path(name), Path(os.environ.get("QSTAGE_MODELS", ""), FILES.get(name, name)):
        if path.is_file():
            return path.resolve()
    raise argparse.ArgumentTypeError(f"{name} is not a file, here or in the folder that QSTAGE_MODELS names")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        type=model_file,
        help=f".tflite files, or any of {', '.join(FILES)} (default: those directly in QSTAGE_MODELS)",
    )
    add_cores_option(parser)
    parser.add_argument("--like", default="tflite-micro", help="the runtime that qstage matches (default: %(default)s)")
    parser.add_argument("--functions", action="store_true", help="also list the cycles of each C function")
    parser.add_argument("--operators", action="store_true", help="also list the cycles of each operator")
    arguments = parser.parse_args()
    if not arguments.models and os.environ.get("QSTAGE_MODELS"):
        arguments.models = sorted(Path(os.environ["QSTAGE_MODELS"]).resolve().glob("*.tflite"))
    if not arguments.models:
        parser.error("name a .tflite file, or set QSTAGE_MODELS to a folder that has some")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    digests = expected_digests(arguments.models, arguments.like)
    if not digests:
        sys.exit("qstage can run none of these models.")
    for core in arguments.cores:
        results = compare(digests, arguments.like, core)
        print_totals(results, arguments.like, core)
        for path, (ours, theirs) in results.items():
            warn_of_slow_peer(path, theirs, core)
            if arguments.functions:
                print_functions(f"{name_of(path)} on {core}, qstage", ours)
                print_functions(f"{name_of(path)} on {core}, LiteRT", theirs)
        if arguments.operators:
            print_operators(list(results), arguments.like, core)


if __name__ == "__main__":
    main()
