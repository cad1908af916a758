"""The threads of one call. None outlives it, so forking and concurrent fits are safe."""

from __future__ import annotations

import os
import threading

from ckmeans._kernels.runtime.thread_pool import ThreadPool


def default_threads() -> int:
    """Return OMP_NUM_THREADS if it is set, or else the CPUs that this process may use."""
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Pool(ThreadPool):
    """A context manager. Threads start only once there has been enough work to repay them."""

    def __init__(self, n_threads: int | None = None) -> None:
        super().__init__(min(n_threads or default_threads(), 256))
        self._threads: list[threading.Thread] = []

    def start_worker(self, worker: int) -> None:
        thread = threading.Thread(
            target=self.run_worker, args=(worker,), name="ckmeans", daemon=True
        )
        thread.start()
        self._threads.append(thread)

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()
        while self._threads:
            self._threads.pop().join()
