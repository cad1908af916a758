"""Proposals for refinement: which clusters to split, and which to merge to free a centre."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans._kernels.runtime import counting_sort
from ckmeans._kernels.runtime.selection import rows_of
from ckmeans._kernels.update import hartigan, means, pairing
from ckmeans.algorithms.lloyd import lloyd
from ckmeans.algorithms.problem import Rules, Solution
from ckmeans.algorithms.two_means import mirrored_pairs, spans_of
from ckmeans.arrays import Floats, Indices, Labels
from ckmeans.assigners.pairs import PairAssigner
from ckmeans.points import Points

ranked, mergers = pairing.ranked, pairing.mergers

_SPLIT_ITERATIONS = 2
_MOST_SWEEPS = 50
_ROWS_PER_TRIAL, _FEWEST_SAMPLED = 64, 12
_TRIAL_ROWS = 1500, 8000  # Between these, half the rows are enough, however few the clusters.


class Splits(NamedTuple):
    clusters: Indices
    halves: Floats  # Two centres for each cluster.
    gains: Floats


class Merges(NamedTuple):
    """For each cluster: its nearest neighbour, and about what their union would add to the cost.

    A fixed centre cannot be merged away, so its loss is infinite.
    """

    partners: Labels
    losses: Floats


def try_splits(
    points: Points, state: Solution, clusters: Indices, rules: Rules, rng: np.random.Generator
) -> Splits:
    """Split each of these clusters in two, all in the same few passes over their rows.

    A fixed centre stays as the first of its halves.
    """
    space, run, count = rules.space, state.run, len(clusters)
    group_of = np.full(len(run.centers), count, np.int32)  # The last group is left alone.
    group_of[clusters] = np.arange(count)
    sample, steps = _trial_rows(points, state, clusters, rng)
    groups = group_of.take(state.labels.take(sample))
    rows, edges = counting_sort.group(points.pool, groups, count + 1)
    rows, edges, centers = rows[: edges[count]], edges[:-1], run.centers[clusters]
    if not len(rows):
        return Splits(clusters, np.stack([centers, centers], axis=1), np.zeros(count))
    part = points.take(sample.take(rows))
    gaps = space.gaps(part, centers, groups.take(rows))
    halves, can_split = mirrored_pairs(
        part, space, centers, spans_of(edges), gaps, rng.random(count)
    )
    if not space.has_means:  # It has no quick 2-means, so the drawn row is the proposal.
        gains = run.costs[clusters] / 2
    else:
        assigner = PairAssigner(part, space, edges, np.zeros(count), _SPLIT_ITERATIONS)
        if pinned := rules.fixed.among(clusters):
            pinned = pinned._replace(clusters=2 * pinned.clusters)
        trial = Rules(space, rules.dtype, _SPLIT_ITERATIONS, 0.0, fixed=pinned)
        halves = lloyd(assigner, halves, trial)[1]
        gains = steps * pairing.price_splits(halves, pinned.weigh(assigner.weights()))
    return Splits(clusters, halves.reshape(count, 2, -1), gains * can_split)


def _trial_rows(
    points: Points, state: Solution, clusters: Indices, rng: np.random.Generator
) -> tuple[Indices, Indices | int]:
    """Return evenly spaced rows, and how many each stands for in each of these clusters.

    A small cluster has all its rows, since a few far ones can hold much of the cost.
    """
    sizes = state.run.sizes
    plenty = min(max(points.n // 2, _TRIAL_ROWS[0]), _TRIAL_ROWS[1])
    step = max(1, points.n // max(_ROWS_PER_TRIAL * len(sizes), plenty))
    rows = np.arange(int(rng.integers(step)) if step > 1 else 0, points.n, step)
    if step == 1 or not (is_small := sizes[clusters] < _FEWEST_SAMPLED * step).any():
        return rows, step
    is_whole = np.zeros(len(sizes), np.bool_)
    is_whole[clusters] = is_small
    rows = rows[~is_whole.take(state.labels.take(rows))]
    rows = np.concatenate([rows, rows_of(points.pool, state.labels, is_whole)])
    return rows, np.where(is_small, 1, step)


def price_merges(
    points: Points,
    rules: Rules,
    centers: Floats,
    weights: Floats,
    neighbors: tuple[Labels, Floats] | None = None,
) -> Merges:
    """Price each cluster's union with its neighbour by Ward's formula, which is exact for means."""
    nearest, gaps = neighbors or rules.space.nearest(points.holding(centers, None), centers, 2)
    return Merges(*pairing.price_merges(nearest, gaps, rules.fixed.weigh(weights)))


def pair_up(splits: Splits, merges: Merges, failures: Floats, count: int) -> list[tuple[int, int]]:
    """Return (position in `splits`, cluster to merge away) for moves that share no cluster.

    Clusters whose splits or merges (the two rows of `failures`) have failed rank lower.
    """
    return pairing.pair_up(
        splits.clusters, splits.gains, merges.losses, merges.partners, failures, count
    )


def apply(
    state: Solution, rules: Rules, splits: Splits, merges: Merges, moves: list[tuple[int, int]]
) -> tuple[Floats, list[int]]:
    """Return the centres after the moves, and the clusters that they touch."""
    old, weights = state.run.centers, state.run.weights
    centers, touched = old.copy(), []
    for split, freed in moves:
        cluster = splits.clusters.item(split)
        freed, kept = merge(centers, weights, rules, freed, merges.partners.item(freed))
        centers[cluster], centers[freed] = splits.halves[split, 0], splits.halves[split, 1]
        touched += [cluster, freed, kept]
    return rules.fixed.pin(rules.space.project(centers, old)), touched


def merge(centers: Floats, weights: Floats, rules: Rules, freed: int, kept: int) -> tuple[int, int]:
    """Move one of two centres to their union's, in place. Return the freed one, then that one."""
    if rules.fixed and kept in rules.fixed.clusters:
        return freed, kept
    return pairing.merge(centers, weights, freed, kept, rules.space.has_means)


def transfer_rows(points: Points, rules: Rules, state: Solution) -> Floats | None:
    """Return the centres after Hartigan's moves of single rows, or None if no move pays."""
    space = rules.space
    if not space.has_plain_means or points.d > 64 * points.width + 64:
        return None  # A move updates every column of two centres, so sparse rows gain nothing.
    totals = means.ClusterSums(points.source, len(state.run.centers), points.anchor)
    totals.recount(points.pool, state.labels)
    centers = rules.fixed.pin(totals.means(points.pool, state.run.centers, False)[0])
    rivals = space.nearest(points, centers, 2)[0]
    weights = totals.weights.copy()
    weights[rules.fixed.clusters] = 2.0**53 * weights.sum()  # So heavy that no row shifts it.
    changing = centers, weights, state.labels.copy()
    sweeps = 0
    while sweeps < _MOST_SWEEPS and hartigan.sweep(points.source, *changing, rivals):
        sweeps += 1
    return centers if sweeps else None
