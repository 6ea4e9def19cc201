import os
import platform
from pathlib import Path

import numpy as np
from support import IS_32_BIT

import qstage

AVX512 = {"avx2", "fma", "avx512f", "avx512bw", "avx512vl"}
X86 = {"avx512-vnni": AVX512 | {"avx512_vnni"}, "avx512": AVX512, "avx2": {"avx2", "fma"}, "portable": set()}
ARM = {"neon-i8mm": {"i8mm"}, "neon-dotprod": {"asimddp"}, "neon": set(), "portable": set()}
ARMV7 = {"neon": {"neon"}, "portable": set()}


def test_the_best_back_end_is_found_and_used():
    ladder = X86 if platform.machine() == "x86_64" else ARMV7 if IS_32_BIT else ARM
    if "QSTAGE_EXPECT" in os.environ:  # under qemu, /proc/cpuinfo describes the host
        expected = list(ladder)[list(ladder).index(os.environ["QSTAGE_EXPECT"]) :]
    else:
        flags = set(Path("/proc/cpuinfo").read_text().split())
        expected = [name for name, needs in ladder.items() if needs <= flags]
    assert qstage.backends() == tuple(expected)
    assert qstage.configure(np.zeros(1, "i4"), None, None, qstage.FloatScale(scale=1)).backend == expected[0]
    assert qstage.Linear(np.zeros((1, 1), "i1")).backend == expected[0]
    assert qstage.Conv2d(np.zeros((1, 1, 1, 1), "i1")).backend == expected[0]


def test_the_build_under_test_is_the_one_imported():
    package = Path(qstage.__file__).parent
    assert Path(qstage._native.__file__).parent == package
    assert package.is_relative_to(os.environ.get("QSTAGE_BUILD", "/"))
