"""Runs a long job in parts, so that threads can share it and Ctrl-C can stop it."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from threading import Lock

from . import values
from .cpus import usable_cpus
from .pool import Job, Pool

# Costs are in units of about the time that the output stage takes for one element.
WORTH_A_THREAD = 2**18  # waking a thread takes some 30 microseconds
LONGEST_PART = 2**22  # Python sees a signal only between parts

_pool: Pool


def _new_pool() -> None:
    global _pool
    _pool = Pool()


_new_pool()
os.register_at_fork(after_in_child=_new_pool)  # a child inherits the pool but not its threads


def check_threads(threads: int) -> int:
    return values.integer("threads", threads, 1)


def is_one_part(cost: int, threads: int) -> bool:
    return cost < 2 * WORTH_A_THREAD or (threads == 1 and cost <= LONGEST_PART)


def run_in_parts(work: Callable[[int, int], object], items: int, cost: int, threads: int) -> None:
    """Calls `work(begin, end)` on ranges that together cover 0..items, and waits until all threads have finished.

    `work` must keep alive the memory that it uses, because a second Ctrl-C can interrupt the final wait.
    """
    threads = max(1, min(threads, items, cost // WORTH_A_THREAD))
    if threads > 1:
        threads = min(threads, usable_cpus())
    parts = min(items, threads * -(-cost // (threads * LONGEST_PART)))
    borders = [0, *(items * part // parts for part in range(1, parts + 1))]
    # Once empty it has let go of `work`, so a job still in the pool's queue holds no arrays.
    todo: deque[Job] = deque(partial(work, begin, end) for begin, end in pairwise(borders))
    failures: list[BaseException] = []

    def take_parts(busy: Lock) -> None:
        with busy:
            try:
                for part in _drain(todo):
                    if failures:
                        break
                    part()
            except BaseException as failure:
                failures.append(failure)

    # A helper that starts late finds nothing to do, so only those that hold their lock are waited for.
    locks = [Lock() for _ in range(threads)]
    try:
        _pool.offer([partial(take_parts, lock) for lock in locks[1:]])  # with no helper, this thread does it all
        take_parts(locks[0])
        _wait_for(locks)
    except BaseException as interrupt:
        failures.append(interrupt)
        _wait_for(locks)
    if failures:
        raise failures[0]


def _drain(todo: deque[Job]) -> Iterator[Job]:
    """Removes and yields jobs until the queue is empty.

    Each job goes to only one thread, because popleft is atomic even without the GIL. A shared iterator is not.
    """
    with suppress(IndexError):
        while True:
            yield todo.popleft()


def _wait_for(locks: list[Lock]) -> None:
    for lock in locks:
        with lock:
            pass
