"""A search for many centres that makes few full passes.

It runs in rounds. Each lists the centres' neighbours, makes at once every split that gains more
than a merge loses, and then makes a few passes in which rows try only their centres' neighbours.
"""

from __future__ import annotations

import numpy as np

from ckmeans import thresholds
from ckmeans.algorithms import moves, two_level
from ckmeans.algorithms.far_rows import propose_far_rows
from ckmeans.algorithms.lloyd import lloyd, measure, refill, updater
from ckmeans.algorithms.problem import Rules, Solution
from ckmeans.algorithms.seeding import NamedSeeder, Seeder
from ckmeans.arrays import Floats, Labels
from ckmeans.assigners import LocalAssigner
from ckmeans.assigners.dispatch import takes_tree
from ckmeans.assigners.neighbors import NeighborAssigner
from ckmeans.points import Points

_NEIGHBOURS, _QUICK_NEIGHBOURS = 64, 48
_SPLIT_SHARE = 0.35  # Of the clusters, whose splits are priced in a round.
_MOST_STAGES, _MOST_ROUNDS = 4, 5  # A stage is a full pass, and then rounds.
_STAGE_GAIN, _ROUND_GAIN = 0.012, 0.003  # One that gains less of the cost is the last.
_MOST_QUICK_ROUNDS = 16
_LONG_EXACT_PASS_K = 8192  # From here, passes among neighbours cost little beside the exact one.
# If moves could gain this share of the cost, the start has missed groups that lie well apart.
_FIRST_REPAIR_GAIN, _REPAIR_GAIN = 0.15, 0.02
_EVENING = 0.8  # A round must cut the imbalance to this share to be followed by another.
_FORCED_EVENNESS = 7
_DEAREST_MERGE = 3  # In mean costs of a cluster: the most that evenness may pay for one move.
_EVEN_ENOUGH = 1.4  # k times the sum of the clusters' squared shares of the weight.


def uses_neighbors(points: Points, k: int, rules: Rules) -> bool:
    """Say whether passes are among neighbours. Where a tree suits, its exact ones are as quick."""
    if points.sparse or not rules.space.has_means or k < thresholds.NEIGHBOR_K:
        return False
    return points.d > thresholds.NEIGHBOR_D or not takes_tree(points, k, rules.algorithm, True)


