"""Which kernel each stage gets, and that every compiled form stays inside its arrays."""

import itertools

import numpy as np
import pytest
from support import (
    ALL_DTYPES,
    ALL_RULES,
    DTYPES,
    INT32_MIN,
    INTEGER_RULES,
    IS_32_BIT,
    RULES,
    Fence,
    noise,
    random_stage,
    real_bias_stage,
    same,
    stage_at,
)

import qstage
from qstage import reference
from qstage._base.backends import NATIVE
from qstage._native import ffi, lib

# Written out, not read from the C tables: a form that is dropped there must fail here.
LEVELS = ["general", "quick", "immediate"]
HIGHEST = {
    "neon": {
        "floor": "immediate",
        "double": "immediate",
        "double_up": "immediate",
        "single": "immediate",
        "f32": "quick",
    },
    "avx2": dict.fromkeys(["floor", "double", "double_up", "single", "f32"], "quick"),
    "avx512": {},
    "portable": {"double": "quick", "double_up": "quick"},
}  # every other rule has a general kernel on each
ON_512_BITS = {(rule, "quick") for rule in ("double", "double_up", "single", "f32")} | {("single", "general", "int16")}
INSTRUCTIONS = {"avx512-vnni": "avx2", "avx512": "avx2", "neon-dotprod": "neon", "neon-i8mm": "neon"}
# The other back ends add only matrix kernels, and use the stage kernels of one of these.
STAGE_BACKENDS = [name for name in qstage.backends() if name in HIGHEST]


def kernel_of(stage, backend):
    kernel = lib.qs_kernel_for(NATIVE[backend], stage._native)
    rule, level = (ffi.typeof(f"qs_{name}").elements[getattr(kernel, name)][3:].lower() for name in ("rule", "level"))
    return ffi.string(kernel.instructions).decode(), rule, level


def expected_kernel(backend, rule, allowed, dtype):
    instructions = INSTRUCTIONS.get(backend, backend)
    if IS_32_BIT and rule in ("f32_offset", "f64", "f64_zp", "f64_away", "dequantize"):
        instructions = "portable"
    if rule == "floor_up" and allowed != "general":
        rule = "single"
    if rule == "scale16" and instructions != "portable":
        rule = "single"
    level = min(allowed, HIGHEST[instructions].get(rule, "general"), key=LEVELS.index)
    widened = backend.startswith("avx512") and {(rule, level), (rule, level, dtype)} & ON_512_BITS
    return "avx512" if widened else instructions, rule, level


@pytest.mark.parametrize("rule", ALL_RULES)
def test_each_rule_gets_its_kernel(rng, backend, rule):
    for dtype, channels, allowed in [("int16", None, "general"), ("int8", 3, "quick"), ("uint8", None, "immediate")]:
        assert kernel_of(random_stage(rng, rule, dtype, channels), backend) == expected_kernel(
            backend, rule, allowed, dtype
        )


@pytest.mark.parametrize(
    ("change", "rule", "allowed"),
    [
        ({"right_shift": 1}, "double", "immediate"),
        ({"right_shift": 16, "zero_point": 8192}, "double", "immediate"),
        ({"right_shift": 17}, "double", "quick"),
        ({"right_shift": [5, 0], "multiplier": [2**30, 0]}, "double", "quick"),
        ({"right_shift": [5, 0]}, "double", "general"),
        ({"zero_point": 8193}, "double", "general"),
        ({"multiplier": INT32_MIN}, "double", "general"),
        ({"clamp": (3, None)}, "double_up", "immediate"),
    ],
)
def test_shortcuts(backend, change, rule, allowed):
    stage = qstage.FixedPointScale(**{"multiplier": 2**30, "right_shift": 9, "zero_point": 3} | change)
    assert kernel_of(stage, backend) == expected_kernel(backend, rule, allowed, "uint8")


def test_each_kernel_is_code_of_its_own(rng):
    """So a kernel's label cannot outlive its code."""
    kernels = {}
    for name, rule, dtype, channels in itertools.product(STAGE_BACKENDS, RULES, DTYPES, [None, 3]):
        stage = random_stage(rng, rule, dtype, channels)
        label = kernel_of(stage, name)
        code = lib.qs_kernel_for(NATIVE[name], stage._native).run
        kernels.setdefault(int(ffi.cast("uintptr_t", code)), set()).add(label[0] if label[0] == "portable" else label)
    assert all(len(labels) == 1 for labels in kernels.values())


def with_shift(shift, rule, dtype, clamp):
    if rule in ("dequantize", "f32_offset"):
        return real_bias_stage(rule, 0.7 * 2.0**-shift, 0.3 * shift, dtype, clamp)
    if rule in INTEGER_RULES:
        return qstage.IntegerScale(multiplier=1, right_shift=shift, rounding=rule, dtype=dtype, clamp=clamp)
    return stage_at(0.7 * 2.0**-shift, rule, dtype, zero_point=50, clamp=clamp)


def forms(rng, rule, channels):
    """A stage for each loop that is compiled, but for the immediate shifts."""
    yield random_stage(rng, rule, "int16", channels)
    for dtype, clamp in itertools.product(DTYPES[:2], [None, (3, 120)]):
        yield with_shift(rng.integers(17, 19, channels), rule, dtype, clamp)
    yield with_shift(np.zeros(channels or (), int), rule, "int8", None)  # general, in fixed point


@pytest.mark.parametrize("rule", ALL_RULES)
@pytest.mark.parametrize("backend", STAGE_BACKENDS)
def test_every_form_meets_guard_pages(rng, backend, rule):
    """At each width, a band of four rows touches the page before, and a band and then a single row the page after."""
    acc, bias, fences = noise(rng, (5, 113), 24), noise(rng, 113, 13), [Fence(4096) for _ in range(3)]

    def outputs(stages, axis, width=113):
        channel_bias = bias[: (5, width)[axis]]
        return [(stage, reference.requantize(acc[:, :width], stage, channel_bias, axis=axis)) for stage in stages]

    per_tensor, per_row = outputs(forms(rng, rule, None), 1), outputs(forms(rng, rule, None), 0)
    shifts = range(1, 17) if HIGHEST[backend].get(rule) == "immediate" else []
    variants = itertools.product(shifts, DTYPES[:2], [None, (3, 120)])
    immediates = outputs((with_shift(shift, rule, dtype, clamp) for shift, dtype, clamp in variants), 1)
    for width in [*range(1, 34), 64, 113]:  # AVX-512 has strips of 64, 32 and 16
        per_column = outputs(forms(rng, rule, width), 1, width)
        by_column = per_tensor + per_column + immediates * (width >= 16)  # only the body has immediates
        for (rows, side), axis in itertools.product([(4, "start"), (4, "end"), (5, "end")], [0, 1]):
            # Columns have a gap after them, or the driver would join the rows.
            fenced_acc = fences[0].place_rows(acc[:rows, :width], side, axis)
            fenced_bias = fences[1].place(bias[: (rows, width)[axis]], side)
            outs = {dtype: fences[2].place_rows(np.zeros((rows, width), dtype), side, axis) for dtype in ALL_DTYPES}
            for stage, expected in by_column if axis else per_row:
                out, wanted = outs[stage.dtype.name], expected[:rows, :width]
                np.add(wanted, 1, out=out)
                same(qstage.requantize(fenced_acc, stage, fenced_bias, axis=axis, out=out, backend=backend), wanted)
