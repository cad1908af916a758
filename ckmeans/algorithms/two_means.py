"""Split many groups of rows in two at once. Group g is the rows edges[g] to edges[g + 1]."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans._kernels.seed import draws, mirror
from ckmeans._kernels.update.pairing import rounded
from ckmeans.algorithms.lloyd import lloyd
from ckmeans.algorithms.problem import Rules
from ckmeans.algorithms.seeding import Seeder
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.assigners.pairs import PairAssigner
from ckmeans.metrics import Space
from ckmeans.points import Points

GOLDEN_RATIO = (1 + 5**0.5) / 2  # Its multiples spread evenly, modulo 1.
_CORESET_ROWS, _CORESET_STARTS = 1000, 3
_FEWEST_FOR_CORESET = 8 * _CORESET_ROWS


class Starts(NamedTuple):
    """How each split begins. A caller's function sees all of the cluster's rows, not a coreset."""

    seeder: Seeder | None  # None for `mirrored_pairs`.
    n_init: int | None  # None for as many as cost little.
    on_coreset: bool


class Groups(NamedTuple):
    points: Points
    edges: Indices
    centers: Floats
    gaps: Floats  # Of each row to its group's centre.
    tolerances: Floats
    uniforms: Floats  # All the chance in a group's default starts, so its batch changes nothing.

    def rows(self, group: int) -> Points:
        if len(self.centers) == 1:
            return self.points
        return self.points.take(np.arange(self.edges[group], self.edges[group + 1]))


class Halves(NamedTuple):
    """Group g's halves are clusters 2g and 2g + 1."""

    public: Array  # Their values fit the type of the rules, but the array may be wider.
    centers: Floats
    labels: Labels
    n_iter: int
    converged: bool


def spans_of(edges: Indices) -> Indices:
    """Return each group's first row, beside the row after its last."""
    return edges.repeat(2)[1:-1].reshape(-1, 2)


def mirrored_pairs(
    points: Points,
    space: Space,
    centers: Floats,
    spans: Indices,
    gaps: Floats,
    uniforms: Floats,
) -> tuple[Floats, Array]:
    """Cut each group through its centre, across the line to a row drawn by its gap.

    Also says which groups have such a row. The others get their centre twice.
    """
    drawn = draws.draw_each(points.pool, gaps, points.weights, spans, uniforms)
    pairs = mirror.mirror(points.pool, points.source, centers, drawn)
    if space.has_means:
        space.project(pairs[::2], centers)
    else:
        pairs[::2] = centers
    return pairs, drawn >= 0


def is_batched(points: Points, starts: Starts, rules: Rules) -> bool:
    """Say whether groups share their passes. Otherwise each has the loop to itself."""
    return rules.space.has_means and not points.sparse and starts.seeder is None


def split(groups: Groups, starts: Starts, rules: Rules, rng: np.random.Generator) -> Halves:
    """Run 2-means on every group. A large one's starts are compared on a coreset."""
    sizes, batched = groups.edges[1:] - groups.edges[:-1], is_batched(groups.points, starts, rules)
    has_large = starts.on_coreset and max(sizes.tolist()) >= _FEWEST_FOR_CORESET
    if not has_large and (starts.n_init or 1) == 1:
        return _converge(groups, _first_pairs(groups, starts, rules, rng), rules, batched)
    is_large = (sizes >= _FEWEST_FOR_CORESET) & starts.on_coreset
    counts = np.where(is_large, starts.n_init or _CORESET_STARTS, starts.n_init or 1)
    is_tried = is_large | (counts > 1)
    tried = np.flatnonzero(is_tried)
    counts = counts[tried]
    trials = _repeated(groups, tried, counts, is_large)
    rough = _converge(trials, _first_pairs(trials, starts, rules, rng), rules, batched)
    totals = rules.space.half_costs(trials.points, rough.centers, rough.labels, None, trials.edges)
    costs = rounded(totals[0, ::2] + totals[0, 1::2])
    best = np.lexsort((costs, tried.repeat(counts)))[np.cumsum(counts) - counts]
    pairs = np.empty((len(sizes), 2, groups.points.d))
    if not is_tried.all():
        pairs[~is_tried] = _first_pairs(groups, starts, rules, rng, ~is_tried).reshape(
            -1, 2, pairs.shape[2]
        )
    pairs[tried] = rough.centers.reshape(len(costs), 2, -1)[best]
    halves = _converge(groups, pairs.reshape(2 * len(sizes), -1), rules, batched)
    return halves._replace(n_iter=max(halves.n_iter, rough.n_iter))


