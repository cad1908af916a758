"""The exact silhouette of a clustering, against scikit-learn's."""

from functools import partial

import numpy as np

from benchmarks.entries import SKLEARN, library
from benchmarks.race import OURS, Case, Job, Suite
from benchmarks.sources import pypi_module

N_ROWS = 18_000
K = 20


def labelled_rows(d: int, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """The time depends on the shape alone, so the rows are generated."""
    rng = np.random.default_rng(0)
    labels = rng.integers(K, size=N_ROWS)
    return (rng.normal(size=(K, d))[labels] + rng.normal(size=(N_ROWS, d))).astype(dtype), labels


def score(contender: str, metric: str, data: tuple[np.ndarray, np.ndarray], k: int) -> Job:
    module = library(OURS) if contender == OURS else pypi_module("sklearn.metrics")
    run = partial(module.silhouette_score, *data, metric=metric)
    return Job(run, lambda value: {"Silhouette": float(value)})


def case(metric: str, d: int, dtype: type) -> Case:
    contenders = {name: partial(score, name, metric) for name in (OURS, SKLEARN)}
    name = f"{metric}, d={d}, {dtype.__name__}"
    return Case(name, partial(labelled_rows, d, dtype), K, contenders)


CASES = [
    ("euclidean", 7, np.float64),
    ("euclidean", 50, np.float64),
    ("euclidean", 384, np.float32),
    ("cosine", 384, np.float32),
    ("manhattan", 50, np.float64),
]

SUITES = {
    "silhouette": Suite(
        f"silhouette_score of {N_ROWS:,} rows in {K} clusters",
        lambda: [case(*each) for each in CASES],
        abandon_slow=False,
    ),
}
