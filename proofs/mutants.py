"""Shows that the binding can fail: with instructions changed in a copy of lanes.h, just the forms they spoil do.

mutants.py [neon] [avx2] [avx512]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bind import bind
from builds import INSTRUCTION_SETS, TOP, Build
from claims import compiled_forms


class Mutation(NamedTuple):
    old: str
    new: str
    forms: list[str]  # that it makes wrong, and no other mutation does


FLOAT32_FORMS = ["general f32", "general f32_zp", "general f32_offset", "quick f32"]
MUTATIONS = {
    "neon": [
        # Wrong only for INT32_MIN
        Mutation("vrshlq_s32(vqaddq_s32(", "vrshlq_s32(vaddq_s32(", ["general away"]),
        Mutation("vqdmulhq_s32(x,", "vqrdmulhq_s32(x,", ["quick single", "immediate single"]),
        # Only in the four-row body
        Mutation("vqshrn_n_s32(", "vqrshrn_n_s32(", ["immediate floor"]),
        # Wrong only where the sum with the magic number is negative
        Mutation("vqsubq_s32(vreinterpretq", "vsubq_s32(vreinterpretq", FLOAT32_FORMS),
        # Wrong only with no right shift
        Mutation("vsraq_n_s32(h, vandq_s32(h, minus_n), 31)", "vsraq_n_s32(h, h, 31)", ["general double"]),
        Mutation("vqrshlq_s32(", "vrshlq_s32(", ["general rndnu16"]),
        Mutation("vcvtaq_s64_f64(", "vcvtnq_s64_f64(", ["general f64_away"]),
    ],
    "avx2": [
        # Wrong only for INT32_MIN squared
        Mutation(
            "_mm256_xor_si256(wrapped",
            "_mm256_or_si256(wrapped",
            ["general double", "general double_up", "general floor_up"],
        ),
        Mutation("_mm256_add_epi32(h, _mm256_cmpgt", "_mm256_sub_epi32(h, _mm256_cmpgt", ["quick double"]),
        Mutation("_mm256_cvtps_epi32(", "_mm256_cvttps_epi32(", FLOAT32_FORMS),
        # Wrong only for a zero point outside int16
        Mutation("each16(second_half(stage->zero_point))", "each16(0)", ["general rndnu16"]),
        # Wrong only for the last number under a half
        Mutation("0x1.fffffffffffffp-2", "0.5", ["general f64_away"]),
    ],
    "avx512": [
        # Only in blocks that are in L1, and only where the words have saturated
        Mutation(
            "_mm512_adds_epi16(_mm512_packs_epi32(y[2]",
            "_mm512_add_epi16(_mm512_packs_epi32(y[2]",
            [f"quick {rule} store_strip" for rule in ("double", "double_up", "single", "f32")],
        ),
        # Wrong only at negative ties. It spoils the other ending too, which the first mutation has taken.
        Mutation("_mm512_cmplt_epi64_mask(p,", "_mm512_cmpeq_epi64_mask(p,", ["quick double finish"]),
        Mutation("_mm512_srav_epi64(", "_mm512_srlv_epi64(", ["general single"]),
    ],
}


def build_mutant(instructions: str, folder: Path) -> Build:
    sources = folder / "sources"
    shutil.copytree(TOP, sources, ignore=shutil.ignore_patterns("build", "dist", ".*"))
    lanes = sources / "csrc/stage" / instructions / "lanes.h"
    text = lanes.read_text(encoding="utf-8")
    for old, new, _ in MUTATIONS[instructions]:
        if text.count(old) != 1:
            sys.exit(f"{instructions}/lanes.h has {old} {text.count(old)} times, not once")
        text = text.replace(old, new)
    lanes.write_text(text, encoding="utf-8")
    build = Build(instructions, folder / "package")
    command = [TOP / "scripts/build-wheel", *(["--arm"] if build.emulated else []), folder / "package"]
    subprocess.run(command, env=os.environ | {"SOURCES": str(sources)}, check=True)
    return build


def caught(instructions: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        build = build_mutant(instructions, Path(folder))
        outcomes = bind(build, compiled_forms(build))
    failed = {str(form).removeprefix(f"{instructions} "): line for form, (good, line) in outcomes.items() if not good}
    mutated = {form for mutation in MUTATIONS[instructions] for form in mutation.forms}
    print(*failed.values(), sep="\n")
    print(f"{instructions}: {len(mutated & set(failed))} of {len(mutated)} mutated forms caught", flush=True)
    for form in sorted(mutated ^ set(failed)):
        print(f"{instructions} {form} {'survived' if form in mutated else 'failed with no mutation'}")
    return mutated == set(failed)


if __name__ == "__main__":
    runnable = [instructions for instructions in INSTRUCTION_SETS if Build(instructions).runs_here]
    results = [caught(instructions) for instructions in sys.argv[1:] or runnable]
    sys.exit(not all(results))
