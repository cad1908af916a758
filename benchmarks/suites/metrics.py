"""Distances other than the Euclidean: races against peers, and their cost within ckmeans."""

from functools import partial

import numpy as np

from benchmarks import entries, reference, workloads
from benchmarks.entries import FAISS, SUPERKMEANS, library
from benchmarks.race import OURS, Case, Job, Measures, Suite, workload_cases
from benchmarks.sources import pypi_module

MEDIAN_ITERATIONS = 10


def manhattan_distances(X: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return pypi_module("scipy.spatial.distance").cdist(X, centers, "cityblock")


def total_distance(X: np.ndarray, centers: np.ndarray) -> Measures:
    return {"Total distance": manhattan_distances(X, centers).min(axis=1).sum()}


def our_medians(X: np.ndarray, k: int) -> Job:
    parameters = entries.from_start(reference.shared_start(X, k), MEDIAN_ITERATIONS)
    make = partial(library(OURS).KMeans, k, metric="manhattan", **parameters)
    return Job(lambda: make().fit(X).cluster_centers_, partial(total_distance, X))


def scipy_medians(X: np.ndarray, k: int) -> Job:
    start = reference.shared_start(X, k)
    manhattan_distances(start, start)  # Imports SciPy.

    def run() -> np.ndarray:
        centers = start.copy()
        for _ in range(MEDIAN_ITERATIONS):
            labels = manhattan_distances(X, centers).argmin(axis=1)
            for label in np.unique(labels):
                centers[label] = np.median(X[labels == label], axis=0)
        return centers

    return Job(run, partial(total_distance, X))


def pyclustering_medians(X: np.ndarray, k: int) -> Job:
    kmedians = pypi_module("pyclustering.cluster.kmedians").kmedians
    metrics = pypi_module("pyclustering.utils.metric")
    make = partial(
        kmedians,
        X,
        reference.shared_start(X, k),
        tolerance=0,
        itermax=MEDIAN_ITERATIONS,
        metric=metrics.distance_metric(metrics.type_metric.MANHATTAN),
    )
    return Job(lambda: np.array(make().process().get_medians()), partial(total_distance, X))


COSINE = {
    OURS: entries.lloyd(OURS, metric="cosine"),
    SUPERKMEANS: entries.superkmeans_lloyd(spherical=True),
    FAISS: entries.faiss_lloyd(spherical=True),
}
MANHATTAN = {
    OURS: our_medians,
    "SciPy and NumPy": scipy_medians,
    "pyclustering": pyclustering_medians,
}


def cost_case(metric: str, workload: str, k: int) -> Case:
    contenders = {
        OURS: entries.lloyd(OURS, assess=entries.no_measures),
        "with the metric": entries.lloyd(OURS, assess=entries.no_measures, metric=metric),
    }
    return Case(f"{metric}: {workload}, k={k}", partial(workloads.load, workload), k, contenders)


COSTS = [
    ("cosine", "glosses", 1024),
    ("cosine", "fashion", 10),
    ("cosine", "flights", 100),
    ("haversine", "cities", 100),
    ("haversine", "cities", 1000),
]

SUITES = {
    "metrics_cosine": Suite(
        "25 iterations of spherical k-means",
        partial(workload_cases, [("glosses", 1024)], COSINE),
        "SuperKMeans takes no starting centres, so its SSE comes from another start.",
        abandon_slow=False,
    ),
    "metrics_manhattan": Suite(
        f"{MEDIAN_ITERATIONS} iterations of k-medians",
        partial(workload_cases, [("cities", 100), ("flights", 8), ("pca_scores", 64)], MANHATTAN),
        repeat_seconds=0.3,
    ),
    "metrics_cost": Suite(
        "25 iterations under a metric, against Euclidean ones",
        lambda: [cost_case(*each) for each in COSTS],
        ratio="Cost",
        repeat_seconds=0.3,
        internal=True,
        abandon_slow=False,
    ),
}
