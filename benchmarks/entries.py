"""How each library does the jobs that several suites share."""

import hashlib
from collections.abc import Callable
from statistics import fmean
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks import reference, workloads
from benchmarks.race import OURS, SSE, Entry, Job, Measures
from benchmarks.sources import pypi_module

SKLEARN = "scikit-learn"
INTELEX = "intelex"
FAISS = "FAISS"
SUPERKMEANS = "SuperKMeans"
BKMEANS = "bkmeans"

ITERATIONS = 25
MISLABELLED = "Count of wrong labels"

_MODULE_AND_DISTRIBUTION = {
    OURS: ("ckmeans", "."),
    SKLEARN: ("sklearn.cluster", "scikit-learn"),
    INTELEX: ("sklearnex.cluster", "scikit-learn-intelex"),
    FAISS: ("faiss", "faiss-cpu"),
    SUPERKMEANS: ("superkmeans", "superkmeans"),
    BKMEANS: ("bkmeans", "bkmeans"),
}


def library(name: str) -> ModuleType:
    return pypi_module(*_MODULE_AND_DISTRIBUTION[name])


def as_float32(X: np.ndarray) -> np.ndarray:
    """Convert for a library that has no float64. Entries do so before the clock starts."""
    return np.ascontiguousarray(X, dtype=np.float32)


def sse_of_centers(X: Any) -> Callable[[np.ndarray], Measures]:
    return lambda centers: {SSE: reference.sse(X, centers)}


def mean_sse(X: Any, models: list[Any]) -> Measures:
    return {SSE: fmean(reference.sse(X, model.cluster_centers_) for model in models)}


def no_measures(X: Any, models: list[Any]) -> Measures:
    return {}


def fit(
    name: str,
    estimator: str = "KMeans",
    *,
    seeds: int = 1,
    assess: Callable[[Any, list[Any]], Measures] = mean_sse,
    **parameters: Any,
) -> Entry:
    """Fit a scikit-learn-style estimator once for each seed."""

    def prepare(X: Any, k: int) -> Job:
        make = getattr(library(name), estimator)
        return Job(
            lambda: [make(n_clusters=k, random_state=s, **parameters).fit(X) for s in range(seeds)],
            lambda models: assess(X, models),
        )

    return prepare


def from_start(start: np.ndarray, iterations: int = ITERATIONS) -> dict[str, Any]:
    """Return the parameters for a fixed number of textbook iterations."""
    return {"init": start, "n_init": 1, "max_iter": iterations, "tol": 0}


def lloyd(name: str, iterations: int = ITERATIONS, **options: Any) -> Entry:
    """Run a scikit-learn-style ``KMeans`` from the shared start."""

    def prepare(X: Any, k: int) -> Job:
        parameters = from_start(reference.shared_start(X, k), iterations) | options
        if name == SKLEARN:  # It is faster when allowed to centre its input in place.
            X, parameters["copy_x"] = X.copy(), False
        return fit(name, **parameters)(X, k)

    return prepare


def faiss_lloyd(spherical: bool = False) -> Entry:
    def prepare(X: np.ndarray, k: int) -> Job:
        faiss, rows, start = library(FAISS), as_float32(X), as_float32(reference.shared_start(X, k))

        def run() -> np.ndarray:
            model = faiss.Kmeans(
                X.shape[1],
                k,
                niter=ITERATIONS,
                spherical=spherical,
                max_points_per_centroid=len(X),
                min_points_per_centroid=1,
                check_input_data_for_NaNs=False,
            )
            model.train(rows, init_centroids=start)
            return model.centroids

        return Job(run, sse_of_centers(X))

    return prepare


def superkmeans_lloyd(spherical: bool = False) -> Entry:
    """SuperKMeans takes no starting centres, so it begins from its own random rows."""

    def prepare(X: np.ndarray, k: int) -> Job:
        make, rows = library(SUPERKMEANS).SuperKMeans, as_float32(X)
        options = {
            "iters": ITERATIONS,
            "early_termination": False,
            "hierarchical": False,
            "sampling_fraction": 1.0,
            "max_points_per_cluster": len(X),
            "angular": spherical,
        }
        return Job(lambda: make(k, X.shape[1], **options).train(rows), sse_of_centers(X))

    return prepare


def cached_centers(purpose: str, X: Any, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """Return centres that scikit-learn computes for these rows, once for each of its versions."""
    version = pypi_module("sklearn", SKLEARN).__version__
    fingerprint = hashlib.sha256(reference.shared_start(X, 8).tobytes()).hexdigest()[:12]
    file = f"{purpose}-{version}-{fingerprint}.npy"
    return np.load(workloads.cached(file, lambda path: np.save(path, compute())))


def fitted_centers(X: Any, k: int) -> np.ndarray:
    """Return realistic centres, the same for every contender."""

    def compute() -> np.ndarray:
        parameters = from_start(reference.shared_start(X, k), 10)
        return library(SKLEARN).KMeans(k, **parameters).fit(X).cluster_centers_

    return cached_centers(f"fitted{k}", X, compute)


def fitted_model(name: str, X: Any, k: int) -> Any:
    """Return a library's ``KMeans`` holding ``fitted_centers``, by fitting it on them."""
    centers = fitted_centers(X, k)
    # Each centre appears twice because intelex falls back to scikit-learn unless n exceeds k.
    return library(name).KMeans(k, **from_start(centers, 1)).fit(np.repeat(centers, 2, axis=0))


def label_check(X: Any, centers: np.ndarray) -> Callable[[np.ndarray], Measures]:
    return lambda labels: {MISLABELLED: reference.count_mislabelled(X, centers, labels)}


def predict(name: str) -> Entry:
    def prepare(X: Any, k: int) -> Job:
        model = fitted_model(name, X, k)
        return Job(lambda: model.predict(X), label_check(X, model.cluster_centers_))

    return prepare
