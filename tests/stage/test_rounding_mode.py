"""Float results do not depend on the caller's floating-point state."""

import ctypes
import platform
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from support import FLOAT_RULES, same, stage_at

import qstage
from qstage._base import threads

LIBM = ctypes.CDLL("libm.so.6")
ON_X86 = platform.machine() == "x86_64"
DIRECTED_MODES = [mode << (10 if ON_X86 else 22) for mode in (1, 2, 3)]


@contextmanager
def rounding(mode):
    assert LIBM.fesetround(mode) == 0
    try:
        yield
        assert LIBM.fegetround() == mode, "the caller's mode was not restored"
    finally:
        LIBM.fesetround(0)


@pytest.mark.parametrize("mode", DIRECTED_MODES)
@pytest.mark.parametrize("rule", FLOAT_RULES)
def test_the_callers_mode_changes_nothing(backend, rule, mode):
    acc = np.arange(-1200, 1205, dtype=np.int32)
    expected = qstage.reference.requantize(acc, stage_at(0.1, rule, zero_point=3))
    with rounding(mode):
        stage = stage_at(0.1, rule, zero_point=3)
        layer = qstage.Linear(np.zeros((len(acc), 1), "i1"), stage, bias=acc, backend=backend)
        results = (
            qstage.requantize(acc, stage, backend=backend),
            qstage.reference.requantize(acc, stage),
            layer(np.int8([0])),
        )
    for result in results:
        same(result, expected)


@pytest.mark.parametrize("mode", DIRECTED_MODES)
def test_nor_does_that_of_a_worker(monkeypatch, mode):
    acc, stage = np.resize(np.arange(-1200, 1200, dtype=np.int32), 2**20), stage_at(0.1, "f32")
    expected = qstage.requantize(acc, stage)
    monkeypatch.setattr(threads, "usable_cpus", lambda: 2)
    monkeypatch.setattr(threads, "_pool", SimpleNamespace(offer=lambda jobs: in_that_mode(*jobs)))

    def in_that_mode(job):  # the helper takes every part
        with ThreadPoolExecutor(1, initializer=LIBM.fesetround, initargs=(mode,)) as helper:
            helper.submit(job).result()

    same(qstage.requantize(acc, stage, threads=2), expected)


@pytest.mark.parametrize("rule", ["f32_zp", "f64_zp"])
def test_no_fused_multiply_add(backend, rule):
    """The rounded product is the tie -100.5, so the sum 1.5 gives 2. Fused, it is under 1.5 and gives 1."""
    same(qstage.requantize([-1005] * 300, stage_at(0.1, rule, zero_point=102), backend=backend), [2] * 300)


@contextmanager
def flushing_subnormals():
    """As torch.set_flush_denormal(True) does. glibc's fenv_t starts with FPCR on Arm, and ends with MXCSR on x86."""
    word, bits = (7, 1 << 15 | 1 << 6) if ON_X86 else (0, 1 << 24)
    saved, state = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    assert LIBM.fegetenv(saved) == LIBM.fegetenv(state) == 0
    state[word] |= bits
    tiny = 5e-324
    assert LIBM.fesetenv(state) == 0
    try:
        assert tiny * 2 == 0
        yield
        assert LIBM.fegetenv(state) == 0
        assert state[word] & bits == bits, "the caller's setting was not restored"
    finally:
        LIBM.fesetenv(saved)


def test_flushing_subnormals_loses_no_product_of_scales(backend):
    with flushing_subnormals():
        stage = qstage.from_scales(1e-20, 1e-20, 1e-37, like="onnxruntime")
        results = (
            qstage.requantize([5000] * 17, stage, backend=backend),
            qstage.reference.requantize([5000] * 17, stage),
        )
    same(results[0], [5] * 17)
    same(results[1], [5] * 17)


@pytest.mark.filterwarnings("ignore:dtype is int8:UserWarning")
def test_flushing_subnormals_changes_no_stage_and_no_report():
    tiny, negative = np.float32(1e-40), np.float32(-1e-40)

    def everything():
        with pytest.raises(qstage.ValidationError, match=">= 0"):
            qstage.quantize_multiplier(negative)
        return (
            [qstage.from_scales(tiny, 0.5, 1e-37, like=like, activation="relu", op="fc") for like in qstage.RUNTIMES],
            qstage.FloatScale(scale=tiny),
            repr(qstage.identify([10], np.int8([5]), tiny, 0.5, 1e-37)),
        )

    with flushing_subnormals():
        flushed = everything()
    assert flushed == everything()
