"""Describes the extension qstage._native to cffi."""

import sysconfig
from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")
# The platform that is built for: _PYTHON_HOST_PLATFORM sets it in a cross build.
MACHINE = sysconfig.get_platform().rpartition("-")[2]
BACKENDS = {"x86_64": ["avx2", "avx512"], "aarch64": ["neon"]}.get(MACHINE, [])
FOLDERS = [CSRC, *(CSRC / name for name in ["portable", *BACKENDS])]

# CFLAGS replaces Python's own flags, so all that results or speed depend on is set here.
FLAGS = [
    "-std=c11",
    "-O3",
    "-g0",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-wrapv",
    "-fvisibility=hidden",
]

ffi = FFI()
ffi.cdef((CSRC / "api.h").read_text(encoding="utf-8"))
ffi.set_source(
    "qstage._native",
    '#include <stdbool.h>\n#include <stdint.h>\n#include "api.h"',
    sources=[str(path) for folder in FOLDERS for path in sorted(folder.glob("*.c"))],
    depends=[str(path) for path in sorted(CSRC.rglob("*.h"))],
    include_dirs=[str(CSRC)],
    extra_compile_args=FLAGS,
    libraries=["m"],
)
