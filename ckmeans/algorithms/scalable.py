"""The fit for very many centres, and the quick fit: an approximate search, then exact passes."""

from __future__ import annotations

import numpy as np

from ckmeans import thresholds
from ckmeans.algorithms.far_rows import propose_far_rows, serve_far_rows
from ckmeans.algorithms.lloyd import measure, solve
from ckmeans.algorithms.neighbor_search import NeighborSearch, uses_neighbors
from ckmeans.algorithms.problem import DEFAULT_TOL, Rules, Run, Solution, improves
from ckmeans.algorithms.sampling import plain_sample, search_size
from ckmeans.algorithms.seeding import Seeder
from ckmeans.arrays import Floats
from ckmeans.assigners import Assigner
from ckmeans.assigners.neighbors import tile_bytes
from ckmeans.points import Points

_PASS_GAIN = 5e-4  # A pass over all rows that gains less of the cost is the last.
_QUICK_PASS_GAIN = 0.01
# The share of the cost that far rows must promise for more passes. Even sizes leave much to gain.
_FAR_ROWS_GAIN, _EVEN_FAR_ROWS_GAIN = 0.04, 0.25
_FEWEST_PER_CLUSTER = 64  # Rows of a sample, however little memory there is.


def applies(n: int, k: int, refinement: object, sparse: bool, rules: Rules) -> bool:
    is_plain = refinement is True and rules.space.has_means and not sparse
    is_large = k >= thresholds.SCALABLE_K and n * k >= thresholds.SCALABLE_PAIRS
    # With few rows a cluster, greedy seeds among all of them are better, and cost little at first.
    is_thin = n < thresholds.SCALABLE_ROWS_PER_CLUSTER * k and k < thresholds.TWO_LEVEL_SEEDING_K
    return rules.quick or (is_plain and is_large and not is_thin)


def fit(
    points: Points,
    k: int,
    seeder: Seeder,
    n_init: int,
    may_move: bool,
    rules: Rules,
    rng: np.random.Generator,
) -> Solution:
    """Return the first of the best of `n_init` fits. They split and merge if they `may_move`."""
    best = _fit_once(points, k, seeder, may_move, rules, rng)
    for _ in range(n_init - 1):
        found = _fit_once(points, k, seeder, may_move, rules, rng)
        best = found if improves(found.run.cost, best.run.cost) else best
    return best


def finish(assigner: Assigner, centers: Floats, error: float, rules: Rules) -> Run:
    """Fit a sample's centres to all rows, until a pass gains little of the mean `error`."""
    gain = _QUICK_PASS_GAIN if rules.quick else _PASS_GAIN * rules.tol / DEFAULT_TOL
    # Moving the centres gains about their squared shifts times a cluster's weight.
    tolerance = max(rules.tolerance, gain * len(centers) * error if rules.tol else 0)
    rules.progress.stage("iterating over every row")
    return solve(assigner, centers, rules.but(tolerance=tolerance, progress=rules.progress))


def _fit_once(
    points: Points, k: int, seeder: Seeder, may_move: bool, rules: Rules, rng: np.random.Generator
) -> Solution:
    search = NeighborSearch(_sample(points, k, rules, rng), k, seeder, may_move, rules, rng)
    converged = search.quickly() if rules.quick else search.fully()
    centers, n_iter, is_whole = search.centers, search.n_iter, search.points is points
    error = search.cost / search.points.total_weight()
    must_converge = converged and (rules.tol == 0 or (rules.tol < DEFAULT_TOL and not rules.quick))
    if is_whole and not must_converge:
        assigner = search.exact_assigner()
    else:
        del search  # And with it the memory of its tiles.
        assigner = rules.space.assigner(
            points, k, rules.algorithm, must_converge or not rules.quick
        )
    if must_converge or (converged and not (is_whole or rules.quick)):
        run = finish(assigner, centers, 0 if must_converge else error, rules)
        far = None if is_whole else propose_far_rows(points, Solution(run, assigner.labels), rules)
        if far is not None:
            run = finish(assigner, far, 0 if must_converge else error, rules)
        return Solution(run._replace(n_iter=n_iter), assigner.labels)
    rules.progress.stage("labelling every row")
    public, centers = rules.publish(centers)
    assigner.assign(centers)
    run, once = measure(assigner, public, centers, n_iter, converged), rules.but(tolerance=np.inf)
    if not run.weights[rules.fixed.free(k)].all():  # The loop refills empty clusters.
        run = solve(assigner, centers, once)
    found = Solution(run, assigner.labels)
    # Far rows show as a few clusters of great cost, and only then are the rows read again.
    excess = np.maximum(run.costs - 2 * np.median(run.costs), 0).sum()
    least = _EVEN_FAR_ROWS_GAIN if k >= thresholds.NEIGHBOR_K else _FAR_ROWS_GAIN
    if may_move and (excess > least / 2 * run.cost or k < 8):
        found = serve_far_rows(assigner, found, once, least)
    return Solution(found.run._replace(n_iter=n_iter, converged=converged), found.labels)


def _sample(points: Points, k: int, rules: Rules, rng: np.random.Generator) -> Points:
    """Return the rows to search: all, unless they are plentiful or their tiles would not fit."""
    size = search_size(k)
    if uses_neighbors(points, k, rules):
        size = min(size, max(points.memory // tile_bytes(points.d), _FEWEST_PER_CLUSTER * k))
    if points.n <= 2 * size:
        return points
    return points.take(*plain_sample(points, size, rng)).changed(memory=points.memory)