class NeighborSearch:
    """`centers` are the means of the assigner's labels. `cost` is the last one measured."""

    def __init__(
        self,
        points: Points,
        k: int,
        seeder: Seeder,
        may_move: bool,
        rules: Rules,
        rng: np.random.Generator,
    ) -> None:
        self.points, self.k, self.rng = points, k, rng
        self.may_move = may_move and rules.space.has_means and k > 2
        self.rules, self.progress = rules.but(dtype=np.float64), rules.progress
        self.n_iter, self.cost = 0, np.inf
        space, fixed, labels = rules.space, rules.fixed, None
        n_free = k - len(fixed.clusters)
        is_default = isinstance(seeder, NamedSeeder) and seeder.name == "k-means++"
        if is_default and min(n_free, points.n) >= thresholds.NEIGHBOR_K:
            free, labels = two_level.start(points, space, n_free, rng, self.progress, rules.quick)
            self.centers = np.concatenate([fixed.centers, free]) if fixed else free
            labels += k - n_free
        else:
            self.centers = seeder(points, k, rng)
        self.assigner: LocalAssigner
        self.near: NeighborAssigner | None = None
        if uses_neighbors(points, k, rules):
            labels = space.labels(points, self.centers) if labels is None else labels
            self.assigner = self.near = NeighborAssigner(points, space, k, labels)
        else:
            self.assigner = rules.assigner(points, k)
            self.assigner.assign(self.centers)
        self._average()

    def exact_assigner(self) -> LocalAssigner:
        if self.near:
            self.near.exact = True
        return self.assigner

    def quickly(self) -> bool:
        """Make two rounds; more while moves gain much, or while they even out very uneven sizes."""
        # Few centres leave little to gain over other quick methods, and their passes cost little.
        passes = 7 if self.k < thresholds.SCALABLE_K else 2 + (self.k >= _LONG_EXACT_PASS_K)
        self.progress.stage("searching", 2)
        self._round(passes)
        self.progress.step()
        imbalance, least = self._imbalance(), _FIRST_REPAIR_GAIN
        for _ in range(_MOST_QUICK_ROUNDS):
            evenness = _FORCED_EVENNESS if imbalance > _EVEN_ENOUGH else 1
            extra = imbalance <= _EVEN_ENOUGH
            if self._round(passes + extra, True, evenness if self._evens_out() else 0, least):
                least = _REPAIR_GAIN
                continue
            before, imbalance = imbalance, self._imbalance()
            if not (self._evens_out() and _EVEN_ENOUGH < imbalance < _EVENING * before):
                break
        self.progress.step()
        return self.n_iter < self.rules.max_iter

    def fully(self) -> bool:
        """Make stages until they gain little. Returns False if `max_iter` ended the search."""
        passes = 3 if self.near else 6
        self.progress.stage("searching, stage 1 of about 3", 2)
        for move in False, True:
            self._round(passes - 1, move)
            self.progress.step()
        for stage in range(_MOST_STAGES):
            name = f"searching, stage {stage + 2} of about {max(stage + 2, 3)}"
            self.progress.stage(name, _MOST_ROUNDS + 1)
            before = self._full_pass(regroup=stage == 0)
            self.progress.step()
            for turn in range(_MOST_ROUNDS):
                cost = self.cost
                self._round(2 * passes if stage else passes, move=True)
                self.progress.step()
                if turn and not self.cost < cost * (1 - _ROUND_GAIN):
                    break
            if not self.cost < before * (1 - _STAGE_GAIN):
                break
        return self.n_iter < self.rules.max_iter

    def _evens_out(self) -> bool:
        """A few clusters are likelier to be true groups, whatever their sizes."""
        return self.may_move and self.k >= thresholds.NEIGHBOR_K

    def _imbalance(self) -> float:
        return self.k * float(np.square(self.assigner.weights() / self.points.total_weight()).sum())

    def _average(self) -> None:
        self.centers, n_empty, _ = updater(self.assigner, self.rules.fixed)(self.centers)
        if n_empty:
            refill(self.assigner, self.centers, self.rules.fixed)

    def _measure(self) -> Solution:
        run = measure(self.assigner, self.centers, self.centers, self.n_iter, True)
        self.cost = run.cost
        return Solution(run, self.assigner.labels)

    def _full_pass(self, regroup: bool) -> float:
        """Serve any far rows, and compare every row with every centre. Returns the cost before."""
        state = self._measure()
        if self.n_iter < self.rules.max_iter:
            self.n_iter += 1
            moved = propose_far_rows(self.points, state, self.rules)
            self.centers = self.centers if moved is None else moved
            self.exact_assigner().assign(self.centers)
            self._average()
            if self.near:
                self.near.exact = False
                if regroup:
                    self.near.regroup()
        return state.run.cost

    def _round(
        self, passes: int, move: bool = False, evenness: float = 0, least: float = np.inf
    ) -> bool:
        """Say whether moves could gain over `least` of the cost, and so left evenness aside."""
        points, rules, neighbors, repairs = self.points, self.rules, None, False
        if (passes := min(passes, rules.max_iter - self.n_iter)) <= 0:
            return repairs
        if self.near:
            count = _QUICK_NEIGHBOURS if rules.quick else _NEIGHBOURS
            count = min(count, self.k // 4, 4 * points.d + 8)
            neighbors = rules.space.nearest(points.holding(self.centers, None), self.centers, count)
            self.near.graph = neighbors[0]
        if move and self.may_move:
            repairs = self._move(neighbors, evenness, least)
        short = rules.but(max_iter=max(passes - 1, 1))  # The loop starts with a pass of its own.
        if rules.space.has_means:
            short.momentum = range(1, short.max_iter + 1)
        self.centers = lloyd(self.assigner, self.centers, short)[1]
        self._average()
        self.n_iter += passes
        return repairs

    def _move(self, neighbors: tuple[Labels, Floats] | None, evenness: float, least: float) -> bool:
        """Gains and losses are scaled by the clusters' relative weights to the power `evenness`."""
        state, rules, k = self._measure(), self.rules, self.k
        weights = np.maximum(state.run.weights / state.run.weights.mean(), 1e-9)
        merges = moves.price_merges(self.points, rules, self.centers, state.run.weights, neighbors)
        promise = state.run.costs * (k / (self.cost or 1))
        promise = np.maximum(promise, weights) if evenness else promise
        clusters = moves.ranked(-promise)[: max(int(_SPLIT_SHARE * k), 8)]
        splits = moves.try_splits(self.points, state, clusters, rules, self.rng)
        losses, dearest = merges.losses, _DEAREST_MERGE * self.cost / k
        margins = -np.sort(-splits.gains) - np.sort(losses)[: len(clusters)]
        repairs = bool(np.maximum(margins, 0).sum() > least * self.cost)
        evenness = 0 if repairs else evenness
        favour = weights**evenness
        favoured = merges._replace(losses=losses * (weights + weights[merges.partners]) ** evenness)
        chosen = moves.pair_up(
            splits._replace(gains=splits.gains * favour[clusters]), favoured, np.ones((2, k)), 0
        )
        chosen = [(i, freed) for i, freed in chosen if losses[freed] < splits.gains[i] + dearest]
        self.centers, touched = moves.apply(state, rules, splits, merges, chosen)
        if self.near:  # The freed centre is now beside the split one, and its rows need another.
            split, freed, kept = touched[::3], touched[1::3], touched[2::3]
            self.near.graph[split, 0], self.near.graph[freed, 0] = freed, kept
        return repairs
