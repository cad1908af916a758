"""The threads of one call. They end with it, so forking and concurrent fits are safe."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from pathlib import Path, PurePosixPath

from ckmeans._kernels.runtime.thread_pool import ThreadPool

MOST_THREADS = 256
# For cgroup v2 and v1: where the groups are mounted, and the files that hold "quota period".
_QUOTA_FILES = {
    "": ("sys/fs/cgroup", ["cpu.max"]),
    "cpu": ("sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]),
}


def usable_cpus() -> int:
    """Return how many CPUs this thread, and those it starts, may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def cpu_quota(root: str = "/") -> int | None:
    """Return the least CPU quota of this process's control groups and their parents, rounded up."""
    groups = dict.fromkeys(_QUOTA_FILES, "/")
    with contextlib.suppress(OSError, ValueError):
        for line in os.fsdecode(Path(root, "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            groups.update(dict.fromkeys(controllers.split(","), path))
    quotas = []
    for controller, (mount, names) in _QUOTA_FILES.items():
        group = PurePosixPath(groups[controller].lstrip("/"))
        # A container may see its own group at the top of the mount, and none of the path.
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # No such group, or a quota of "max".
                text = b" ".join(Path(root, mount, folder, name).read_bytes() for name in names)
                quota, period = map(int, text.split())
                if quota > 0 and period > 0:
                    quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def default_threads() -> int:
    """Return OMP_NUM_THREADS if it is set, or else the CPUs that this process may use."""
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    return min(usable_cpus(), cpu_quota() or MOST_THREADS)


class Pool(ThreadPool):
    """A context manager. Threads start only once there has been enough work to repay them."""

    def __init__(self, n_threads: int | None = None) -> None:
        # Threads beyond the CPUs could only take turns.
        super().__init__(min(n_threads or default_threads(), usable_cpus(), MOST_THREADS))

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()
