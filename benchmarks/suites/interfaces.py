"""The other ways in: sparse rows, mini-batches, assorted inputs and methods, and the import."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import entries, reference, workloads
from benchmarks.entries import INTELEX, SKLEARN, library
from benchmarks.race import OURS, SSE, Case, Entry, Job, Suite, workload_cases
from benchmarks.sources import pypi_module

MINIBATCH_SEEDS = 3
STREAM_BATCH = 1024

# Given a library's name, returns its entry.
Task = Callable[[str], Entry]


def case(
    title: str, workload: str, k: int, task: Task, peers: tuple[str, ...] = (SKLEARN,)
) -> Case:
    contenders = {name: task(name) for name in (OURS, *peers)}
    return Case(f"{title}: {workload}, k={k}", partial(workloads.load, workload), k, contenders)


def fit_converted(convert: Callable[[np.ndarray], Any]) -> Task:
    return lambda name: lambda X, k: entries.fit(name)(convert(X), k)


def data_frame(X: np.ndarray) -> Any:
    return pypi_module("pandas").DataFrame(X).add_prefix("x")


def weighted_fit(name: str) -> Entry:
    def prepare(X: np.ndarray, k: int) -> Job:
        make, weights = library(name).KMeans, np.random.default_rng(0).exponential(size=len(X))
        return Job(
            lambda: make(k, random_state=0).fit(X, sample_weight=weights),
            lambda model: {SSE: reference.sse(X, model.cluster_centers_, weights=weights)},
        )

    return prepare


def call(method: str, rows: slice = slice(None)) -> Task:
    def prepare(name: str, X: np.ndarray, k: int) -> Job:
        return Job(partial(getattr(entries.fitted_model(name, X, k), method), X[rows]))

    return lambda name: partial(prepare, name)


def on_threads(count: int) -> Task:
    def prepare(name: str, X: np.ndarray, k: int) -> Job:
        if name == OURS:
            return entries.lloyd(name, n_threads=count)(X, k)
        job = entries.lloyd(name)(X, k)
        limits = pypi_module("threadpoolctl").threadpool_limits(count)
        return Job(job.run, job.assess, limits.restore_original_limits)

    return lambda name: partial(prepare, name)


def minibatch_fit(name: str) -> Entry:
    return entries.fit(name, "MiniBatchKMeans", seeds=MINIBATCH_SEEDS)


def streamed_fit(name: str) -> Entry:
    def prepare(X: np.ndarray, k: int) -> Job:
        make, shuffled = library(name).MiniBatchKMeans, np.random.default_rng(0).permutation(X)

        def stream(seed: int) -> Any:
            model = make(k, random_state=seed)
            for start in range(0, len(X), STREAM_BATCH):
                model.partial_fit(shuffled[start : start + STREAM_BATCH])
            return model

        return Job(lambda: list(map(stream, range(MINIBATCH_SEEDS))), partial(entries.mean_sse, X))

    return prepare


def sparse_cases() -> list[Case]:
    return [
        case("25 iterations", "tfidf", 50, entries.lloyd, (INTELEX, SKLEARN)),
        # With a nonzero tol, intelex 2026.2 raises an internal error on this matrix.
        case("default fit", "tfidf", 50, entries.fit),
        case("predict", "tfidf", 50, entries.predict, (INTELEX, SKLEARN)),
    ]


def minibatch_cases() -> list[Case]:
    # photo is left out: scikit-learn takes about a minute for each fit of it.
    pairs = [("cities", 100), ("cities", 1000), ("flights", 100), ("fashion", 10), ("glosses", 256)]
    return [
        *workload_cases(pairs, {name: minibatch_fit(name) for name in (OURS, SKLEARN)}),
        case("partial_fit", "flights", 100, streamed_fit),
        case("partial_fit", "fashion", 10, streamed_fit),
    ]


def breadth_cases() -> list[Case]:
    return [
        case("150 rows", "iris", 3, entries.fit),
        case("predict one row", "pca_scores", 64, call("predict", slice(1))),
        case("transform", "pca_scores", 64, call("transform")),
        case("score", "pca_scores", 64, call("score")),
        case("weights", "color_patches", 16, weighted_fit),
        case("data frame", "weather", 12, fit_converted(data_frame)),
        case("Fortran order", "pca_scores", 20, fit_converted(np.asfortranarray)),
        case("uint8", "astronaut_bytes", 16, entries.fit),
        case("float64 at high d", "patches768", 30, entries.fit),
        case("two clusters", "patches", 2, entries.fit),
        case("5 iterations", "color_patches", 10_000, partial(entries.lloyd, iterations=5)),
        case("d=1,536", "patches1536", 30, entries.fit),
        case("n_init=10", "towns", 20, partial(entries.fit, n_init=10)),
        case("sparse text", "tfidf", 20, entries.fit),
        case("mini-batch", "patches", 100, partial(entries.fit, estimator="MiniBatchKMeans")),
        case("25 iterations, one thread", "patches", 50, on_threads(1)),
        case("25 iterations, two threads", "patches", 50, on_threads(2)),
    ]


def importing(module: str) -> Entry:
    program = (
        f"import numpy, time; start = time.perf_counter(); import {module}; "
        "print(time.perf_counter() - start)"
    )

    def prepare(X: None, k: int) -> Job:
        seconds: list[float] = []
        return Job(
            lambda: seconds.append(float(subprocess.check_output([sys.executable, "-c", program]))),
            lambda _: {"Added to NumPy's import (ms)": round(1e3 * min(seconds), 1)},
        )

    return prepare


IMPORTS = {OURS: importing("ckmeans"), SKLEARN: importing("sklearn.cluster")}

SUITES = {
    "sparse": Suite("TF-IDF of WordNet's definitions", sparse_cases, repeat_seconds=0.5),
    "minibatch": Suite(
        "Mini-batch k-means with default parameters",
        minibatch_cases,
        f"SSE is the mean over {MINIBATCH_SEEDS} seeds, and times are their total. partial_fit "
        f"makes one pass over shuffled rows, {STREAM_BATCH} at a time.",
        repeat_seconds=0.3,
    ),
    "breadth": Suite(
        "Other inputs and methods",
        breadth_cases,
        "A case is a default fit unless it names a method or a number of iterations. Memory is "
        "the growth in resident size during the first run.",
        repeat_seconds=0.3,
        isolated=True,
        peak_memory=True,
    ),
    "import": Suite(
        "Starting Python and importing", lambda: [Case("import", lambda: None, 0, IMPORTS)]
    ),
}
