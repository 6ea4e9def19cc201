"""Describes the extension qstage._native to cffi."""

from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")
SEEN_BY_PYTHON = [CSRC / "api.h", *sorted(CSRC.glob("model/steps/*.h")), CSRC / "python/array_call.h"]

# CFLAGS replaces Python's own flags, so all that results or speed depend on is set here.
FLAGS = [
    "-std=c11",
    "-O3",
    "-g0",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-wrapv",
    "-fvisibility=hidden",
    "-Werror=switch",  # a rule or a dtype that a switch lacks
]

ffi = FFI()
ffi.cdef("".join(path.read_text(encoding="utf-8") for path in SEEN_BY_PYTHON))
ffi.set_source(
    "qstage._native",
    "#include <stdbool.h>\n#include <stdint.h>\n"
    + "".join(f'#include "{path.relative_to(CSRC)}"\n' for path in SEEN_BY_PYTHON)
    + '#include "python/array_call-inl.h"\n',
    sources=[str(path) for path in sorted(CSRC.rglob("*.c"))],
    depends=[str(path) for path in sorted(CSRC.rglob("*.h"))],
    include_dirs=[str(CSRC)],
    extra_compile_args=FLAGS,
    libraries=["m"],
)
