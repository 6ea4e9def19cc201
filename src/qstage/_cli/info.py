"""`qstage info`: prints the versions and CPU details that a bug report needs."""

import argparse
import platform

import numpy as np

from .._base.backends import NATIVE, backends
from .._native import ffi, lib
from .._version import __version__

HELP = "print the version, CPU features and back ends"


def _features() -> str:
    """Lists the CPU features that the available back ends use, without duplicates."""
    needs = " ".join(ffi.string(lib.qs_backend_features(backend)).decode() for backend in NATIVE.values())
    return " ".join(dict.fromkeys(needs.split())) or "none"


def _info() -> dict[str, str]:
    return {
        "qstage": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "machine": platform.machine(),
        "cpu features in use": _features(),
        "back ends": " ".join(backends()),
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds no arguments, because this command has none."""


def run(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    print("\n".join(f"{key}: {value}" for key, value in _info().items()))
    return 0
