"""What threads gain: measured on this machine's cores, and estimated for more."""

import time
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks import entries, parallelism
from benchmarks.race import OURS, Entry, Job, Suite, workload_cases
from benchmarks.suites.headline import HEADLINE

ESTIMATORS = {"default": "KMeans", "bisecting": "BisectingKMeans"}
SHORT = [("weather", 12), ("towns", 50), ("digits", 10)]
SHORT_RUNS = 40
BLAS_SPIN_SECONDS = 0.5  # A BLAS's threads have gone to sleep this long after a product.


def fit_on(estimator: str, n_threads: int) -> Entry:
    return entries.fit(OURS, estimator, assess=entries.no_measures, n_threads=n_threads)


def fit_on_all_started(estimator: str, n_threads: int) -> Entry:
    def prepare(X: Any, k: int) -> Job:
        fit = fit_on(estimator, n_threads)(X, k).run

        def run() -> object:
            with parallelism.pretend_cpus(n_threads):
                return fit()

        return Job(run)

    return prepare


def measured(name: str, estimator: str) -> Suite:
    contenders = {
        OURS: fit_on(estimator, 2),
        "1 thread": fit_on(estimator, 1),
        "64 threads": fit_on(estimator, 64),
        "64 threads, not capped": fit_on_all_started(estimator, 64),
    }
    return Suite(
        f"A {name} fit on 2 threads, against 1 and 64",
        partial(workload_cases, HEADLINE, contenders),
        "A pool has at most one thread for each CPU. The last column lifts that cap.",
        ratio="Gain from 2",
        unranked=tuple(contenders)[2:],
        internal=True,
        abandon_slow=False,
    )


def estimated(name: str, estimator: str) -> Suite:
    def prepare(X: Any, k: int) -> Job:
        return Job(parallelism.recorder(X, k, estimator), parallelism.estimates)

    return Suite(
        f"An estimate of a {name} fit's gain from many cores",
        partial(workload_cases, HEADLINE, {OURS: prepare}),
        "Estimated from one thread's serial time and the time of each block, not measured. Memory "
        "bandwidth and waking threads are left out. `python -m benchmarks.parallelism` lists what "
        f"limits one fit. The time is that of {parallelism.RUNS} fits.",
        ratio=None,
        repeat_seconds=0,
        internal=True,
    )


def short_fits(n_threads: int, after_product: bool) -> Entry:
    def prepare(X: Any, k: int) -> Job:
        fit, matrix = entries.lloyd(OURS, n_threads=n_threads)(X, k).run, np.ones((400, 400))
        time.sleep(BLAS_SPIN_SECONDS)

        def seconds() -> float:
            if after_product:
                matrix @ matrix
            start = time.perf_counter()
            fit()
            return time.perf_counter() - start

        return Job(
            lambda: [seconds() for _ in range(SHORT_RUNS)],
            lambda times: {"Median fit (ms)": round(1e3 * median(times), 2)},
        )

    return prepare


SHORT_FITS = {
    OURS: short_fits(2, True),
    "no product": short_fits(2, False),
    "1 thread": short_fits(1, True),
}

SUITES = {
    **{f"threads_{name}": measured(name, each) for name, each in ESTIMATORS.items()},
    **{f"threads_estimate_{name}": estimated(name, each) for name, each in ESTIMATORS.items()},
    "threads_after_product": Suite(
        "25 iterations on 2 threads, just after a NumPy matrix product",
        partial(workload_cases, SHORT, SHORT_FITS),
        f"The BLAS's threads still spin. Times cover {SHORT_RUNS} fits with their products.",
        ratio=None,
        repeat_seconds=0,
        internal=True,
        abandon_slow=False,
    ),
}
