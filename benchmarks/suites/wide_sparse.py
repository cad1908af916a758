"""Sparse text where the centres are the burden: a million hashed columns, or few clusters."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks import entries
from benchmarks.entries import SKLEARN, library
from benchmarks.race import OURS, Case, Entry, Job, Suite
from benchmarks.suites.interfaces import call, case, fit_converted

K = 24


def cosine_fit(name: str) -> Entry:
    """scikit-learn has no cosine metric, so it clusters the rows, which have length 1, as usual."""
    options = {"metric": "cosine"} if name == OURS else {}
    return entries.fit(name, assess=entries.no_measures, **options)


def bisecting_predict(name: str) -> Entry:
    def prepare(X: Any, k: int) -> Job:
        return Job(partial(library(name).BisectingKMeans(k, random_state=0).fit(X).predict, X))

    return prepare


def cases() -> list[Case]:
    tasks = {
        "default fit": entries.fit,
        "25 iterations": entries.lloyd,
        "cosine fit": cosine_fit,
        "predict": entries.predict,
        "score": call("score"),
        "bisecting": partial(entries.fit, estimator="BisectingKMeans"),
        "bisecting predict": bisecting_predict,
        "mini-batch": partial(entries.fit, estimator="MiniBatchKMeans"),
    }
    return [
        *(case(title, "hashed", K, task, (SKLEARN,)) for title, task in tasks.items()),
        case("default fit", "tfidf", 8, entries.fit),
        case("25 iterations", "tfidf", 8, entries.lloyd),
        case("predict", "tfidf", 8, entries.predict),
        case("float32 fit", "tfidf", 8, fit_converted(lambda X: X.astype(np.float32))),
    ]


SUITES = {
    "wide_sparse": Suite(
        "Hashed text of 6,000 x 2²⁰, and TF-IDF with few clusters",
        cases,
        "Memory is the growth in resident size during the first run.",
        abandon_slow=False,
        isolated=True,
        peak_memory=True,
    )
}
