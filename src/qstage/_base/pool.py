"""A pool of worker threads.

ThreadPoolExecutor is not used, because it queues a job even when no thread can start, and then keeps it for ever.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock, Thread

Job = Callable[[], object]


class Pool:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._threads = 0
        self._growing = Lock()

    def offer(self, jobs: Sequence[Job]) -> None:
        """Queues one job for each thread that exists or can be started, and drops the rest. No job may raise."""
        if sys.is_finalizing():  # other threads no longer run
            return
        with self._growing, suppress(RuntimeError, MemoryError):
            while self._threads < len(jobs):
                Thread(target=self._serve, name=f"qstage_{self._threads}", daemon=True).start()
                self._threads += 1
        for job in jobs[: self._threads]:
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get()()  # unnamed, so that an idle thread keeps no job alive
