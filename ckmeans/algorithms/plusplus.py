"""Greedy k-means++."""

from __future__ import annotations

import math

import numpy as np

from ckmeans import thresholds
from ckmeans._kernels.seed import best_candidate, draws
from ckmeans._kernels.seed import candidates as candidate_search
from ckmeans.algorithms.problem import NONE_FIXED
from ckmeans.algorithms.sampling import coreset, draw_rows, plain_sample
from ckmeans.arrays import Array, Floats, Indices
from ckmeans.assigners.elkan import codes_of
from ckmeans.metrics import Space
from ckmeans.points import Points
from ckmeans.progress import SILENT, Progress

_SAMPLE_PER_CLUSTER, _SMALLEST_SAMPLE = 32, 1024
_FEW_VALUES = 1_000_000  # Below this, seeding from all rows takes less than drawing a coreset.
_MOST_CANDIDATES, _MOST_VALUES, _MOST_PAIRS = 512, 1 << 21, 1 << 18


def plusplus(
    points: Points,
    space: Space,
    k: int,
    rng: np.random.Generator,
    trials: int | None = None,
    progress: Progress = SILENT,
    placed: Floats = NONE_FIXED.centers,
    growth: float = 1 / 6,
) -> Indices:
    """Return k rows by greedy k-means++, run on a coreset when rows are plentiful.

    They are chosen to add to any centres that are `placed` already. One pass over the rows may
    choose `growth` times as many as have been chosen.
    """
    total = k + len(placed)
    trials = trials or 2 + int(math.log(total))
    size = max(_SAMPLE_PER_CLUSTER * total, _SMALLEST_SAMPLE)
    if total == 1 or points.n < 3 * size or points.n * (points.d + 8) * total < _FEW_VALUES:
        progress.stage("seeding", k)
        return _greedy(points, space, k, rng, trials, progress, placed, growth)
    progress.stage("seeding", 2 * k)
    rows, weights = plain_sample(points, size // 4, rng)
    rows = rows[_greedy(points.take(rows, weights), space, k, rng, 2, progress, placed, growth)]
    pilot = np.concatenate([placed.reshape(-1, points.d), points.read(rows)])
    rows, weights = coreset(points, space, pilot, space.labels(points, pilot), size, rng)
    sample = points.take(rows, weights)
    return rows[_greedy(sample, space, k, rng, trials, progress, placed, growth)]


def _greedy(
    points: Points,
    space: Space,
    k: int,
    rng: np.random.Generator,
    trials: int,
    progress: Progress,
    placed: Floats,
    growth: float,
) -> Indices:
    """Draw `trials` candidates for each centre by their gap, and take the best.

    Once there are many centres, one more changes few gaps. So a single pass then serves several,
    each the best that remains of their pooled candidates.
    """
    chosen: list[int] = []
    if len(placed):
        gaps = space.gaps(points, placed, space.labels(points, placed))
    else:
        chosen += draw_rows(points, rng.random(1)).tolist()
        gaps = space.gaps(points, points.read(chosen))
        progress.step()
    most = min(_MOST_CANDIDATES, _MOST_VALUES // points.d)
    single = None
    is_narrow = points.d <= thresholds.UNSCREENED_SEEDING_D and not points.sparse
    if space.has_means and is_narrow and len(chosen) < k:
        single = best_candidate.BestCandidate(points.source, gaps)
    while len(chosen) < k:
        wanted = max(1, min(int(len(chosen) * growth), k - len(chosen), most // trials))
        # The first few of very many centres cost most to compare, and matter least.
        count = wanted * (trials if 16 * len(chosen) > k else min(trials, 2))
        candidates = draws.draw(points.pool, gaps, points.weights, rng.random(count))[0]
        if not len(candidates):  # Every row with weight is a centre already.
            break
        if single and wanted == 1 and count <= best_candidate.MOST_CANDIDATES:
            taken = [single.take(points.pool, candidates)]
        else:
            found = _improvements(points, space, points.read(candidates), gaps, k)
            taken = draws.take_best(points.pool, found, candidates, wanted, gaps, points.weights)
        chosen += taken
        progress.step(len(taken))
    if len(chosen) == k:
        return np.array(chosen, np.intp)
    spare = np.flatnonzero(points.weigh(np.ones(points.n)))
    chosen += np.setdiff1d(spare[:k], chosen).tolist()
    return np.resize(np.array(chosen, np.intp), k)


def _improvements(points: Points, space: Space, candidates: Floats, gaps: Floats, k: int) -> Array:
    """List each pair of a row and a candidate that is nearer to it than its centre."""
    if space.has_means and not points.sparse:
        codes: tuple[bool, Array | None] = False, None
        values = max(len(candidates), 8) * (points.d + 12)
        if (
            values > thresholds.SCREENED_SEEDING_VALUES
            or points.d > candidate_search.WIDEST_UNSCREENED
        ):
            codes = codes_of(points, k, int8=points.d >= thresholds.INT8_SEEDING_D)
        return candidate_search.find(points.pool, points.source, candidates, gaps, *codes)
    parts, step = [], max(_MOST_PAIRS // len(candidates), points.d)
    for start in range(0, points.n, step):
        rows = np.arange(start, min(start + step, points.n))
        matrix = space.gap_matrix(points.take(rows), candidates)
        pairs = np.flatnonzero(matrix < gaps[rows, None])
        improvements = np.empty(len(pairs), draws.IMPROVEMENT)
        improvements["row"], improvements["candidate"] = np.divmod(pairs, len(candidates))
        improvements["row"] += start
        improvements["cost"] = matrix.ravel()[pairs]
        parts.append(improvements)
    return np.concatenate(parts)
