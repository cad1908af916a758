"""Whether rows fall into groups at all. K-means would cut up any cloud without complaint."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ckmeans.algorithms import flat
from ckmeans.algorithms.problem import Rules, Run
from ckmeans.algorithms.sampling import coreset
from ckmeans.algorithms.seeding import NamedSeeder
from ckmeans.arrays import Floats, Labels
from ckmeans.metrics import Space
from ckmeans.points import Points

_MOST_VALUES = 1 << 19
_MOST_ENDS = 8


def shows_groups(
    points: Points, centers: Floats, labels: Labels, rules: Rules, rng: np.random.Generator
) -> bool:
    """Say whether a sample has a valley between centres, or is tighter than one cloud would be.

    The cloud is an even box or a Gaussian, with the sample's size and its spread along each
    principal axis, so both are overfitted alike.
    """
    k, space = len(centers), Space()
    if points.stats().variance == 0:
        return False
    most = int(math.sqrt(4 * _MOST_VALUES / (points.width + 1))) if points.sparse else 0
    size = min(points.n, max(2000, 40 * k), max(_MOST_VALUES // points.d, most, 4 * k))
    rows, weights = np.arange(points.n), points.weigh(np.ones(points.n))
    if size < points.n:
        rows, weights = coreset(points, rules.space, centers, labels, size, rng)
    sample, weights = _dense(points.take(rows[weights > 0])), weights[weights > 0] / weights.sum()
    plain = rules.but(space=space, dtype=np.float64, algorithm="auto")

    def fit(data: Points, k: int) -> Run:
        return flat.fit(data, k, NamedSeeder("k-means++", space), 1, True, plain, rng).run

    def unexplained(values: Floats) -> float:
        data = points.holding(values, weights)
        return fit(data, k).cost / (data.stats().variance * data.d or 1)

    sample -= np.einsum("i,ij->j", weights, sample)
    trains = rng.permutation(len(sample)) % 2 == 0  # A valley must hold for rows not fitted to.
    for count in {2, 3, min(k, _MOST_ENDS)}:
        ends = fit(points.holding(sample[trains], weights[trains]), count).centers
        rows, masses = sample[~trains], weights[~trains]
        if any(_has_valley(rows, masses, *pair) for pair in itertools.combinations(ends, 2)):
            return True
    spreads = _singular_values(sample * np.sqrt(weights)[:, None])
    shape = len(sample), len(spreads)
    clouds = rng.uniform(-1, 1, shape), rng.standard_normal(shape)
    margin = (0.15 + 2 / math.sqrt(len(sample))) / math.sqrt(len(spreads))
    return unexplained(sample) < (1 - margin) * min(unexplained(c * spreads) for c in clouds)


def _singular_values(matrix: Floats) -> Floats:
    """`einsum`, here and elsewhere, spares the fits that follow from BLAS's spinning threads."""
    wide = matrix if len(matrix) < matrix.shape[1] else matrix.T
    squares: Floats = np.linalg.eigvalsh(np.einsum("ij,kj->ik", wide, wide))
    return np.sqrt(np.maximum(squares[::-1], 0))


def _dense(points: Points) -> Floats:
    """Return the rows, without the columns that a sparse sample does not use."""
    if not points.sparse:
        return points.read()
    matrix = points.stored()
    used: Floats = matrix[:, np.union1d(matrix.indices, [0])].toarray()
    return used


def _has_valley(rows: Floats, weights: Floats, start: Floats, end: Floats) -> bool:
    """Say whether the rows' shadow on a line is thinner midway than at both ends.

    The shadow of a Gaussian or a box never is, beyond chance: here, three standard errors.
    """
    line = end - start
    places = np.einsum("ij,j->i", rows - start, line) / (line @ line or 1)
    near = np.abs(places - np.array([[0.5], [0], [1]])) < 0.2
    masses, variances = near @ weights, near @ weights**2
    return bool((masses[1:] - masses[0] > 3 * np.sqrt(variances[1:] + variances[0])).all())
