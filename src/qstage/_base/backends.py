"""Lists the back ends that this CPU can run, and chooses one."""

from itertools import count, takewhile
from typing import Any

from .._native import ffi, lib
from . import values

NATIVE: dict[str, Any] = {
    ffi.string(lib.qs_backend_name(backend)).decode(): backend
    for backend in takewhile(bool, map(lib.qs_backend_at, count()))
}
BEST = next(iter(NATIVE))


def backends() -> tuple[str, ...]:
    """Returns the names of the back ends that this CPU can run, best first. All give the same output."""
    return tuple(NATIVE)


def choose_backend(name: str | None) -> str:
    return BEST if name is None else values.choice("backend for this CPU", name, NATIVE)