def _repeated(groups: Groups, chosen: Indices, counts: Indices, is_large: Array) -> Groups:
    """Return each chosen group so many times, a large one as a coreset."""
    points, spans, parts = groups.points, spans_of(groups.edges), []
    large, uniforms = spans[is_large], groups.uniforms[is_large]
    coresets = draws.draw_coresets(
        points.pool, groups.gaps, points.weights, large, uniforms, _CORESET_ROWS
    )
    for g, count in zip(chosen.tolist(), counts.tolist(), strict=True):
        if is_large[g]:
            rows, weights = coresets.pop(0)
        else:
            rows = np.arange(*spans[g])
            weights = np.ones(len(rows)) if points.weights is None else points.weights[rows]
        parts += [(rows, weights)] * count
    rows, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    edges = np.cumsum([0, *(len(part[0]) for part in parts)])
    copies = chosen.repeat(counts)
    turns = np.arange(len(copies)) - (np.cumsum(counts) - counts).repeat(counts)
    uniforms = (groups.uniforms[copies] + GOLDEN_RATIO * turns) % 1
    sample, tolerances = points.take(rows, weights), groups.tolerances[copies]
    return Groups(sample, edges, groups.centers[copies], groups.gaps[rows], tolerances, uniforms)


def _first_pairs(
    groups: Groups,
    starts: Starts,
    rules: Rules,
    rng: np.random.Generator,
    wanted: Array | slice = slice(None),
) -> Floats:
    points, edges, centers, gaps, _, uniforms = groups
    if starts.seeder is None:
        spans, centers, uniforms = spans_of(edges)[wanted], centers[wanted], uniforms[wanted]
        return mirrored_pairs(points, rules.space, centers, spans, gaps, uniforms)[0]
    numbers = np.arange(len(centers))[wanted].tolist()
    return np.concatenate([starts.seeder(groups.rows(g), 2, rng) for g in numbers])


def _converge(groups: Groups, pairs: Floats, rules: Rules, batched: bool) -> Halves:
    points, edges, count = groups.points, groups.edges, len(groups.centers)
    if batched:
        # Means that are rounded as they are made need no copies, nor a pass, to publish them.
        rounds = rules.dtype == np.float32 and rules.space.has_plain_means
        shared = PairAssigner(points, rules.space, edges, groups.tolerances, rules.max_iter, rounds)
        together = rules.but(tolerance=0.0, dtype=np.float64 if rounds else rules.dtype)
        public, pairs, n_iter, converged = lloyd(shared, pairs, together)
        labels, weights = shared.labels, shared.weights().tolist()
        alone = [g for g in range(count) if not (weights[2 * g] and weights[2 * g + 1])]
    else:
        public, labels = rules.publish(pairs)[0].copy(), np.empty(points.n, np.int32)
        n_iter, converged, alone = 0, True, list(range(count))
    for g in alone:  # Its own loop can refill an empty half.
        both, assigner = slice(2 * g, 2 * g + 2), rules.assigner(groups.rows(g), 2)
        public[both], pairs[both], its_n_iter, has_converged = lloyd(
            assigner, pairs[both].copy(), rules.but(tolerance=groups.tolerances[g])
        )
        labels[edges[g] : edges[g + 1]] = assigner.labels + 2 * g
        n_iter, converged = max(n_iter, its_n_iter), converged and has_converged
    return Halves(public, pairs, labels, n_iter, converged)
