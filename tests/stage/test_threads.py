"""What threads share, used by all of them at once. These tests bite hardest without the GIL."""

import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
from support import draw, need, random_stage, same

import qstage
from qstage._base import threads
from qstage._base.pool import Pool
from qstage._layers.calls import REMEMBERED_LAYOUTS

THREADS = 4


def at_once(work):
    """The result of `work(number)` on each thread. They start together."""
    start = Barrier(THREADS, timeout=60)

    def run(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def test_no_import_turns_the_gil_on():
    need("tflite")
    gil_is_on = sys.version_info < (3, 13) or sys._is_gil_enabled()
    assert gil_is_on == (not sysconfig.get_config_var("Py_GIL_DISABLED"))


def test_each_part_runs_once(monkeypatch):
    monkeypatch.setattr(threads, "usable_cpus", lambda: THREADS)
    parts, seen = 50_000, []
    threads.run_in_parts(lambda begin, end: seen.append(begin), parts, parts * threads.LONGEST_PART, THREADS)
    assert sorted(seen) == list(range(parts))


def test_a_pool_grows_once_for_all_its_callers():
    pool, done = Pool(), Barrier(3, timeout=60)
    at_once(lambda number: pool.offer([lambda: None] * 2))
    pool.offer([done.wait] * 2)
    done.wait()
    assert pool._threads == 2


def test_a_layer_forgets_layouts_while_others_use_them(rng):
    weight, x = draw(rng, (24, 16), "int8"), draw(rng, (3 * REMEMBERED_LAYOUTS, 16), "int8")
    stage = random_stage(rng, "double", channels=24)
    expected = qstage.reference.requantize(x.astype("i4") @ weight.T.astype("i4"), stage)
    layer = qstage.Linear(weight, stage)

    def work(number):
        same(layer.weight, weight)
        for rows in np.random.default_rng(number).integers(1, len(x), 500):
            same(layer(x[:rows]), expected[:rows])

    at_once(work)


def test_products_share_and_forget_layouts_but_keep_their_own_weights(rng):
    a, b = draw(rng, (2 * REMEMBERED_LAYOUTS, 16), "int8"), draw(rng, (THREADS, 16, 24), "int8")

    def work(number):
        expected = a.astype("i4") @ (b[number].astype("i4") - number)
        for rows in np.random.default_rng(number).integers(1, len(a), 300):
            same(qstage.matmul(a[:rows], b[number], b_zero_point=number), expected[:rows])

    at_once(work)


def test_a_new_model_is_traced_and_called(rng):
    content = need("model_maker").small_network()
    x = draw(rng, (THREADS, 1, 12, 12, 3), "int8")
    expected = [qstage.Model(content).trace(each) for each in x]
    model = qstage.Model(content)

    def work(number):
        for _ in range(50):
            for traced, wanted in zip(model.trace(x[number]), expected[number], strict=True):
                same(traced, wanted)
            same(model(x[number]), expected[number][-1])

    at_once(work)
