"""The limits on size that a fit works to, and the checks that they can be met."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans.arrays import Array, Floats
from ckmeans.assigners.balanced import Limits
from ckmeans.points import Points

_ROUNDING = 1e-12  # Of a sum of weights.
_CLOSE_SHARE = 0.002  # Equal shares first aim to be this close, if the rows are light enough.
_CLOSE_ROWS = 2  # Which takes this many rows of the mean weight to either side.


class Sizes(NamedTuple):
    """A problem's limits. Its points all have weight, or no weights if those would be equal."""

    points: Points
    counted: Points  # The same rows, with the weights that the limits count.
    limits: Limits
    whole: list[Limits]  # With weights: limits for whole rows, to try in turn. The last must hold.


def equal_sizes(points: Points, k: int) -> Sizes:
    """Return equal counts, or equal shares within the heaviest row's weight."""
    if points.weights is None or points.n <= k:
        limits = Limits(np.full(k, float(points.n // k)), np.full(k, float(-(-points.n // k))))
        return Sizes(points, points.changed(weights=None), limits, [])
    # A row that outweighs a share gets a cluster of its own, and the others share the rest.
    ordered = np.partition(points.weights, -k)
    heaviest = np.sort(ordered[-k:])
    share = ((ordered[:-k].sum() + heaviest.cumsum()) / np.arange(1, k + 1)).min()
    counted = points.changed(weights=np.minimum(points.weights, share))
    share, most = counted.total_weight() / k, min(heaviest[-1], share) * (1 - 1e-9)
    close = max(_CLOSE_SHARE * share, _CLOSE_ROWS * share * k / points.n)
    margins = [0, *(close * 4.0**step for step in range(3) if close * 4**step < most / 2)]
    limits, *whole = (
        Limits(np.full(k, share - margin), np.full(k, share + margin))
        for margin in [*margins, most / 2, most]
    )
    return Sizes(points, counted, limits, whole)


def given_sizes(points: Points, size_min: Floats, size_max: Floats, free: Array) -> Sizes:
    """Return the caller's limits in the points' units, or refuse them if they cannot be met.

    A cluster whose centre is `free` must be able to have a row.
    """
    unit, total = points.weight_unit, points.total_weight()
    with np.errstate(over="ignore"):
        lower, upper = (
            np.minimum(size_min / unit, 2 * total),
            np.minimum(size_max / unit, 2 * total),
        )
    weights = points.weigh(np.ones(points.n))
    if points.weights is None:
        lower, upper = np.ceil(lower * (1 - _ROUNDING)), np.floor(upper * (1 + _ROUNDING))
    noun, slack = "rows" if points.weights is None and unit == 1 else "weight", _ROUNDING * total
    held = f"X has {amount(total * unit)} {'rows' if noun == 'rows' else 'of weight'}"
    lightest, heaviest = weights.min(), weights.max()
    needs = np.where(free, np.maximum(lower, lightest), lower)
    if np.count_nonzero(needs) > points.n:
        raise ValueError(
            f"{np.count_nonzero(needs)} clusters each need a row, but only {points.n} have weight"
        )
    if lower.sum() > total + slack:
        needed = size_min.sum() if size_min.sum() > total * unit else lower.sum() * unit
        raise ValueError(f"size_min cannot be met: the clusters need {amount(needed)}, but {held}")
    if heaviest > upper.max() + slack and noun == "weight":
        raise ValueError(
            f"size_max cannot be met: one row weighs {amount(heaviest * unit)}, more than the "
            f"{amount(size_max.max())} that any cluster may hold, and rows stay whole"
        )
    if upper.sum() < total - slack:
        raise ValueError(
            f"size_max cannot be met: the clusters can hold {amount(upper.sum() * unit)}, "
            f"but {held}"
        )
    for cluster in np.flatnonzero((lower > upper) | (free & (upper < lightest - slack)))[:1]:
        raise ValueError(
            f"size_min and size_max cannot be met: no whole rows give cluster {cluster} a size "
            f"above 0 from {amount(size_min[cluster])} to {amount(size_max[cluster])}"
        )
    if needs.sum() > total + slack:
        raise ValueError(f"size_min leaves no row for cluster {(needs - lower).argmax()}")
    if (usable := np.minimum(weights, lower.max()).sum()) < lower.sum() - slack:
        raise ValueError(
            f"size_min cannot be met: rows stay whole, so none can give a cluster more than "
            f"{amount(size_min.max())} of what it needs. That leaves {amount(usable * unit)} of "
            f"weight for needs of {amount(size_min.sum())}"
        )
    limits = Limits(lower, upper)
    return Sizes(points, points, limits, [] if points.weights is None else [limits])


def amount(value: float) -> str:
    return f"{value:,.12g}"
