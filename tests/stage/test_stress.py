"""Threads, signals, forks and memory."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from support import draw, noise, random_stage, same, stage_at

import qstage
from qstage._base import threads as _threads
from qstage._layers import packing
from qstage._native import lib

QUARTER = stage_at(0.25, "double")
PRELUDE = """
import ctypes, numpy as np, qstage, re, resource
ctypes.CDLL(None).prctl(41, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # no huge pages, which inflate resident memory
stage = qstage.FloatScale(scale=0.25)
def memory(key):
    return int(re.search(key + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
"""


def in_a_new_process(code):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)], capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def parts_of(cost, threads, work=lambda: None):
    seen = []
    _threads.run_in_parts(lambda *part: (work(), seen.append((*part, threading.get_ident()))), cost, cost, threads)
    return sorted(seen)


def test_only_large_jobs_are_split(monkeypatch):
    monkeypatch.setattr(_threads, "usable_cpus", lambda: 2)
    assert parts_of(10_000, 8) == [(0, 10_000, threading.get_ident())]
    first, second = parts_of(2**20, 2, threading.Barrier(2, timeout=60).wait)
    assert (first[:2], second[:2]) == ((0, 2**19), (2**19, 2**20))


def test_eight_threads_share_a_stage_and_a_layer(rng):
    stage = random_stage(rng, "double", channels=24)
    layer = qstage.Conv2d(draw(rng, (24, 3, 3, 8), "int8"), stage, padding=1)
    jobs = [(draw(rng, (1, 4 + size, 9, 8), "int8"), noise(rng, (size * 1200, 24))) for size in range(20)]

    def work(job):
        return layer(job[0], threads=2), qstage.requantize(job[1], stage, threads=2)

    expected = [work(job) for job in jobs]
    with ThreadPoolExecutor(8) as pool:
        for results, wanted in zip(pool.map(work, jobs * 3), expected * 3, strict=True):
            same(results[0], wanted[0])
            same(results[1], wanted[1])


@pytest.mark.host  # qemu 7.2 itself can abort when a forked child starts a thread
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads(rng, monkeypatch):
    monkeypatch.setattr(_threads, "usable_cpus", lambda: 2)
    acc = noise(rng, 2**20, 9)
    expected, pool = qstage.requantize(acc, QUARTER, threads=2), _threads._pool
    if (child := os.fork()) == 0:
        good = False
        try:
            signal.alarm(60)
            good = np.array_equal(qstage.requantize(acc, QUARTER, threads=2), expected) and _threads._pool is not pool
        finally:
            os._exit(not good)
    assert os.waitpid(child, 0)[1] == 0


def slow_stage(threads):
    out = np.zeros(2**27, "i1")
    return qstage.configure(
        np.broadcast_to(np.int32(4), out.shape), None, out, QUARTER, threads=threads, backend="portable"
    ).run, out


def slow_layer(threads):
    layer, out = (
        qstage.Linear(np.ones((1024, 4096), "i1"), stage_at(2.0**-12, "f32"), backend="portable"),
        np.zeros((2**14, 1024), "i1"),
    )
    return lambda: layer(np.broadcast_to(np.ones(4096, "i1"), (2**14, 4096)), out=out, threads=threads), out.reshape(-1)


def slow_matmul(threads):
    """Nearly all of its work is packing."""
    a, b = np.ones((1, 4096), "i1"), np.broadcast_to(np.int8(1), (4096, 2**19))
    out = np.zeros((1, 2**19), "i1")
    return lambda: qstage.matmul(a, b, stage_at(2.0**-12, "f32"), out=out, threads=threads), out[0]


@pytest.fixture
def ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("job", [slow_stage, slow_layer, slow_matmul])
def test_ctrl_c_ends_a_job_early_and_cleanly(job, threads, ctrl_c, monkeypatch):
    run, out = job(threads)
    drain, sent = _threads._drain, threading.Event()

    def interrupt_once_started():
        while not out[0]:
            time.sleep(0.001)
        ctrl_c()
        sent.set()

    def drain_after_the_signal(todo):
        """Hold back the later parts. On a busy machine the job could otherwise end before the signal is sent."""
        for part in drain(todo):
            if out[0]:
                sent.wait(60)
            yield part

    monkeypatch.setattr(_threads, "usable_cpus", lambda: 2)
    monkeypatch.setattr(_threads, "_drain", drain_after_the_signal)
    threading.Thread(target=interrupt_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run()
    written = np.count_nonzero(out)
    assert 0 < written < out.size
    same(qstage.requantize(np.full(2**20, 8), QUARTER, threads=2), np.full(2**20, 2))
    assert out.sum(dtype=np.int64) == written, "a thread was still writing, or wrote a wrong value"


def test_ctrl_c_ends_packing_early(monkeypatch, ctrl_c):
    shares = []

    def pack_and_interrupt(packed, weights, begin, end):
        lib.qs_pack(packed, weights, begin, end)
        shares.append((end - begin) / packed.panel_count)
        ctrl_c()

    planning = {name: getattr(lib, name) for name in ("qs_plan_packing", "qs_place_packing")}
    monkeypatch.setattr(packing, "lib", SimpleNamespace(qs_pack=pack_and_interrupt, **planning))
    with pytest.raises(KeyboardInterrupt):
        qstage.Linear(np.broadcast_to(np.int8(1), (4096, 16384)))
    assert 0 < sum(shares) < 0.1


@pytest.mark.host
@pytest.mark.parametrize(
    ("call", "copies"),
    [
        ("qstage.matmul(a[0], b)", 0.25),
        ("qstage.matmul(a, b)", 1.25),  # so many rows that all of `b` is packed first
        ("qstage.matmul(np.stack([a, a]), b[None])", 1.25),
        ("qstage.Linear(b)(a[0])", 1.25),
        ("qstage.Linear(b.T)(a[0])", 1.25),
    ],
)
def test_a_product_holds_at_most_one_copy_of_its_weights(call, copies):
    code = f"""
        a, b = np.ones((192, 6144), "u1"), np.ones((6144, 6144), "u1")
        qstage.matmul(a[:1, :9], b[:9, :9])
        before = memory("VmRSS")
        open("/proc/self/clear_refs", "w").write("5")
        out = {call}
        print((memory("VmHWM") - before - out.nbytes) / b.nbytes)
    """
    assert float(in_a_new_process(code)) < copies


@pytest.mark.host
def test_a_call_at_interpreter_exit():
    code = """
        import atexit
        atexit.register(lambda: print(qstage.requantize(np.full(2**21, 8), stage, threads=2).mean()))
    """
    assert in_a_new_process(code) == "2.0"


@pytest.mark.host
def test_memory_stays_flat_where_no_thread_can_start():
    code = """
        import threading
        qstage._base.threads.usable_cpus = lambda: 2
        threading.stack_size(2**30)
        resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + 2**29, resource.RLIM_INFINITY))
        acc = np.full((1024, 1024), 8, "i4")
        def work(count):
            for _ in range(count):
                assert (qstage.requantize(acc.copy(), stage, threads=2) == 2).all()
            return memory("VmRSS")
        before = work(5)
        print(work(100) - before < 2**23, threading.active_count(), qstage._base.threads._pool._jobs.qsize())
    """
    assert in_a_new_process(code) == "True 1 0"


def test_a_job_that_waits_for_a_busy_helper_holds_no_array(monkeypatch):
    waiting = []
    monkeypatch.setattr(_threads, "usable_cpus", lambda: 2)
    monkeypatch.setattr(_threads._pool, "offer", waiting.extend)
    out = weakref.ref(qstage.requantize(np.zeros(2**20, "i4"), QUARTER, threads=2))
    assert len(waiting) == 1
    assert out() is None


@pytest.mark.host
@pytest.mark.parametrize(
    "call",
    [
        "qstage.requantize(acc, stage, acc[0], backend=backend)",
        "qstage.requantize(acc.T, stage, backend=backend)",
        "qstage.Conv2d(weight, stage, padding=1, layout='NCHW', backend=backend)(x)",
        "qstage.conv2d(x.astype('i2') << 12, weight, wide, padding=1, layout='NCHW', backend=backend)",
        "qstage.conv2d(x.astype('i2'), weight[:, :1], groups=8, layout='NCHW', backend=backend)",
        "qstage.matmul(x, x, stage, a_zero_point=range(9), backend=backend)",
        "qstage.Linear(x[0, 0], real, backend=backend)(x, input_zero_point=range(9), input_scale=range(9))",
    ],
)
def test_a_thread_with_the_smallest_stack(call):
    code = f"""
        import contextlib, threading
        rng, results = np.random.default_rng(0), []
        acc = rng.integers(0, 500, (300, 21), "i4")
        x, weight = rng.integers(0, 5, (1, 8, 9, 9), "i1"), rng.integers(0, 5, (24, 8, 3, 3), "i1")
        wide = qstage.FloatScale(scale=0.001, rounding="f64", dtype="int16", acc_dtype="int64")
        real = qstage.Dequantize(scale=0.5)
        def work():
            results.append([{call}.tolist() for backend in qstage.backends()])
        work()
        for size in range(2**18, 0, -4096):
            with contextlib.suppress(ValueError):  # the least depends on the system and on Python
                threading.stack_size(size)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        print(results[0] == results[1])
    """
    assert in_a_new_process(code) == "True"


@pytest.mark.host
def test_failed_allocations_raise_memory_error():
    code = """
        deep = np.broadcast_to(np.int8(1), (48, 2**21))
        layer, out = qstage.Linear(deep[:1]), np.zeros((48, 1), "i4")
        resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + 2**25, resource.RLIM_INFINITY))
        long = np.broadcast_to(np.int32(1), 2**30)
        for call in (lambda: qstage.requantize(long, stage), lambda: layer(deep, out=out)):
            try:
                call()
            except MemoryError:
                print("refused", out.any())
        print(layer(deep[0]))
    """
    assert in_a_new_process(code).splitlines() == ["refused False", "refused False", "[2097152]"]


@pytest.mark.host
def test_a_million_calls_keep_memory_flat():
    code = """
        acc, x = np.zeros((3, 21), "i4"), np.zeros((1, 3, 3, 2), "i1")
        plan, layer = qstage.configure(acc, None, None, stage), qstage.Conv2d(x, stage)
        def work(count):
            for i in range(count):
                plan.run(), qstage.requantize(acc, stage), layer(x)
                if i % 50 == 0:
                    qstage.requantize(acc[:, ::2], qstage.FloatScale(scale=i)), qstage.conv2d(x, x)
            return memory("VmRSS")
        before = work(10_000)
        print(work(333_334) - before)
    """
    assert int(in_a_new_process(code)) < 500_000


@pytest.mark.host
@pytest.mark.parametrize("side", [224, 708])
@pytest.mark.parametrize("groups", [1, 64])
def test_a_convolution_needs_memory_for_a_few_rows_only(side, groups):
    code = f"""
        x, out = np.ones((1, {side}, {side}, 64), "i1"), np.ones((1, {side}, {side}, 64), "u1")
        layer = qstage.Conv2d(np.ones((64, 3, 3, 64 // {groups}), "i1"), stage, padding=1, groups={groups})
        layer(x[:, :3, :3])
        before = memory("VmRSS")
        open("/proc/self/clear_refs", "w").write("5")
        layer(x, out=out)
        print(memory("VmHWM") - before)
    """
    assert int(in_a_new_process(code)) < 500_000


@pytest.mark.slow
@pytest.mark.parametrize("cut", [np.s_[...], np.s_[:, 1:]])
def test_more_than_two_to_the_31_elements(rng, cut):
    rows, bias, stage = (
        noise(rng, (3, 1921)),
        noise(rng, 1921, 13),
        random_stage(rng, "double", channels=None),
    )
    acc = np.zeros((2**31 // 1920 + 9, 1921), np.int32)
    acc[-3:] = rows
    bias = bias[: acc[cut].shape[1]]
    out = qstage.requantize(acc[cut], stage, bias, threads=2)
    assert out.size > 2**31
    same(out[-4:], qstage.reference.requantize(acc[cut][-4:], stage, bias))
    same(out[:-3].min(0), out[-4])
    same(out[:-3].max(0), out[-4])


@pytest.mark.slow
def test_a_layer_with_more_than_two_to_the_31_elements(rng):
    x, weight = np.zeros((2**25 + 9, 64), "i1"), draw(rng, (64, 64), "int8")
    x[-5:] = draw(rng, (5, 64), "int8")
    layer = qstage.Linear(weight, random_stage(rng, "f32"))
    same(layer(x, threads=2)[-9:], layer(x[-9:]))
