"""Limits on size: a race against k-means-constrained, all cities, and the best known results."""

import csv
from functools import partial
from typing import Any

import numpy as np

from benchmarks import entries, workloads
from benchmarks.entries import SKLEARN
from benchmarks.race import OURS, SSE, Case, Job, Measures, Suite, workload_cases
from benchmarks.sources import pypi_module
from benchmarks.suites.quality import data_file

CONSTRAINED = "k-means-constrained"
SLACK = 0.1


def labelled_sse(X: np.ndarray, models: list[Any]) -> Measures:
    """Measure the model's own clusters, since under limits a row need not have the nearest."""
    (model,) = models
    return {SSE: float(np.square(X - model.cluster_centers_[model.labels_]).sum())}


def within_slack(make: Any, X: np.ndarray, k: int) -> Job:
    low, high = int(len(X) / k * (1 - SLACK)), int(len(X) / k * (1 + SLACK))

    def assess(model: Any) -> Measures:
        sizes = np.bincount(model.labels_, minlength=k)
        if not low <= sizes.min() <= sizes.max() <= high:
            raise ValueError(f"sizes of {sizes.min()} to {sizes.max()} break the limits")
        return labelled_sse(X, [model])

    return Job(
        lambda: make(k, size_min=low, size_max=high, n_init=1, random_state=0).fit(X), assess
    )


def ours(X: np.ndarray, k: int) -> Job:
    return within_slack(entries.library(OURS).BalancedKMeans, X, k)


def constrained(X: np.ndarray, k: int) -> Job:
    return within_slack(pypi_module("k_means_constrained", CONSTRAINED).KMeansConstrained, X, k)


def some_rows(name: str, count: int) -> np.ndarray:
    return workloads.sample_rows(workloads.load(name), count).astype(np.float64)


def limit_cases() -> list[Case]:
    shapes = [("towns", 25_000, 16), ("weather", 20_000, 40), ("flights", 30_000, 24)]
    contenders = {OURS: ours, CONSTRAINED: constrained}
    return [
        Case(f"{name}, {n:,} rows, k={k}", partial(some_rows, name, n), k, contenders)
        for name, n, k in [*shapes, ("pca_scores", 15_000, 60)]
    ]


def best_known_cases() -> list[Case]:
    def case(name: str, k: str, sse: str) -> Case:
        def assess(X: np.ndarray, models: list[Any]) -> Measures:
            return {"SSE over the best known": labelled_sse(X, models)[SSE] / float(sse)}

        entry = entries.fit(OURS, "BalancedKMeans", n_init=10, assess=assess)
        data = partial(np.loadtxt, data_file(f"balanced/{name}.txt"))
        return Case(f"{name}, k={k}", data, int(k), {OURS: entry})

    with open(data_file("balanced/best_known.csv"), newline="") as file:
        return [case(**known) for known in csv.DictReader(file)]


CITIES = {
    OURS: entries.fit(OURS, "BalancedKMeans", assess=labelled_sse),
    SKLEARN: entries.fit(SKLEARN, n_init=10, assess=labelled_sse),
}

SUITES = {
    "balanced_limits": Suite(
        f"One start with sizes within {SLACK:.0%} of equal", limit_cases, abandon_slow=False
    ),
    "balanced_cities": Suite(
        "Equal groups of all cities, against ten starts with no limits",
        partial(workload_cases, [("cities", 100)], CITIES),
        "scikit-learn does an easier job, so its SSE is lower.",
        abandon_slow=False,
    ),
    "balanced_best_known": Suite(
        "Equal sizes with ten starts", best_known_cases, ratio=None, repeat_seconds=0, internal=True
    ),
}
