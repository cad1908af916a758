"""The main jobs on the eight pairs of workload and k, and Lloyd's loop on other data."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks import entries, reference
from benchmarks.entries import FAISS, INTELEX, SKLEARN, SUPERKMEANS, as_float32, library
from benchmarks.race import OURS, SSE, Entry, Job, Measures, Suite, workload_cases
from benchmarks.sources import pypi_module

HEADLINE = [
    ("photo", 64),
    ("cities", 100),
    ("cities", 1000),
    ("flights", 8),
    ("flights", 100),
    ("fashion", 10),
    ("fashion", 256),
    ("glosses", 1024),
]
VARIED = [
    ("patches", 200),
    ("color_patches", 32),
    ("pca_scores", 64),
    ("weather", 12),
    ("towns", 50),
    ("noise4", 64),
    ("noise32", 50),
    ("noise256", 100),
    ("digits", 10),
    ("grass", 128),
    ("galaxies", 16),
    ("thumbnails", 40),
    ("verbs", 50),
    ("delays", 30),
    ("skewed", 20),
    ("uniform", 500),
]
HELD_OUT = [  # Nothing is tuned on these. One that guides a change moves to VARIED.
    ("planes", 12),
    ("gravel", 96),
    ("stains", 24),
    ("edges", 30),
    ("adjectives", 80),
    ("routes", 40),
    ("heavy_tails", 25),
    ("simplex", 300),
]
SEEDS = 3

LLOYD = {
    OURS: entries.lloyd(OURS),
    INTELEX: entries.lloyd(INTELEX),
    SUPERKMEANS: entries.superkmeans_lloyd(),
    FAISS: entries.faiss_lloyd(),
    SKLEARN: entries.lloyd(SKLEARN),
    f"{SKLEARN} Elkan": entries.lloyd(SKLEARN, algorithm="elkan"),
}
FLOAT32_NOTE = "FAISS and SuperKMeans get float32 rows, converted before the clock starts."
LLOYD_NOTE = (
    f"Set-up is included and nobody subsamples. {FLOAT32_NOTE} SuperKMeans takes no starting "
    "centres, so its SSE comes from another start."
)


def seeder(name: str) -> Callable[[np.ndarray, int, int], np.ndarray]:
    # intelex has no public function for seeding; this is the routine that its KMeans runs.
    module = (
        pypi_module("onedal.cluster", "scikit-learn-intelex") if name == INTELEX else library(name)
    )
    return lambda X, k, seed: module.kmeans_plusplus(X, k, random_state=seed)[0]


def seeding(name: str) -> Entry:
    return lambda X, k: Job(partial(seeder(name), X, k, 0), entries.sse_of_centers(X))


def faiss_seeding(X: np.ndarray, k: int) -> Job:
    faiss, rows = library(FAISS), as_float32(X)

    def run() -> np.ndarray:
        centers = np.empty((k, X.shape[1]), dtype=np.float32)
        initializer = faiss.ClusteringInitialization(X.shape[1], k)
        initializer.method = faiss.ClusteringInitMethod_KMEANS_PLUS_PLUS
        initializer.init_centroids(len(X), faiss.swig_ptr(rows), faiss.swig_ptr(centers))
        return centers

    return Job(run, entries.sse_of_centers(X))


def starts_from(name: str, X: np.ndarray, k: int) -> np.ndarray:
    def compute() -> np.ndarray:
        return np.array([seeder(name)(X, k, seed) for seed in range(SEEDS)])

    return compute() if name == OURS else entries.cached_centers(f"seeds{k}x{SEEDS}", X, compute)


def lloyd_after_seeding(name: str) -> Entry:
    def prepare(X: np.ndarray, k: int) -> Job:
        make, starts = library(OURS).KMeans, starts_from(name, X, k)
        return Job(
            lambda: [make(k, init=start, refine=False).fit(X) for start in starts],
            partial(entries.mean_sse, X),
        )

    return prepare


def faiss_predict(X: np.ndarray, k: int) -> Job:
    rows, centers = as_float32(X), as_float32(entries.fitted_centers(X, k))
    index = library(FAISS).IndexFlatL2(X.shape[1])
    index.add(centers)
    return Job(lambda: index.search(rows, 1)[1].ravel(), entries.label_check(rows, centers))


def superkmeans_predict(X: np.ndarray, k: int) -> Job:
    rows, centers = as_float32(X), as_float32(entries.fitted_centers(X, k))
    model = library(SUPERKMEANS).SuperKMeans(k, X.shape[1])
    return Job(lambda: model.assign(rows, centers), entries.label_check(rows, centers))


def sse_of_leaves(X: np.ndarray, models: list[Any]) -> Measures:
    return {SSE: fmean(reference.sse(X, each.cluster_centers_, each.labels_) for each in models)}


SEEDING = {OURS: seeding(OURS), FAISS: faiss_seeding} | {n: seeding(n) for n in (INTELEX, SKLEARN)}
PREDICT = {name: entries.predict(name) for name in (OURS, INTELEX, SKLEARN)} | {
    FAISS: faiss_predict,
    SUPERKMEANS: superkmeans_predict,
}
DEFAULT = {name: entries.fit(name) for name in (OURS, INTELEX, SKLEARN)}
BISECTING = {n: entries.fit(n, "BisectingKMeans", assess=sse_of_leaves) for n in (OURS, SKLEARN)}

SUITES = {
    "lloyd": Suite(
        "25 iterations from one start", partial(workload_cases, HEADLINE, LLOYD), LLOYD_NOTE
    ),
    "varied": Suite(
        "25 iterations on other kinds of data",
        partial(workload_cases, VARIED, LLOYD),
        LLOYD_NOTE,
        repeat_seconds=0.5,
    ),
    "heldout": Suite(
        "25 iterations on held-out data",
        partial(workload_cases, HELD_OUT, LLOYD),
        LLOYD_NOTE,
        repeat_seconds=0.5,
    ),
    "seeding": Suite(
        "k-means++ seeding",
        partial(workload_cases, HEADLINE, SEEDING),
        "SSE is that of the seeds themselves. The ratio is among the greedy seeders, which keep "
        "the best of several candidates for each centre. FAISS draws one, and is left out of it.",
        unranked=(FAISS,),
        repeat_seconds=0.5,
    ),
    "seeding_sse": Suite(
        "SSE after Lloyd from each library's seeds",
        partial(workload_cases, HEADLINE, {n: lloyd_after_seeding(n) for n in (OURS, SKLEARN)}),
        f"The mean over {SEEDS} seeds. ckmeans runs the unrefined Lloyd loop for both sides, and "
        "the times are that loop's.",
        ratio=None,
        repeat_seconds=0,
        abandon_slow=False,
    ),
    "predict": Suite(
        "Labelling every row",
        partial(workload_cases, HEADLINE, PREDICT),
        FLOAT32_NOTE,
        repeat_seconds=0.3,
    ),
    "default": Suite(
        "A fit with default parameters",
        partial(workload_cases, HEADLINE, DEFAULT),
        "One seed. The time of ckmeans includes its refinement.",
        abandon_slow=False,
    ),
    "bisecting": Suite(
        "Bisecting k-means with default parameters",
        partial(workload_cases, HEADLINE, BISECTING),
        "One seed. SSE is measured to the centre of each row's own leaf.",
    ),
}
