"""Finding centres for the encoded rows, and the number of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ckmeans.algorithms import choose_k, flat
from ckmeans.algorithms.problem import Solution
from ckmeans.algorithms.seeding import NamedSeeder
from ckmeans.algorithms.stability import stability
from ckmeans.algorithms.tendency import shows_groups
from ckmeans.arrays import Array, Floats, Indices
from ckmeans.estimators import parameters
from ckmeans.estimators.kmeans import KMeans
from ckmeans.estimators.preparation import prepare
from ckmeans.io.cells import count
from ckmeans.segment.association import Association

# The others favour too few groups when some columns are noise, as in any survey.
CRITERION = "silhouette"
_USUAL_MOST_GROUPS, _MOST_GROUPS = 8, 12  # More are hard to act on.
_ROWS_PER_GROUP = 15
_FEW_DIFFERENT_ROWS = 6  # Then each may be a group.
_LEAST_SHARE, _LEAST_ROWS = 0.03, 3  # Of a group that counts as one.
_NEAR_TIE = 0.02  # A larger k must beat a smaller one's score by this part of it.
_LEAST_TELLING_SCORE = 0.25
_ELBOW_RATIO = 2.5
_LEAST_SCORE_OF_AN_ELBOW = 0.7  # As a part of the best.
_MOST_WEAK_SHARE = 0.8  # Of the squared distance between two centres.
_STARTS = 8
_SAMPLED_ROWS = 10_000


class Search(NamedTuple):
    centers: Array
    scores: dict[str, Array] | None
    notes: list[str]


class Review(NamedTuple):
    stability: Floats
    shows_groups: bool


def candidates(wanted: Any) -> int | list[int] | None:
    """Check `n_clusters`. None stands for "auto"."""
    if isinstance(wanted, str):
        if wanted != "auto":
            raise ValueError(f"n_clusters must be a number, a range or 'auto', not {wanted!r}")
        return None
    if not np.iterable(wanted):
        return parameters.whole("n_clusters", wanted)
    return sorted({parameters.whole("each candidate", k) for k in wanted})


def search(
    points: Array,
    weights: Floats,
    wanted: int | list[int] | None,
    settings: KMeans,
    seed: int,
    links: Association,
    is_weak: Array,
) -> Search:
    """Return centres to start the fit to all rows from.

    Each k is fitted from its own random numbers, so it gives the same centres whether it was
    asked for or chosen. `is_weak` marks the coordinates of columns that go with no other.
    """
    if isinstance(wanted, int):
        return Search(_try(points, weights, wanted, settings, seed, False)[0].run.public, None, [])
    n = int(np.count_nonzero(weights))
    asked = _usual_range(points, weights, links, seed) if wanted is None else wanted
    ks = [k for k in asked if k < n]
    if max(ks, default=0) < 2:
        raise ValueError(
            f"choosing k needs a candidate that is at least 2 and below the number of rows, {n}"
        )
    fits: list[Solution] = []
    rows: list[dict[str, float]] = []
    merits: list[float] = []  # The scores, but the lowest possible for a k that is ruled out.
    for k in ks:
        if (
            wanted is None
            and k > _USUAL_MOST_GROUPS
            and _best(fits, merits, links.is_random) < len(rows) - 1
        ):
            break
        fit, scores = _try(points, weights, k, settings, seed, True)
        fits.append(fit)
        rows.append(scores)
        merits.append(-1.0 if _has_weak_split(fit, is_weak) else scores[CRITERION])
    best = _best(fits, merits, links.is_random)
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    last = ks[len(rows) - 1]
    beyond = _try(points, weights, last + 1, settings, seed, False)[0]  # For an elbow at the end.
    elbow = _last_elbow([*fits, beyond], np.array(merits), best)
    notes = [] if elbow else choose_k.range_notes(ks[best], ks[: len(rows)], True)
    best = elbow or best
    top = int(np.nanargmax(columns[CRITERION]))
    if _faults(fits[top]) > _faults(fits[best]):
        n_apart = int(fits[top].run.sizes[_is_small(fits[top])].sum())
        notes.append(
            f"k = {ks[top]} scores higher, but only sets {count(n_apart, 'row')} apart in a group "
            "too small to rely on."
        )
    elif top != best and _has_weak_split(fits[top], is_weak):
        notes.append(
            f"k = {ks[top]} scores higher, but splits a group by columns that go with no other."
        )
    return Search(fits[best].run.public, columns, notes)


def review(points: Array, weights: Floats, model: KMeans, seed: int) -> Review:
    """Put the groups of a fit to the test, on a sample."""
    k = len(model.cluster_centers_)
    rows, rng = _sample(weights, k, seed), np.random.default_rng([seed, 0])
    settings = KMeans(n_threads=model.n_threads, verbose=model.verbose, random_state=0)
    with prepare(settings, points[rows], weights[rows], 1, merge=False) as fit:
        centers, labels = model.cluster_centers_.astype(np.float64), model.labels_[rows]
        overlaps = stability(fit.points, labels, k, fit.rules, rng)
        return Review(overlaps, k == 1 or shows_groups(fit.points, centers, labels, fit.rules, rng))


def _usual_range(points: Array, weights: Floats, links: Association, seed: int) -> range:
    """Few questions allow few different rows, and the silhouette would reward a group for each."""
    rows = _sample(weights, 0, seed)
    n = len({row.tobytes() for row in points[rows]})
    if n <= min(_FEW_DIFFERENT_ROWS, len(rows) // 3):
        return range(2, max(n, 2) + 1)
    size = len(rows) if links.has_amounts else n
    return range(
        2, max(min(max(size // _ROWS_PER_GROUP, min(size // 5, 4)), n, _MOST_GROUPS), 2) + 1
    )


def _sample(weights: Floats, k: int, seed: int) -> Indices:
    rows, size = np.flatnonzero(weights), max(_SAMPLED_ROWS, 100 * k)
    if len(rows) <= size:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))


def _try(
    points: Array, weights: Floats, k: int, settings: KMeans, seed: int, is_scored: bool
) -> tuple[Solution, dict[str, float]]:
    rows, rng = _sample(weights, k, seed), np.random.default_rng([seed, k])
    n_init = parameters.starts(settings.n_init, "random", _STARTS)
    with prepare(settings, points[rows], weights[rows], k, merge=False) as fit:
        fit.rules.progress.stage(f"trying k = {k}")
        seeder = NamedSeeder("k-means++", fit.rules.space)  # One that shows no progress.
        found = flat.fit(fit.points, k, seeder, n_init, True, fit.rules.but(), rng)
        if not is_scored:
            return found, {}
        draws = np.random.default_rng([seed, 0]).random(len(rows))
        scores = choose_k.score(fit.points, fit.rules.space, found, len(rows), draws)
        unit = fit.given.weight_unit * weights.sum() / weights[rows].sum()
        return found, {"k": k, "sse": found.run.cost * unit, **scores}


def _last_elbow(fits: Sequence[Solution], scores: Floats, best: int) -> int | None:
    """Return the place of the largest k from `best` on after which the SSE all but stops falling.

    The silhouette alone merges plain groups that lie nearer to each other than to the rest.
    """
    sizes, costs = np.array([(len(fit.run.centers), fit.run.cost) for fit in fits]).T
    gains = -np.diff(costs) / np.diff(sizes)
    elbows = [
        place
        for place in range(max(best, 1), len(scores))
        if gains[place - 1] > _ELBOW_RATIO * max(gains[place], 0)
        and scores[place] >= _LEAST_SCORE_OF_AN_ELBOW * scores[best]
        and _faults(fits[place]) <= _faults(fits[best])
    ]
    return max(elbows, default=None)


def _has_weak_split(fit: Solution, is_weak: Array) -> bool:
    """Say whether two groups differ in little but columns that go with no other."""
    if not is_weak.any():
        return False
    centers = fit.run.centers
    gaps = (np.square(centers[:i] - centers[i]) for i in range(1, len(centers)))
    return any((g[:, is_weak].sum(axis=1) > _MOST_WEAK_SHARE * g.sum(axis=1)).any() for g in gaps)


def _is_small(fit: Solution) -> Array:
    run = fit.run
    is_small: Array = (run.weights < _LEAST_SHARE * run.weights.sum()) | (run.sizes < _LEAST_ROWS)
    return is_small


def _faults(fit: Solution) -> tuple[bool, int]:
    """Return whether nearly all rows are in one group, and the number of tiny groups."""
    is_small = _is_small(fit)
    return int((~is_small).sum()) < 2, int(is_small.sum())


def _best(fits: Sequence[Solution], merits: Sequence[float], is_random: bool) -> int:
    """Return the place of the best score among the fits with the fewest faults."""
    faults = [_faults(fit) for fit in fits]
    scores = np.nan_to_num(np.array(merits), nan=-1.0)
    scores[[found > min(faults) for found in faults]] = -np.inf
    if is_random and scores.max() < _LEAST_TELLING_SCORE:  # Any lead is chance.
        return int(np.argmax(scores > -np.inf))
    return int(np.argmax(scores >= scores.max() - _NEAR_TIE * abs(scores.max())))
