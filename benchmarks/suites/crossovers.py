"""Each value in ``ckmeans.thresholds``, against the methods on either side of it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import entries, workloads
from benchmarks.entries import library
from benchmarks.race import OURS, Case, Entry, Job, Suite

FORCED = {"Threshold at 0": 0, "Threshold out of reach": 1 << 60}


def labelling(count: int | None = None) -> Entry:
    """Label the first rows, by the last k as centres."""

    def prepare(X: np.ndarray, k: int) -> Job:
        model, rows = library(OURS).KMeans.from_centers(X[-k:]), X[:-k]
        return Job(partial(model.nearest, rows, count) if count else partial(model.predict, rows))

    return prepare


def seeding(X: np.ndarray, k: int) -> Job:
    return Job(partial(library(OURS).kmeans_plusplus, X, k, random_state=0))


LLOYD = entries.lloyd(OURS, 20, assess=entries.no_measures)
CRAMPED = entries.lloyd(OURS, 5, assess=entries.no_measures, max_memory=1e6)
PREDICT, NEAREST = labelling(), labelling(4)
DEFAULT, QUICK = entries.fit(OURS), entries.fit(OURS, quick=True)
START = entries.fit(OURS, refine=False, max_iter=5)

# The job that a threshold steers, and an (n, d, k) on each side of it.
SIDES: dict[str, tuple[Entry, list[tuple[int, int, int]]]] = {
    "DIRECT_VALUES": (LLOYD, [(25, 4, 3), (100, 4, 3)]),
    "TREE_K": (LLOYD, [(100_000, 4, 16), (100_000, 4, 72)]),
    "ONE_PASS_TREE_K": (PREDICT, [(200_000, 2, 200), (200_000, 2, 800)]),
    "INT16_TILES_D": (LLOYD, [(50_000, 3, 10), (50_000, 12, 24)]),
    "ONE_PASS_INT16_TILES_K": (PREDICT, [(100_000, 32, 6), (100_000, 32, 24)]),
    "WINOGRAD_D": (LLOYD, [(50_000, 16, 64), (50_000, 64, 64)]),
    "INT8_TILES_VALUES": (PREDICT, [(30_000, 192, 24), (30_000, 192, 120)]),
    "GROUPED_N": (LLOYD, [(1000, 24, 40), (4000, 24, 40)]),
    "GROUPED_K": (LLOYD, [(50_000, 64, 6), (50_000, 64, 24)]),
    "FEW_CENTERS_K": (PREDICT, [(30_000, 384, 6), (30_000, 384, 24)]),
    "FEW_CENTERS_D": (PREDICT, [(50_000, 64, 8), (50_000, 256, 8)]),
    "ELKAN_D": (LLOYD, [(20_000, 224, 64), (20_000, 896, 64)]),
    "ELKAN_VALUES": (LLOYD, [(1500, 64, 56), (1500, 64, 230)]),
    "INT8_VALUES": (LLOYD, [(1500, 96, 60), (1500, 384, 60)]),
    "PROJECTED_K": (CRAMPED, [(50_000, 96, 256), (50_000, 96, 1024)]),
    "ONE_PASS_PROJECTED_K": (PREDICT, [(50_000, 96, 3000), (50_000, 96, 12_000)]),
    "AXES_PAIRS_PER_COLUMN": (CRAMPED, [(14_000, 96, 1024), (56_000, 96, 1024)]),
    "SHORTLIST_N": (PREDICT, [(2064, 128, 2000), (2256, 128, 2000)]),
    "DIRECT_RANKING_VALUES": (NEAREST, [(20_000, 24, 16), (20_000, 24, 64)]),
    "CENTER_TREE_K": (NEAREST, [(50_000, 3, 1100), (50_000, 3, 4400)]),
    "SCREENED_SEEDING_VALUES": (seeding, [(50_000, 44, 64), (50_000, 128, 64)]),
    "UNSCREENED_SEEDING_D": (seeding, [(3000, 64, 10), (3000, 256, 10)]),
    "INT8_SEEDING_D": (seeding, [(20_000, 100, 64), (20_000, 400, 64)]),
    "SCALABLE_K": (DEFAULT, [(60_000, 32, 256), (60_000, 32, 1024)]),
    "SCALABLE_PAIRS": (DEFAULT, [(14_000, 32, 512), (60_000, 32, 512)]),
    "SCALABLE_ROWS_PER_CLUSTER": (DEFAULT, [(15_000, 32, 1500), (60_000, 32, 1500)]),
    "NEIGHBOR_K": (QUICK, [(100_000, 32, 64), (100_000, 32, 256)]),
    "NEIGHBOR_D": (QUICK, [(200_000, 2, 1024), (200_000, 8, 1024)]),
    "TWO_LEVEL_SEEDING_K": (START, [(50_000, 8, 4096), (50_000, 8, 16_384)]),
}


def forcing(name: str, value: int, entry: Entry) -> Entry:
    def prepare(X: np.ndarray, k: int) -> Job:
        job, thresholds = entry(X, k), library(OURS).thresholds

        def forced(run: Callable[[], Any]) -> Any:
            shipped = getattr(thresholds, name)
            setattr(thresholds, name, value)
            try:
                return run()
            finally:
                setattr(thresholds, name, shipped)

        return Job(partial(forced, job.run), job.assess)

    return prepare


def patches(n: int, d: int) -> np.ndarray:
    """Return real rows of any width: runs of neighbouring pixels."""
    pixels = workloads.load("photo")[:, 1]
    starts = np.random.default_rng(0).integers(len(pixels) - d, size=n)
    return pixels[starts[:, None] + np.arange(d)] + workloads.noise(n, d)  # No row repeats.


def cases() -> list[Case]:
    return [
        Case(
            f"{name}: n={n}, d={d}, k={k}",
            partial(patches, n, d),
            k,
            {OURS: entry} | {title: forcing(name, value, entry) for title, value in FORCED.items()},
        )
        for name, (entry, shapes) in SIDES.items()
        for n, d, k in shapes
    ]


SUITES = {
    "crossovers": Suite(
        "Each threshold against the methods on either side",
        cases,
        "The shapes lie at about half and twice the threshold. A ratio well under 1 means that it "
        "should move, unless the other choice has a higher SSE.",
        ratio="Best forced over shipped",
        repeat_seconds=0.1,
        abandon_slow=False,
        internal=True,
    ),
}
