"""Whether clusters come back when the rows are drawn again, as Hennig measures it."""

from __future__ import annotations

import numpy as np

from ckmeans.algorithms import flat
from ckmeans.algorithms.problem import Rules
from ckmeans.algorithms.seeding import NamedSeeder
from ckmeans.algorithms.silhouette import sample_by_cluster
from ckmeans.arrays import Floats, Labels
from ckmeans.points import Points

_RESAMPLES = 20
_STARTS = 2
_SAMPLED_ROWS = 2000


def stability(
    points: Points, labels: Labels, k: int, rules: Rules, rng: np.random.Generator
) -> Floats:
    """Return each cluster's mean Jaccard overlap with its best match in fits to resamples."""
    rows, weights = sample_by_cluster(labels, points.weights, _SAMPLED_ROWS, rng.random(points.n))
    labels, n = labels[rows].astype(np.intp), len(rows)
    sample = points.holding(points.take(rows).stored(), weights)
    sizes, total = np.bincount(labels, weights, k), np.zeros(k)
    seeder = NamedSeeder("k-means++", rules.space)
    rules.progress.stage("refitting to resamples", _RESAMPLES)
    for _ in range(_RESAMPLES):
        counts = np.bincount(rng.integers(n, size=n), minlength=n)
        drawn = sample.changed(weights=weights * counts)
        again = flat.fit(drawn, min(k, n), seeder, _STARTS, True, rules.but(), rng).labels
        pairs, pair_of_row = np.unique(labels * k + again, return_inverse=True)
        shared, (old, new) = np.bincount(pair_of_row, weights), np.divmod(pairs, k)
        best = np.zeros(k)
        np.maximum.at(best, old, shared / (sizes[old] + np.bincount(again, weights)[new] - shared))
        total += best
        rules.progress.step()
    return np.minimum(total / _RESAMPLES, 1)
