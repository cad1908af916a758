"""Default fits of a few hundred to a few thousand rows, where fixed costs decide the race."""

from functools import partial

import numpy as np

from benchmarks import entries, workloads
from benchmarks.entries import INTELEX, SKLEARN
from benchmarks.race import OURS, Case, Suite

SEEDS = 20
SMALL = [
    ("weather", 300, 4),
    ("towns", 500, 6),
    ("flights", 1000, 8),
    ("digits", 1797, 10),
    ("pca_scores", 2000, 12),
    ("color_patches", 3000, 5),
    ("cities", 4000, 20),
    ("delays", 5000, 10),
]


def rows_of(name: str, n: int) -> np.ndarray:
    return workloads.sample_rows(workloads.load(name), n)


def cases() -> list[Case]:
    contenders = {name: entries.fit(name, seeds=SEEDS) for name in (OURS, INTELEX, SKLEARN)}
    return [
        Case(f"{name}, n={n}, k={k}", partial(rows_of, name, n), k, contenders)
        for name, n, k in SMALL
    ]


SUITES = {
    "small": Suite(
        "Default fits of small data",
        cases,
        f"Times are for {SEEDS} seeds together, and SSE is their mean.",
        repeat_seconds=0.5,
        abandon_slow=False,
    ),
}
