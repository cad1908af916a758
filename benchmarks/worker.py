"""The process in which one contender is timed: one JSON request a line in, one record out."""

import ctypes
import json
import os
import re
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from benchmarks.race import Job, Suite
from benchmarks.sources import MissingInputError
from benchmarks.suites import SUITES

PEAK_MEMORY = "Peak extra memory (MiB)"
MOST_RUNS = 1000


def status_mebibytes(field: str) -> float:
    match = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match is not None
    return int(match[1]) / 1024


def reset_peak_memory() -> float:
    """Restart Linux's high-water mark, and return the resident size that it starts from."""
    # Freed pages that glibc still holds would otherwise be reused unseen.
    getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
    Path("/proc/self/clear_refs").write_text("5")
    return status_mebibytes("VmRSS")


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def measure(job: Job, suite: Suite, limit: float) -> dict[str, Any]:
    """Time a job. The first run is the warm-up, and stands alone only if it is long."""
    track_memory = suite.peak_memory and sys.platform == "linux"
    resident = reset_peak_memory() if track_memory else 0.0
    # With no handler, the alarm ends this process even inside compiled code.
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        first, result = timed(job.run)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    memory = {PEAK_MEMORY: round(status_mebibytes("VmHWM") - resident, 1)} if track_memory else {}

    times = []
    if first < 3 * suite.repeat_seconds:
        while sum(times) < suite.repeat_seconds and len(times) < MOST_RUNS:
            times.append(timed(job.run)[0])
    measures = {name: float(value) for name, value in (job.assess(result) | memory).items()}
    return {
        "seconds": min([first, *times]),
        "first_seconds": first,
        "runs": 1 + len(times),
        "measures": measures,
    }


def serve(suite: Suite) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever a library prints must not be taken for a reply.
    warnings.simplefilter("ignore")  # Stopping at max_iter is deliberate here.
    cases = {case.name: case for case in suite.cases()}
    rows_of = lru_cache(maxsize=1)(lambda name: cases[name].data())
    for request in sys.stdin:
        name, contender, limit = json.loads(request)
        try:
            job = cases[name].entries[contender](rows_of(name), cases[name].k)
            try:
                record = measure(job, suite, limit)
            finally:
                job.close()
        except MissingInputError as error:
            print(error, file=sys.stderr)
            record = {"failure": "missing input"}
        except Exception as error:  # One contender's failure must not end the race.
            traceback.print_exc()
            record = {"failure": type(error).__name__}
        print(json.dumps(record), file=replies)


if __name__ == "__main__":
    serve(SUITES[sys.argv[1]])
