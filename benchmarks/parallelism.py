"""Estimate a fit's gain from many cores, and list what holds it back.

The fit runs on one thread, with each block of each job timed. The estimate deals those blocks to
the cores in order and adds the time between jobs. It leaves out memory bandwidth and the cost of
waking threads, so a real machine gains less.

    python -m benchmarks.parallelism fashion 256 --estimator BisectingKMeans
"""

import argparse
import heapq
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

from benchmarks import entries, workloads
from benchmarks.race import OURS
from benchmarks.report import duration
from benchmarks.sources import pypi_module

CORES = (2, 16, 64)
LISTED = 8
RUNS = 3


@dataclass(frozen=True)
class Step:
    """One job, and the serial work since the one before."""

    name: str
    serial_seconds: float
    block_seconds: list[float]

    def job_seconds(self, cores: int) -> float:
        finish = [0.0] * cores
        for seconds in self.block_seconds:
            heapq.heapreplace(finish, finish[0] + seconds)
        return max(finish)


def pretend_cpus(count: int) -> AbstractContextManager[Any]:
    """Let pools have this many threads, whatever the machine has."""
    return mock.patch.object(pypi_module("ckmeans.threads", "."), "usable_cpus", lambda: count)


def record(run: Callable[[], object]) -> list[Step]:
    thread_pool = pypi_module("ckmeans._kernels.runtime.thread_pool", ".")
    steps: list[Step] = []

    def note(job: object, began: float, block_seconds: list[float]) -> None:
        nonlocal last
        serial = began - last
        caller = sys._getframe(1).f_code
        name = f"{type(job).__name__} in {Path(caller.co_filename).stem}.{caller.co_name}"
        steps.append(Step(name, serial, block_seconds))
        last = time.perf_counter()

    thread_pool.observe(note)
    try:
        last = time.perf_counter()
        run()
        steps.append(Step("the end", time.perf_counter() - last, []))
    finally:
        thread_pool.observe(None)
    return steps


def least_of(runs: list[list[Step]]) -> list[Step]:
    """Keep the least of each time, as other benchmarks do. One seed always makes the same jobs."""
    return [
        Step(
            alike[0].name,
            min(step.serial_seconds for step in alike),
            [min(times) for times in zip(*(step.block_seconds for step in alike), strict=True)],
        )
        for alike in zip(*runs, strict=True)
    ]


def recorder(X: Any, k: int, estimator: str) -> Callable[[], list[Step]]:
    """Warm up, and return a function that records a fit with its jobs cut for the most cores."""
    model = getattr(entries.library(OURS), estimator)(k, random_state=0, n_threads=max(CORES))
    model.fit(X)

    def record_fit() -> list[Step]:
        with pretend_cpus(max(CORES)):
            return least_of([record(lambda: model.fit(X)) for _ in range(RUNS)])

    return record_fit


def estimated_seconds(steps: list[Step], cores: int) -> float:
    return sum(step.serial_seconds + step.job_seconds(cores) for step in steps)


def estimates(steps: list[Step]) -> dict[str, float]:
    alone, serial = estimated_seconds(steps, 1), sum(step.serial_seconds for step in steps)
    gains = {
        f"Estimated gain on {cores} cores": round(alone / estimated_seconds(steps, cores), 1)
        for cores in CORES
    }
    return {"Serial (%)": round(100 * serial / alone, 1), **gains}


def obstacles(steps: list[Step], cores: int) -> str:
    """List the largest stretches of serial time, and the jobs that leave most cores idle."""
    serial: dict[str, float] = defaultdict(float)
    idle: dict[str, float] = defaultdict(float)
    blocks = defaultdict(list)
    for before, step in zip(["the start", *(step.name for step in steps)], steps, strict=False):
        serial[f"from {before} to {step.name}"] += step.serial_seconds
        idle[step.name] += step.job_seconds(cores) - sum(step.block_seconds) / cores
        blocks[step.name].append(len(step.block_seconds))
    idle = {
        f"{name}: {len(blocks[name])} runs, median {median(blocks[name]):.0f} blocks": seconds
        for name, seconds in idle.items()
    }
    lines = []
    for title, costs in (("Serial time", serial), (f"Lost to few blocks on {cores} cores", idle)):
        lines.append(f"\n{title}, {duration(sum(costs.values()))} in all:")
        ranked = sorted(costs, key=costs.__getitem__, reverse=True)
        lines += [f"{duration(costs[name]):>10}  {name}" for name in ranked[:LISTED]]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.parallelism",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workload", choices=workloads.BUILDERS, metavar="WORKLOAD")
    parser.add_argument("k", type=int)
    parser.add_argument("--estimator", default="KMeans")
    parser.add_argument("--cores", type=int, default=16, help="for the list of jobs")
    arguments = parser.parse_args()
    steps = recorder(workloads.load(arguments.workload), arguments.k, arguments.estimator)()
    print(f"One thread: {duration(estimated_seconds(steps, 1))} in {len(steps) - 1} jobs")
    for name, value in estimates(steps).items():
        print(f"{name}: {value}")
    print(obstacles(steps, arguments.cores))


if __name__ == "__main__":
    main()
