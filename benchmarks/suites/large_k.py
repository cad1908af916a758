"""Thousands of clusters: the jobs of people who build vector indexes and codebooks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import entries, reference, workloads
from benchmarks.entries import FAISS, SUPERKMEANS, as_float32, library
from benchmarks.race import OURS, SSE, Case, Entry, Job, Measures, Suite, workload_cases
from benchmarks.sources import pypi_module

LARGE = [("tokens", 4096), ("sift", 4096), ("sift", 16_384)]
OTHER = [("sentences", 2048), ("large_patches", 2048), ("patches", 2048)]
IMBALANCE, RECALL = "Imbalance", "Recall"
DEFAULT, TWO_LEVELS = f"{OURS} (default)", f"{FAISS} (two levels)"
QUERIES, NEIGHBOURS, SCANNED = 300, 10, 0.002
CODEBOOK_ROWS, QUERY_CENTERS = 110_000, 5000

Clustering = tuple[np.ndarray, np.ndarray]  # Centres, and every row's label.


def squared_distances(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Leave out the queries' own squares, which order nothing."""
    return np.einsum("ij,ij->i", rows, rows) - 2 * queries @ rows.T


def recall(X: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> float:
    """Return the share of a row's nearest others that an inverted file finds in a fixed budget.

    Lists are scanned from the nearest centre on. The one that exhausts the budget counts in part.
    """
    sizes, found = np.bincount(labels, minlength=len(centers)), []
    for rows in np.array_split(np.arange(QUERIES) * (len(X) // QUERIES), 6):
        to_rows = squared_distances(X[rows], X)
        to_rows[np.arange(len(rows)), rows] = np.inf
        truths = np.argpartition(to_rows, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        for truth, order in zip(truths, squared_distances(X[rows], centers).argsort(), strict=True):
            left, shares = SCANNED * len(X) - sizes[order].cumsum(), np.empty(len(centers))
            shares[order] = np.clip(1 + left / np.maximum(sizes[order], 1), 0, 1)
            found.append(shares[labels[truth]].mean())
    return float(np.mean(found))


def clustering(run: Callable[[np.ndarray, int], Clustering]) -> Entry:
    def assess(X: np.ndarray, found: Clustering) -> Measures:
        centers, labels = found[0], np.asarray(found[1], np.intp).ravel()
        return {
            SSE: reference.sse(X, centers, labels),
            IMBALANCE: len(centers) * np.square(np.bincount(labels) / len(X)).sum(),
            RECALL: recall(X, centers, labels),
        }

    return lambda X, k: Job(partial(run, X, k), partial(assess, X))


def ours(X: np.ndarray, k: int, **options: Any) -> Clustering:
    model = library(OURS).KMeans(k, random_state=0, **options).fit(X)
    return model.cluster_centers_, model.labels_


def hierarchy(X: np.ndarray, k: int, quantizer: str) -> Clustering:
    model = library(SUPERKMEANS).SuperKMeans(k, X.shape[1], hierarchical=True, quantizer=quantizer)
    centers = model.train(X)
    return centers, model.assign_training_points(X, centers)


def flat_index(centers: np.ndarray, metric: str = "euclidean") -> Any:
    faiss = library(FAISS)
    index = (faiss.IndexFlatIP if metric == "cosine" else faiss.IndexFlatL2)(centers.shape[1])
    index.add(centers)
    return index


def two_levels(X: np.ndarray, k: int) -> Clustering:
    two_level = pypi_module("faiss.contrib.clustering", "faiss-cpu").two_level_clustering
    centers = two_level(X, round(k**0.5), k, clustering_niter=10)[0]
    return centers, flat_index(centers).search(X, 1)[1]


def slices_of(X: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(X, count, axis=1)


def codebook_error(X: np.ndarray, found: list[Clustering]) -> Measures:
    parts = zip(slices_of(X, len(found)), found, strict=True)
    return {SSE: sum(reference.sse(part, centers, labels) for part, (centers, labels) in parts)}


def our_codebooks(X: np.ndarray, count: int) -> Job:
    return Job(
        lambda: [ours(part, 256, quick=True) for part in slices_of(X, count)],
        partial(codebook_error, X),
    )


def faiss_codebooks(X: np.ndarray, count: int) -> Job:
    faiss = library(FAISS)

    def run() -> list[Clustering]:
        quantizer = faiss.ProductQuantizer(X.shape[1], count, 8)
        quantizer.train(X)
        books = faiss.vector_to_array(quantizer.centroids).reshape(count, 256, -1)
        return list(zip(books, quantizer.compute_codes(X).T, strict=True))

    return Job(run, partial(codebook_error, X))


def first_rows(name: str, count: int) -> np.ndarray:
    return np.array(np.load(workloads.cached_file(name), "r")[:count])


def codebook_cases() -> list[Case]:
    contenders = {OURS: our_codebooks, FAISS: faiss_codebooks}
    return [
        Case(f"{name}, {count} slices", partial(first_rows, name, CODEBOOK_ROWS), count, contenders)
        for name in ("sentences", "sift")
        for count in (16, 32)
    ]


def query(name: str, n: int, metric: str, X: np.ndarray, count: int) -> Job:
    """Search `n` rows for their `count` nearest centres, or for their labels if `count` is 0."""
    centers, rows = ours(X[:-20_000], QUERY_CENTERS, quick=True, metric=metric)[0], X[-n:].copy()
    if name == FAISS:  # These rows have length 1 already.
        return Job(partial(flat_index(as_float32(centers), metric).search, rows, max(count, 1)))
    model = library(OURS).KMeans.from_centers(centers, metric=metric)
    return Job(partial(model.nearest, rows, count) if count else partial(model.predict, rows))


def query_case(title: str, data: str, n: int, count: int, metric: str = "euclidean") -> Case:
    contenders = {name: partial(query, name, n, metric) for name in (OURS, FAISS)}
    return Case(title, partial(first_rows, data, 120_000), count, contenders)


def query_cases() -> list[Case]:
    return [
        query_case(f"{data}, nearest {count} for 20,000 rows", data, 20_000, count)
        for data in ("tokens", "sift")
        for count in (2, 32)
    ] + [
        query_case(f"tokens, {metric} predict for {n}", "tokens", n, 0, metric)
        for metric in ("euclidean", "cosine")
        for n in (1, 32)
    ]


def growth_cases() -> list[Case]:
    fit = entries.fit(OURS, assess=entries.no_measures, max_memory=1e6)
    quick = entries.fit(OURS, assess=entries.no_measures, quick=True)
    sizes = [(50_000, 5000), (500_000, 50_000)]
    return [
        *(
            Case(f"noise, n={n}, d=2, k={k}", partial(workloads.noise, n, 2), k, {OURS: fit})
            for n, k in sizes
        ),
        *workload_cases(
            [("sift", 65_536)],
            {OURS: entries.fit(OURS, assess=entries.no_measures), "quick": quick},
        ),
    ]


CONTENDERS = {
    OURS: clustering(partial(ours, quick=True)),
    DEFAULT: clustering(ours),
    f"{SUPERKMEANS} (sq8)": clustering(partial(hierarchy, quantizer="sq8")),
    f"{SUPERKMEANS} (f32)": clustering(partial(hierarchy, quantizer="f32")),
    TWO_LEVELS: clustering(two_levels),
}
SUITES = {
    "large_fit": Suite(
        "Centres and all labels for thousands of clusters",
        partial(workload_cases, LARGE + OTHER, CONTENDERS),
        f"{OURS} is quick=True. {SUPERKMEANS} runs its hierarchy, whose labels are approximate. "
        f"Imbalance is k times the sum of the clusters' squared shares. Recall is of a row's "
        f"{NEIGHBOURS} nearest others, after scanning {SCANNED:.1%} of the rows.",
        abandon_slow=False,
    ),
    "large_codebooks": Suite(
        "Product quantisation: 256 centres for each slice of the columns",
        codebook_cases,
        f"Training and encoding {CODEBOOK_ROWS:,} rows. {OURS} is a loop of quick=True fits.",
        abandon_slow=False,
    ),
    "large_queries": Suite(
        f"Queries against {QUERY_CENTERS:,} centres",
        query_cases,
        f"{FAISS} searches a flat index that is built before the clock starts.",
        repeat_seconds=0.5,
    ),
    "large_growth": Suite(
        "Default fits as k grows",
        growth_cases,
        "The fits of two columns have max_memory=1e6.",
        ratio=None,
        repeat_seconds=0,
        abandon_slow=False,
        isolated=True,
        peak_memory=True,
    ),
}
