"""The global optimum for one column, in memory linear in the rows.

The least SSE is convex in k. So the best cut at some price for each cluster has exactly k clusters,
or two best cuts with fewer and more can be spliced into one that has.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans._kernels.update import optimal_1d
from ckmeans.arrays import Floats, Indices
from ckmeans.points import Points

_COARSE_PER_CLUSTER = 200
_DWARFING = 1e6


class _Cut(NamedTuple):
    starts: Indices  # And then the number of values.
    means: Floats
    sse: float
    price: float

    @property
    def k(self) -> int:
        return len(self.means)


def optimal_centers(points: Points, k: int) -> Floats:
    """Return the best k centres in ascending order, repeated if there are too few values."""
    values, weights = _distinct(points)
    if len(values) <= k:
        return np.concatenate([values, np.full(k - len(values), values[-1])])[:, None]
    cuts = [_best_cut(values, weights, k)]
    if (tamed := _tame(weights)) is not None:
        cuts.append(_measure(values, weights, _best_cut(values, tamed, k).starts, 0))
    return min(cuts, key=lambda cut: cut.sse).means[:, None]


def _tame(weights: Floats) -> Floats | None:
    """Shrink any weight that dwarfs all lighter ones together, or return None if none does.

    In prefix sums it would swallow them. At a million times their sum it still pins its centre.
    """
    if weights.max() < _DWARFING * weights.min():
        return None
    order = weights.argsort()
    excess = np.maximum(weights[order][1:] / (_DWARFING * np.cumsum(weights[order])[:-1]), 1)
    if not (excess > 1).any():
        return None
    tamed = weights.copy()
    tamed[order[1:]] /= np.cumprod(excess)
    return tamed


def _best_cut(values: Floats, weights: Floats, k: int) -> _Cut:
    # Prefix sums lose the detail of tight groups that are far apart. No best cluster spans a gap
    # that costs more than a known cut, so such gaps become fences, with new sums after each.
    joining = np.diff(values) ** 2 * (weights[1:] * (weights[:-1] / (weights[1:] + weights[:-1])))
    fences = np.array([0, len(values)], np.intp)
    while True:
        unfenced = _measure(values, weights, fences, np.inf)
        cut = _search(values, weights, k, unfenced)
        gaps = np.flatnonzero(joining > cut.sse * (1 + 1e-9)) + 1
        if cut.sse > 1e-6 * unfenced.sse or len(gaps) <= len(fences) - 2:
            return cut
        fences = np.concatenate([[0], gaps, [len(values)]])


def _distinct(points: Points) -> tuple[Floats, Floats]:
    """Return the sorted distinct values that have weight, and their weights."""
    values = points.read().ravel()
    if points.weights is None:
        values, counts = np.unique(values, return_counts=True)
        return values, counts.astype(np.float64)
    weighted = points.weights > 0
    values, places = np.unique(values[weighted], return_inverse=True)
    return values, np.bincount(places, points.weights[weighted]).astype(np.float64)


def _measure(values: Floats, weights: Floats, starts: Indices, price: float) -> _Cut:
    firsts, sizes = starts[:-1], np.diff(starts)
    offsets = values - np.repeat(values[firsts], sizes)
    shifts = np.add.reduceat(weights * offsets, firsts) / np.add.reduceat(weights, firsts)
    offsets -= np.repeat(shifts, sizes)
    return _Cut(starts, values[firsts] + shifts, float((weights * offsets**2).sum()), price)


def _search(values: Floats, weights: Floats, k: int, fewer: _Cut) -> _Cut:
    """Narrow the price down between a cut with fewer clusters than k and one with more."""
    if fewer.k == k:
        return fewer
    fences = fewer.starts
    more = _Cut(np.arange(len(values) + 1), values, 0.0, 0.0)
    price, guessing = _first_price(values, weights, k, fewer), True
    while True:
        starts = optimal_1d.cut(values, weights, fences, price)
        if len(starts) == k + 1:
            return _measure(values, weights, starts, price)
        if fewer.k < len(starts) - 1 < more.k:
            cut = _measure(values, weights, starts, price)
            fewer, more = (cut, more) if cut.k < k else (fewer, cut)
            price *= (cut.k / k) ** 3  # The SSE of smooth data falls as 1 / k^2.
            guessing = more.price < price < fewer.price
        elif guessing:
            guessing = False
        else:
            return _measure(values, weights, _splice(fewer.starts, more.starts, k), price)
        if not guessing:  # At this price the two cuts tie, and any between them wins.
            price = (fewer.sse - more.sse) / (more.k - fewer.k)


def _first_price(values: Floats, weights: Floats, k: int, whole: _Cut) -> float:
    """Guess the price, from runs of neighbouring values if there are very many."""
    step = len(values) // (_COARSE_PER_CLUSTER * k)
    if step < 4 or whole.k > 1:
        return 2 * whole.sse / k**3
    firsts = np.arange(0, len(values), step)
    values = _measure(values, weights, np.append(firsts, len(values)), 0).means
    weights = np.add.reduceat(weights, firsts)
    whole = _measure(values, weights, np.array([0, len(values)], np.intp), np.inf)
    below, above = (_search(values, weights, near, whole).sse for near in (k - 1, k + 1))
    return (below - above) / 2


def _splice(fewer: Indices, more: Indices, k: int) -> Indices:
    """Follow `more` up to a cluster that lies within one of `fewer`, then follow `fewer`."""
    ahead = k + 1 - len(fewer)
    places = np.arange(len(fewer) - 1)
    inside = (fewer[places] <= more[places + ahead]) & (more[places + ahead + 1] <= fewer[1:])
    place = int(inside.argmax())
    return np.concatenate([more[: place + ahead + 1], fewer[place + 1 :]])
